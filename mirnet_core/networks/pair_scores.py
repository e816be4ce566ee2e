"""The costly part of GATv2 on a dense graph: a rectified sum over channels for every pair of nodes."""

from collections.abc import Iterator
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor

CACHE_VALUES = 2**19  # what fits a processor's cache, roughly


class RectifiedPairs(torch.autograd.Function):
    """out[h, i, j] = Σ_c weight[h, c] · relu(target[h, c, i] + source[h, c, j] + edge[h, c, i, j]).

    The sum's terms would fill 200 MB for 22 labels and a batch of 200. A CPU spends its time moving them, so they
    are made a few channels at a time, and made again for the backward pass rather than kept.
    """

    @staticmethod
    def forward(
        context: Any,
        target: Float[Tensor, "head channel label batch"],
        source: Float[Tensor, "head channel label batch"],
        edge: Float[Tensor, "head channel label label"],
        weight: Float[Tensor, "head channel"],
    ) -> Float[Tensor, "head label label batch"]:
        context.save_for_backward(target, source, edge, weight)
        heads, _, labels, batch = target.shape
        scores = target.new_zeros(heads, 1, labels * labels * batch)
        for block, sums in _blocks(target, source, edge):
            scores.baddbmm_(weight[:, None, block], sums.relu_().flatten(2))
        return scores.view(heads, labels, labels, batch)

    @staticmethod
    def backward(context: Any, gradient: Float[Tensor, "head label label batch"]) -> tuple[Tensor, ...]:
        target, source, edge, weight = context.saved_tensors
        gradient = gradient.contiguous()[:, None]
        to_target, to_source, to_edge = (torch.empty_like(part) for part in (target, source, edge))
        for block, sums in _blocks(target, source, edge):
            passed = sums.gt_(0).mul_(gradient)
            to_target[:, block], to_source[:, block], to_edge[:, block] = passed.sum(3), passed.sum(2), passed.sum(4)
        # relu(z) = z · [z > 0], so the weight's gradient follows from the three sums above.
        to_weight = (to_target * target + to_source * source).sum((2, 3)) + (to_edge * edge).sum((2, 3))
        scale = weight[..., None, None]
        return to_target * scale, to_source * scale, to_edge * scale, to_weight


def rectified_pairs(target: Tensor, source: Tensor, edge: Tensor, weight: Tensor) -> Tensor:
    if torch.compiler.is_exporting():  # the blocks' width depends on the batch, which an export leaves open
        sums = target[:, :, :, None] + source[:, :, None] + edge[..., None]
        return (weight[..., None, None, None] * sums.relu()).sum(1)
    return RectifiedPairs.apply(target, source, edge, weight)


def _blocks(target: Tensor, source: Tensor, edge: Tensor) -> Iterator[tuple[slice, Tensor]]:
    heads, channels, labels, batch = target.shape
    width = channels if target.is_cuda else max(1, CACHE_VALUES // (heads * labels * labels * batch))
    for start in range(0, channels, width):
        block = slice(start, start + width)
        yield block, (target[:, block, :, None] + source[:, block, None]).add_(edge[:, block, :, :, None])
