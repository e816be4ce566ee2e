"""Measurements behind the figures in docs/, each run as `python -m benchmarks.NAME`."""
