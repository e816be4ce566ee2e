"""MIRNet's version. It has a file of its own, so that raising it reruns no stage."""

__version__ = "0.2.0"
