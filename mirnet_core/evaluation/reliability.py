"""Whether probabilities mean what they say: of the photos given 0.3, are 30% true?"""

import numpy as np
from jaxtyping import Float

from mirnet_core.evaluation.metrics import PerLabel, Scores, macro, ratio
from mirnet_core.labels.table import UNKNOWN, YES, Truth

BINS = 10
SIMULATIONS = 50


def bin_totals(truth: Truth, probabilities: Scores) -> Float[np.ndarray, "3 label bin"]:
    """In each equally wide bin: the known photos, the sum of their probabilities, and the true ones."""
    known, labels = truth != UNKNOWN, truth.shape[1]
    cells = (np.minimum((probabilities * BINS).astype(int), BINS - 1) + BINS * np.arange(labels))[known]
    values = (None, probabilities[known], (truth == YES)[known])
    return np.array([np.bincount(cells, value, labels * BINS) for value in values], float).reshape(3, labels, BINS)


def calibration_error(truth: Truth, probabilities: Scores) -> PerLabel:
    """The gap between probability and frequency, averaged over photos. NaN for a label with no positive."""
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
