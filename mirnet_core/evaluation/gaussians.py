"""How unusual a row of numbers is: its Mahalanobis distance from the training photos' (Lee et al., 2018)."""

from math import ceil
from typing import Self

import numpy as np
from jaxtyping import Float
from pydantic import PositiveFloat

from mirnet_core.settings import Strict

MOST_AXES = 32
PHOTOS_PER_AXIS = 3


class Gaussian(Strict):
    """Probabilistic PCA (Tipping and Bishop, 1999): a variance along each main axis, and one for all the rest."""

    mean: tuple[float, ...]
    axes: tuple[tuple[float, ...], ...]
    variances: tuple[PositiveFloat, ...]
    residual: PositiveFloat | None  # without one, only the main axes count

    @classmethod
    def fit(cls, rows: Float[np.ndarray, "photo value"], negligible: float) -> Self:
        """The Gaussian of these rows. Its sd is at least `negligible` in every direction, however alike they are."""
        mean = rows.mean(0, np.float64)
        _, singular, axes = np.linalg.svd(rows - mean, full_matrices=False)
        variances = singular**2 / (len(rows) - 1)
        kept = min(MOST_AXES, max(1, len(rows) // PHOTOS_PER_AXIS))
        residual = variances[kept:].sum() / max(1, rows.shape[1] - kept)
        return cls(
            mean=mean.round(6).tolist(),
            axes=axes[:kept].round(6).tolist(),
            variances=(variances[:kept] + negligible**2).tolist(),
            residual=residual + negligible**2,
        )

    @classmethod
    def along(
        cls, rows: Float[np.ndarray, "photo value"], changes: Float[np.ndarray, "change value"], negligible: float
    ) -> Self:
        """A Gaussian that measures only how far a row has moved by these changes, by generalised least squares.

        It notices them far sooner than a distance in all directions does.
        """
        covariance = np.cov(rows.T) + negligible**2 * np.eye(rows.shape[1])
        weights = np.linalg.solve(covariance, changes.T)
        basis, _ = np.linalg.qr(weights)
        variances, turn = np.linalg.eigh(basis.T @ covariance @ basis)
        axes = (basis @ turn).T
        return cls(
            mean=rows.mean(0).round(6).tolist(),
            axes=axes.round(6).tolist(),
            variances=variances.tolist(),
            residual=None,
        )

    def distance(self, rows: Float[np.ndarray, "photo value"]) -> Float[np.ndarray, " photo"]:
        """The cube root of the squared Mahalanobis distance, which is about normal (Wilson and Hilferty, 1931)."""
        offsets, axes = rows - np.array(self.mean), np.array(self.axes)
        along = offsets @ axes.T
        squared = (along**2 / self.variances).sum(1)
        if self.residual:
            squared += ((offsets - along @ axes) ** 2).sum(1) / self.residual
        return np.cbrt(squared)

    def moved_to(self, rows: Float[np.ndarray, "photo value"]) -> tuple["Gaussian", np.ndarray]:
        """The same shape around the mean of these rows, and each row's distance from the mean of the others."""
        mean = rows.mean(0, np.float64)
        moved = self.model_copy(update={"mean": tuple(mean.round(6).tolist())})
        return moved, moved.distance(mean + (rows - mean) * len(rows) / (len(rows) - 1))


def conformal_limit(scores: Float[np.ndarray, " photo"], share: float) -> float:
    """The score that this share of new photos of the same kind will exceed.

    One exceeds the k-th smallest of n scores with a chance of 1 − k / (n + 1). With too few photos for any k, the
    largest score is raised to a normal distribution's prediction bound.
    """
    count = len(scores)
    rank = ceil(round((count + 1) * (1 - share), 9))
    if rank <= count:
        return float(np.sort(scores)[rank - 1])
    from scipy.special import stdtrit  # slow to import, and prediction does not need it

    bound = scores.mean() + stdtrit(count - 1, 1 - share) * scores.std(ddof=1) * np.sqrt(1 + 1 / count)
    return float(max(scores.max(), bound))
