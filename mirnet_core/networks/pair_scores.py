"""The costly part of GATv2 on a dense graph: a rectified sum over channels for every pair of nodes."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor

CACHE_VALUES = 2**20  # what fits a processor's cache, roughly


class RectifiedPairs(torch.autograd.Function):
    """out[h, i, j] = Σ_c weight[h, c] · relu(target[h, c, i] + source[h, c, j] + edge[h, c, i, j]).

    The sum's terms would fill 200 MB for 22 labels and a batch of 200. A CPU spends its time moving them, so they
    are made a few channels at a time, and made again for the backward pass rather than kept.
    """

    @staticmethod
    def forward(
        context: Any,
        target: Float[Tensor, "head channel #label batch"],
        source: Float[Tensor, "head channel #label batch"],
        edge: Float[Tensor, "head channel label label"],
        weight: Float[Tensor, "head channel"],
    ) -> Float[Tensor, "head label label batch"]:
        context.save_for_backward(target, source, edge, weight)
        # relu(pair + edge) = max(pair, −edge) + edge, which saves a pass over the terms.
        scores = (weight[..., None, None] * edge).sum(1)[..., None].repeat(1, 1, 1, target.shape[3])
        for block, pairs, floors, terms in _blocks(target, source, edge):
            torch.maximum(pairs, floors, out=terms)
            scores[block[0]].flatten(1)[:, None].baddbmm_(weight[block][:, None], terms.flatten(2))
        return scores

    @staticmethod
    def backward(context: Any, gradient: Float[Tensor, "head label label batch"]) -> tuple[Tensor, ...]:
        target, source, edge, weight = context.saved_tensors
        gradient = gradient.contiguous()[:, None]
        to_target, to_source, to_edge = (part.new_empty(part.shape) for part in (target, source, edge))
        for block, pairs, floors, terms in _blocks(target, source, edge):
            passed = torch.gt(pairs, floors, out=terms).mul_(gradient[block[0]])
            torch.sum(passed, 4, out=to_edge[block])
            passed = passed.sum_to_size(pairs.shape)
            torch.sum(passed, 3, out=to_target[block])
            torch.sum(passed, 2, out=to_source[block])
        # relu(z) = z · [z > 0], so the weight's gradient follows from the three sums above.
        sums = (to_target, target), (to_source, source), (to_edge, edge)
        to_weight = torch.stack([torch.einsum("hcij,hcij->hc", *pair) for pair in sums]).sum(0)
        return *(part.mul_(weight[..., None, None]) for part, _ in sums), to_weight


def rectified_pairs(target: Tensor, source: Tensor, edge: Tensor, weight: Tensor) -> Tensor:
    if torch.compiler.is_exporting():  # the blocks' width depends on the batch, which an export leaves open
        sums = target[:, :, :, None] + source[:, :, None] + edge[..., None]
        return (weight[..., None, None, None] * sums.relu()).sum(1)
    return RectifiedPairs.apply(target, source, edge, weight)


def _blocks(
    target: Tensor, source: Tensor, edge: Tensor
) -> Iterator[tuple[tuple[slice, slice], Tensor, Tensor, Tensor]]:
    """Some heads and channels at a time: their index, target + source, −edge, and room for their terms."""
    (heads, channels, labels, _), batch, floors = edge.shape, target.shape[3], -edge[..., None]
    fitting = heads * channels if target.is_cuda else max(1, CACHE_VALUES // (labels * labels * batch))
    deep, wide = max(1, fitting // channels), min(fitting, channels)
    for head, channel in product(range(0, heads, deep), range(0, channels, wide)):
        block = slice(head, head + deep), slice(channel, channel + wide)
        pairs = target[block][:, :, :, None] + source[block][:, :, None]
        shape = *pairs.shape[:2], labels, labels, batch
        yield block, pairs, floors[block], pairs if pairs.shape == shape else pairs.new_empty(shape)
