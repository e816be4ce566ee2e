"""A run's whole model: the base classifier, its specialists and colour votes, and their post-processing."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import torch
from jaxtyping import Bool, Float
from torch import Tensor, nn

from mirnet_core.evaluation.metrics import Outcome, Scores
from mirnet_core.evaluation.postprocess import PostProcessor
from mirnet_core.files import read_json
from mirnet_core.labels.schema import Schema
from mirnet_core.networks.devices import Batch, PackedData, map_rows, on_device
from mirnet_core.networks.mirnet import MIRNet
from mirnet_core.networks.transforms import to_unit
from mirnet_core.networks.tta import TTA
from mirnet_core.settings import Strict


class ColourVote(Strict):
    """A logistic regression on colour statistics, for one group or one label. Its log odds join a classifier's."""

    columns: tuple[int, ...]
    weights: tuple[tuple[float, ...], ...]  # a row for each column, and for "no" after a single label's
    biases: tuple[float, ...]
    strengths: tuple[float, ...]  # by column

    def times(self, factor: float) -> Self:
        return self.model_copy(update={"strengths": tuple(factor * strength for strength in self.strengths)})

    def log_odds(self, colours: Float[Tensor, "batch statistic"], labels: int) -> Float[Tensor, "batch label"]:
        """Zero outside its own columns."""
        weights, biases = colours.new_tensor(self.weights), colours.new_tensor(self.biases)
        scores = colours[:, : len(self.weights[0])] @ weights.T + biases
        itself = torch.eye(len(self.biases), dtype=torch.bool, device=colours.device)
        odds = (scores - scores[:, None].masked_fill(itself, -1e4).logsumexp(2))[:, : len(self.columns)]
        spread = [
            [strength * (label == column) for label in range(labels)]
            for column, strength in zip(self.columns, self.strengths, strict=True)
        ]
        return odds @ colours.new_tensor(spread)


class EnsembleSpec(Strict):
    """How an ensemble's members are put together."""

    specialists: tuple[tuple[int, ...], ...] = ()  # the columns that each answers for
    shares: tuple[tuple[float, ...], ...] = ()  # each one's share of those columns' logits; without them, all
    averaged: bool = False  # they join the base model's answer rather than replace it
    views: int = 1  # of test-time augmentation
    colour_columns: tuple[int, ...] = ()  # these skip views that change colour
    votes: tuple[ColourVote, ...] = ()

    def combine(
        self, base: Float[Tensor, "batch label"], others: Sequence[Tensor], colours: Float[Tensor, "batch statistic"]
    ) -> Float[Tensor, "batch label"]:
        """The ensemble's logits, from the base model's and each specialist's, with the colour votes."""
        return sum((vote.log_odds(colours, base.shape[1]) for vote in self.votes), self.blend(base, others))

    def blend(self, base: Float[Tensor, "batch label"], others: Sequence[Tensor]) -> Float[Tensor, "batch label"]:
        """The networks' joint logits."""
        if self.averaged:
            members = torch.stack([base, *others])
            log_yes, log_no = (nn.functional.logsigmoid(sign * members).logsumexp(0) for sign in (1, -1))
            return log_yes - log_no  # the logit of the mean probability
        shares = self.shares or [[1.0] * len(columns) for columns in self.specialists]
        for columns, own_shares, logits in zip(self.specialists, shares, others, strict=True):
            by_column = dict(zip(columns, own_shares, strict=True))
            share = base.new_tensor([by_column.get(column, 0.0) for column in range(base.shape[1])])
            base = share * logits + (1 - share) * base
        return base


class Ensemble(nn.Module):
    """Gives the base model's logits and the whole ensemble's, each averaged over the views of a crop.

    A specialist without a backbone of its own reads the base model's tokens.
    """

    def __init__(self, base: MIRNet, specialists: Sequence[MIRNet], spec: EnsembleSpec) -> None:
        super().__init__()
        self.base, self.specialists, self.spec = base, list(specialists), spec
        self._registered = nn.ModuleList(specialists)
        self.eval()

    @property
    def reads_colours(self) -> bool:
        return bool(self.spec.votes or self.base.head.colours)

    def predict(self, data: PackedData, rows: np.ndarray) -> tuple[Float[np.ndarray, "2 photo label"], np.ndarray]:
        """What `forward` gives, for each of `rows`."""
        labels, width = self.base.head.spec.labels, self.base.head.spec.features
        joined = np.zeros((0, 2 * labels + width), np.float32)
        if len(rows):
            joined = map_rows(
                lambda batch: torch.cat([part.flatten(1) for part in self(batch)], 1), data, rows, "predicting"
            )
        return joined[:, : 2 * labels].reshape(-1, 2, labels).swapaxes(0, 1), joined[:, 2 * labels :]

    def forward(self, batch: Batch) -> tuple[Float[Tensor, "batch 2 label"], Float[Tensor, "batch width"]]:
        """Both models' logits, and the base model's summary token of the plain view."""
        if "pixels" not in batch:
            return self._one_view(None, batch)
        images, views = to_unit(batch["pixels"]), TTA[self.spec.views]
        logits, summaries = zip(*(self._one_view(view.change(images), batch) for view in views), strict=True)
        answers = torch.stack(logits, 2)
        colour = _among(self.spec.colour_columns, answers)
        weights = torch.stack([view.weight * (~colour | view.keeps_colour) for view in views])
        return (answers * weights).sum(2) / weights.sum(0), summaries[0]

    def _one_view(self, images: Tensor | None, batch: Batch) -> tuple[Float[Tensor, "batch 2 label"], Tensor]:
        tokens, colours = self.base.backbone(images) if self.base.backbone else batch["features"], batch["colours"]
        alone = self.base.classify(tokens, colours).logits
        others = [
            member.classify(member.backbone(images) if member.backbone else tokens, colours).logits
            for member in self.specialists
        ]
        return torch.stack([alone, self.spec.combine(alone, others, colours)], 1), tokens[:, 0].float()


class RunSpec(Strict):
    """The content of run.json."""

    lineup: EnsembleSpec
    decider: PostProcessor
    base_decider: PostProcessor  # for the base model alone

    def probabilities(self, alone: Scores, helped: Scores) -> Float[np.ndarray, "2 photo label"]:
        """From the logits without the specialists and with them."""
        return np.stack([self.base_decider.probabilities(alone), self.decider.probabilities(helped)])


@dataclass(frozen=True)
class RunModel:
    """One run's ensemble, with its calibration and thresholds and those of its base model alone."""

    ensemble: Ensemble
    spec: RunSpec

    @property
    def postprocessor(self) -> PostProcessor:
        return self.spec.decider

    def predict(self, data: PackedData, rows: np.ndarray) -> tuple[Float[np.ndarray, "2 photo label"], np.ndarray]:
        """The probabilities without the specialists and with them, and each photo's summary token."""
        (alone, helped), summaries = self.ensemble.predict(data, rows)
        return self.spec.probabilities(alone, helped), summaries

    @classmethod
    def load(cls, base_folder: Path, folder: Path) -> Self:
        spec = RunSpec.parse(read_json(folder / "run.json"), folder / "run.json")
        folders = base_folder, *(folder / f"specialist{number}" for number in range(len(spec.lineup.specialists)))
        base, *specialists = (on_device(MIRNet.load(each)) for each in folders)
        return cls(Ensemble(base, specialists, spec.lineup), spec)


def predict_outcome(
    models: Sequence[RunModel], schema: Schema, data: PackedData, rows: np.ndarray, answered: Bool[np.ndarray, " photo"]
) -> tuple[Outcome, Float[np.ndarray, "answered width"]]:
    """Decide on the mean of the models' probabilities. Rows that are not `answered` get no label.

    Also returns the first model's summary token of each answered row.
    """
    probabilities, summaries = zip(*(model.predict(data, rows[answered]) for model in models), strict=True)
    specs = [model.spec for model in models]
    return decide_outcome(specs, schema, np.mean(probabilities, 0), rows, answered), summaries[0]


def decide_outcome(
    runs: Sequence[RunSpec],
    schema: Schema,
    probabilities: Float[np.ndarray, "2 answered label"],
    rows: np.ndarray,
    answered: Bool[np.ndarray, " photo"],
) -> Outcome:
    alone, helped = np.zeros((2, len(rows), len(schema.ids)))
    alone[answered], helped[answered] = probabilities
    whole = PostProcessor.merged([run.decider for run in runs])
    base = PostProcessor.merged([run.base_decider for run in runs])
    return Outcome(
        rows=rows,
        answered=answered,
        probabilities=helped,
        decisions=whole.decide(helped, schema) & answered[:, None],
        uncertain=whole.uncertain(helped, schema),
        without_rules=whole.above_threshold(helped),
        without_specialists=base.decide(alone, schema) & answered[:, None],
    )


def _among(columns: tuple[int, ...], logits: Tensor) -> Bool[Tensor, " label"]:
    return torch.tensor([column in columns for column in range(logits.shape[-1])], device=logits.device)
