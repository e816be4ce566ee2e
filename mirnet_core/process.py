"""Settings of a process that MIRNet itself has started: a command, or a stage. A library's user keeps her own."""

import atexit
import ctypes
import gc
import io
import os
import platform
import sys
import warnings
from types import TracebackType

STOPPED = "Stopped. The same command goes on from here."


def configure_process() -> None:
    """Set up threads, memory, warnings and Ctrl+C. Call it before torch is imported."""
    # By default torch's idle threads spin for long, and beside one other busy program that slows both many times over.
    # If they slept at once, waking them could take a third of a training step, so on Linux they spin briefly.
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ["OMP_WAIT_POLICY"] = "PASSIVE"
        os.environ.setdefault("GOMP_SPINCOUNT", "3000")
    os.environ.setdefault("KMP_BLOCKTIME", "0")
    os.environ.setdefault("PYTORCH_ENABLE_MPS_FALLBACK", "1")  # what Apple's GPU lacks runs on the CPU
    _keep_freed_memory()
    # The libraries make a million objects that last. Searching them for garbage would take seconds, twice.
    gc.set_threshold(10_000, 10, 100)
    atexit.register(gc.freeze)
    # Pillow warns of a 108-megapixel phone's photos. imaging/io.py has a limit of its own.
    warnings.filterwarnings("ignore", "Image size .* could be decompression bomb")
    # Importing the libraries takes seconds, before any stage can catch Ctrl+C.
    sys.excepthook = _without_traceback_on_ctrl_c
    if isinstance(sys.stdout, io.TextIOWrapper):  # a Windows code page lacks signs that labels and tables hold
        sys.stdout.reconfigure(errors="backslashreplace")


def _keep_freed_memory() -> None:
    """glibc returns a large array's memory to the system at once. Getting it back can double a training step's time.

    Under a limit on addresses (`ulimit -v`), a heap that once filled them would leave none for anything else.
    """
    if sys.platform == "linux" and platform.libc_ver()[0] == "glibc":
        import resource

        if resource.getrlimit(resource.RLIMIT_AS)[0] == resource.RLIM_INFINITY:
            trim_threshold, mmap_max, libc = -1, -4, ctypes.CDLL(None)  # the options' numbers in malloc.h
            libc.mallopt(trim_threshold, 2**31 - 1)
            libc.mallopt(mmap_max, 0)


def _without_traceback_on_ctrl_c(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
    cause: BaseException | None = error
    while cause and not isinstance(cause, KeyboardInterrupt):  # a library may raise an error of its own in its place
        cause = cause.__context__
    if cause:
        print(STOPPED, file=sys.stderr)
    else:
        sys.__excepthook__(kind, error, trace)
