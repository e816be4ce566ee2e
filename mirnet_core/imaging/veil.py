"""The haze model: photo = (1 − share) · scene + share · airlight."""

from typing import NamedTuple, Self

import numpy as np

AIRLIGHT = 0.88  # as an sRGB value


class Veil(NamedTuple):
    """The mixing holds for sRGB values raised to `gamma`: 2.2 is linear light, and 1 the values themselves."""

    share: float = 0.0
    gamma: float = 1.0

    @classmethod
    def between(cls, clear: float, hazy: float, gamma: float) -> Self:
        """The veil that lifts the value `clear` to `hazy`."""
        return cls((hazy**gamma - clear**gamma) / (AIRLIGHT**gamma - clear**gamma), gamma)

    def remove(self, hazy: np.ndarray) -> np.ndarray:
        share, gamma = self
        return np.maximum((hazy**gamma - share * AIRLIGHT**gamma) / (1 - share), 0) ** (1 / gamma)

    def stretch(self, hazy: np.ndarray) -> np.ndarray:
        """The slope of `remove`, kept finite at black."""
        return (np.maximum(hazy, 0.02) / np.maximum(self.remove(hazy), 0.02)) ** (self.gamma - 1) / (1 - self.share)

    def doubt(self, hazy: np.ndarray, patchiness: float) -> np.ndarray:
        """About how far `remove` errs where the veil is thicker or thinner by the share `patchiness`."""
        return patchiness * (hazy - self.remove(hazy)) * self.stretch(hazy)
