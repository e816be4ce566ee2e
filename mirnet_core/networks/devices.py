"""Where networks run and in what precision, and how batches reach them."""

import logging
import os
import platform
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from importlib.metadata import version
from typing import Any, Literal, TypeVar
from unittest.mock import patch

import numpy as np
import torch
from torch import Tensor, nn

from mirnet_core.errors import MirnetError
from mirnet_core.networks.memory import free_memory, is_out_of_memory, release_memory
from mirnet_core.networks.quickest import quickest
from mirnet_core.progress import progress

Precision = Literal["float32", "bf16", "fp16"]
Batch = dict[str, Tensor]
N = TypeVar("N", bound=nn.Module)

DEVICE, PRECISION = "MIRNET_DEVICE", "MIRNET_PRECISION"  # environment variables
# Turing cards without tensor cores. Their convolutions in fp16 give NaN.
BAD_FP16 = re.compile(r"\b(GTX 16\d0|T(400|500|550|600|1000|1200|2000)|MX[45]50)\b")
RESIDENT_SHARE = 0.25  # of a GPU's free memory; the rest is for the network
MOST_PREDICTED = {"cpu": 16, "cuda": 256, "mps": 64}  # at once
THREAD_BYTES = 700_000  # of crops that a CPU's thread predicts at once: more would not stay in its cache
BYTES_PER_BYTE = 400  # of a crop, to predict it: twice what a ViT-B needs
LIBRARIES = ("torch", "timm", "accelerate", "numpy")

trained_in: set[Precision] = set()  # by the trainings that this process has finished


def best_device() -> torch.device:
    """An NVIDIA GPU that this torch was built for, else Apple's, else the CPU."""
    if _is_asked_for(DEVICE, "cpu"):
        return torch.device("cpu")
    return torch.device("cuda" if cuda_is_usable() else "mps" if torch.backends.mps.is_available() else "cpu")


def _is_asked_for(variable: str, value: str) -> bool:
    found = os.environ.get(variable, "").strip().lower()
    if found not in ("", value):
        raise MirnetError(f'The environment variable {variable} is "{found}". Set it to {value}, or remove it.')
    return found == value


def cuda_is_usable() -> bool:
    """torch calls a GPU available even if it is older than all that it has code for."""
    if not torch.cuda.is_available():
        return False
    built_for = [int(name[3:].rstrip("af")) for name in torch.cuda.get_arch_list() if name.startswith("sm_")]
    major, minor = torch.cuda.get_device_capability()
    return 10 * major + minor >= min(built_for, default=0)


def on_cuda() -> bool:
    return best_device().type == "cuda"


@contextmanager
def only_cpu() -> Iterator[None]:
    with patch.dict(os.environ, {DEVICE: "cpu"}):
        yield


def mixed_precision() -> Precision:
    """The lowest precision that is sound and quick on this hardware."""
    if _is_asked_for(PRECISION, "float32") or best_device().type == "mps":
        return "float32"
    if not on_cuda():
        return _cpu_precision()
    if torch.cuda.is_bf16_supported(including_emulation=False):
        return "bf16"
    has_tensor_cores = torch.cuda.get_device_capability() >= (7, 0) and not BAD_FP16.search(device_name())
    return "fp16" if has_tensor_cores else "float32"


@cache
def _cpu_precision() -> Precision:
    """Measured, since many processors that accept bf16 are no quicker in it."""

    def multiply(dtype: torch.dtype) -> Tensor:
        return nn.functional.linear(torch.ones(1024, 768, dtype=dtype), torch.ones(768, 768, dtype=dtype))

    ways = {"float32": lambda: multiply(torch.float32), "bf16": lambda: multiply(torch.bfloat16)}
    with torch.autocast("cpu", enabled=False):
        return "bf16" if quickest("a matrix product", ways) == "bf16" else "float32"


def autocast(precision: Precision | None = None) -> AbstractContextManager[Any]:
    """By default bf16 where it is quick, and never fp16, whose overflows only the training loop can mend."""
    precision = precision or ("bf16" if mixed_precision() == "bf16" else "float32")
    if precision == "float32":
        return nullcontext()
    return torch.autocast(best_device().type, torch.float16 if precision == "fp16" else torch.bfloat16)


def send(tensor: Tensor, device: torch.device) -> Tensor:
    """Copy from the CPU without waiting for CUDA's queue. Apple's GPU would read a tensor that is gone by then."""
    return tensor.to(device, non_blocking=device.type == "cuda")


def device_name() -> str:
    cpu = f"CPU ({platform.machine()}, {torch.backends.cpu.get_cpu_capability()}, {torch.get_num_threads()} threads)"
    return torch.cuda.get_device_name() if on_cuda() else "Apple GPU (MPS)" if best_device().type == "mps" else cpu


def log_device(activity: str, mixed: bool) -> None:
    """A stage prints this. A program that uses the library sees it only if it asks for the log."""
    precision = mixed_precision() if mixed else "float32"
    logging.getLogger(__name__).info("%s on %s, in %s.", activity, device_name(), precision)


class PackedData:
    """Named arrays with a row per photo. They stay on the GPU if they fit, and are streamed if not."""

    def __init__(self, **arrays: np.ndarray) -> None:
        self.device = best_device()
        self._arrays: Mapping[str, np.ndarray] = arrays
        self._resident: Batch = {}
        self.row_bytes = sum(array[:1].nbytes for array in arrays.values())
        size = sum(array.nbytes for array in arrays.values())
        if self.device.type == "cuda" and size < RESIDENT_SHARE * free_memory(self.device):
            self._resident = {name: torch.tensor(array, device=self.device) for name, array in arrays.items()}

    def __getitem__(self, rows: np.ndarray) -> Batch:
        if self._resident:
            index = send(torch.from_numpy(rows), self.device)
            return {name: tensor[index] for name, tensor in self._resident.items()}
        batch = {name: torch.from_numpy(array[rows]) for name, array in self._arrays.items()}
        if self.device.type == "cuda":  # from pinned memory, the copy waits its turn while the next batch is read
            batch = {name: tensor.pin_memory() for name, tensor in batch.items()}
        return {name: send(tensor, self.device) for name, tensor in batch.items()}


def on_device(network: N) -> N:
    """The network on the best device, ready to predict."""
    log_device("predicting", torch.is_autocast_enabled(best_device().type))
    network.to(best_device(), memory_format=torch.channels_last)  # type: ignore[call-overload]
    return network.eval()


@torch.no_grad()
def map_rows(
    function: Callable[[Batch], Tensor], data: PackedData, rows: np.ndarray, name: str, dtype: type = np.float32
) -> np.ndarray:
    """`function`'s output for each of `rows`, of which there must be at least one.

    A GPU takes as many at once as its free memory suggests. Any device takes half as many after running out.
    """
    size, on_cpu = MOST_PREDICTED[data.device.type], data.device.type == "cpu"
    room = THREAD_BYTES * torch.get_num_threads() if on_cpu else free_memory(data.device) // BYTES_PER_BYTE
    at_once = min(size, max(1, room // data.row_bytes))

    def predict(some: np.ndarray) -> np.ndarray:
        nonlocal at_once
        while True:
            try:
                parts = (some[start : start + at_once] for start in range(0, len(some), at_once))
                return np.concatenate([function(data[part]).float().cpu().numpy() for part in parts])
            except (RuntimeError, MemoryError) as error:
                if at_once == 1 or not is_out_of_memory(error):
                    raise
            at_once //= 2
            release_memory(data.device)

    result: np.ndarray | None = None
    for start in progress(range(0, len(rows), size), name, unit="batch"):
        output = predict(rows[start : start + size])
        if result is None:
            result = np.empty((len(rows), *output.shape[1:]), dtype)
        result[start : start + size] = output
    assert result is not None
    return result


def training_environment() -> dict[str, str]:
    """The device, precision and library versions, which a bundle records."""
    return {
        "device": device_name(),
        "precision": " and ".join(sorted(trained_in)) or mixed_precision(),
        "python": platform.python_version(),
        **{library: version(library) for library in LIBRARIES},
    }
