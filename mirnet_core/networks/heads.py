"""What every head shares, the ablation study's heads, and two plain ones. MIRNet's own is in mirnet.py."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from jaxtyping import Bool, Float
from timm.layers.ml_decoder import MLDecoder
from torch import Tensor, nn

from mirnet_core.files import read_json
from mirnet_core.labels.graph import LabelGraph
from mirnet_core.networks.head_settings import HEADS, HeadSettings, HeadSpec
from mirnet_core.networks.weights import load_weights, save_network
from mirnet_core.networks.zones import ZoneAttention

COSINE_SCALE = 30.0
# In head.safetensors, every other tensor is named "network." and then as it is here.
SHARED_TENSORS = ("bias", "colour_mean", "colour_sd")


class Outputs(NamedTuple):
    """The result of each step of the forward pass, for auxiliary losses. The batch is the first axis of each."""

    tokens: Tensor
    colours: Tensor  # the crop's colour statistics, as they were measured
    features: Tensor
    states: Tensor
    logits: Tensor


class Head(nn.Module):
    """The layers of the three steps that `MIRNet` takes from a backbone's tokens to scores: pool, reason and score.

    Every head has a bias per label, and may join standardised colour statistics to the backbone's features.
    """

    colour_mean: Tensor
    colour_sd: Tensor
    rivals: Tensor

    def __init__(self, spec: HeadSpec) -> None:
        super().__init__()
        self.spec = spec
        self.colours = spec.colour_statistics if spec.settings.colour_statistics else 0
        self.inputs = spec.features + self.colours  # the width of what `pool` returns, unless it is overridden
        self.bias = nn.Parameter(torch.zeros(spec.labels))
        self.register_buffer("colour_mean", torch.zeros(self.colours))
        self.register_buffer("colour_sd", torch.ones(self.colours))
        self.register_buffer("rivals", _rivals(spec), persistent=bool(spec.softmax_groups))

    def pool(self, tokens: Float[Tensor, "batch token width"], colours: Float[Tensor, "batch colour"]) -> Tensor:
        """The image's features: by default its summary token, joined to the colour statistics."""
        return torch.cat([tokens[:, 0], colours], 1)

    def reason(self, features: Tensor) -> Tensor:
        """The hidden states: by default the features as they are."""
        return features

    def score(self, states: Tensor, features: Tensor) -> Float[Tensor, "batch label"]:
        """A score per label, before the bias."""
        raise NotImplementedError

    def auxiliary_loss(self, outputs: Outputs, targets: Float[Tensor, "batch label"]) -> Tensor | float:
        """A term that training adds to the loss. An unknown target is NaN."""
        return 0.0

    def use_graph(self, graph: LabelGraph) -> None:
        """Called once on a new head, with the label graph and the prevalences of its training rows."""

    def label_parameters(self) -> list[nn.Parameter]:
        """The weights that have a row for each label, which are all that the curriculum trains."""
        return [self.bias]

    def standardise(self, colours: Float[Tensor, "batch statistic"]) -> Float[Tensor, "batch colour"]:
        return (colours[:, : self.colours] - self.colour_mean) / self.colour_sd

    def within_groups(self, logits: Float[Tensor, "batch label"]) -> Float[Tensor, "batch label"]:
        """In a softmax group, each label's log odds against its rivals, whose sigmoid is its share of the softmax."""
        if not self.spec.softmax_groups:
            return logits
        return logits - logits[:, None].masked_fill(~self.rivals, -1e4).logsumexp(2) * self.rivals.any(1)

    def save(self, folder: Path) -> None:
        save_network(self, self.spec, folder / "head", _stored_name)


class MlpHead(Head):
    """The ablation study's head (arXiv 2607.28148): one hidden layer, then a linear score per label.

    With `cosine`, a softmax group's score is 30 × the cosine of state and weights, as LDAM (Cao et al., 2019) expects.
    """

    cosine: Tensor

    def __init__(self, spec: HeadSpec, zones: ZoneAttention | None = None) -> None:
        super().__init__(spec)
        self.zones = zones
        settings = spec.settings
        self.hidden = nn.Sequential(nn.Linear(self.inputs, settings.hidden), nn.ReLU(), nn.Dropout(settings.dropout))
        self.output = nn.Linear(settings.hidden, spec.labels, bias=False)
        self.colour_task = ColourTask(settings.hidden, spec.colour_statistics) if settings.colour_task else None
        self.register_buffer("cosine", self.rivals.any(1) & spec.settings.cosine, persistent=False)

    def pool(
        self, tokens: Float[Tensor, "batch token width"], colours: Float[Tensor, "batch colour"]
    ) -> Float[Tensor, "batch feature"]:
        return torch.cat([self.zones(tokens) if self.zones else tokens[:, 0], colours], 1)

    def reason(self, features: Float[Tensor, "batch feature"]) -> Float[Tensor, "batch state"]:
        return self.hidden(features)

    def score(self, states: Float[Tensor, "batch state"], features: Tensor) -> Float[Tensor, "batch label"]:
        scores, lengths = self.output(states), states.norm(dim=1, keepdim=True) * self.output.weight.norm(dim=1)
        return torch.where(self.cosine, COSINE_SCALE * scores / lengths.clamp(min=1e-6), scores)

    def auxiliary_loss(self, outputs: Outputs, targets: Float[Tensor, "batch label"]) -> Tensor | float:
        return self.spec.settings.colour_task * self.colour_task(outputs) if self.colour_task else 0.0

    def label_parameters(self) -> list[nn.Parameter]:
        return [self.bias, *self.output.parameters()]


class RegionHead(MlpHead):
    """The ablation study's region attention pooling: the MLP reads a weighted mean of the tongue's five zones."""

    def __init__(self, spec: HeadSpec) -> None:
        super().__init__(spec, ZoneAttention(spec.features))


class ColourTask(nn.Module):
    """The ablation study's colour task: the hidden state must also give the crop's colour percentiles."""

    def __init__(self, width: int, statistics: int) -> None:
        super().__init__()
        self.regression = nn.Linear(width, statistics)
        self.standardise = nn.BatchNorm1d(statistics, affine=False, track_running_stats=False)

    def forward(self, outputs: Outputs) -> Float[Tensor, ""]:
        measured = self.standardise(outputs.colours[:, : self.regression.out_features].float())
        return (self.regression(outputs.states) - measured).square().mean()


class LinearHead(Head):
    """One linear layer on the summary token, with which image classifiers end."""

    def __init__(self, spec: HeadSpec) -> None:
        super().__init__(spec)
        self.output = nn.Linear(self.inputs, spec.labels, bias=False)

    def score(self, states: Float[Tensor, "batch state"], features: Tensor) -> Float[Tensor, "batch label"]:
        return self.output(states)

    def label_parameters(self) -> list[nn.Parameter]:
        return [self.bias, *self.output.parameters()]


class MlDecoderHead(Head):
    """timm's ML-Decoder (Ridnik et al., 2023): a fixed query per label attends to the patches.

    It is as wide as the graph head's states, rounded up to fit its eight attention heads.
    """

    def __init__(self, spec: HeadSpec) -> None:
        super().__init__(spec)
        width = -(-spec.settings.heads * spec.settings.width // 8) * 8
        self.decoder = MLDecoder(spec.labels, decoder_embedding=width, initial_num_features=self.inputs)
        # It has one layer. torch's wrapper around that looks for a self-attention, which ML-Decoder leaves out.
        self.decoder.decoder = self.decoder.decoder.layers[0]

    def pool(
        self, tokens: Float[Tensor, "batch token width"], colours: Float[Tensor, "batch colour"]
    ) -> Float[Tensor, "batch patch feature"]:
        patches = tokens[:, 1:]
        return torch.cat([patches, colours[:, None].expand(-1, patches.shape[1], -1)], 2)

    def score(self, states: Float[Tensor, "batch patch feature"], features: Tensor) -> Float[Tensor, "batch label"]:
        return self.decoder(states)


def new_head(
    settings: HeadSettings,
    features: int,
    graph: LabelGraph,
    exclusive: Sequence[Sequence[int]] = (),
    colours: Float[np.ndarray, "photo statistic"] | None = None,
    batch_norm: bool = True,
) -> Head:
    """An untrained head for the training rows that `graph` and `colours` describe, and their `exclusive` groups."""
    colours = np.zeros((1, 0)) if colours is None else colours
    spec = HeadSpec(
        settings=settings.for_storage(),
        labels=len(graph.prevalence),
        features=features,
        colour_statistics=colours.shape[1],
        softmax_groups=exclusive if settings.softmax else (),
        batch_norm=batch_norm,
    )
    head: Head = HEADS[settings.kind](spec)
    # Half way to the prevalence's logit: the losses weight rare labels up, so they settle above it.
    head.bias.data.copy_(0.5 * torch.tensor(graph.prevalence).logit())
    head.colour_mean.copy_(torch.tensor(colours.mean(0)[: head.colours]))
    head.colour_sd.copy_(torch.tensor(colours.std(0)[: head.colours]) + 1e-3)
    head.use_graph(graph)
    return head


def load_head(folder: Path) -> Head:
    spec = HeadSpec.parse(read_json(folder / "head.json"), folder / "head.json")
    head: Head = HEADS[spec.settings.kind](spec)
    load_weights(head, folder / "head", _stored_name)
    return head.eval()


def _stored_name(name: str) -> str:
    return "" if name == "rivals" else name if name in SHARED_TENSORS else f"network.{name}"


def _rivals(spec: HeadSpec) -> Bool[Tensor, "label label"]:
    """Which other labels share each label's softmax."""
    rivals = torch.zeros(spec.labels, spec.labels, dtype=torch.bool)
    for columns in map(torch.tensor, spec.softmax_groups):
        rivals[columns[:, None], columns] = True
    return rivals.fill_diagonal_(False)
