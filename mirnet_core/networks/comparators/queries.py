"""The control for the graph head: label queries that exchange no messages."""

import torch
from jaxtyping import Float
from torch import Tensor, nn

from mirnet_core.networks.head_settings import HeadSpec
from mirnet_core.networks.heads import Head
from mirnet_core.networks.mirnet import VISUAL_WIDTH, QueryNodes, scoring_mlp


class QueryHead(Head):
    """As deep and as wide as the graph head with query nodes, but no label hears of another."""

    def __init__(self, spec: HeadSpec) -> None:
        super().__init__(spec)
        state = spec.settings.heads * spec.settings.width
        self.nodes = QueryNodes(spec, self.colours)
        self.first, self.second = nn.Linear(VISUAL_WIDTH, state), nn.Linear(state, state)
        self.mlp = scoring_mlp(state + VISUAL_WIDTH)

    def pool(
        self, tokens: Float[Tensor, "batch token width"], colours: Float[Tensor, "batch colour"]
    ) -> Float[Tensor, "batch label visual"]:
        return self.nodes(tokens, colours)

    def reason(self, features: Float[Tensor, "batch label visual"]) -> Float[Tensor, "batch label state"]:
        states = self.first(features).relu()
        return (states + self.second(states)).relu()

    def score(
        self, states: Float[Tensor, "batch label state"], features: Float[Tensor, "batch label visual"]
    ) -> Float[Tensor, "batch label"]:
        return self.mlp(torch.cat([states, features.to(states.dtype)], 2)).squeeze(2)

    def label_parameters(self) -> list[nn.Parameter]:
        return [self.bias, *self.nodes.parameters(recurse=False)]
