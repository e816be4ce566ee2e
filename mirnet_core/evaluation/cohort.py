"""Photos to be scored, their table, and the subgroups that are scored apart."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from itertools import pairwise
from typing import Self

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float

from mirnet_core.datasets.catalogue import photo_table, were_seen
from mirnet_core.datasets.cells import is_date
from mirnet_core.evaluation.metrics import Outcome, summarise
from mirnet_core.labels.schema import Schema
from mirnet_core.labels.table import UNKNOWN, Truth

AGE_BANDS = {"under 20": 0, "20–39": 20, "40–59": 40, "60 and over": 60}
MOST_CODES = 12  # a covariate with more whole numbers is a measurement
MOST_SUBGROUPS = 20  # of one covariate
OTHER = "any other"
MOSTLY = 0.8  # of a column's cells say what kind it is, since a few may read "<5" or "lost"


@dataclass(frozen=True)
class Cohort:
    """The labels, records and colour statistics of a pack's photos, row by row."""

    truth: Truth
    records: pd.DataFrame
    colour: Float[np.ndarray, "photo feature"]  # ignored where no tongue was found
    usable: Bool[np.ndarray, " photo"]  # a tongue was found

    def score(self, outcome: Outcome) -> "Scored":
        return Scored.align(self.truth, self.records, outcome)


@dataclass(frozen=True)
class Scored:
    """Photos with their true labels and a model's answers. Row i of each field describes the same photo."""

    truth: Truth
    records: pd.DataFrame
    outcome: Outcome

    @classmethod
    def align(cls, truth: Truth, records: pd.DataFrame, outcome: Outcome) -> Self:
        """Pick the rows that `outcome` speaks of from a whole pack's `truth` and `records`.

        A photo that an imported bundle was fitted on counts as unlabelled, and so is in no score.
        """
        unseen = np.where(were_seen(records)[:, None], UNKNOWN, truth)
        return cls(unseen[outcome.rows], records.iloc[outcome.rows].reset_index(drop=True), outcome)

    def __len__(self) -> int:
        return len(self.truth)

    @property
    def subjects(self) -> np.ndarray:
        """A number that a subject's photos and their duplicates share. Intervals resample these."""
        return self.records["cluster"].to_numpy()

    def figures(self, schema: Schema) -> dict[str, float]:
        """The figures of test.json, for these photos."""
        return summarise(self.truth, self.outcome, schema)

    def where(self, chosen: pd.Series | np.ndarray) -> Self:
        keep = np.asarray(chosen, dtype=bool)
        outcome = Outcome(*(getattr(self.outcome, field.name)[keep] for field in fields(Outcome)))
        return type(self)(self.truth[keep], self.records[keep].reset_index(drop=True), outcome)

    def internal(self) -> Self:
        """The photos held out of the training sources."""
        return self.where(self.records["role"] == "train")

    def by(self, values: pd.Series) -> dict[str, Self]:
        """Split by a value for each photo, such as a column of `subgroups`. A photo without one is left out."""
        return {str(value): self.where(values == value) for value in values.dropna().sort_values().unique()}

    def table(self, schema: Schema, run: str, unanswered: str = "no_tongue") -> pd.DataFrame:
        """A row per photo with its covariates, and for each label `ID.true`, the decision `ID`, and `ID.p`."""
        outcome, groups = self.outcome, np.array(list(schema.groups))
        columns = {
            "cluster": self.records["cluster"],
            "run": run,
            "status": np.where(outcome.answered, "ok", unanswered),
        }
        for at, label in enumerate(schema.ids):
            columns[f"{label}.true"] = pd.Series(self.truth[:, at], dtype="Int8").mask(self.truth[:, at] == UNKNOWN)
            columns[label] = outcome.decisions[:, at].astype(int)
            columns[f"{label}.p"] = outcome.probabilities[:, at].astype(float)
        columns["uncertain"] = ["; ".join(groups[row]) for row in outcome.uncertain & outcome.answered[:, None]]
        return photo_table(self.records, pd.DataFrame(columns))


def facts(records: pd.DataFrame) -> pd.DataFrame:
    """Sex, age and the covariates as the records have them, with NaN for unknown."""
    return photo_table(records, pd.DataFrame()).drop(columns=["photo", "source", "subject"]).replace("", np.nan)


def traits(records: pd.DataFrame) -> pd.DataFrame:
    """The `facts`, with numbers in each column that is a measurement, periods for dates, and text in any other."""
    table = facts(records)
    for name, cells in table.items():
        numbers = pd.to_numeric(cells, errors="coerce").astype(float)
        numbers = numbers.where(np.isfinite(numbers))
        are_codes = (numbers.dropna() % 1 == 0).all() and numbers.nunique() <= MOST_CODES
        if name == "age" or (not are_codes and numbers.count() >= MOSTLY * cells.count()):
            table[name] = numbers
        elif (periods := _periods(cells)) is not None:
            table[name] = periods
        else:
            table[name] = cells.astype(object)
    return table


def _periods(cells: pd.Series) -> pd.Series | None:
    """Dates as their months, or as their years if day and month may be swapped. A day could identify a patient."""
    dates = cells[cells.map(is_date, na_action="ignore").eq(True)].astype(str)
    for pattern, unit in ((r"^(\d{4}[-/]\d\d?)\b", "M"), (r"(\d{4})", "Y")):
        found = pd.to_datetime(dates.str.extract(pattern)[0], format="ISO8601", errors="coerce")
        if found.count() >= max(1, MOSTLY * cells.count()):
            return found.dt.to_period(unit).reindex(cells.index)
    return None


def subgroups(records: pd.DataFrame) -> pd.DataFrame:
    """For each trait, each photo's subgroup: its age band, its third of a measurement or of the dates, or its value."""
    table = traits(records)
    for name, values in table.items():
        if name == "age":
            table[name] = pd.cut(values, [*AGE_BANDS.values(), np.inf], right=False, labels=list(AGE_BANDS))
        else:
            table[name] = categories(values) if values.dtype == object else _thirds(values)
    return table


def categories(values: pd.Series) -> pd.Categorical:
    """The commonest values, and one for the rest. There are none where most photos would be in the rest."""
    counts = values.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    kept = counts if len(counts) <= MOST_SUBGROUPS else counts.iloc[: MOST_SUBGROUPS - 1]
    names = sorted(kept.index, key=lambda name: name.zfill(9) if name.isdigit() else name.casefold())
    if 2 * kept.sum() < counts.sum():
        return pd.Categorical([None] * len(values))
    merged = values.where(values.isin(names) | values.isna(), OTHER)
    return pd.Categorical(merged, list(dict.fromkeys([*names, OTHER]))).remove_unused_categories()


def _thirds(values: pd.Series) -> pd.Categorical:
    """Each value's third, named by its limits. Where many values are equal, two thirds may become one."""
    cuts = values.quantile([1 / 3, 2 / 3], interpolation="lower")
    if values.dtype == float:
        rounded = [float(f"{cut:.4g}") for cut in cuts]
        above, names = "over", {cut: f"{cut:g}" for cut in rounded}
    else:
        above, names = "after", {cut: str(cut) for cut in cuts}
    words = list(names.values())
    middle = [f"{above} {low}, up to {high}" for low, high in pairwise(words)]
    third = np.where(values.isna(), -1, sum(values > cut for cut in names))
    return pd.Categorical.from_codes(third, [f"up to {words[0]}", *middle, f"{above} {words[-1]}"], ordered=True)


def pooled(outcomes: Sequence[Outcome]) -> Outcome:
    """Several outcomes, such as those of a seed's folds, joined into one."""
    return Outcome(*(np.concatenate([getattr(part, field.name) for part in outcomes]) for field in fields(Outcome)))
