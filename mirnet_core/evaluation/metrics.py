"""The metrics of both papers. Unknown labels count nowhere; a label with no positive is NaN and left out of means.

`weights` says how often each photo counts. With a row for each bootstrap draw, every result gains that leading axis.
"""

from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np
from jaxtyping import Bool, Float, Int

from mirnet_core.files import Arrays
from mirnet_core.labels.rules import count_violations
from mirnet_core.labels.schema import Schema
from mirnet_core.labels.table import NO, UNKNOWN, YES, Truth

Decisions: TypeAlias = Bool[np.ndarray, "photo label"]
Scores: TypeAlias = Float[np.ndarray, "photo label"]
Weights: TypeAlias = Float[np.ndarray, "*draw photo"]
PerLabel: TypeAlias = Float[np.ndarray, "*draw label"]

BINS = 10  # of probability, for calibration
SIMULATIONS = 50  # of perfectly calibrated labels


@dataclass(frozen=True)
class Outcome(Arrays):
    """What a model said about a set of photos.

    A refused photo has probability 0 and no label, so each of its true labels counts as missed.
    """

    rows: Int[np.ndarray, " photo"]  # in the pack that the photos came from
    answered: Bool[np.ndarray, " photo"]
    probabilities: Float[np.ndarray, "photo label"]  # calibrated
    decisions: Bool[np.ndarray, "photo label"]
    without_rules: Bool[np.ndarray, "photo label"]  # thresholds alone
    without_specialists: Bool[np.ndarray, "photo label"]
    uncertain: Bool[np.ndarray, "photo group"]


@dataclass(frozen=True)
class ConfusionCounts:
    """Each label's true positives (`hits`), false positives and positives, and the scores that follow from them."""

    hits: PerLabel
    false_alarms: PerLabel
    positives: PerLabel

    @classmethod
    def count(cls, truth: Truth, decisions: Decisions, weights: Weights | None = None) -> Self:
        weights = np.ones(len(truth)) if weights is None else weights
        yes = truth == YES
        return cls(weights @ (yes & decisions), weights @ ((truth == NO) & decisions), weights @ yes)

    @property
    def precision(self) -> PerLabel:
        """The share of yes answers that are true. It is 0 for a label that is never predicted."""
        return self._where_positive(np.nan_to_num(ratio(self.hits, self.hits + self.false_alarms)))

    @property
    def recall(self) -> PerLabel:
        return ratio(self.hits, self.positives)

    @property
    def f1(self) -> PerLabel:
        return self._where_positive(ratio(2 * self.hits, self.hits + self.false_alarms + self.positives))

    @property
    def weighted_f1(self) -> np.ndarray:
        return ratio(np.nansum(self.f1 * self.positives, -1), self.positives.sum(-1))

    @property
    def micro_f1(self) -> np.ndarray:
        return ratio(2 * self.hits.sum(-1), (self.hits + self.false_alarms + self.positives).sum(-1))

    def _where_positive(self, values: PerLabel) -> PerLabel:
        return np.where(self.positives > 0, values, np.nan)


def summarise(truth: Truth, outcome: Outcome, schema: Schema) -> dict[str, float]:
    """The figures of test.json. Row i of `truth` describes row i of `outcome`."""
    figures = {name: float(value) for name, value in headline(truth, outcome, np.ones(len(truth))).items()}
    return figures | {"rule_violations": int(count_violations(schema, outcome.decisions[outcome.answered]).sum())}


def headline(truth: Truth, outcome: Outcome, weights: Weights) -> dict[str, np.ndarray]:
    """The main metrics, by their keys in test.json."""
    counts = ConfusionCounts.count(truth, outcome.decisions, weights)
    return {
        "macro_f1": macro(counts.f1),
        "weighted_f1": counts.weighted_f1,
        "micro_f1": counts.micro_f1,
        "example_f1": example_f1(truth, outcome.decisions, weights),
        "macro_precision": macro(counts.precision),
        "macro_recall": macro(counts.recall),
        "macro_pr_auc": macro(label_pr_auc(truth, outcome.probabilities, weights)),
    }


def by_label(truth: Truth, outcome: Outcome, schema: Schema) -> dict[str, dict[str, float]]:
    """Each label's counts and scores, by id."""
    counts = ConfusionCounts.count(truth, outcome.decisions)
    columns = {
        "known": (truth != UNKNOWN).sum(0),
        "positives": (truth == YES).sum(0),
        "f1": counts.f1,
        "precision": counts.precision,
        "recall": counts.recall,
        "specificity": 1 - ratio(counts.false_alarms, (truth == NO).sum(0)),
        "pr_auc": label_pr_auc(truth, outcome.probabilities),
    }
    return {label: {name: values[i].item() for name, values in columns.items()} for i, label in enumerate(schema.ids)}


def by_group(truth: Truth, outcome: Outcome, schema: Schema) -> dict[str, dict[str, float]]:
    """Each group's scores. A missed detection is a photo with a true label in a group where the model predicts none."""
    groups = {}
    for key, columns in schema.columns.items():
        counts = ConfusionCounts.count(truth[:, columns], outcome.decisions[:, columns])
        present = (truth[:, columns] == YES).any(1)
        groups[key] = {
            "macro_f1": float(macro(counts.f1)),
            "weighted_f1": float(counts.weighted_f1),
            "photos_with_label": int(present.sum()),
            "missed_detections": int((present & ~outcome.decisions[:, columns].any(1)).sum()),
        }
        if schema.groups[key].ordered and schema.groups[key].exclusive:
            groups[key] |= _grading(confusion(truth[:, columns], outcome.decisions[:, columns])[:, :-1])
    return groups


def _grading(counts: Int[np.ndarray, "grade grade"]) -> dict[str, float]:
    """For photos by true and answered grade: Cohen's kappa with quadratic weights, and the mistakes by their size."""
    apart = np.abs(np.subtract.outer(*[np.arange(len(counts))] * 2))
    by_chance = (apart**2 * np.outer(counts.sum(1), counts.sum(0))).sum()
    return {
        "quadratic_kappa": float(1 - ratio(counts.sum() * (apart**2 * counts).sum(), by_chance)),
        "graded": int(counts.sum()),
        "one_grade_off": int(counts[apart == 1].sum()),
        "further_off": int(counts[apart > 1].sum()),
    }


def label_f1(truth: Truth, decisions: Decisions) -> Float[np.ndarray, " label"]:
    return ConfusionCounts.count(truth, decisions).f1


def macro_f1(truth: Truth, decisions: Decisions) -> float:
    return float(macro(label_f1(truth, decisions)))


def example_f1(truth: Truth, decisions: Decisions, weights: Weights) -> np.ndarray:
    """The mean of each photo's F1. A photo with nothing to find scores 1 if nothing is found."""
    true, said = truth == YES, decisions & (truth != UNKNOWN)
    scores = np.nan_to_num(ratio(2 * (true & said).sum(1), true.sum(1) + said.sum(1)), nan=1.0)
    labelled = (truth != UNKNOWN).any(1)
    return ratio(weights @ (scores * labelled), weights @ labelled)


def precision_recall(
    truth: Int[np.ndarray, " photo"], scores: Float[np.ndarray, " photo"], weights: Weights
) -> tuple[Float[np.ndarray, "*draw cut"], Float[np.ndarray, "*draw cut"]]:
    """One label's curve, with a point for each distinct score of a positive, from the highest down."""
    known = np.flatnonzero(truth != UNKNOWN)
    order = known[np.argsort(-scores[known], kind="stable")]
    positive = order[truth[order] == YES]
    cuts = np.unique(-scores[positive])
    hits, taken = (
        weights[..., rows].cumsum(-1)[..., np.searchsorted(-scores[rows], cuts, "right") - 1]
        for rows in (positive, order)
    )
    return np.nan_to_num(ratio(hits, taken)), ratio(hits, hits[..., -1:])


def label_pr_auc(truth: Truth, scores: Scores, weights: Weights | None = None) -> PerLabel:
    """Average precision: the trapezoid would flatter a model that gives every photo the same score."""
    weights = np.ones(len(truth)) if weights is None else weights
    areas = np.full((*weights.shape[:-1], truth.shape[1]), np.nan)
    for label in np.flatnonzero((truth == YES).any(0)):
        precision, recall = precision_recall(truth[:, label], scores[:, label], weights)
        areas[..., label] = (precision * np.diff(recall, prepend=0)).sum(-1)
    return areas


def macro_pr_auc(truth: Truth, scores: Scores) -> float:
    return float(macro(label_pr_auc(truth, scores)))


def confusion(truth: Truth, decisions: Decisions) -> Int[np.ndarray, "label label+1"]:
    """For one exclusive group: photos by true label and by answer. The last column is no answer, or several."""
    single = decisions.sum(1, keepdims=True) == 1
    return (truth == YES).T.astype(int) @ np.hstack([decisions & single, ~single])


def bin_totals(truth: Truth, probabilities: Scores) -> Float[np.ndarray, "3 label bin"]:
    """In each equally wide bin: the known photos, the sum of their probabilities, and the true ones."""
    known, labels = truth != UNKNOWN, truth.shape[1]
    cells = (np.minimum((probabilities * BINS).astype(int), BINS - 1) + BINS * np.arange(labels))[known]
    values = (None, probabilities[known], (truth == YES)[known])
    return np.array([np.bincount(cells, value, labels * BINS) for value in values], float).reshape(3, labels, BINS)


def calibration_error(truth: Truth, probabilities: Scores) -> PerLabel:
    """Expected calibration error: the gap between probability and frequency, averaged over photos.

    Of the photos given 0.3, 30% should be true. A label with no positive gets NaN.
    """
    photos, expected, true = bin_totals(truth, probabilities)
    return np.where(true.any(1), ratio(np.abs(expected - true).sum(1), photos.sum(1)), np.nan)


def calibration_floor(truth: Truth, probabilities: Scores) -> float:
    """The mean error that chance alone leaves on these photos, if the probabilities are perfect."""
    generator = np.random.default_rng(0)
    scored = (truth != UNKNOWN) & (truth == YES).any(0)
    errors = []
    for _ in range(SIMULATIONS):
        drawn = np.where(scored, generator.random(truth.shape) < probabilities, UNKNOWN).astype(np.int8)
        errors.append(macro(calibration_error(drawn, probabilities)))
    return float(macro(np.array(errors)))


def macro(values: np.ndarray) -> np.ndarray:
    """The mean over the last axis of the values that are defined."""
    return ratio(np.nansum(values, -1), np.isfinite(values).sum(-1))


def ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    """The quotient, which is NaN without a warning where there is nothing to divide by."""
    return above / np.where(below > 0, below, np.nan)
