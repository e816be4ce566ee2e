"""How a list of measurements varies between a study's photos, as a Gaussian."""

from functools import cached_property
from typing import Self, TypeAlias

import numpy as np
from jaxtyping import Float
from pydantic import model_validator

from mirnet_core.settings import Strict

Measurements: TypeAlias = Float[np.ndarray, " measurement"]

STEADY_SAMPLE = 300  # with fewer photos, a sample's correlations are trusted less


class Variation(Strict):
    mean: tuple[float, ...]
    covariance: tuple[tuple[float, ...], ...]

    @model_validator(mode="after")
    def _check_covariance(self) -> Self:
        if np.shape(self.covariance) != (len(self.mean),) * 2 or np.linalg.eigvalsh(self.covariance).min() <= 0:
            raise ValueError("the covariance must be positive definite, with a row and a column for each mean.")
        return self

    @classmethod
    def fit(cls, samples: Float[np.ndarray, "photo measurement"], noise: float) -> Self:
        """`noise` is the standard deviation below which no measurement is believed."""
        ridge = noise**2 * (1 + STEADY_SAMPLE / len(samples)) * np.eye(samples.shape[1])
        covariance = np.cov(samples, rowvar=False, bias=True) + ridge
        return cls(mean=samples.mean(axis=0).round(8).tolist(), covariance=covariance.round(8).tolist())

    @cached_property
    def _covariance(self) -> np.ndarray:
        return np.array(self.covariance)

    def log_likelihood(self, observed: Measurements, doubt: Measurements) -> float:
        """Up to a constant. `doubt` is the standard deviation of further noise in `observed`."""
        covariance, deviation = self._covariance + np.diag(doubt**2), observed - self.mean
        return float(-(deviation @ np.linalg.solve(covariance, deviation) + np.linalg.slogdet(covariance)[1]) / 2)

    def explain(
        self, observed: Measurements, effects: Float[np.ndarray, "measurement effect"], doubt: Measurements | float = 0
    ) -> Float[np.ndarray, " effect"]:
        """How much of each effect was added to a typical photo.

        This is generalised least squares: what varies most between people counts least. The answer is the
        same whether or not the study's own photos differ by these effects.
        """
        weighted = np.linalg.solve(self._covariance + np.eye(len(observed)) * doubt**2, effects)
        return np.linalg.lstsq(weighted.T @ effects, weighted.T @ (observed - self.mean))[0]
