"""Fitting a batch into the free memory, by means that leave the trained model as it is."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress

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


def recompute_activations(objective: nn.Module) -> None:
    """Gradient checkpointing: each block runs again in the backward pass, and gives the same gradients."""
    for network in objective.modules():
        with suppress(AttributeError, AssertionError):  # a few of timm's networks refuse by an assertion
            network.set_grad_checkpointing(True)  # type: ignore[operator]


@contextmanager
def keeping_statistics(objective: nn.Module) -> Iterator[None]:
    """Undo what the passes within this block add to batch normalisation's running statistics."""
    statistics = [buffer.clone() for buffer in objective.buffers()]
    yield
    for buffer, before in zip(objective.buffers(), statistics, strict=True):
        buffer.data.copy_(before)


def parts_that_fit(objective: nn.Module, data: PackedData, batch: np.ndarray) -> int:
    """Judged by what two small forward passes keep for their backward passes. They leave the network as it was."""
    weights, few = list(objective.parameters()), 2 * distributed.count()
    if len(batch) <= 2 * few or sum(weight.numel() for weight in weights) < FEWEST_WEIGHTS:
        return 1
    free = free_memory(data.device)
    objective.train()
    with torch.compiler.set_stance("force_eager"), keeping_statistics(objective):
        small, large = (kept_bytes(lambda n=n: objective(data[batch[:n]]), weights) for n in (few, 2 * few))  # type: ignore[misc]
    per_row = max(large - small, 0) / few
    room = free - LATER_COPIES * sum(weight.nbytes for weight in weights if weight.requires_grad) - small
    needed = HEADROOM * per_row * len(batch)
    return distributed.max_over_processes(min(most_parts(batch), math.ceil(needed / max(room, 1))))
