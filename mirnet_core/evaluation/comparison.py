"""Paired comparison of two models over the same folds."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float
from scipy import stats


@dataclass(frozen=True)
class Difference:
    mean: float
    low: float  # of the corrected 95% interval
    high: float
    p_plain: float
    p_corrected: float


def paired_difference(variant: Float[np.ndarray, " fold"], base: Float[np.ndarray, " fold"]) -> Difference:
    """Folds share training rows, so the plain t-test is too eager.

    Nadeau and Bengio (2003) widen its variance factor 1/k by the ratio of scored to training rows, 1/(k − 1).
    """
    differences = (variant - base)[np.isfinite(variant - base)]
    if (k := len(differences)) < 2:
        return Difference(*[np.nan] * 5)
    mean, variance = float(differences.mean()), differences.var(ddof=1)
    plain, corrected = np.sqrt(variance / k), np.sqrt(variance * (1 / k + 1 / (len(base) - 1)))

    def p_value(error: float) -> float:
        return float(2 * stats.t.sf(abs(mean) / error, k - 1)) if error else float(mean == 0)

    reach = float(stats.t.ppf(0.975, k - 1) * corrected)
    return Difference(mean, mean - reach, mean + reach, p_value(plain), p_value(corrected))


def holm(p_values: Float[np.ndarray, " test"]) -> Float[np.ndarray, " test"]:
    """Holm's step-down adjustment for making several comparisons. An undefined p stays undefined."""
    order = np.argsort(p_values)[: np.isfinite(p_values).sum()]
    adjusted = np.full(len(p_values), np.nan)
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return adjusted
