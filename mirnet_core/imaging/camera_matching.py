"""Bringing one camera's colours to another's, from photos without labels.

Both cameras photograph the same things beside the tongue: skin, lips and teeth. A curve of six numbers is fitted so
that these come out alike. The tongues take no part, so a real difference between two clinics' patients remains.
"""

from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass
from functools import cached_property
from itertools import pairwise, product
from typing import NamedTuple, Self, TypeAlias

import cv2
import numpy as np
from jaxtyping import Bool, Float
from pydantic import Field, model_validator

from mirnet_core.imaging.arrays import Box, Mask, Photo
from mirnet_core.imaging.colour_reference import is_backdrop, ranks
from mirnet_core.settings import Strict

Swatches: TypeAlias = Float[np.ndarray, "*photo zone swatch 3"]  # mean colours, each on the scale of `log_light`

FEWEST_OF_A_CAMERA = 30  # photos

SIDE = 48
REACH = 0.05  # beyond the tongue's box, as a share of its longer side. Even a tight crop of the mouth shows that much
ZONES = (slice(0, 20), slice(20, SIDE))  # rows: the mouth's corners and the teeth, then the lower lip and the chin
MOUTH, CHIN = 0, 1
BRIGHTNESS_RANKS = tuple(pairwise((0.05, 0.25, 0.5, 0.75, 0.93, 1)))
SHAPE = (len(ZONES), len(BRIGHTNESS_RANKS) + 4, 3)
FEWEST_PIXELS = 30  # in a zone

TOE = 0.055  # sRGB values plus this are a power of the light, so a change of exposure adds to their logarithm
MID_GREY = 0.55
CLIPPED, MOST_CLIPPED = 0.98, 0.2  # a swatch is left out if it reaches this value in this share of the photos

# The fit's priors, as standard deviations. Of each pair or list of choices, the photos choose the likeliest.
CURVE_SD = np.array([1, 1, 1, 0.15, 0.1, 0.25])
MISFITS = (0.05, 0.1, 0.2, 0.4, 0.8)  # what no curve explains, in the home photos' standard deviations
SLIGHT_MISFIT = 0.1
SHADOWS = (0, 0.3)  # how much deeper or shallower the shadows are, under lamps that stand elsewhere
MOST_CHANCE = 22.5  # χ² with six degrees of freedom exceeds this once in a thousand


def log_light(values: np.ndarray) -> np.ndarray:
    """From sRGB values in 0..1 to a scale on which exposure and white balance add."""
    return np.log(values + TOE)


def swatches_of(photo: Photo, mask: Mask, turns: int = 0) -> Swatches | None:
    """The mean colours of what lies just around a tongue. None if there is no tongue, or nothing around it.

    Pixels are grouped by rank, which no camera changes: shadows to highlights, teeth to lips, and lips to skin.
    `turns` are the quarter turns that set the tongue upright.
    """
    if not mask.any():
        return None
    region = mouth_box(mask).slices
    rgb = cv2.resize(photo[region], (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    cover = cv2.resize(mask[region].astype(np.uint8) * 255, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    rgb, outside = np.rot90(rgb, turns), np.rot90(cv2.dilate(cover, np.ones((3, 3), np.uint8)) == 0, turns)
    around = rgb[outside]
    if len(around) < len(ZONES) * FEWEST_PIXELS or is_backdrop(around):
        return None
    zones = [rgb[rows][outside[rows]] for rows in ZONES]
    means = [_zone_swatches(pixels if len(pixels) >= FEWEST_PIXELS else around) for pixels in zones]
    return log_light(np.array(means) / 255)


def stacked(photos: Iterable[np.ndarray | None]) -> Swatches:
    """The photos' swatches in one array, with NaN for a photo that has none."""
    return np.array([np.full(SHAPE, np.nan) if each is None else each for each in photos]).reshape(-1, *SHAPE)


def has_swatches(photos: Swatches) -> Bool[np.ndarray, " photo"]:
    return ~np.isnan(photos).any(axis=(1, 2, 3))


def mouth_box(mask: Mask) -> Box:
    """The part of a photo that is compared between cameras, however much of the face each of them shows."""
    return Box.around(mask).widened(REACH)


@dataclass(frozen=True)
class CameraCurve:
    """What is added to a camera's colours, on the scale of `log_light`. The defaults change nothing."""

    red: float = 0.0
    green: float = 0.0
    blue: float = 0.0
    contrast: float = 0.0  # a gamma, less 1
    bend: float = 0.0  # lifts both ends of the tone curve
    saturation: float = 0.0

    @classmethod
    def of(cls, numbers: np.ndarray) -> Self:
        """Rounded, so that a recorded curve gives exactly the pixels that prediction gives."""
        return cls(*(numbers.round(4) + 0.0).tolist())

    def apply(self, photo: Photo) -> Photo:
        if self == NO_CURVE:
            return photo
        greys = log_light(np.linspace(0, 1, 256))[:, None].repeat(3, axis=1)
        tones = np.maximum.accumulate(greys + _terms(greys) @ astuple(self))  # never darker for a brighter value
        logs, toned = (cv2.LUT(photo, table[None].astype(np.float32)) for table in (greys, tones))
        chroma = cv2.transform(logs, self.saturation * (np.eye(3) - 1 / 3))
        return np.rint(255 * (np.exp(toned + chroma) - TOE).clip(0, 1)).astype(np.uint8)


NO_CURVE = CameraCurve()


class Camera(Strict):
    """A camera that a bundle knows: its usual swatches, and the curve that leads from it to the home camera."""

    photos: int = Field(gt=0)
    swatches: tuple[float, ...]
    curve: CameraCurve

    @classmethod
    def of(cls, photos: Swatches, curve: CameraCurve) -> Self:
        return cls(photos=len(photos), swatches=_flat(photos).mean(axis=0).round(4).tolist(), curve=curve)


class _Regression(NamedTuple):
    numbers: np.ndarray  # of the curve
    surprise: float  # their squared Mahalanobis distance from no change
    misfit: float


class HomeCamera(Strict):
    """The swatches of the camera that a model learned from."""

    photos: int = Field(gt=0)
    mean: tuple[float, ...]
    covariance: tuple[tuple[float, ...], ...]
    batches: tuple[tuple[float, ...], ...]  # the mean of each batch of light among them

    @model_validator(mode="after")
    def _check_shapes(self) -> Self:
        lengths = {len(self.covariance), *map(len, (self.mean, *self.covariance, *self.batches))}
        if lengths != {np.prod(SHAPE)}:
            raise ValueError(f"each row of swatches must have {np.prod(SHAPE)} values.")
        return self

    @classmethod
    def fit(cls, photos: Swatches, batches: np.ndarray) -> Self:
        rows = _flat(photos)
        return cls(
            photos=len(rows),
            mean=rows.mean(axis=0).round(4).tolist(),
            covariance=np.cov(rows, rowvar=False).round(8).tolist(),
            batches=[rows[batches == batch].mean(axis=0).round(4).tolist() for batch in np.unique(batches)],
        )

    def match(self, photos: Swatches) -> CameraCurve:
        """The curve that brings these photos' camera to this one. It changes nothing if they could be this one's.

        They could be, if they are like any mixture of its batches. Otherwise they are brought to the whole.
        """
        offsets = np.array(self.batches) - self.mean
        differs = self._regress(photos, offsets.T @ offsets / len(offsets)).surprise > MOST_CHANCE
        return CameraCurve.of(self._regress(photos, 0).numbers) if differs else NO_CURVE

    def differs_only_by_a_curve(self, photos: Swatches) -> bool:
        """False if these photos' surroundings stay unlike this camera's under the best curve."""
        return self._regress(photos, 0).misfit <= SLIGHT_MISFIT

    def recognise(self, photo: Swatches, cameras: Sequence[Camera]) -> Float[np.ndarray, " camera"]:
        """The chance that each of the cameras took this photo, by linear discriminant analysis."""
        offsets = photo.ravel() - np.array([camera.swatches for camera in cameras])
        distances = (offsets @ self._precision * offsets).sum(axis=1)
        chances = np.exp((distances.min() - distances) / 2) * [camera.photos for camera in cameras]
        return chances / chances.sum()

    def _regress(self, photos: Swatches, allowance: np.ndarray | float) -> _Regression:
        """Bayesian linear regression of the gap between the two cameras' mean swatches on the curve's terms.

        Swatches that differ much from person to person count for little, as does a gap along the covariance
        `allowance`.
        """
        kept = (_flat(photos) >= log_light(np.array(CLIPPED))).mean(axis=0) <= MOST_CLIPPED
        gap = (self.mean - _flat(photos).mean(axis=0))[kept]
        terms = _terms(photos).mean(axis=0).reshape(len(kept), -1)[kept]
        prior = np.diag(CURVE_SD**2)
        sampling = self._covariance * (1 / len(photos) + 1 / self.photos) + allowance
        noises = [
            (misfit, (sampling + misfit**2 * self._misfit + shadows**2 * self._shadows)[np.ix_(kept, kept)])
            for misfit, shadows in product(MISFITS, SHADOWS)
        ]
        misfit, noise = min(noises, key=lambda each: _unlikeliness(gap, each[1] + terms @ prior @ terms.T))
        # Plain regression would flatten whatever pattern the home photos lack, and with it the tongues. So the terms
        # halfway between the two cameras serve as instrumental variables.
        halfway = (terms + _terms(np.reshape(self.mean, SHAPE)).reshape(len(kept), -1)[kept]) / 2
        weights = np.linalg.solve(noise, halfway).T
        numbers = np.linalg.solve(weights @ terms + np.linalg.inv(prior), weights @ gap)
        surprise = numbers @ (weights @ halfway + np.linalg.inv(prior)) @ numbers
        return _Regression(numbers, float(surprise), misfit)

    @cached_property
    def _misfit(self) -> np.ndarray:
        """The covariance of errors that are each swatch's own, and more in its brightness than in its hue."""
        spread = np.sqrt(np.diag(self.covariance)).clip(min=0.01)
        return np.kron(np.eye(len(spread) // 3), 0.8 + 0.2 * np.eye(3)) * np.outer(spread, spread)

    @cached_property
    def _covariance(self) -> np.ndarray:
        """Shrunk, since a small study has fewer photos than there are values."""
        return np.array(self.covariance) + 3 / self.photos * self._misfit

    @cached_property
    def _precision(self) -> np.ndarray:
        return np.linalg.inv(self._covariance + MISFITS[0] ** 2 * self._misfit)

    @cached_property
    def _shadows(self) -> np.ndarray:
        """The covariance of what other lamps do: they change each zone's contrast, and the mouth's brightness."""
        brightness = np.reshape(self.mean, SHAPE).mean(axis=2, keepdims=True)
        contrast = brightness - brightness.mean(axis=1, keepdims=True)
        changes = np.zeros((3, *SHAPE))
        changes[0, CHIN] = contrast[CHIN]
        changes[1, MOUTH] = 3 * contrast[MOUTH]  # it also depends on how wide people are asked to open it
        changes[2, MOUTH] = 1.5
        return _flat(changes).T @ _flat(changes)


def _terms(colours: Float[np.ndarray, "*colour 3"]) -> Float[np.ndarray, "*colour 3 6"]:
    """What one unit of each of a curve's numbers adds to these colours."""
    gains = np.broadcast_to(np.eye(3), (*colours.shape, 3))
    contrast = colours - log_light(np.array(MID_GREY))
    bend = 4 * (np.exp(colours) - TOE - MID_GREY) ** 2
    saturation = colours - colours.mean(axis=-1, keepdims=True)
    return np.concatenate([gains, np.stack([contrast, bend, saturation], axis=-1)], axis=-1)


def _unlikeliness(gap: np.ndarray, covariance: np.ndarray) -> float:
    """Twice the negative log likelihood under a Gaussian, less a constant."""
    return float(gap @ np.linalg.solve(covariance, gap) + np.linalg.slogdet(covariance)[1])


def _zone_swatches(pixels: np.ndarray) -> list[np.ndarray]:
    red, green, blue = map(ranks, pixels.T)
    by_brightness = np.argsort(red + green + blue, kind="stable")
    groups = [by_brightness[int(low * len(pixels)) : int(high * len(pixels))] for low, high in BRIGHTNESS_RANKS]
    lit = by_brightness[int(0.3 * len(pixels)) :]
    by_redness, by_yellowness = (
        lit[np.argsort(key[lit], kind="stable")] for key in (2 * red - green - blue, green - blue)
    )
    fifth = len(lit) // 5
    groups += [by_redness[: len(lit) // 8], by_redness[-fifth:], by_yellowness[:fifth], by_yellowness[-fifth:]]
    return [pixels[group].mean(axis=0) for group in groups]


def _flat(photos: np.ndarray) -> np.ndarray:
    return photos.reshape(len(photos), -1)
