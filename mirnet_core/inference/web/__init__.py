"""The page of `mirnet serve`."""
