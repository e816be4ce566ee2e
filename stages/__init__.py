"""A thin module per stage of dvc.yaml: read settings and inputs, call the library, write outputs."""

import time

STARTED = time.time_ns()  # before any of a stage's code is read
