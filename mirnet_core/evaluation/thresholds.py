"""Thresholds for the best macro F1. In a group of `rivals`, the label furthest above its threshold wins."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from mirnet_core.evaluation.calibration import log_odds
from mirnet_core.evaluation.metrics import PerLabel, Scores, ratio
from mirnet_core.labels.table import UNKNOWN, YES, Truth

STUDY_GRID = np.arange(35, 56) / 100
WIDE_GRID = np.arange(15, 71) / 100
BLUR = 0.3  # in log odds
SWEEPS = 2


def expected_thresholds(probabilities: Scores, beliefs: Scores, rivals: Sequence[list[int]]) -> PerLabel:
    """Score each threshold against calibrated `beliefs`, so that a few lucky positives cannot move it."""
    return _ascend(log_odds(probabilities), beliefs, np.ones(beliefs.shape, bool), rivals, WIDE_GRID, BLUR)


def searched_thresholds(probabilities: Scores, truth: Truth, rivals: Sequence[list[int]]) -> PerLabel:
    """The ablation study's search: score each threshold against the labels themselves."""
    return _ascend(log_odds(probabilities), 1.0 * (truth == YES), truth != UNKNOWN, rivals, STUDY_GRID, 1e-9)


def _ascend(
    scores: Scores, target: Scores, known: np.ndarray, rivals: Sequence[list[int]], grid: np.ndarray, blur: float
) -> PerLabel:
    """Move one threshold at a time, the rarest label's first. A tie goes to the value nearest to one half.

    Only differences matter among rivals. The first sweep treats each label alone, so that thresholds stay of use alone.
    """
    grid = grid[np.argsort(np.abs(grid - 0.5), kind="stable")]
    thresholds = np.full(scores.shape[1], 0.5)
    rarest_first = np.argsort(target.sum(0), kind="stable").tolist()
    group_of = {label: group for group in rivals for label in group}
    steps = [(label, [label]) for label in rarest_first]
    steps += SWEEPS * [(label, group_of[label]) for label in rarest_first if label in group_of]
    for label, columns in steps:
        trials = np.where(np.equal(columns, label), grid[:, None], thresholds[columns])
        margins = (scores[:, columns] - log_odds(trials)[:, None]) / blur
        said = _chance_of_yes(margins) * known[:, columns]
        f1 = ratio(2 * (said * target[:, columns]).sum(1), said.sum(1) + target[:, columns].sum(0))
        thresholds[label] = grid[np.nansum(f1, 1).round(9).argmax()]
    return thresholds


def _chance_of_yes(margins: Float[np.ndarray, "trial photo label"]) -> np.ndarray:
    if margins.shape[-1] == 1:
        return (1 + np.tanh(margins / 2)) / 2
    odds = np.exp(margins - margins.max(-1, keepdims=True))
    return odds / odds.sum(-1, keepdims=True)
