"""Gradient accumulation: into how many parts a batch must be split to fit the free memory."""

import math

import numpy as np
import torch
from torch import nn

from mirnet_core.networks.devices import PackedData
from mirnet_core.networks.memory import free_memory, kept_bytes
from mirnet_core.training import distributed

LATER_COPIES = 4  # of each weight that learns: its gradient, AdamW's two moments, and the best epoch's
HEADROOM = 1.4  # for the backward pass's own tensors, and for gaps between tensors
FEWEST_WEIGHTS = 1_000_000  # a smaller network is not worth the trial passes


def most_parts(batch: np.ndarray) -> int:
    """Batch normalisation needs two rows, in every process."""
    return max(1, len(batch) // (2 * distributed.count()))


def parts_that_fit(objective: nn.Module, data: PackedData, batch: np.ndarray) -> int:
    """Judged by what two small forward passes keep for their backward passes. They leave the network as it was."""
    weights, few = list(objective.parameters()), 2 * distributed.count()
    if len(batch) <= 2 * few or sum(weight.numel() for weight in weights) < FEWEST_WEIGHTS:
        return 1
    free, statistics = free_memory(data.device), [buffer.clone() for buffer in objective.buffers()]
    objective.train()
    with torch.compiler.set_stance("force_eager"):
        small, large = (kept_bytes(lambda n=n: objective(data[batch[:n]]), weights) for n in (few, 2 * few))  # type: ignore[misc]
    for buffer, before in zip(objective.buffers(), statistics, strict=True):
        buffer.copy_(before)
    per_row = max(large - small, 0) / few
    room = free - LATER_COPIES * sum(weight.nbytes for weight in weights if weight.requires_grad) - small
    needed = HEADROOM * per_row * len(batch)
    return distributed.max_over_processes(min(most_parts(batch), math.ceil(needed / max(room, 1))))
