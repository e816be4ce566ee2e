"""GATv2 (Brody et al., 2022): torch-geometric's layer, run on a whole batch of images that share one graph."""

from typing import Any

import torch
from jaxtyping import Bool, Float
from torch import Tensor, nn

NEGATIVE_SLOPE = 0.2
NO_EDGE = -1e4  # a score that the softmax gives nothing


class BatchedGATv2(nn.Module):
    """Matrices are indexed [target, source]. With a multiplier of one, this equals `GATv2Conv` called on each image."""

    def __init__(self, inputs: int, heads: int, width: int, dropout: float) -> None:
        super().__init__()
        self.conv, self.dropout = ConvWeights(inputs, heads, width), dropout

    def forward(
        self,
        nodes: Float[Tensor, "batch #label feature"],
        edges: Bool[Tensor, "label label"],
        weights: Float[Tensor, "label label"],
        multiplier: Float[Tensor, "label label"],
    ) -> Float[Tensor, "batch label state"]:
        """Features that all of an image's nodes share are given once. See `_project` for their label codes."""
        source = self._project(self.conv.lin_l, nodes, len(edges))
        target = self._project(self.conv.lin_r, nodes, len(edges))
        scores = self._scores(target, source, weights).masked_fill(~edges, NO_EDGE)
        # Multiplying by `edges` leaves an isolated label with no message, as in torch-geometric.
        attention = scores.softmax(3) * (edges * multiplier)
        messages = nn.functional.dropout(attention, self.dropout, self.training) @ source
        return messages.transpose(1, 2).flatten(2) + self.conv.bias

    def _project(
        self, layer: nn.Linear, nodes: Float[Tensor, "batch #label feature"], labels: int
    ) -> Float[Tensor, "batch head label channel"]:
        """Whatever inputs `layer` has beyond the nodes' features are a one-hot code of each node's label."""
        own, codes = layer.weight.tensor_split([nodes.shape[2]], dim=1)
        bias = layer.bias + codes.T if codes.numel() else layer.bias.expand(labels, -1)
        projected = nn.functional.linear(nodes, own) + bias
        return projected.unflatten(2, self.conv.att.shape[1:]).transpose(1, 2).contiguous()

    def _scores(
        self,
        target: Float[Tensor, "batch head label channel"],
        source: Float[Tensor, "batch head label channel"],
        weights: Float[Tensor, "label label"],
    ) -> Float[Tensor, "batch head label label"]:
        """att · LeakyReLU(target[i] + source[j] + lin_edge(weights[i, j]))."""
        att = self.conv.att[0, :, None, None]
        of_edges = self.conv.lin_edge.weight.view_as(att) * weights[..., None]
        terms = (target[:, :, :, None] + of_edges).add_(source[:, :, None])
        return (nn.functional.leaky_relu_(terms, NEGATIVE_SLOPE) * att).sum(4)

    def to_torch_geometric(self) -> Any:
        """A `GATv2Conv` with a copy of these weights. Only this imports torch-geometric, which takes seconds."""
        from torch_geometric.nn import GATv2Conv

        _, heads, width = self.conv.att.shape
        conv = GATv2Conv(
            self.conv.lin_l.in_features, width, heads, dropout=self.dropout, add_self_loops=False, edge_dim=1
        )
        conv.to(self.conv.att).load_state_dict(self.conv.state_dict())
        return conv.train(self.training)


class ConvWeights(nn.Module):
    """The weights of `GATv2Conv`, with its names and its random start."""

    def __init__(self, inputs: int, heads: int, width: int) -> None:
        super().__init__()
        self.att = nn.Parameter(torch.empty(1, heads, width))
        self.bias = nn.Parameter(torch.zeros(heads * width))
        self.lin_l = nn.Linear(inputs, heads * width)
        self.lin_r = nn.Linear(inputs, heads * width)
        self.lin_edge = nn.Linear(1, heads * width, bias=False)
        for weight in (self.lin_l.weight, self.lin_r.weight, self.lin_edge.weight, self.att.data[0]):
            nn.init.xavier_uniform_(weight)
