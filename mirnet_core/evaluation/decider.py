"""From logits to calibrated probabilities, and from those to labels and doubts."""

from collections.abc import Sequence
from typing import Annotated, Self

import numpy as np
from jaxtyping import Bool
from pydantic import Field, model_validator

from mirnet_core.evaluation.calibration import calibrated, fit_platt, log_odds
from mirnet_core.evaluation.decide_settings import DecideSettings
from mirnet_core.evaluation.metrics import Decisions, Scores
from mirnet_core.evaluation.thresholds import expected_thresholds, searched_thresholds
from mirnet_core.evaluation.uncertainty import confidence, lowest_cutoff, marked
from mirnet_core.labels.decoder import decode
from mirnet_core.labels.schema import Schema
from mirnet_core.labels.table import Truth
from mirnet_core.settings import Strict


class Decider(Strict):
    """One run's calibration and thresholds, a value per label in the schema's order."""

    slopes: tuple[Annotated[float, Field(gt=0)], ...]
    intercepts: tuple[float, ...]
    sum_to_one: tuple[tuple[int, ...], ...]  # the columns of each calibrated exclusive group
    thresholds: tuple[Annotated[float, Field(gt=0, lt=1)], ...]
    rules: bool
    error_rate: float = Field(gt=0, le=1)
    cutoffs: tuple[float, ...]  # for each group, the confidence below which it is uncertain

    @model_validator(mode="after")
    def _check_sizes(self) -> Self:
        labels = range(len(self.thresholds))
        columns = [column for group in self.sum_to_one for column in group]
        if not len(self.slopes) == len(self.intercepts) == len(labels) or not set(columns) <= set(labels):
            raise ValueError("the calibration and the thresholds describe different labels.")
        return self

    @classmethod
    def fit(cls, logits: Scores, truth: Truth, schema: Schema, settings: DecideSettings) -> Self:
        exclusive = [columns for key, columns in schema.columns.items() if schema.groups[key].exclusive]
        slopes, intercepts = fit_platt(logits, truth, exclusive)
        beliefs = calibrated(logits, slopes, intercepts, exclusive)
        if not settings.calibrate:
            slopes, intercepts = np.ones_like(slopes), np.zeros_like(intercepts)
        sum_to_one = exclusive if settings.calibrate else []
        probabilities = calibrated(logits, slopes, intercepts, sum_to_one)

        rivals = exclusive if settings.rules else []
        thresholds = {
            "expected": lambda: expected_thresholds(probabilities, beliefs, rivals),
            "search": lambda: searched_thresholds(probabilities, truth, rivals),
            "half": lambda: np.full(len(slopes), 0.5),
        }[settings.thresholds]()
        decider = cls(
            slopes=slopes.tolist(),
            intercepts=intercepts.tolist(),
            sum_to_one=sum_to_one,
            thresholds=thresholds.tolist(),
            rules=settings.rules,
            error_rate=settings.error_rate,
            cutoffs=(),
        )

        decisions = decider.decide(probabilities, schema)
        chances, (checked, wrong) = confidence(probabilities, decisions, schema), marked(truth, decisions, schema)
        cutoffs = tuple(
            lowest_cutoff(chances[rows, group], wrong[rows, group], settings.error_rate)
            for group, rows in enumerate(checked.T)
        )
        return decider.model_copy(update={"cutoffs": cutoffs})

    @classmethod
    def merged(cls, deciders: Sequence[Self]) -> Self:
        """Decides on the mean of the runs' probabilities, which are calibrated already."""
        first = deciders[0]
        return cls(
            slopes=[1] * len(first.slopes),
            intercepts=[0] * len(first.slopes),
            sum_to_one=(),
            thresholds=np.mean([decider.thresholds for decider in deciders], 0).tolist(),
            rules=first.rules,
            error_rate=first.error_rate,
            cutoffs=np.median([decider.cutoffs for decider in deciders], 0).tolist(),  # one run's may be out of reach
        )

    def probabilities(self, logits: Scores) -> Scores:
        return calibrated(logits, np.array(self.slopes), np.array(self.intercepts), self.sum_to_one)

    def above_threshold(self, probabilities: Scores) -> Decisions:
        return probabilities > np.array(self.thresholds)

    def decide(self, probabilities: Scores, schema: Schema) -> Decisions:
        if not self.rules:
            return self.above_threshold(probabilities)
        return decode(log_odds(probabilities) - log_odds(np.array(self.thresholds)), schema)

    def uncertain(self, probabilities: Scores, schema: Schema) -> Bool[np.ndarray, "photo group"]:
        """The groups, in the schema's order, whose answer is too doubtful for the error rate."""
        return confidence(probabilities, self.decide(probabilities, schema), schema) < np.array(self.cutoffs)
