"""torch-geometric's GATv2 layer, run on a whole batch of images that share one graph."""

import warnings
from collections.abc import Sequence

import torch
from jaxtyping import Bool, Float
from torch import Tensor, nn

from mirnet_core.networks.pair_scores import rectified_pairs

with warnings.catch_warnings(action="ignore", category=FutureWarning):  # of its own use of torch.jit
    from torch_geometric.nn import GATv2Conv


class BatchedGATv2(nn.Module):
    """Matrices are indexed [target, source]. With a multiplier of one, this equals `conv` called on each image."""

    def __init__(self, inputs: int, heads: int, width: int, dropout: float) -> None:
        super().__init__()
        self.conv = GATv2Conv(inputs, width, heads, dropout=dropout, add_self_loops=False, edge_dim=1)

    def forward(
        self,
        nodes: Sequence[Float[Tensor, "#batch #label _part"]],
        edges: Bool[Tensor, "label label"],
        weights: Float[Tensor, "label label"],
        multiplier: Float[Tensor, "label label"],
    ) -> Float[Tensor, "batch label state"]:
        """A node's features are the parts of `nodes`, joined. A part that all nodes share is projected only once."""
        conv = self.conv
        source, target = (
            project(layer, nodes).unflatten(2, (conv.heads, conv.out_channels)) for layer in (conv.lin_l, conv.lin_r)
        )
        scores = self._scores(target, source, weights).masked_fill(~edges, -1e4)
        # Multiplying by `edges` leaves an isolated label with no message, as in torch-geometric.
        attention = scores.softmax(-1) * (edges * multiplier)
        attention = nn.functional.dropout(attention, conv.dropout, self.training)
        return torch.einsum("bhij,bjhc->bihc", attention.to(source.dtype), source).flatten(2) + conv.bias

    def _scores(
        self,
        target: Float[Tensor, "batch label head channel"],
        source: Float[Tensor, "batch label head channel"],
        weights: Float[Tensor, "label label"],
    ) -> Float[Tensor, "batch head label label"]:
        """att · LeakyReLU(z), with LeakyReLU(z) = slope · z + (1 − slope) · relu(z)."""
        att, slope = self.conv.att[0], self.conv.negative_slope
        with torch.autocast(target.device.type, enabled=False):
            target, source = (part.permute(2, 3, 1, 0).to(att.dtype).contiguous() for part in (target, source))
            edge = self.conv.lin_edge.weight.view(*att.shape, 1, 1) * weights
            # The target's share of the linear term is the same for every source, so the softmax ignores it.
            linear = (
                torch.einsum("hc,hcjb->hjb", att, source)[:, None] + torch.einsum("hc,hcij->hij", att, edge)[..., None]
            )
            scores = slope * linear + (1 - slope) * rectified_pairs(target, source, edge, att)
        return scores.permute(3, 0, 1, 2)


def project(layer: nn.Linear, parts: Sequence[Tensor]) -> Tensor:
    """`layer` applied to the parts joined along their last axis, the other axes being broadcast."""
    weights = layer.weight.split([part.shape[-1] for part in parts], dim=1)
    result = nn.functional.linear(parts[0], weights[0], layer.bias)
    for part, weight in zip(parts[1:], weights[1:], strict=True):
        result = result + nn.functional.linear(part, weight)
    return result
