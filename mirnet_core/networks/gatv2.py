"""GATv2 (Brody et al., 2022): torch-geometric's layer, run on a whole batch of images that share one graph."""

import warnings
from collections.abc import Iterator
from functools import cache, cached_property
from typing import Any

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor, nn

with warnings.catch_warnings(action="ignore", category=FutureWarning):  # of its own use of torch.jit
    from torch_geometric.nn import GATv2Conv

CACHE_VALUES = 2**19  # made at a time for each thread: few enough to stay in its caches
NO_EDGE = -1e4  # a score that the softmax gives nothing


class BatchedGATv2(nn.Module):
    """Matrices are indexed [target, source]. With a multiplier of one, this equals `conv` called on each image."""

    def __init__(self, inputs: int, heads: int, width: int, dropout: float) -> None:
        super().__init__()
        self.conv = GATv2Conv(inputs, width, heads, dropout=dropout, add_self_loops=False, edge_dim=1)

    def forward(
        self,
        nodes: Float[Tensor, "batch #label feature"],
        edges: Bool[Tensor, "label label"],
        weights: Float[Tensor, "label label"],
        multiplier: Float[Tensor, "label label"],
    ) -> Float[Tensor, "batch label state"]:
        """Features that all of an image's nodes share are given once. See `_project` for their label codes."""
        conv, att = self.conv, self.conv.att[0]
        (source, source_fixed), (target, target_fixed) = (
            [part.unflatten(-1, att.shape).transpose(-2, -3) for part in _project(layer, nodes)]
            for layer in (conv.lin_l, conv.lin_r)
        )
        with torch.autocast(nodes.device.type, enabled=False):
            fixed = conv.lin_edge.weight.view(len(att), 1, 1, -1) * weights[..., None]
            fixed = fixed + target_fixed[:, :, None] + source_fixed[:, None]
            # Counting the edges would make a GPU wait, and an export leaves open the batch that the blocks depend on.
            quickly = nodes.is_cpu and not torch.compiler.is_compiling() and edges.any()
            scores = (edge_scores if quickly else pair_scores)(
                target.to(att.dtype), source.to(att.dtype), fixed, edges, att, conv.negative_slope
            )
        # Multiplying by `edges` leaves an isolated label with no message, as in torch-geometric.
        attention = scores.softmax(3) * (edges * multiplier)
        if self.training and conv.dropout:  # on a CPU, torch's own dropout draws several times more slowly
            attention = attention * torch.rand_like(attention).ge_(conv.dropout).div_(1 - conv.dropout)
        messages = attention.to(source.dtype) @ (source + source_fixed.to(source.dtype))
        return messages.transpose(1, 2).flatten(2) + conv.bias.to(messages.dtype)


def _project(
    layer: nn.Linear, nodes: Float[Tensor, "batch #label feature"]
) -> tuple[Float[Tensor, "batch #label output"], Float[Tensor, "#label output"]]:
    """`layer`'s output as two terms: the one that depends on the image, and the one that does not.

    Whatever inputs `layer` has beyond the nodes' features are a one-hot code of each node's label.
    """
    own, codes = layer.weight.tensor_split([nodes.shape[2]], dim=1)
    return nn.functional.linear(nodes, own), layer.bias + codes.T if codes.numel() else layer.bias[None]


def pair_scores(
    target: Float[Tensor, "batch head #label channel"],
    source: Float[Tensor, "batch head #label channel"],
    fixed: Float[Tensor, "head label label channel"],
    edges: Bool[Tensor, "label label"],
    att: Float[Tensor, "head channel"],
    slope: float,
) -> Float[Tensor, "batch head label label"]:
    """att · LeakyReLU(target[i] + source[j] + fixed[i, j]), where there is an edge."""
    terms = nn.functional.leaky_relu(target[:, :, :, None] + source[:, :, None] + fixed, slope)
    return (terms * att[:, None, None]).sum(4).masked_fill(~edges, NO_EDGE)


def edge_scores(
    target: Float[Tensor, "batch head #label channel"],
    source: Float[Tensor, "batch head #label channel"],
    fixed: Float[Tensor, "head label label channel"],
    edges: Bool[Tensor, "label label"],
    att: Float[Tensor, "head channel"],
    slope: float,
) -> Float[Tensor, "batch head label label"]:
    """`pair_scores` for a CPU, which would spend its time moving the terms: 200 MB for 22 labels and a batch of 200."""
    scores = EdgeScores.apply(target, source, fixed[:, edges], att, edges.nonzero(), slope)
    pairs = scores.new_full((*scores.shape[:2], edges.numel()), NO_EDGE)
    return pairs.index_copy_(2, edges.flatten().nonzero()[:, 0], scores).unflatten(2, edges.shape)


class EdgeScores(torch.autograd.Function):
    """Makes the terms of one head and a few images at a time, and makes them again for the backward pass."""

    @staticmethod
    def forward(
        context: Any,
        target: Float[Tensor, "batch head #label channel"],
        source: Float[Tensor, "batch head #label channel"],
        fixed: Float[Tensor, "head edge channel"],
        att: Float[Tensor, "head channel"],
        ends: Int[Tensor, "edge 2"],
        slope: float,
    ) -> Float[Tensor, "batch head edge"]:
        context.save_for_backward(target, source, fixed, att, ends)
        context.slope, scores = slope, target.new_empty(len(att), len(target), len(ends))
        for images, head, table, bags in _blocks(target, source, fixed, ends):
            terms = nn.functional.leaky_relu_(bags.add_up(table), slope)
            torch.mm(att[head, None], terms.T, out=scores[head, images].view(1, -1))  # quicker than torch.mv
        return scores.transpose(0, 1)

    @staticmethod
    def backward(context: Any, gradient: Float[Tensor, "batch head edge"]) -> tuple[Tensor | None, ...]:
        target, source, fixed, att, ends = context.saved_tensors
        gradient, one = gradient.transpose(0, 1).contiguous(), att.new_ones(())
        to_target, to_source = torch.empty_like(target), torch.empty_like(source)
        to_fixed, to_att = torch.zeros_like(fixed), torch.zeros_like(att)
        for images, head, table, bags in _blocks(target, source, fixed, ends):
            slopes = bags.add_up(table)
            torch.ops.aten.leaky_relu_backward.grad_input(one, slopes, context.slope, False, grad_input=slopes)
            to_table = bags.hand_back(slopes, gradient[head, images].view(-1))
            to_att[head] += table.mul_(to_table).sum(0)  # since LeakyReLU(z) is z times its slope at z
            to_nodes, to_edges = to_table.mul_(att[head]).tensor_split([-len(ends)])
            to_target[images, head], to_source[images, head] = to_nodes.view(2, -1, *target.shape[2:])
            to_fixed[head] += to_edges
        return to_target, to_source, to_fixed, to_att, None, None


class Bags:
    """A table's rows are some images' targets, then their sources, then the edges. Each term sums three of them.

    torch's embedding bags gather and sum rows in one pass, where indexing would take five.
    """

    def __init__(self, images: int, nodes: int, ends: Int[Tensor, "edge 2"]) -> None:
        of_nodes = nodes * torch.arange(2 * images).view(2, images, 1) + ends.T[:, None] % nodes
        of_edges = 2 * images * nodes + torch.arange(len(ends)).expand(1, images, -1)
        self._rows = torch.cat([of_nodes, of_edges]).permute(1, 2, 0).flatten()
        self._row_starts = torch.arange(0, len(self._rows) + 1, 3)

    @cached_property
    def _by_row(self) -> tuple[Int[Tensor, " part"], Int[Tensor, " start"]]:
        """Each row's terms, and where each row's begin. Only the backward pass needs them."""
        return self._rows.argsort(stable=True) // 3, nn.functional.pad(self._rows.bincount().cumsum(0), (1, 0))

    def add_up(self, table: Float[Tensor, "row channel"]) -> Float[Tensor, "term channel"]:
        return torch.embedding_bag(table, self._rows, self._row_starts, include_last_offset=True)[0]

    def hand_back(
        self, values: Float[Tensor, "term channel"], weights: Float[Tensor, " term"]
    ) -> Float[Tensor, "row channel"]:
        """For each row, the weighted sum over the terms that it is part of."""
        terms, starts = self._by_row
        weights = weights.index_select(0, terms)
        return torch.embedding_bag(values, terms, starts, per_sample_weights=weights, include_last_offset=True)[0]


def _blocks(target: Tensor, source: Tensor, fixed: Tensor, ends: Tensor) -> Iterator[tuple[slice, int, Tensor, Bags]]:
    """Some images and a head, with their table and its bags."""
    batch, heads, nodes, channels = target.shape
    size = max(1, CACHE_VALUES * torch.get_num_threads() // (len(ends) * channels))
    bags = cache(lambda count: Bags(count, nodes, ends))
    for start in range(0, batch, size):
        images, count = slice(start, start + size), min(size, batch - start)
        table = fixed.new_empty(2 * count * nodes + len(ends), channels)
        targets, sources, edges = table.split([count * nodes, count * nodes, len(ends)])
        for head in range(heads):
            targets.view(count, nodes, channels).copy_(target[images, head])
            sources.view(count, nodes, channels).copy_(source[images, head])
            edges.copy_(fixed[head])
            yield images, head, table, bags(count)
