"""Thresholds for the best macro F1. In a group of `rivals`, the label furthest above its threshold wins."""

from collections.abc import Sequence

import numpy as np

from mirnet_core.evaluation.calibration import log_odds
from mirnet_core.evaluation.metrics import PerLabel, Scores, ratio
from mirnet_core.labels.table import UNKNOWN, YES, Truth

STUDY_GRID = np.arange(35, 56) / 100
WIDE_GRID = np.arange(10, 91) / 100  # any lower, and a rare label with no signal would be given to every photo
BLUR = 0.15  # in log odds: a photo near a threshold counts on both sides, which steadies the choice
SWEEPS = 2
TIE = 1e-4  # in F1. Where no photo lies near a threshold, a smaller gain would push it to an end of the grid


def expected_thresholds(probabilities: Scores, beliefs: Scores, rivals: Sequence[list[int]]) -> PerLabel:
    """Score each threshold against calibrated `beliefs`, so that a few lucky positives cannot move it."""
    return _ascend(log_odds(probabilities), beliefs, np.ones(beliefs.shape, bool), rivals, WIDE_GRID, BLUR)


def searched_thresholds(probabilities: Scores, truth: Truth, rivals: Sequence[list[int]]) -> PerLabel:
    """The ablation study's search: score each threshold against the labels themselves."""
    return _ascend(log_odds(probabilities), 1.0 * (truth == YES), truth != UNKNOWN, rivals, STUDY_GRID, 1e-6)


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
        margins = (scores[:, columns] - log_odds(thresholds[columns])) / blur
        others = np.not_equal(columns, label)
        # The label competes with its best rival, or with "no". The rivals share the photos that it loses.
        to_beat = np.logaddexp.reduce(margins[:, others], axis=1) if others.any() else np.zeros(len(scores))
        shares = np.exp(np.where(others, margins, -np.inf) - to_beat[:, None])
        wins = (1 + np.tanh(((scores[:, label] - log_odds(grid)[:, None]) / blur - to_beat) / 2)) / 2  # [trial, photo]
        hits, said = (
            wins @ (counted * ~others) + (1 - wins) @ (counted * shares)
            for counted in (target[:, columns], known[:, columns])
        )
        f1 = np.nansum(ratio(2 * hits, said + target[:, columns].sum(0)), 1)
        thresholds[label] = grid[np.argmax(f1 >= f1.max() - TIE)]
    return thresholds
