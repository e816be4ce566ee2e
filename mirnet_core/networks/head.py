"""What every head shares: colour statistics joined to the features, and a starting bias per label."""

from collections.abc import Callable
from pathlib import Path
from typing import Self

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor, nn

from mirnet_core.files import read_json
from mirnet_core.labels.graph import LabelGraph
from mirnet_core.networks.architecture import HeadSettings, HeadSpec
from mirnet_core.networks.weights import load_weights, save_network

MLP_WIDTH = 512


class MlpHead(nn.Module):
    """One hidden layer on the image's summary token."""

    def __init__(self, settings: HeadSettings, features: int, extra: int, labels: int) -> None:
        super().__init__()
        self.mlp = nn.Sequential(
            nn.Linear(features + extra, MLP_WIDTH),
            nn.ReLU(),
            nn.Dropout(settings.dropout),
            nn.Linear(MLP_WIDTH, labels),
        )

    def forward(
        self, tokens: Float[Tensor, "batch token width"], extra: Float[Tensor, "batch extra"]
    ) -> Float[Tensor, "batch label"]:
        return self.mlp(torch.cat([tokens[:, 0], extra], 1))


def _graph_head(settings: HeadSettings, features: int, extra: int, labels: int) -> nn.Module:
    from mirnet_core.networks.graph_head import GraphHead  # importing torch-geometric takes seconds

    return GraphHead(settings, features, extra, labels)


HEADS: dict[str, Callable[[HeadSettings, int, int, int], nn.Module]] = {"graph": _graph_head, "mlp": MlpHead}


class Head(nn.Module):
    colour_mean: Tensor
    colour_sd: Tensor

    def __init__(self, spec: HeadSpec) -> None:
        super().__init__()
        self.spec = spec
        self.extra = spec.colour_statistics if spec.settings.colour_statistics else 0
        self.network = HEADS[spec.settings.kind](spec.settings, spec.features, self.extra, spec.labels)
        self.bias = nn.Parameter(torch.zeros(spec.labels))
        self.register_buffer("colour_mean", torch.zeros(self.extra))
        self.register_buffer("colour_sd", torch.ones(self.extra))

    @classmethod
    def start(
        cls, settings: HeadSettings, features: int, graph: LabelGraph, colours: Float[np.ndarray, "photo statistic"]
    ) -> Self:
        """A new head for the training rows that `graph` and `colours` describe."""
        head = cls(
            HeadSpec(
                settings=settings, labels=len(graph.prevalence), features=features, colour_statistics=colours.shape[1]
            )
        )
        # Half way to the prevalence's logit: the losses weight rare labels up, so they settle above it.
        head.bias.data.copy_(0.5 * torch.tensor(graph.prevalence).logit())
        head.colour_mean.copy_(torch.tensor(colours.mean(0)[: head.extra]))
        head.colour_sd.copy_(torch.tensor(colours.std(0)[: head.extra]) + 1e-3)
        if use_graph := getattr(head.network, "use_graph", None):
            use_graph(graph)
        return head

    def forward(
        self, tokens: Float[Tensor, "batch token width"], colours: Float[Tensor, "batch statistic"]
    ) -> Float[Tensor, "batch label"]:
        extra = (colours[:, : self.extra] - self.colour_mean) / self.colour_sd
        return self.network(tokens.float(), extra).float() + self.bias

    def save(self, folder: Path) -> None:
        save_network(self, self.spec, folder / "head")

    @classmethod
    def load(cls, folder: Path) -> Self:
        head = cls(HeadSpec.parse(read_json(folder / "head.json"), folder / "head.json"))
        load_weights(head, folder / "head")
        return head.eval()
