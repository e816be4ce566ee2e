"""Which labels get a specialist."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from mirnet_core.labels.schema import Schema


@dataclass(frozen=True)
class Assignment:
    name: str
    learns: tuple[int, ...]  # columns
    answers: tuple[int, ...]


def mean_f1(f1: Float[np.ndarray, " label"], columns: tuple[int, ...]) -> float:
    """NaN where validation holds no positive of any of these labels."""
    scores = f1[list(columns)]
    return float(np.nanmean(scores)) if np.isfinite(scores).any() else np.nan


def weakest_groups(f1: Float[np.ndarray, " label"], schema: Schema, count: int, below: float) -> list[Assignment]:
    """The ablation study's way: a model for each of the weakest groups."""
    groups = [Assignment(key, tuple(columns), tuple(columns)) for key, columns in schema.columns.items()]
    weak = [group for group in groups if mean_f1(f1, group.answers) < below]
    return sorted(weak, key=lambda group: mean_f1(f1, group.answers))[:count]


def weakest_labels(f1: Float[np.ndarray, " label"], schema: Schema, count: int, below: float) -> list[Assignment]:
    """MIRNet's boosting: one model learns every weak label, and answers for the worst of them."""
    weak = tuple(int(column) for column in np.argsort(f1, kind="stable") if f1[column] < below)
    return [Assignment("weak labels", weak, weak[:count])] if weak and count else []


def all_labels(f1: Float[np.ndarray, " label"], schema: Schema, count: int, below: float) -> list[Assignment]:
    """Whole models, for averaging."""
    columns = tuple(range(len(f1)))
    return [Assignment(f"model {number + 2}", columns, columns) for number in range(count)]


ASSIGN: dict[str, Callable[[np.ndarray, Schema, int, float], list[Assignment]]] = {
    "group": weakest_groups,
    "label": weakest_labels,
    "average": all_labels,
}
