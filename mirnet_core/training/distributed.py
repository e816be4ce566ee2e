"""Distributed training: dividing a batch among processes.

Every process draws the same batch and the same random numbers, and runs the costly network on its own share.
The shares are joined again before the loss, so the number of processes changes a result by rounding alone.
"""

from collections.abc import Callable

import numpy as np
import torch
from accelerate.utils import gather_object
from timm.layers import convert_sync_batchnorm
from torch import Tensor, distributed

from mirnet_core.networks.devices import on_cuda


def rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


def count() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


def shared(network: Callable[..., Tensor], *batches: Tensor) -> Tensor:
    """`network(*batches)`, with each process computing its own rows."""
    if count() == 1:
        return network(*batches)
    size = len(batches[0])
    own = slice(rank() * size // count(), (rank() + 1) * size // count())
    output = network(*(batch[own] for batch in batches)).float()
    whole = output.new_zeros(size, *output.shape[1:])
    whole[own] = output.detach()
    distributed.all_reduce(whole)
    # Adds zero, with a gradient. DDP averages the processes' gradients, where the shares' must be summed.
    whole[own] += count() * (output - output.detach())
    return whole


def shared_rows(function: Callable[[np.ndarray], np.ndarray], rows: np.ndarray) -> np.ndarray:
    """`function(rows)`, with each row given to exactly one process."""
    if count() == 1:
        return function(rows)
    own = np.array_split(rows, count())[rank()]
    return np.concatenate(gather_object([function(own)] if len(own) else []))


def max_over_processes(number: int) -> int:
    return max(gather_object([number])) if count() > 1 else number


def synchronise_batch_norm(network: torch.nn.Module) -> None:
    """Normalise over the whole batch. torch can do so only on GPUs.

    The conversion is timm's: torch's own drops the activation that timm keeps inside its norm layers.
    """
    if count() > 1 and on_cuda():
        convert_sync_batchnorm(network)
