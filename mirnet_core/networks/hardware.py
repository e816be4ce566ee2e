"""Where networks run, and in what precision."""

import ctypes
import platform
from contextlib import AbstractContextManager
from typing import Any, Literal

import torch

Precision = Literal["no", "bf16", "fp16"]


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def mixed_precision() -> Precision:
    """The reduced precision that the hardware has natively. Emulating bf16 is slower than float32."""
    if torch.cuda.is_available():
        return "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
    return "bf16" if torch.cpu._is_avx512_bf16_supported() else "no"


def autocast() -> AbstractContextManager[Any]:
    precision = mixed_precision()
    dtype = torch.float16 if precision == "fp16" else torch.bfloat16
    return torch.autocast(best_device().type, dtype, enabled=precision != "no")


def keep_freed_memory() -> None:
    """glibc returns a large tensor's memory to the system at once, and getting it back takes 8% of a CPU's step."""
    if platform.libc_ver()[0] == "glibc" and not torch.cuda.is_available():
        trim_threshold, mmap_max, libc = -1, -4, ctypes.CDLL(None)  # the options' numbers in malloc.h
        libc.mallopt(trim_threshold, 2**31 - 1)
        libc.mallopt(mmap_max, 0)
