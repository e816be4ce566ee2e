"""Settings of a process that MIRNet itself has started: a command, or a stage. A library's user keeps her own."""

import io
import os
import sys
import warnings
from types import TracebackType

STOPPED = "Stopped. The same command goes on from here."


def configure_process() -> None:
    """Set up threads, warnings and Ctrl+C. Call it before torch is imported."""
    # By default torch's idle threads spin, and beside one other busy program that slows both many times over.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    os.environ.setdefault("KMP_BLOCKTIME", "0")
    os.environ.setdefault("PYTORCH_ENABLE_MPS_FALLBACK", "1")  # what Apple's GPU lacks runs on the CPU
    # Pillow warns of a 108-megapixel phone's photos. imaging/io.py has a limit of its own.
    warnings.filterwarnings("ignore", "Image size .* could be decompression bomb")
    # Importing the libraries takes seconds, before any stage can catch Ctrl+C.
    sys.excepthook = _without_traceback_on_ctrl_c
    if isinstance(sys.stdout, io.TextIOWrapper):  # a Windows code page lacks signs that labels and tables hold
        sys.stdout.reconfigure(errors="backslashreplace")


def _without_traceback_on_ctrl_c(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
    cause: BaseException | None = error
    while cause and not isinstance(cause, KeyboardInterrupt):  # a library may raise an error of its own in its place
        cause = cause.__context__
    if cause:
        print(STOPPED, file=sys.stderr)
    else:
        sys.__excepthook__(kind, error, trace)
