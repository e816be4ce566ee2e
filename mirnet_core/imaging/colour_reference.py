"""What the tongue's surroundings usually look like in a study, and how one photo's light differs from that."""

from collections.abc import Sequence
from itertools import product
from typing import Self

import numpy as np
from jaxtyping import Float
from pydantic import Field, model_validator

from mirnet_core.imaging.light import LUMINANCE
from mirnet_core.imaging.surroundings import SECTOR_DIRECTIONS, SECTORS, SWATCHES, Surroundings
from mirnet_core.imaging.variation import Variation
from mirnet_core.imaging.veil import Veil
from mirnet_core.settings import Strict

# A fault below the first value is left alone, as people differ by that much. From the second it is removed in full.
HAZE_GATE = (0.10, 0.16)  # the haze level above that of the study's clear photos
CAST_GATE = (0.10, 0.14)  # the log ratio of the largest gain to the smallest
HAZY_CAST_GATE = (0.05, 0.11)  # a hazy photo has no untouched colours to protect
SHADING_GATE = (0.04, 0.10)  # the slope of log brightness

# No photo is corrected by more than this. All are on sRGB values.
MOST_HAZE = 0.55
MOST_GAIN = 1.4
MOST_SLOPE = 0.25

SWATCH_NOISE = 0.007
SECTOR_NOISE = 0.05
VEIL_PATCHINESS = 0.04  # doubt in dehazed swatches when choosing the veil
CAST_PATCHINESS = 0.15  # and when reading a cast from them

GAMMAS = (1.0, 1.4, 2.2)
CLEAR_LEVELS = (-0.02, 0.02, 0.06, 0.11)  # how far a clear photo's haze level may lie from the study's

# Darker skin is also redder, so an underexposed photo would seem to lack red.
# Surroundings beyond the range of people's own brightness are therefore read as if normally exposed.
EXPOSURES = (0.6, 0.8, 1.25, 1.67)
READ_AS = (1.0, 0.8, 1.25, 1.0)

# More red and more blue light, each at constant luminance.
CASTS = np.eye(3)[:, [0, 2]] - LUMINANCE[[0, 2]]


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

    def veil(self, photo: Surroundings) -> Veil:
        """The dark channel says how far haze has lifted black. How far the mid-tones went with it depends on the
        camera's tone curve, so each possibility is weighted by how ordinary it leaves the surroundings.
        """
        level = min(photo.haze_level, MOST_HAZE)
        strength = np.interp(level - self.clear_level, HAZE_GATE, (0, 1))
        if strength == 0:
            return Veil()
        candidates = list(product(np.clip(np.add(self.clear_level, CLEAR_LEVELS), 0, level), GAMMAS))
        scores = np.array([self._score(photo, Veil.between(clear, level, gamma)) for clear, gamma in candidates])
        clear, gamma = np.average(candidates, axis=0, weights=np.exp(scores - scores.max()))
        return Veil(strength * Veil.between(clear, level, gamma).share, gamma)

    def gains(self, photo: Surroundings, veil: Veil) -> Float[np.ndarray, "3"]:
        """Red, green and blue factors that undo a cast. Brightness stays: it may be the person's own."""
        hazy, typical = photo.swatches.ravel(), np.array(self.swatches.mean)
        cleared = veil.remove(hazy)
        exposure = max(cleared.mean() / typical.mean(), 0.01)
        cleared *= np.interp(exposure, EXPOSURES, READ_AS) / exposure
        effects = np.tile(CASTS, (SWATCHES, 1)) * typical[:, None]
        excess = CASTS @ self.swatches.explain(cleared, effects, veil.doubt(hazy, CAST_PATCHINESS))
        cast = np.log(np.maximum(1 + excess, 0.01))
        strength = np.interp(np.ptp(cast), HAZY_CAST_GATE if veil.share > 0.03 else CAST_GATE, (0, 1))
        return np.clip(np.exp(-strength * cast), 1 / MOST_GAIN, MOST_GAIN)

    def slope(self, photo: Surroundings) -> Float[np.ndarray, "2"]:
        """How much log brightness rises from the tongue's centre to its right edge, and to its lower edge."""
        slope = self.sectors.explain(photo.sectors, np.column_stack([SECTOR_DIRECTIONS, np.ones(SECTORS)]))[:2]
        return np.clip(slope * np.interp(np.linalg.norm(slope), SHADING_GATE, (0, 1)), -MOST_SLOPE, MOST_SLOPE)

    def _score(self, photo: Surroundings, veil: Veil) -> float:
        """The log likelihood of the swatches as seen. The second term is the Jacobian of removing the veil."""
        hazy = photo.swatches.ravel()
        cleared = self.swatches.log_likelihood(veil.remove(hazy), veil.doubt(hazy, VEIL_PATCHINESS))
        return cleared + float(np.log(veil.stretch(hazy)).sum())
