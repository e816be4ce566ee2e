"""Photos to be scored, and the parts of them that are scored apart."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float

from mirnet_core.evaluation.metrics import Outcome
from mirnet_core.labels.table import Truth

AGE_BANDS = {"under 20": 0, "20–39": 20, "40–59": 40, "60 and over": 60}


@dataclass(frozen=True)
class Cohort:
    """All that is known of a pack's photos, row by row."""

    truth: Truth
    records: pd.DataFrame
    colour: Float[np.ndarray, "photo feature"]  # ignored where no tongue was found
    usable: Bool[np.ndarray, " photo"]  # a tongue was found

    def score(self, outcome: Outcome) -> "Scored":
        return Scored.align(self.truth, self.records, outcome)


@dataclass(frozen=True)
class Scored:
    """Row i of each field describes the same photo."""

    truth: Truth
    records: pd.DataFrame
    outcome: Outcome

    @classmethod
    def align(cls, truth: Truth, records: pd.DataFrame, outcome: Outcome) -> Self:
        """Pick the rows that `outcome` speaks of from a whole pack's `truth` and `records`."""
        return cls(truth[outcome.rows], records.iloc[outcome.rows].reset_index(drop=True), outcome)

    def __len__(self) -> int:
        return len(self.truth)

    def where(self, chosen: pd.Series | np.ndarray) -> Self:
        keep = np.asarray(chosen, dtype=bool)
        outcome = Outcome(*(getattr(self.outcome, field.name)[keep] for field in fields(Outcome)))
        return type(self)(self.truth[keep], self.records[keep].reset_index(drop=True), outcome)

    def internal(self) -> Self:
        """The photos held out of the training sources."""
        return self.where(self.records["role"] == "train")

    def by(self, trait: str) -> dict[str, Self]:
        """Split by source, sex or age band, leaving out photos that don't give it."""
        values = self.records[trait]
        if trait == "age":
            ages = pd.to_numeric(values, errors="coerce").astype(float)
            values = pd.cut(ages, [*AGE_BANDS.values(), np.inf], right=False, labels=list(AGE_BANDS))
        given = values[values != ""].dropna().sort_values().unique()
        return {str(value): self.where(values == value) for value in given}


def pooled(outcomes: Sequence[Outcome]) -> Outcome:
    return Outcome(*(np.concatenate([getattr(part, field.name) for part in outcomes]) for field in fields(Outcome)))
