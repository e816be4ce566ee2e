"""One run's classifiers with their calibration and thresholds."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from jaxtyping import Bool, Float

from mirnet_core.evaluation.decider import Decider
from mirnet_core.evaluation.outcome import Outcome
from mirnet_core.files import read_json, write_json
from mirnet_core.labels.schema import Schema
from mirnet_core.networks.batches import PackedData
from mirnet_core.networks.classifier import Classifier
from mirnet_core.networks.team import Lineup, Team
from mirnet_core.settings import Strict


class RunRecord(Strict):
    lineup: Lineup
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
        record = RunRecord(lineup=self.team.lineup, decider=self.decider, base_decider=self.base_decider)
        write_json(folder / "run.json", record.model_dump(mode="json"))
        for number, specialist in enumerate(self.team.specialists):
            specialist.save(folder / f"specialist{number}")

    @classmethod
    def load(cls, base_folder: Path, folder: Path) -> Self:
        record = RunRecord.parse(read_json(folder / "run.json"), folder / "run.json")
        specialists = [Classifier.load(folder / f"specialist{n}") for n in range(len(record.lineup.specialists))]
        return cls(Team(Classifier.load(base_folder), specialists, record.lineup), record.decider, record.base_decider)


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
        uncertain=decider.uncertain(helped, schema),
        without_rules=decider.above_threshold(helped),
        without_specialists=base_decider.decide(alone, schema) & answered[:, None],
    )
