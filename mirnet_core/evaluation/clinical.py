"""Each label as a diagnostic test: its four counts, ROC-AUC, sensitivity, specificity, PPV, NPV and Cohen's kappa."""

from typing import Any, TypeAlias

import numpy as np
from jaxtyping import Float, Int

from mirnet_core.evaluation.bootstrap import Subjects, exact_interval, middle_95, resample, share_interval
from mirnet_core.evaluation.cohort import Scored
from mirnet_core.evaluation.metrics import Decisions, Weights, ratio
from mirnet_core.labels.schema import Schema
from mirnet_core.labels.table import NO, YES, Truth

LabelTruth: TypeAlias = Int[np.ndarray, " photo"]
LabelScores: TypeAlias = Float[np.ndarray, " photo"]
Rates: TypeAlias = Float[np.ndarray, "*draw cut"]

# Each share's right and wrong answers.
SHARES = {"sensitivity": ("tp", "fn"), "specificity": ("tn", "fp"), "ppv": ("tp", "fp"), "npv": ("tn", "fn")}


def accuracy_by_label(scored: Scored, schema: Schema) -> dict[str, dict[str, Any]]:
    """Each label's counts, and each measure's `value`, `low` and `high`. A refused photo counts as answered no."""
    cells, cards = four_cells(scored.truth, scored.outcome.decisions), {}
    draws = [weights.astype(np.float32) for weights in resample(scored.subjects)]
    for at, label in enumerate(schema.ids):
        own = {name: photos[:, at] for name, photos in cells.items()}
        card: dict[str, Any] = {name: int(photos.sum()) for name, photos in own.items()}
        card["roc_auc"] = _roc_auc(scored.truth[:, at], scored.outcome.probabilities[:, at], scored.subjects, draws)
        for name, (right, wrong) in SHARES.items():
            counted = own[right] | own[wrong]
            share = float(ratio(own[right].sum(), counted.sum()))
            card[name] = {"value": share} | share_interval(own[right][counted], scored.subjects[counted])
        cards[label] = card | {"kappa": _kappa(own, scored.subjects, draws)}
    return cards


def _roc_auc(truth: LabelTruth, scores: LabelScores, subjects: Subjects, draws: list[Weights]) -> dict[str, float]:
    """ROC-AUC with its interval: the exact one for a share of so many pairs as have the bootstrap's variance."""
    rarer = min(len(set(subjects[truth == side])) for side in (YES, NO))
    if not rarer:
        return dict.fromkeys(("value", "low", "high"), np.nan)
    area = float(np.clip(roc_auc(truth, scores, np.ones(len(truth))), 0, 1))
    variance = np.nanvar(np.concatenate([roc_auc(truth, scores, weights) for weights in draws]))
    # The added terms bring the count down to the rarer side's subjects as the area nears 1, where no draw differs.
    effective = (area * (1 - area) + 0.25 / rarer) / (variance + 0.25 / rarer**2)
    return {"value": area} | exact_interval(area, effective)


def _kappa(cells: dict[str, np.ndarray], subjects: Subjects, draws: list[Weights]) -> dict[str, float]:
    """Cohen's kappa with its bootstrap interval.

    As in the exact interval, the lower end allows for one more wrong subject, and the upper for one more right.
    """
    value = float(cohens_kappa(**{name: photos.sum() for name, photos in cells.items()}))
    if np.isnan(value):
        return dict.fromkeys(("value", "low", "high"), np.nan)
    tp, fp, fn, tn = (np.concatenate([weights @ photos for weights in draws]) for photos in cells.values())
    one, other = np.random.default_rng(0).gamma(0.5, len(subjects) / len(set(subjects)), (2, len(tp)))
    low = middle_95(cohens_kappa(tp, fp + one, fn + other, tn))["low"]
    high = middle_95(cohens_kappa(tp + one, fp, fn, tn + other))["high"]
    return {"value": value, "low": low, "high": high}


def four_cells(truth: Truth, decisions: Decisions) -> dict[str, Decisions]:
    """The true and false positives, and the false and true negatives."""
    yes, no = truth == YES, truth == NO
    return {"tp": yes & decisions, "fp": no & decisions, "fn": yes & ~decisions, "tn": no & ~decisions}


def cohens_kappa(tp: Any, fp: Any, fn: Any, tn: Any) -> np.ndarray:
    return ratio(2 * (tp * tn - fp * fn), (tp + fp) * (fp + tn) + (tp + fn) * (fn + tn))


def roc_curve(truth: LabelTruth, scores: LabelScores, weights: Weights) -> tuple[Rates, Rates]:
    """One label's false and true positive rates, from (0, 0) through each distinct score, from the highest down."""
    order = np.argsort(-scores, kind="stable")
    last_of_ties = np.flatnonzero(np.diff(scores[order], append=-np.inf))
    false, true = ((weights[..., order] * (truth[order] == side)).cumsum(-1)[..., last_of_ties] for side in (NO, YES))
    return np.insert(ratio(false, false[..., -1:]), 0, 0, -1), np.insert(ratio(true, true[..., -1:]), 0, 0, -1)


def roc_auc(truth: LabelTruth, scores: LabelScores, weights: Weights) -> np.ndarray:
    false, true = roc_curve(truth, scores, weights)
    return np.asarray(np.trapezoid(true, false))
