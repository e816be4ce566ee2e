"""What lies around the tongue, in a few numbers. The tongue's own colour is the signal, so it is never read."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np
from jaxtyping import Float

from mirnet_core.imaging.arrays import Mask, Photo
from mirnet_core.imaging.box import Box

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


@dataclass(frozen=True)
class Surroundings:
    haze_level: float  # the lowest value of the dark channel, from 0 to 1
    swatches: Float[np.ndarray, "swatch 3"]  # each pixel group's mean sRGB, from 0 to 1
    places: Float[np.ndarray, "swatch 2"]  # each group's mean x and y, from −1 to 1 across the tongue's box
    centre: tuple[float, float]  # of the tongue's box: x and y as shares of the photo's width and height
    extent: tuple[float, float]  # of the tongue's box, likewise


def survey(photo: Photo, mask: Mask) -> Surroundings | None:
    """None where there is nothing to judge by: no tongue, a tongue that fills the frame, or one already cut out."""
    tongue = Box.around(mask)
    if tongue.width == 0:
        return None
    reach = round(REACH * max(tongue.height, tongue.width))
    region = Box(tongue.top - reach, tongue.left - reach, tongue.bottom + reach, tongue.right + reach).slices
    rgb = _thumbnail(photo[region])
    outside = _thumbnail(mask[region].astype(np.uint8) * 255) == 0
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
        _haze_level(rgb, outside), means[:, :3], means[:, 3:], tuple(centre / size), tuple(extent / size)
    )


def _thumbnail(picture: np.ndarray) -> np.ndarray:
    return cv2.resize(picture, (SIDE, SIDE), interpolation=cv2.INTER_AREA)


def is_backdrop(pixels: np.ndarray) -> bool:
    """Whether most pixels have one flat colour, which says nothing of the light. No pixels say nothing either."""
    if not len(pixels):
        return True
    flat = np.abs(pixels - np.median(pixels, axis=0)) <= BACKDROP_RIPPLE
    return bool(flat.all(axis=1).mean() > 0.5)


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
    red, green, blue = map(_ranks, pixels.T)
    for key, ranks in ((red + green + blue, BRIGHTNESS_RANKS), (red - green, HUE_RANKS), (green - blue, HUE_RANKS)):
        ordered = np.argsort(key, kind="stable")
        yield from (_between(ordered, *bounds) for bounds in ranks)
    ordered = np.argsort(pixels[:, 1], kind="stable")
    sectors = np.arctan2(places[ordered, 1], places[ordered, 0]) * SECTORS // (2 * np.pi) % SECTORS
    for sector in range(SECTORS):
        members = ordered[sectors == sector]
        yield _between(members if len(members) > 5 else ordered, *LIT_RANKS)


def _ranks(values: np.ndarray) -> np.ndarray:
    """Twice each byte's rank, with ties sharing one."""
    counts = np.bincount(values)
    return (2 * counts.cumsum() - counts)[values]


def _between(ordered: np.ndarray, low: float, high: float) -> np.ndarray:
    return ordered[int(low * len(ordered)) : int(high * len(ordered))]
