"""A thin module per stage of dvc.yaml: read settings and inputs, call the library, write outputs."""

from mirnet_core.process import configure_process

configure_process()  # before any stage imports torch
