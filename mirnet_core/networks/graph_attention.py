"""torch-geometric's GATv2 layer, run on a whole batch of images that share one graph."""

import warnings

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
        nodes: Float[Tensor, "batch #label feature"],
        edges: Bool[Tensor, "label label"],
        weights: Float[Tensor, "label label"],
        multiplier: Float[Tensor, "label label"],
    ) -> Float[Tensor, "batch label state"]:
        """Features that all of an image's nodes share are given once. See `project` for their label codes."""
        conv = self.conv
        (source, source_fixed), (target, target_fixed) = (
            [part.unflatten(-1, (conv.heads, conv.out_channels)) for part in project(layer, nodes)]
            for layer in (conv.lin_l, conv.lin_r)
        )
        scores = self._scores(target, target_fixed, source, source_fixed, weights) - 1e4 * ~edges[..., None]
        # Multiplying by `edges` leaves an isolated label with no message, as in torch-geometric.
        attention = scores.softmax(2) * (edges * multiplier)[..., None]
        attention = nn.functional.dropout(attention, conv.dropout, self.training)
        messages = torch.einsum("hijb,bjhc->bihc", attention.to(source.dtype), source + source_fixed.to(source.dtype))
        return messages.flatten(2) + conv.bias.to(messages.dtype)

    def _scores(
        self,
        target: Float[Tensor, "batch #label head channel"],
        target_fixed: Float[Tensor, "#label head channel"],
        source: Float[Tensor, "batch #label head channel"],
        source_fixed: Float[Tensor, "#label head channel"],
        weights: Float[Tensor, "label label"],
    ) -> Float[Tensor, "head label label batch"]:
        """att · LeakyReLU(z), with LeakyReLU(z) = slope · z + (1 − slope) · relu(z)."""
        att, slope = self.conv.att[0], self.conv.negative_slope
        with torch.autocast(target.device.type, enabled=False):
            target, source = (_batch_last(part).to(att.dtype) for part in (target, source))
            # All of z that is the same for every image.
            edge = self.conv.lin_edge.weight.view(*att.shape, 1, 1) * weights
            edge = edge + target_fixed.permute(1, 2, 0)[..., None] + source_fixed.permute(1, 2, 0)[:, :, None]
            # The target's share of the linear term is the same for every source, so the softmax ignores it.
            linear = (
                torch.einsum("hc,hcjb->hjb", slope * att, source)[:, None]
                + torch.einsum("hc,hcij->hij", slope * att, edge)[..., None]
            )
            return linear + rectified_pairs(target, source, edge, (1 - slope) * att)


def _batch_last(part: Float[Tensor, "batch label head channel"]) -> Float[Tensor, "head channel label batch"]:
    """In two copies, since torch transposes a matrix much faster than it permutes four axes."""
    matrix = part.transpose(0, 1).flatten(0, 1).flatten(1).T.contiguous()
    return matrix.view(*part.shape[2:], part.shape[1], part.shape[0])


def project(
    layer: nn.Linear, nodes: Float[Tensor, "batch #label feature"]
) -> tuple[Float[Tensor, "batch #label output"], Float[Tensor, "#label output"]]:
    """`layer`'s output as two terms: the one that depends on the image, and the one that does not.

    Whatever inputs `layer` has beyond the nodes' features are a one-hot code of each node's label.
    """
    own, codes = layer.weight.tensor_split([nodes.shape[2]], dim=1)
    return nn.functional.linear(nodes, own), layer.bias + codes.T if codes.numel() else layer.bias[None]
