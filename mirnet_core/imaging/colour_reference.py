"""A study's colour reference: how the light in one photo differs from that of the study's usual photo.

It is judged from what lies around the tongue. The tongue's own colour is the signal, so it never sets a correction. It
can only stop one that would give the tongue a colour that the study's tongues do not have.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple, Self, TypeAlias

import cv2
import numpy as np
from jaxtyping import Float
from pydantic import Field, PositiveFloat, model_validator

from mirnet_core.imaging.arrays import Box, Mask, Photo
from mirnet_core.settings import Strict

Range: TypeAlias = tuple[tuple[float, float], tuple[float, float]]  # the lowest and the highest, of two values each

SIDE = 96
REACH = 0.15  # beyond the tongue's box, as a share of its longer side, so that framing matters little
FEWEST_PIXELS = 400
BACKDROP_RIPPLE = 1  # grey levels

# Pixels are grouped by rank, which haze and casts do not change: shadows to highlights, teeth to lips.
BRIGHTNESS_RANKS = tuple(pairwise((0, 0.003, 0.015, 0.05, 0.15, 0.35, 0.65, 0.85, 0.97, 1)))
HUE_RANKS = ((0, 0.02), (0.02, 0.15), (0.85, 0.98), (0.98, 1))
SECTORS = 8
LIT_RANKS = (0.5, 0.9)  # within a sector: skin, without the mouth's shadows or the teeth
SWATCHES = len(BRIGHTNESS_RANKS) + 2 * len(HUE_RANKS) + SECTORS

HAZE_LEVEL_GATE = (0.02, 0.06)  # how far above `clear_level` dehazing begins, and from where it is done in full
FULL_STRENGTH = 1.35  # a fault this many times its tolerance is removed in full
STRANGER_TOLERANCE = 0.4  # the share of the tolerances that a photo gets if it is framed as none of the study's is
FRAMING_SLACK = 0.1
TINT_ROUNDING = 0.01

# No photo is corrected by more than this. All are on sRGB values.
MOST_HAZE = 0.55
MOST_GAIN = 1.4
MOST_SLOPE = 0.3


@dataclass(frozen=True)
class Surroundings:
    """What lies around the tongue in one photo, in a few numbers."""

    haze_level: float  # the lowest value of the dark channel, from 0 to 1
    swatches: Float[np.ndarray, "swatch 3"]  # each pixel group's mean sRGB, from 0 to 1
    places: Float[np.ndarray, "swatch 2"]  # each group's mean x and y, from −1 to 1 across the tongue's box
    centre: tuple[float, float]  # of the tongue's box: x and y as shares of the photo's width and height
    extent: tuple[float, float]  # of the tongue's box, likewise
    tongue: Photo  # a small patch of the tongue's median colour
    turns: int  # the quarter turns, anticlockwise, that set the photo upright. All else is of the upright photo

    def shading(self, slope: Float[np.ndarray, "2"]) -> tuple[float, float, float, float]:
        """A slope of `Faults` as the rise across the whole photo, and the tongue's centre, in the photo as it lies."""
        (across, down), (x, y) = 2 * slope / self.extent, self.centre
        for _ in range(self.turns):
            across, down, x, y = -down, across, 1 - y, x
        return across, down, x, y


class Faults(NamedTuple):
    """The haze, colour cast and shading of one photo."""

    haze: Float[np.ndarray, "2"]  # the shares that are mixed into sRGB values, and into linear light (glare)
    log_gains: Float[np.ndarray, "3"]  # what undoes the cast
    slope: Float[np.ndarray, "2"]  # the rise in log brightness from the tongue's centre to its right and lower edges

    @property
    def sizes(self) -> Float[np.ndarray, "3"]:
        """How large the haze, the cast and the shading are. Gains that are all alike are exposure, and no cast."""
        return np.array([self.haze @ (1, 1.5), np.ptp(self.log_gains), np.linalg.norm(self.slope)])


class Layer(Strict):
    """One linear layer of the perceptron."""

    weights: tuple[tuple[float, ...], ...]  # a row for each input
    biases: tuple[float, ...]


class ColourReference(Strict):
    """A small perceptron from swatches to faults, and how large a fault must be to count."""

    layers: tuple[Layer, ...]
    clear_level: float = Field(ge=0, le=1)  # the haze level of the study's clear photos
    tolerances: tuple[PositiveFloat, PositiveFloat, PositiveFloat]  # as Faults.sizes; people differ by this much
    tongue_tints: Range | None = None  # the `tint` of the study's tongues
    extents: Range | None = None  # how much of the frame they fill

    @model_validator(mode="after")
    def _check_shapes(self) -> Self:
        widths = [3 * SWATCHES, *(len(layer.biases) for layer in self.layers)]
        shapes = [weights.shape for weights, _ in self._arrays]
        if widths[-1] != 7 or shapes != list(pairwise(widths)):
            raise ValueError(f"the layers must lead from {3 * SWATCHES} inputs to 7 outputs.")
        return self

    @cached_property
    def _arrays(self) -> list[tuple[np.ndarray, np.ndarray]]:
        return [(np.array(layer.weights), np.array(layer.biases)) for layer in self.layers]

    def read(self, photo: Surroundings) -> Faults:
        """The perceptron's estimate of the photo's faults, which is never exactly zero."""
        values = photo.swatches.ravel()
        for weights, biases in self._arrays:
            outputs = values @ weights + biases
            values = np.maximum(outputs, 0)
        return Faults(values[:2], outputs[2:5], outputs[5:])

    def faults(self, photo: Surroundings) -> Faults:
        """The faults that are clear enough to correct, bounded."""
        guess = self.read(photo)
        tolerances = np.multiply(self.tolerances, STRANGER_TOLERANCE if self._is_stranger(photo) else 1)
        hazy, tinted, shaded = np.interp(guess.sizes / tolerances, (1, FULL_STRENGTH), (0, 1))
        hazy *= np.interp(photo.haze_level - self.clear_level, HAZE_LEVEL_GATE, (0, 1))
        return Faults(
            hazy * guess.haze / max(1, guess.haze.sum() / MOST_HAZE),
            np.clip(tinted * guess.log_gains, -np.log(MOST_GAIN), np.log(MOST_GAIN)),
            np.clip(shaded * guess.slope, -MOST_SLOPE, MOST_SLOPE),
        )

    def tolerating(self, photos: Sequence[Surroundings], quantile: float = 0.5) -> Self:
        """This reference, with tolerances that leave such photos alone. They must be sound, and new to it.

        What it reads into them is its error. So the less it knows of their kind, the less it corrects.
        """
        error = np.quantile([self.read(photo).sizes for photo in photos], quantile, axis=0)
        return self.model_copy(update={"tolerances": tuple(np.maximum(2 * error, self.tolerances).round(6).tolist())})

    def framed_as(self, photos: Sequence[Surroundings]) -> Self:
        """This reference, for a camera that frames the tongue as these photos do."""
        low, high = np.quantile([photo.extent for photo in photos], (0.005, 0.995), axis=0)
        extents = low * (1 - FRAMING_SLACK), high * (1 + FRAMING_SLACK)
        return self.model_copy(update={"extents": tuple(tuple(each.round(4).tolist()) for each in extents)})

    def _is_stranger(self, photo: Surroundings) -> bool:
        """Whether the framing shows another camera. An odd colour is then more probably its light than the person."""
        return self.extents is not None and bool((np.clip(photo.extent, *self.extents) != photo.extent).any())

    def discolours(self, tongue: Photo, corrected: Photo) -> bool:
        """Whether removing a cast takes a tongue out of the study's range of colours, or further out.

        Lipstick or a wide lip can read as a red cast, and a tongue whose red is clipped has less red to lose than the
        cast put in. Either way, the correction would leave the tongue grey.
        """
        if self.tongue_tints is None:
            return False
        before, after = (np.abs(each - each.clip(*self.tongue_tints)) for each in (tint(tongue), tint(corrected)))
        return bool(after.sum() > before.sum() + TINT_ROUNDING)


def tint(patch: Photo) -> Float[np.ndarray, "2"]:
    """The logarithms of red over green, and of green over blue."""
    return -np.diff(np.log(patch.mean(axis=(0, 1)) + 1))


def survey(photo: Photo, mask: Mask, turns: int = 0) -> Surroundings | None:
    """Measure a photo's surroundings. None if it has no tongue, or one that fills the frame or is cut out already."""
    photo, mask = (np.ascontiguousarray(np.rot90(picture, turns)) for picture in (photo, mask))
    tongue = Box.around(mask)
    if tongue.width == 0:
        return None
    region = tongue.widened(REACH).slices
    rgb = _thumbnail(photo[region])
    cover = _thumbnail(mask[region].astype(np.uint8) * 255)
    outside = cover == 0
    pixels = rgb[outside]
    if len(pixels) < FEWEST_PIXELS or is_backdrop(pixels):
        return None

    size = np.array(mask.shape[::-1])
    centre = np.array([tongue.left + tongue.right, tongue.top + tongue.bottom]) / 2
    extent = np.array([tongue.width, tongue.height])
    step = np.array(mask[region].shape[::-1]) / SIDE
    points = (np.argwhere(outside)[:, ::-1] + 0.5) * step + (region[1].start, region[0].start)
    places = (points - centre) / (extent / 2)
    rows = np.column_stack([pixels / 255, places])
    means = np.array([rows[group].mean(axis=0) for group in _groups(pixels, places)])
    return Surroundings(
        haze_level=_haze_level(rgb, outside),
        swatches=means[:, :3],
        places=means[:, 3:],
        centre=tuple(centre / size),
        extent=tuple(extent / size),
        tongue=np.full((3, 3, 3), np.median(rgb[cover == cover.max()], axis=0), np.uint8),
        turns=turns,
    )


def is_backdrop(pixels: np.ndarray) -> bool:
    """Whether most pixels have one flat colour, which says nothing of the light. No pixels say nothing either."""
    if not len(pixels):
        return True
    flat = np.abs(pixels - np.median(pixels, axis=0)) <= BACKDROP_RIPPLE
    return bool(flat.all(axis=1).mean() > 0.5)


def _thumbnail(picture: np.ndarray) -> np.ndarray:
    return cv2.resize(picture, (SIDE, SIDE), interpolation=cv2.INTER_AREA)


def _haze_level(rgb: np.ndarray, outside: np.ndarray) -> float:
    """From the local minimum over colours, refined by a guided filter (He, Sun and Tang, 2009 and 2010)."""
    guide = cv2.min(cv2.min(rgb[..., 0], rgb[..., 1]), rgb[..., 2]).astype(np.float32) / 255
    guide[~outside] = guide[outside].mean()
    dark = cv2.erode(guide, np.ones((3, 3), np.uint8))

    def mean(values: np.ndarray) -> np.ndarray:
        return cv2.blur(values, (5, 5))

    mean_guide, mean_dark = mean(guide), mean(dark)
    slope = (mean(guide * dark) - mean_guide * mean_dark) / (mean(guide * guide) - mean_guide**2 + 1e-4)
    refined = mean(slope) * guide + mean(mean_dark - slope * mean_guide)
    return float(np.clip(np.quantile(refined[outside], 0.002), 0, 1))


def _groups(pixels: np.ndarray, places: np.ndarray) -> Iterator[np.ndarray]:
    """The indices of each swatch's pixels."""
    red, green, blue = map(ranks, pixels.T)
    for key, bands in ((red + green + blue, BRIGHTNESS_RANKS), (red - green, HUE_RANKS), (green - blue, HUE_RANKS)):
        ordered = np.argsort(key, kind="stable")
        yield from (_between(ordered, *bounds) for bounds in bands)
    ordered = np.argsort(pixels[:, 1], kind="stable")
    sectors = np.arctan2(places[ordered, 1], places[ordered, 0]) * SECTORS // (2 * np.pi) % SECTORS
    for sector in range(SECTORS):
        members = ordered[sectors == sector]
        yield _between(members if len(members) > 5 else ordered, *LIT_RANKS)


def ranks(values: np.ndarray) -> np.ndarray:
    """Twice each byte's rank, with ties sharing one."""
    counts = np.bincount(values)
    return (2 * counts.cumsum() - counts)[values]


def _between(ordered: np.ndarray, low: float, high: float) -> np.ndarray:
    return ordered[int(low * len(ordered)) : int(high * len(ordered))]
