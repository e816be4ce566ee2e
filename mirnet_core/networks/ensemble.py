"""An ensemble: a base classifier with its specialists, colour votes and post-processing."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import torch
from jaxtyping import Bool, Float
from torch import Tensor, nn

from mirnet_core.evaluation.metrics import Outcome
from mirnet_core.evaluation.postprocess import PostProcessor
from mirnet_core.files import read_json, write_json
from mirnet_core.labels.schema import Schema
from mirnet_core.networks.classifier import Classifier
from mirnet_core.networks.devices import Batch, PackedData, map_rows
from mirnet_core.networks.transforms import to_unit
from mirnet_core.networks.tta import VIEWS
from mirnet_core.settings import Strict

# ~ A linear model of the colour statistics, whose log odds are added to a classifier's.


class ColourVote(Strict):
    """For one group of labels, or one label."""

    columns: tuple[int, ...]
    weights: tuple[tuple[float, ...], ...]  # a row for each column, and for "no" after a single label's
    biases: tuple[float, ...]
    strengths: tuple[float, ...]  # by column

    def times(self, factor: float) -> Self:
        return self.model_copy(update={"strengths": tuple(factor * strength for strength in self.strengths)})

    def log_odds(self, colours: Float[Tensor, "batch statistic"], labels: int) -> Float[Tensor, "batch label"]:
        """Zero outside its own columns."""
        scores = colours[:, : len(self.weights[0])] @ colours.new_tensor(self.weights).T + colours.new_tensor(
            self.biases
        )
        itself = torch.eye(len(self.biases), dtype=torch.bool, device=colours.device)
        odds = (scores - scores[:, None].masked_fill(itself, -1e4).logsumexp(2))[:, : len(self.columns)]
        spread = [
            [strength * (label == column) for label in range(labels)]
            for column, strength in zip(self.columns, self.strengths, strict=True)
        ]
        return odds @ colours.new_tensor(spread)


# ~ A base classifier, with the further models that answer for some of its labels or are averaged with it.


class EnsembleSpec(Strict):
    """How a team's members are put together."""

    specialists: tuple[tuple[int, ...], ...] = ()  # the columns that each answers for
    averaged: bool = False  # they join the base model's answer rather than replace it
    views: int = 1
    colour_columns: tuple[int, ...] = ()  # these skip views that change colour
    votes: tuple[ColourVote, ...] = ()


class Ensemble(nn.Module):
    """A specialist without a backbone of its own reads the base model's features."""

    def __init__(self, base: Classifier, specialists: Sequence[Classifier], lineup: EnsembleSpec) -> None:
        super().__init__()
        self.base, self.specialists, self.lineup = base, list(specialists), lineup
        self._registered = nn.ModuleList(specialists)
        self.eval()

    def logits(self, data: PackedData, rows: np.ndarray) -> Float[np.ndarray, "2 photo label"]:
        """The base model's logits, and the whole team's."""
        if not len(rows):
            return np.zeros((2, 0, self.base.head.spec.labels), np.float32)
        return map_rows(self, data, rows, "predicting").swapaxes(0, 1)

    def forward(self, batch: Batch) -> Float[Tensor, "batch 2 label"]:
        if "pixels" not in batch:
            return self._answer(None, batch)
        images, views = to_unit(batch["pixels"]), VIEWS[self.lineup.views]
        answers = torch.stack([self._answer(view.change(images), batch) for view in views], 2)
        colour = _among(self.lineup.colour_columns, answers)
        weights = torch.stack([view.weight * (~colour | view.keeps_colour) for view in views])
        return (answers * weights).sum(2) / weights.sum(0)

    def _answer(self, images: Tensor | None, batch: Batch) -> Float[Tensor, "batch 2 label"]:
        features = self.base.backbone(images) if self.base.backbone else batch["features"]
        alone = self.base.head(features, batch["colours"])
        others = [
            member.head(member.backbone(images) if member.backbone else features, batch["colours"])
            for member in self.specialists
        ]
        return torch.stack([alone, combine(alone, others, batch["colours"], self.lineup)], 1)


def combine(
    base: Tensor, others: Sequence[Tensor], colours: Tensor, lineup: EnsembleSpec
) -> Float[Tensor, "batch label"]:
    """The team's logits, from each member's."""
    if lineup.averaged:
        members = torch.stack([base, *others])
        log_yes, log_no = (nn.functional.logsigmoid(sign * members).logsumexp(0) for sign in (1, -1))
        base = log_yes - log_no  # the logit of the mean probability
    else:
        for columns, logits in zip(lineup.specialists, others, strict=True):
            base = torch.where(_among(columns, base), logits, base)
    return sum((vote.log_odds(colours, base.shape[1]) for vote in lineup.votes), base)


def _among(columns: tuple[int, ...], logits: Tensor) -> Tensor:
    return torch.tensor([column in columns for column in range(logits.shape[-1])], device=logits.device)


# ~ One run's classifiers with their calibration and thresholds.


class RunRecord(Strict):
    lineup: EnsembleSpec
    decider: PostProcessor
    base_decider: PostProcessor  # for the base model alone


@dataclass(frozen=True)
class RunModel:
    team: Ensemble
    decider: PostProcessor
    base_decider: PostProcessor

    def probabilities(self, data: PackedData, rows: np.ndarray) -> Float[np.ndarray, "2 photo label"]:
        """Without the specialists, and with them."""
        alone, helped = self.team.logits(data, rows)
        return np.stack([self.base_decider.probabilities(alone), self.decider.probabilities(helped)])

    def save(self, folder: Path) -> None:
        """Write all but the base classifier, which the train stage keeps."""
        record = RunRecord(lineup=self.team.lineup, decider=self.decider, base_decider=self.base_decider)
        write_json(folder / "run.json", record.model_dump(mode="json"))
        for number, specialist in enumerate(self.team.specialists):
            specialist.save(folder / f"specialist{number}")

    @classmethod
    def load(cls, base_folder: Path, folder: Path) -> Self:
        record = RunRecord.parse(read_json(folder / "run.json"), folder / "run.json")
        specialists = [Classifier.load(folder / f"specialist{n}") for n in range(len(record.lineup.specialists))]
        return cls(
            Ensemble(Classifier.load(base_folder), specialists, record.lineup), record.decider, record.base_decider
        )


def predict_outcome(
    models: Sequence[RunModel], schema: Schema, data: PackedData, rows: np.ndarray, answered: Bool[np.ndarray, " photo"]
) -> Outcome:
    """Decide on the mean of the models' probabilities. Rows that are not `answered` get no label."""
    alone, helped = np.zeros((2, len(rows), len(schema.ids)))
    alone[answered], helped[answered] = np.mean([model.probabilities(data, rows[answered]) for model in models], 0)
    decider = PostProcessor.merged([model.decider for model in models])
    base_decider = PostProcessor.merged([model.base_decider for model in models])
    return Outcome(
        rows=rows,
        answered=answered,
        probabilities=helped,
        decisions=decider.decide(helped, schema) & answered[:, None],
        uncertain=decider.uncertain(helped, schema),
        without_rules=decider.above_threshold(helped),
        without_specialists=base_decider.decide(alone, schema) & answered[:, None],
    )
