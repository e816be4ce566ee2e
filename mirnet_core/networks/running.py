"""Running a trained network over many rows."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from mirnet_core.networks.batches import Batch, PackedData
from mirnet_core.networks.hardware import best_device
from mirnet_core.progress import progress

N = TypeVar("N", bound=nn.Module)


def on_device(network: N) -> N:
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
