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
RIVAL_SLOPE_SD = 0.2  # of log slopes within an exclusive group, so that its rare label borrows from the others
MAX_LOGIT = 30.0


def log_odds(probabilities: np.ndarray) -> np.ndarray:
    bounded = np.clip(probabilities.astype(np.float64), 1e-12, 1 - 1e-12)
    return np.log(bounded) - np.log1p(-bounded)


def calibrated(logits: Scores, slopes: PerLabel, intercepts: PerLabel, sum_to_one: Sequence[Sequence[int]]) -> Scores:
    probabilities = _sigmoid(slopes * _bounded(logits) + intercepts)
    for columns in sum_to_one:
        probabilities[:, columns] /= probabilities[:, columns].sum(1, keepdims=True)
    return probabilities


def fit_platt(logits: Scores, truth: Truth, sum_to_one: Sequence[Sequence[int]] = ()) -> tuple[PerLabel, PerLabel]:
    """The most probable slope and intercept of each label. Slopes are positive, so photos keep their order."""
    from scipy.optimize import minimize  # slow to import, and prediction does not need it

    logits = _bounded(logits)
    prior_sd = np.repeat([LOG_SLOPE_SD, INTERCEPT_SD], logits.shape[1])

    def loss_and_gradient(flat: Float[np.ndarray, " parameter"]) -> tuple[float, np.ndarray]:
        log_slopes, intercepts = flat.reshape(2, -1)
        scaled = np.exp(log_slopes) * logits
        loss, gradient = _log_loss(scaled + intercepts, truth, sum_to_one)
        apart = np.zeros_like(log_slopes)
        for columns in map(list, sum_to_one):
            apart[columns] = (log_slopes[columns] - log_slopes[columns].mean()) / RIVAL_SLOPE_SD
        loss += (((flat / prior_sd) ** 2).sum() + (apart**2).sum()) / 2
        by_slope = (gradient * scaled).sum(0) + apart / RIVAL_SLOPE_SD
        return loss, np.concatenate([by_slope, gradient.sum(0)]) + flat / prior_sd**2

    bounds = [(-8 * sd, 8 * sd) for sd in prior_sd]
    best = minimize(loss_and_gradient, np.zeros_like(prior_sd), jac=True, method="L-BFGS-B", bounds=bounds)
    log_slopes, intercepts = best.x.reshape(2, -1)
    return np.exp(log_slopes), intercepts


def _log_loss(z: Scores, truth: Truth, sum_to_one: Sequence[Sequence[int]]) -> tuple[float, Scores]:
    """The loss of what `calibrated` returns, and its gradient.

    A group is scored after its scaling to 1. Fitted label by label, it would come out too timid.
    """
    known, yes = truth != UNKNOWN, truth == YES
    losses, gradient = known * (np.logaddexp(0, z) - yes * z), known * (_sigmoid(z) - yes)
    for columns in sum_to_one:
        possible = np.where(yes[:, columns].any(1, keepdims=True), yes[:, columns], ~known[:, columns])
        possible |= ~possible.any(1, keepdims=True)  # a row of noes breaks the rule, and teaches nothing
        p = _sigmoid(z[:, columns])
        total, right = p.sum(1, keepdims=True), (p * possible).sum(1, keepdims=True)
        losses[:, columns] = (np.log(total) - np.log(right)) / len(columns)
        gradient[:, columns] = p * (1 - p) * (1 / total - possible / right)
    return losses.sum(), gradient


def _bounded(logits: Scores) -> Scores:
    return np.clip(logits.astype(np.float64), -MAX_LOGIT, MAX_LOGIT)


def _sigmoid(z: np.ndarray) -> np.ndarray:
    """Never exactly 0, so that a group's probabilities can always be scaled to sum to 1."""
    return np.exp(-np.logaddexp(0, -np.maximum(z, -500)))
