"""Out-of-distribution detection: whether a photo is like those that a model was trained on.

Colour, framing and the backbone's features each get a Gaussian of the training photos, and a photo's Mahalanobis
distance from it (Lee et al., 2018). Its score is the most unusual of the three. The threshold is a split-conformal
quantile of the validation photos' scores.
"""

from collections.abc import Mapping
from math import ceil
from pathlib import Path
from typing import Self, TypeAlias

import cv2
import numpy as np
from jaxtyping import Bool, Float
from pydantic import Field, PositiveFloat

from mirnet_core.files import read_json, write_json
from mirnet_core.imaging.arrays import Box, Mask, Photo
from mirnet_core.imaging.drift import LAB, traits_of
from mirnet_core.imaging.quality import Quality
from mirnet_core.settings import Settings, Strict, Versioned

Aspects: TypeAlias = Mapping[str, np.ndarray]  # "colour", "framing" and "features", each with a row per photo

WARNING = "unfamiliar"
FILE_NAME = "familiarity.json"
FEWEST_PHOTOS = 5  # for training, and for validation
MOST_AXES = 32
PHOTOS_PER_AXIS = 3
# A difference under these is of no account, however alike the training photos are.
NEGLIGIBLE = {"colour": 1.5, "framing": 0.07}  # in Lab units, and as a natural logarithm
COLOURS, FRAMINGS = 12, 4


class FamiliaritySettings(Settings):
    """The warning `unfamiliar`, for photos whose colour, framing or features are unlike the training photos'."""

    section = "familiarity"

    false_alarms: float = Field(0.02, ge=0, le=0.5, description="share of validation photos warned of; 0 warns of none")


class Gaussian(Strict):
    """Probabilistic PCA (Tipping and Bishop, 1999): a variance along each main axis, and one for all the rest."""

    mean: tuple[float, ...]
    axes: tuple[tuple[float, ...], ...]
    variances: tuple[PositiveFloat, ...]
    residual: PositiveFloat

    @classmethod
    def fit(cls, rows: Float[np.ndarray, "photo value"], negligible: float) -> Self:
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

    def distance(self, rows: Float[np.ndarray, "photo value"]) -> Float[np.ndarray, " photo"]:
        """The cube root of the squared Mahalanobis distance, which is about normal (Wilson and Hilferty, 1931)."""
        offsets, axes = rows - np.array(self.mean), np.array(self.axes)
        along = offsets @ axes.T
        return np.cbrt((along**2 / self.variances).sum(1) + ((offsets - along @ axes) ** 2).sum(1) / self.residual)


class Familiarity(Versioned):
    """What a bundle knows of its training photos. With no Gaussians, it finds every photo familiar."""

    gaussians: dict[str, Gaussian] = {}
    spreads: dict[str, tuple[float, PositiveFloat]] = {}  # the mean and sd of the validation photos' distances
    threshold: float = 0.0

    @classmethod
    def fit(cls, training: Aspects, validation: Aspects, false_alarms: float) -> Self:
        gaussians, spreads = {}, {}
        for name, rows in training.items():
            gaussians[name] = Gaussian.fit(rows, NEGLIGIBLE.get(name) or 0.1 * float(rows.std(0).mean()) + 1e-6)
            distances = gaussians[name].distance(validation[name])
            spreads[name] = float(distances.mean()), max(float(distances.std(ddof=1)), 0.1)
        fitted = cls(gaussians=gaussians, spreads=spreads)
        return fitted.model_copy(update={"threshold": _threshold(fitted.scores(validation), false_alarms)})

    def scores(self, photos: Aspects) -> Float[np.ndarray, " photo"]:
        """By how many standard deviations each photo's most unusual aspect exceeds that of a validation photo."""
        each = [(self.gaussians[name].distance(photos[name]) - mean) / sd for name, (mean, sd) in self.spreads.items()]
        return np.max(each, 0)

    def unfamiliar(self, photos: Aspects) -> Bool[np.ndarray, " photo"]:
        return self.scores(photos) > self.threshold if self.gaussians else np.zeros(len(photos["colour"]), bool)

    def save(self, folder: Path) -> None:
        write_json(folder / FILE_NAME, self.model_dump())

    @classmethod
    def load(cls, folder: Path) -> Self:
        """A bundle of format 1 has none, and warns of nothing."""
        path = folder / FILE_NAME
        return cls.parse(read_json(path), path) if path.exists() else cls()


def appearance(photo: Photo, mask: Mask, crop: Photo, quality: Quality | None = None) -> Float[np.ndarray, " value"]:
    """A photo's colour, then its framing. It is all zero where there is no tongue."""
    if not mask.any():
        return np.zeros(COLOURS + FRAMINGS)
    traits, box = traits_of(photo, mask, quality), Box.around(mask)
    as_taken = [traits[f"{place} {name}"] for place in ("tongue's", "surroundings'") for name in LAB]
    lab = cv2.cvtColor(crop[::2, ::2].astype(np.float32) / 255, cv2.COLOR_RGB2Lab)
    inside = crop[::2, ::2].any(2)
    tongue = lab[inside] if inside.any() else lab[0]
    framing = (
        traits["tongue's share of the frame"],
        min(traits["tongue's size in pixels"], len(crop)),  # the network sees no more than the crop holds
        traits["sharpness"] + 0.05,
        box.width / box.height,
    )
    return np.concatenate([as_taken, np.percentile(tongue, (15, 85), 0).ravel(), np.log(framing)])


def aspects(appearances: Float[np.ndarray, "photo value"], features: Float[np.ndarray, "photo width"]) -> Aspects:
    """`features` is the summary token that the first run's backbone gives for each crop."""
    return {"colour": appearances[:, :COLOURS], "framing": appearances[:, COLOURS:], "features": features}


def _threshold(scores: Float[np.ndarray, " photo"], false_alarms: float) -> float:
    """A new photo of the same kind exceeds the k-th smallest of n scores with a chance of 1 − k / (n + 1).

    With too few photos for any k, the largest score is raised to a normal distribution's prediction bound.
    """
    from scipy.stats import t  # slow to import, and prediction does not need it

    count = len(scores)
    rank = ceil(round((count + 1) * (1 - false_alarms), 9))
    if rank <= count:
        return float(np.sort(scores)[rank - 1])
    bound = scores.mean() + t.ppf(1 - false_alarms, count - 1) * scores.std(ddof=1) * np.sqrt(1 + 1 / count)
    return float(max(scores.max(), bound))
