"""Packed arrays, served by the batch on the device."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from mirnet_core.networks.hardware import best_device

Batch = dict[str, Tensor]

RESIDENT_SHARE = 0.25  # of a GPU's free memory; the rest is for the network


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
