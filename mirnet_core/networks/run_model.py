"""One run's base classifier with the specialists that answer for some of its labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from jaxtyping import Bool, Float
from torch import Tensor, stack

from mirnet_core.evaluation.decider import Decider
from mirnet_core.evaluation.outcome import Outcome
from mirnet_core.files import read_json, write_json
from mirnet_core.labels.schema import Schema
from mirnet_core.networks.batches import Batch, PackedData
from mirnet_core.networks.classifier import Classifier
from mirnet_core.networks.running import map_rows
from mirnet_core.settings import Strict


@dataclass(frozen=True)
class Specialist:
    """Without a backbone of its own, it reads the base model's features."""

    columns: tuple[int, ...]
    classifier: Classifier


@dataclass(frozen=True)
class Team:
    base: Classifier
    specialists: Sequence[Specialist] = ()

    def logits(self, data: PackedData, rows: np.ndarray) -> Float[np.ndarray, "2 photo label"]:
        """The base model's logits, and the same with the specialists' in their places."""
        if not len(rows):
            return np.zeros((2, 0, self.base.head.spec.labels), np.float32)
        return map_rows(self._forward, data, rows, "predicting").swapaxes(0, 1)

    def _forward(self, batch: Batch) -> Float[Tensor, "batch 2 label"]:
        batch = batch | {"features": self.base.features(batch)}
        alone = self.base.head(batch["features"], batch["colours"])
        helped = alone.clone()
        for specialist in self.specialists:
            helped[:, specialist.columns] = specialist.classifier(batch)[:, specialist.columns]
        return stack([alone, helped], 1)


class RunRecord(Strict):
    specialists: tuple[tuple[int, ...], ...]  # each one's columns
    decider: Decider
    base_decider: Decider  # for the base model alone


@dataclass(frozen=True)
class RunModel:
    team: Team
    decider: Decider
    base_decider: Decider

    def probabilities(self, data: PackedData, rows: np.ndarray) -> Float[np.ndarray, "2 photo label"]:
        """Without the specialists, and with them."""
        alone, helped = self.team.logits(data, rows)
        return np.stack([self.base_decider.probabilities(alone), self.decider.probabilities(helped)])

    def save(self, folder: Path) -> None:
        """Write all but the base classifier, which the train stage keeps."""
        columns = tuple(specialist.columns for specialist in self.team.specialists)
        record = RunRecord(specialists=columns, decider=self.decider, base_decider=self.base_decider)
        write_json(folder / "run.json", record.model_dump(mode="json"))
        for number, specialist in enumerate(self.team.specialists):
            specialist.classifier.save(folder / f"specialist{number}")

    @classmethod
    def load(cls, base_folder: Path, folder: Path) -> Self:
        record = RunRecord.parse(read_json(folder / "run.json"), folder / "run.json")
        specialists = [
            Specialist(columns, Classifier.load(folder / f"specialist{number}"))
            for number, columns in enumerate(record.specialists)
        ]
        return cls(Team(Classifier.load(base_folder), specialists), record.decider, record.base_decider)


def predict_outcome(
    models: Sequence[RunModel], schema: Schema, data: PackedData, rows: np.ndarray, answered: Bool[np.ndarray, " photo"]
) -> Outcome:
    """Decide on the mean of the models' probabilities. Rows that are not `answered` get no label."""
    alone, helped = np.zeros((2, len(rows), len(schema.ids)))
    alone[answered], helped[answered] = np.mean([model.probabilities(data, rows[answered]) for model in models], 0)
    decider = Decider.merged([model.decider for model in models])
    base_decider = Decider.merged([model.base_decider for model in models])
    return Outcome(
        rows=rows,
        answered=answered,
        probabilities=helped,
        decisions=decider.decide(helped, schema) & answered[:, None],
        without_rules=decider.above_threshold(helped),
        without_specialists=base_decider.decide(alone, schema) & answered[:, None],
    )
