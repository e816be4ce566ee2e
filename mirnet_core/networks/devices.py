"""Where networks run and in what precision, and how batches reach them."""

import ctypes
import platform
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from importlib.metadata import version
from typing import Any, Literal, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from mirnet_core.progress import progress

Precision = Literal["no", "bf16", "fp16"]
Batch = dict[str, Tensor]
N = TypeVar("N", bound=nn.Module)

RESIDENT_SHARE = 0.25  # of a GPU's free memory; the rest is for the network
LIBRARIES = ("torch", "timm", "torch-geometric", "accelerate", "numpy")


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


class PackedData:
    """Named arrays with a row per photo. They stay on the GPU if they fit, and are streamed if not."""

    def __init__(self, **arrays: np.ndarray) -> None:
        self.device = best_device()
        self._arrays: Mapping[str, np.ndarray] = arrays
        self._resident: Batch = {}
        size = sum(array.nbytes for array in arrays.values())
        if self.device.type == "cuda" and size < RESIDENT_SHARE * torch.cuda.mem_get_info()[0]:
            self._resident = {name: torch.tensor(array, device=self.device) for name, array in arrays.items()}

    def __getitem__(self, rows: np.ndarray) -> Batch:
        if self._resident:
            index = torch.from_numpy(rows).to(self.device, non_blocking=True)
            return {name: tensor[index] for name, tensor in self._resident.items()}
        batch = {name: torch.from_numpy(array[rows]) for name, array in self._arrays.items()}
        if self.device.type == "cuda":  # from pinned memory, the copy waits its turn while the next batch is read
            return {name: tensor.pin_memory().to(self.device, non_blocking=True) for name, tensor in batch.items()}
        return batch


def on_device(network: N) -> N:
    """The network on the best device, ready to predict."""
    network.to(best_device(), memory_format=torch.channels_last)  # type: ignore[call-overload]
    return network.eval()


@torch.no_grad()
def map_rows(
    function: Callable[[Batch], Tensor], data: PackedData, rows: np.ndarray, name: str, dtype: type = np.float32
) -> np.ndarray:
    """`function`'s output for each of `rows`, of which there must be at least one."""
    size = 256 if data.device.type == "cuda" else 16  # on a CPU, small batches stay in the cache
    result: np.ndarray | None = None
    for start in progress(range(0, len(rows), size), name, unit="batch"):
        output = function(data[rows[start : start + size]]).float().cpu().numpy()
        if result is None:
            result = np.empty((len(rows), *output.shape[1:]), dtype)
        result[start : start + size] = output
    assert result is not None
    return result


def training_environment() -> dict[str, str]:
    """The device, precision and library versions, which a bundle records."""
    cpu = f"CPU ({platform.machine()}, {torch.backends.cpu.get_cpu_capability()}, {torch.get_num_threads()} threads)"
    return {
        "device": torch.cuda.get_device_name() if torch.cuda.is_available() else cpu,
        "precision": {"no": "float32"}.get(mixed_precision(), mixed_precision()),
        "python": platform.python_version(),
        **{library: version(library) for library in LIBRARIES},
    }
