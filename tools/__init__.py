"""Tools for developers of the pipeline."""
