"""Platt scaling per label, with a prior for labels that have few positives or none."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from mirnet_core.evaluation.metrics import PerLabel, Scores
from mirnet_core.labels.table import UNKNOWN, YES, Truth

# The prior is centred on changing nothing. Two sd reach the slope of 4 that the asymmetric loss
# can need, and the intercept of -5 that undoes a class weight of 150.
LOG_SLOPE_SD = 0.7
INTERCEPT_SD = 2.5
MAX_LOGIT = 30.0


def log_odds(probabilities: np.ndarray) -> np.ndarray:
    bounded = np.clip(probabilities.astype(np.float64), 1e-12, 1 - 1e-12)
    return np.log(bounded) - np.log1p(-bounded)


def calibrated(logits: Scores, slopes: PerLabel, intercepts: PerLabel, sum_to_one: Sequence[Sequence[int]]) -> Scores:
    probabilities = _sigmoid(slopes * _bounded(logits) + intercepts)
    for columns in sum_to_one:
        probabilities[:, columns] /= probabilities[:, columns].sum(1, keepdims=True)
    return probabilities


def fit_platt(logits: Scores, truth: Truth) -> tuple[PerLabel, PerLabel]:
    """The most probable slope and intercept of each label. Slopes are positive, so photos keep their order."""
    from scipy.optimize import minimize  # slow to import, and prediction does not need it

    logits, known, yes = _bounded(logits), truth != UNKNOWN, truth == YES
    prior_sd = np.repeat([LOG_SLOPE_SD, INTERCEPT_SD], logits.shape[1])

    def loss_and_gradient(flat: Float[np.ndarray, " parameter"]) -> tuple[float, np.ndarray]:
        log_slopes, intercepts = flat.reshape(2, -1)
        scaled = np.exp(log_slopes) * logits
        z = scaled + intercepts
        residual = known * (_sigmoid(z) - yes)
        loss = (known * (np.logaddexp(0, z) - yes * z)).sum() + ((flat / prior_sd) ** 2).sum() / 2
        return loss, np.concatenate([(residual * scaled).sum(0), residual.sum(0)]) + flat / prior_sd**2

    bounds = [(-8 * sd, 8 * sd) for sd in prior_sd]
    best = minimize(loss_and_gradient, np.zeros_like(prior_sd), jac=True, method="L-BFGS-B", bounds=bounds)
    log_slopes, intercepts = best.x.reshape(2, -1)
    return np.exp(log_slopes), intercepts


def _bounded(logits: Scores) -> Scores:
    return np.clip(logits.astype(np.float64), -MAX_LOGIT, MAX_LOGIT)


def _sigmoid(z: np.ndarray) -> np.ndarray:
    """Never exactly 0, so that a group's probabilities can always be scaled to sum to 1."""
    return np.exp(-np.logaddexp(0, -np.maximum(z, -500)))
