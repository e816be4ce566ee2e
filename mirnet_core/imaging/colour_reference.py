"""What the tongue's surroundings usually look like in a study, and how one photo's light differs from that."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from jaxtyping import Float
from pydantic import Field, model_validator

from mirnet_core.imaging.light import LUMINANCE
from mirnet_core.imaging.surroundings import SECTOR_DIRECTIONS, SECTORS, SWATCHES, Surroundings
from mirnet_core.imaging.variation import Variation
from mirnet_core.imaging.veil import remove_veil, veil_between
from mirnet_core.settings import Strict

# A fault below the first value is left alone, as people differ by that much. From the second it is removed in full.
HAZE_GATE = (0.08, 0.14)  # the haze level above that of the study's clear photos
CAST_GATE = (0.06, 0.10)  # the log ratio of the largest gain to the smallest
SHADING_GATE = (0.04, 0.10)  # the slope of log brightness

# No photo is corrected by more than this. All are on sRGB values.
MOST_HAZE = 0.55
MOST_GAIN = 1.4
MOST_SLOPE = 0.25

SWATCH_NOISE = 0.02
SECTOR_NOISE = 0.05
JACOBIAN = 0.5
GAMMAS = (1.0, 1.3, 1.7, 2.2)
CLEAR_LEVELS = (-0.02, 0.01, 0.05, 0.1)  # how far a clear photo's haze level may lie from the study's


class ColourReference(Strict):
    clear_level: float = Field(ge=0, le=1)
    swatches: Variation
    sectors: Variation

    @model_validator(mode="after")
    def _check_sizes(self) -> Self:
        if (len(self.swatches.mean), len(self.sectors.mean)) != (3 * SWATCHES, SECTORS):
            raise ValueError(f"expected {3 * SWATCHES} swatch values and {SECTORS} sectors.")
        return self

    @classmethod
    def fit(cls, photos: Sequence[Surroundings]) -> Self:
        """Learn from the clear photos, which need be only a quarter of them."""
        clear_level = round(float(np.quantile([photo.haze_level for photo in photos], 0.25, method="lower")), 6)
        clear = [photo for photo in photos if photo.haze_level < clear_level + HAZE_GATE[1]]
        return cls(
            clear_level=clear_level,
            swatches=Variation.fit(np.array([photo.swatches.ravel() for photo in clear]), SWATCH_NOISE),
            sectors=Variation.fit(np.array([photo.sectors for photo in clear]), SECTOR_NOISE),
        )

    def haze(self, photo: Surroundings) -> tuple[float, float]:
        """The veil and its gamma.

        The dark channel says how far black was lifted. How far the mid-tones went with it depends on the
        camera's tone curve, so each possibility is weighted by how ordinary it leaves the surroundings.
        """
        level = min(photo.haze_level, MOST_HAZE)
        strength = np.interp(level - self.clear_level, HAZE_GATE, (0, 1))
        if strength == 0:
            return 0.0, 1.0
        gamma, offset = (grid.reshape(-1, 1) for grid in np.meshgrid(GAMMAS, CLEAR_LEVELS))
        clear = np.clip(self.clear_level + offset, 0, level)
        veil, hazy = veil_between(clear, level, gamma), photo.swatches.ravel()
        cleared = remove_veil(hazy, veil, gamma)
        _, distance = self.swatches.explain(cleared, self._channel_effects())
        stretch = (np.maximum(hazy, 0.02) / np.maximum(cleared, 0.02)) ** (gamma - 1) / (1 - veil)
        log_likelihood = JACOBIAN * np.log(stretch).sum(axis=1) - distance / 2
        weights = np.exp((log_likelihood - log_likelihood.max()) / 2)
        best_gamma, best_clear = np.average(np.hstack([gamma, clear]), axis=0, weights=weights)
        return float(strength * veil_between(best_clear, level, best_gamma)), float(best_gamma)

    def gains(self, swatches: Float[np.ndarray, "swatch 3"]) -> Float[np.ndarray, "3"]:
        """Red, green and blue factors that undo a cast. Brightness stays: it may be the person's own."""
        amounts, _ = self.swatches.explain(swatches.reshape(1, -1), self._channel_effects())
        cast = np.log(np.maximum(1 + amounts[0], 0.01))
        cast = (cast - cast @ LUMINANCE) * np.interp(np.ptp(cast), CAST_GATE, (0, 1))
        return np.clip(np.exp(-cast), 1 / MOST_GAIN, MOST_GAIN)

    def slope(self, photo: Surroundings) -> Float[np.ndarray, "2"]:
        """How much log brightness rises from the tongue's centre to its right edge, and to its lower edge."""
        effects = np.column_stack([np.ones(SECTORS), SECTOR_DIRECTIONS])
        slope = self.sectors.explain(photo.sectors[None], effects)[0][0, 1:]
        return np.clip(slope * np.interp(np.linalg.norm(slope), SHADING_GATE, (0, 1)), -MOST_SLOPE, MOST_SLOPE)

    def _channel_effects(self) -> Float[np.ndarray, "measurement 3"]:
        """What more red, green or blue light adds to the typical swatches."""
        return np.tile(np.eye(3), (SWATCHES, 1)) * np.array(self.swatches.mean)[:, None]
