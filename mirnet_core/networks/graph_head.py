"""MIRNet's head: a node per label, two GATv2 layers over the co-occurrence graph, and one shared MLP."""

import torch
from jaxtyping import Float
from torch import Tensor, nn

from mirnet_core.labels.graph import LabelGraph
from mirnet_core.networks.architecture import HeadSettings
from mirnet_core.networks.gatv2 import BatchedGATv2, project

VISUAL_WIDTH = 128


class SharedNodes(nn.Module):
    """The authors' form: every node holds the same unit-length image vector, beside a one-hot label code."""

    def __init__(self, features: int, extra: int, labels: int) -> None:
        super().__init__()
        self.width = features + extra + labels
        self.visual = nn.Linear(self.width, VISUAL_WIDTH)

    def forward(
        self, tokens: Float[Tensor, "batch token width"], extra: Float[Tensor, "batch extra"]
    ) -> tuple[Float[Tensor, "batch 1 feature"], Float[Tensor, "batch label visual"]]:
        image = nn.functional.normalize(torch.cat([tokens[:, 0], extra], 1), dim=1)[:, None]
        return image, torch.add(*project(self.visual, image))


class QueryNodes(nn.Module):
    """Each label pools the tokens with a learned query, and projects the result in its own way."""

    width = VISUAL_WIDTH

    def __init__(self, features: int, extra: int, labels: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(features)
        self.queries = nn.Parameter(torch.zeros(labels, features))  # zero: start from the plain mean
        bound = (features + extra) ** -0.5
        self.projections = nn.Parameter(torch.empty(labels, features + extra, VISUAL_WIDTH).uniform_(-bound, bound))
        self.codes = nn.Parameter(0.02 * torch.randn(labels, VISUAL_WIDTH))

    def forward(
        self, tokens: Float[Tensor, "batch token width"], extra: Float[Tensor, "batch extra"]
    ) -> tuple[Float[Tensor, "batch label visual"], Float[Tensor, "batch label visual"]]:
        tokens = self.norm(tokens)
        attention = (self.queries @ tokens.mT).softmax(-1)
        pooled = torch.cat([attention @ tokens, extra[:, None].expand(-1, len(self.queries), -1)], 2)
        visual = torch.einsum("blf,lfv->blv", pooled, self.projections) + self.codes
        return visual, visual


NODES: dict[str, type[SharedNodes | QueryNodes]] = {"shared": SharedNodes, "queries": QueryNodes}


class GraphHead(nn.Module):
    edges: Tensor
    weights: Tensor
    multiplier: Tensor

    def __init__(self, settings: HeadSettings, features: int, extra: int, labels: int) -> None:
        super().__init__()
        self.settings = settings
        state = settings.heads * settings.width
        self.nodes = NODES[settings.nodes](features, extra, labels)
        self.first = BatchedGATv2(self.nodes.width, settings.heads, settings.width, settings.dropout)
        self.second = BatchedGATv2(state, settings.heads, settings.width, settings.dropout)
        joined = state + VISUAL_WIDTH
        self.mlp = nn.Sequential(nn.Linear(joined, joined // 2), nn.ReLU(), nn.Linear(joined // 2, 1))
        self.register_buffer("edges", torch.zeros(labels, labels, dtype=torch.bool))
        self.register_buffer("weights", torch.zeros(labels, labels))
        self.register_buffer("multiplier", torch.ones(labels, labels))

    def label_parameters(self) -> list[nn.Parameter]:
        return list(self.nodes.parameters(recurse=False))

    def use_graph(self, graph: LabelGraph) -> None:
        self.edges.copy_(torch.tensor(graph.edges))
        self.weights.copy_(torch.tensor(graph.weights))
        self.multiplier.fill_(1)
        if self.settings.rare_boost:  # on messages from a label, which is a column
            self.multiplier *= 1 + torch.log(1 / self.multiplier.new_tensor(graph.prevalence))
        if self.settings.confidence:
            self.multiplier *= self.multiplier.new_tensor(graph.confidence)

    def forward(
        self, tokens: Float[Tensor, "batch token width"], extra: Float[Tensor, "batch extra"]
    ) -> Float[Tensor, "batch label"]:
        nodes, visual = self.nodes(tokens, extra)
        graph = self.edges, self.weights, self.multiplier
        state = self.first(nodes, *graph).relu()
        state = (state + self.second(state, *graph)).relu()
        return self.mlp(torch.cat([state, visual.to(state.dtype)], 2)).squeeze(2)
