"""Where networks run and in what precision, and how batches reach them."""

import logging
import os
import platform
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from importlib.metadata import version
from typing import Any, Literal, TypeVar
from unittest.mock import patch

import numpy as np
import torch
from torch import Tensor, nn

from mirnet_core.errors import MirnetError
from mirnet_core.networks.memory import free_memory, is_out_of_memory, release_memory
from mirnet_core.progress import progress

Precision = Literal["no", "bf16", "fp16"]
Batch = dict[str, Tensor]
N = TypeVar("N", bound=nn.Module)

CHOICE = "MIRNET_DEVICE"  # an environment variable
RESIDENT_SHARE = 0.25  # of a GPU's free memory; the rest is for the network
MOST_PREDICTED = {"cpu": 16, "cuda": 256, "mps": 64}  # at once
THREAD_BYTES = 700_000  # of crops that a CPU's thread predicts at once: more would not stay in its cache
BYTES_PER_BYTE = 400  # of a crop, to predict it: twice what a ViT-B needs
LIBRARIES = ("torch", "timm", "torch-geometric", "accelerate", "numpy")


def best_device() -> torch.device:
    """An NVIDIA GPU that this torch was built for, else Apple's, else the CPU."""
    if (choice := os.environ.get(CHOICE, "").lower()) not in ("", "cpu"):
        raise MirnetError(f'The environment variable {CHOICE} is "{choice}". Set it to cpu, or remove it.')
    if choice:
        return torch.device("cpu")
    return torch.device("cuda" if cuda_is_usable() else "mps" if torch.backends.mps.is_available() else "cpu")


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
    with patch.dict(os.environ, {CHOICE: "cpu"}):
        yield


def mixed_precision() -> Precision:
    """The reduced precision that the hardware has natively. Emulating bf16 is slower than float32."""
    if on_cuda():
        return "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
    return "bf16" if best_device().type == "cpu" and torch.cpu._is_avx512_bf16_supported() else "no"


def autocast() -> AbstractContextManager[Any]:
    if (precision := mixed_precision()) == "no":
        return nullcontext()
    return torch.autocast(best_device().type, torch.float16 if precision == "fp16" else torch.bfloat16)


def device_name() -> str:
    cpu = f"CPU ({platform.machine()}, {torch.backends.cpu.get_cpu_capability()}, {torch.get_num_threads()} threads)"
    return torch.cuda.get_device_name() if on_cuda() else "Apple GPU (MPS)" if best_device().type == "mps" else cpu


def precision_name(mixed: bool = True) -> str:
    return mixed_precision() if mixed and mixed_precision() != "no" else "float32"


def log_device(activity: str, mixed: bool) -> None:
    """A stage prints this. A program that uses the library sees it only if it asks for the log."""
    logging.getLogger(__name__).info("%s on %s, in %s.", activity, device_name(), precision_name(mixed))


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
            index = torch.from_numpy(rows).to(self.device, non_blocking=True)
            return {name: tensor[index] for name, tensor in self._resident.items()}
        batch = {name: torch.from_numpy(array[rows]) for name, array in self._arrays.items()}
        if self.device.type == "cuda":  # from pinned memory, the copy waits its turn while the next batch is read
            return {name: tensor.pin_memory().to(self.device, non_blocking=True) for name, tensor in batch.items()}
        return {name: tensor.to(self.device) for name, tensor in batch.items()}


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
        "precision": precision_name(),
        "python": platform.python_version(),
        **{library: version(library) for library in LIBRARIES},
    }
