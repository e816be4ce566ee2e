"""What every head shares: colour statistics joined to the features, and a starting bias per label."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from jaxtyping import Bool, Float
from torch import Tensor, nn

from mirnet_core.files import read_json
from mirnet_core.labels.graph import LabelGraph
from mirnet_core.labels.schema import Schema
from mirnet_core.networks.architecture import HeadSettings, HeadSpec
from mirnet_core.networks.weights import load_weights, save_network
from mirnet_core.networks.zones import ZoneAttention

MLP_WIDTH = 512
COSINE_SCALE = 30.0


class MlpHead(nn.Module):
    """One hidden layer on the image's summary token, or on its zones. Each row of `output` is a label's own."""

    cosine: Tensor

    def __init__(self, spec: HeadSpec, extra: int) -> None:
        super().__init__()
        settings = spec.settings
        self.zones = ZoneAttention(spec.features) if settings.kind == "regions" else None
        self.hidden = nn.Sequential(
            nn.Linear(spec.features + extra, MLP_WIDTH), nn.ReLU(), nn.Dropout(settings.dropout)
        )
        self.output = nn.Linear(MLP_WIDTH, spec.labels, bias=False)
        self.register_buffer("cosine", _rivals(spec).any(1) & settings.cosine, persistent=False)

    def forward(
        self, tokens: Float[Tensor, "batch token width"], extra: Float[Tensor, "batch extra"]
    ) -> Float[Tensor, "batch label"]:
        hidden = self.hidden(torch.cat([self.zones(tokens) if self.zones else tokens[:, 0], extra], 1))
        scores, lengths = self.output(hidden), hidden.norm(dim=1, keepdim=True) * self.output.weight.norm(dim=1)
        return torch.where(self.cosine, COSINE_SCALE * scores / lengths.clamp(min=1e-6), scores)

    def label_parameters(self) -> list[nn.Parameter]:
        return list(self.output.parameters())


def _graph_head(spec: HeadSpec, extra: int) -> nn.Module:
    from mirnet_core.networks.graph_head import GraphHead  # importing torch-geometric takes seconds

    return GraphHead(spec.settings, spec.features, extra, spec.labels)


HEADS: dict[str, Callable[[HeadSpec, int], Any]] = {"graph": _graph_head, "mlp": MlpHead, "regions": MlpHead}


class Head(nn.Module):
    colour_mean: Tensor
    colour_sd: Tensor
    rivals: Tensor

    def __init__(self, spec: HeadSpec) -> None:
        super().__init__()
        self.spec = spec
        self.extra = spec.colour_statistics if spec.settings.colour_statistics else 0
        self.network = HEADS[spec.settings.kind](spec, self.extra)
        self.bias = nn.Parameter(torch.zeros(spec.labels))
        self.register_buffer("colour_mean", torch.zeros(self.extra))
        self.register_buffer("colour_sd", torch.ones(self.extra))
        self.register_buffer("rivals", _rivals(spec), persistent=False)

    @classmethod
    def start(
        cls,
        settings: HeadSettings,
        features: int,
        schema: Schema,
        graph: LabelGraph,
        colours: Float[np.ndarray, "photo statistic"],
    ) -> Self:
        """A new head for the training rows that `graph` and `colours` describe."""
        exclusive = [columns for key, columns in schema.columns.items() if schema.groups[key].exclusive]
        spec = HeadSpec(
            settings=settings,
            labels=len(schema.ids),
            features=features,
            colour_statistics=colours.shape[1],
            softmax_groups=exclusive if settings.softmax else (),
        )
        head = cls(spec)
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
        logits = self.network(tokens.float(), extra).float() + self.bias
        if not self.spec.softmax_groups:
            return logits
        # A label's log odds against its rivals, whose sigmoid is its share of their softmax.
        return logits - logits[:, None].masked_fill(~self.rivals, -1e4).logsumexp(2) * self.rivals.any(1)

    def label_parameters(self) -> list[nn.Parameter]:
        """The weights that have a row for each label."""
        return [self.bias, *self.network.label_parameters()]

    def save(self, folder: Path) -> None:
        save_network(self, self.spec, folder / "head")

    @classmethod
    def load(cls, folder: Path) -> Self:
        head = cls(HeadSpec.parse(read_json(folder / "head.json"), folder / "head.json"))
        load_weights(head, folder / "head")
        return head.eval()


def _rivals(spec: HeadSpec) -> Bool[Tensor, "label label"]:
    rivals = torch.zeros(spec.labels, spec.labels, dtype=torch.bool)
    for columns in map(torch.tensor, spec.softmax_groups):
        rivals[columns[:, None], columns] = True
    return rivals.fill_diagonal_(False)
