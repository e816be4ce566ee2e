"""What lies around the tongue, in a few numbers. The tongue's own colour is the signal, so it is never read."""

from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np
from jaxtyping import Float

from mirnet_core.imaging.arrays import Mask, Photo
from mirnet_core.imaging.box import Box
from mirnet_core.imaging.light import LUMINANCE

SIDE = 96
REACH = 0.15  # beyond the tongue's box, as a share of its longer side, so that framing matters little
FEWEST_PIXELS = 400

# Pixels are grouped by rank, which haze and casts hardly change: shadows to highlights, teeth to lips.
BRIGHTNESS_RANKS = tuple(pairwise((0, 0.003, 0.015, 0.05, 0.15, 0.35, 0.65, 0.85, 0.97, 1)))
HUE_RANKS = ((0, 0.02), (0.02, 0.15), (0.15, 0.5), (0.85, 1))
SWATCHES = len(BRIGHTNESS_RANKS) + 2 * len(HUE_RANKS)

SECTORS = 16
_ANGLES = (np.arange(SECTORS) + 0.5) * 2 * np.pi / SECTORS
SECTOR_DIRECTIONS = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], axis=1)  # rightward, downward


@dataclass(frozen=True)
class Surroundings:
    haze_level: float  # the lowest value of the dark channel, from 0 to 1
    swatches: Float[np.ndarray, "swatch 3"]  # each pixel group's mean sRGB, from 0 to 1
    sectors: Float[np.ndarray, " sector"]  # log brightness in each direction from the tongue
    tongue: Box


def survey(photo: Photo, mask: Mask) -> Surroundings | None:
    """None where there is nothing to judge by: no tongue, a tongue that fills the frame, or one already cut out."""
    tongue = Box.around(mask)
    if tongue.width == 0:
        return None
    reach = round(REACH * max(tongue.height, tongue.width))
    region = Box(tongue.top - reach, tongue.left - reach, tongue.bottom + reach, tongue.right + reach).slices
    rgb = _thumbnail(photo[region]).astype(np.float32) / 255
    outside = _thumbnail(mask[region].astype(np.uint8) * 255) == 0
    pixels = rgb[outside]
    blank = (pixels.max(axis=1) < 0.015) | (pixels.min(axis=1) > 0.98)
    if (~blank).sum() < max(FEWEST_PIXELS, blank.sum()):
        return None
    rgb[~outside] = pixels.mean(axis=0)
    level = np.quantile(_dark_channel(rgb)[outside], 0.002)
    return Surroundings(float(np.clip(level, 0, 1)), _swatches(pixels), _sectors(rgb, outside), tongue)


def _thumbnail(picture: np.ndarray) -> np.ndarray:
    return cv2.resize(picture, (SIDE, SIDE), interpolation=cv2.INTER_AREA)


def _dark_channel(rgb: np.ndarray) -> np.ndarray:
    """The local minimum over colours, refined by a guided filter (He, Sun and Tang, 2009 and 2010)."""
    guide = cv2.min(cv2.min(rgb[..., 0], rgb[..., 1]), rgb[..., 2])
    dark = cv2.erode(guide, np.ones((3, 3), np.uint8))

    def mean(values: np.ndarray) -> np.ndarray:
        return cv2.blur(values, (5, 5))

    mean_guide, mean_dark = mean(guide), mean(dark)
    slope = (mean(guide * dark) - mean_guide * mean_dark) / (mean(guide * guide) - mean_guide**2 + 1e-4)
    return mean(slope) * guide + mean(mean_dark - slope * mean_guide)


def _swatches(pixels: np.ndarray) -> np.ndarray:
    red, green, blue = pixels.T + 0.02
    rankings = ((pixels.min(axis=1), BRIGHTNESS_RANKS), (red / green, HUE_RANKS), (green / blue, HUE_RANKS))
    swatches = []
    for key, ranks in rankings:
        ordered = pixels[np.argsort(key, kind="stable")]
        swatches += [ordered[int(low * len(key)) : int(high * len(key))].mean(axis=0) for low, high in ranks]
    return np.array(swatches, dtype=np.float64)


def _sectors(rgb: np.ndarray, outside: np.ndarray) -> np.ndarray:
    """The upper quartile follows lit skin, and ignores the mouth's shadows."""
    brightness = np.log(rgb[outside] @ LUMINANCE + 0.05)
    down, right = np.array(np.nonzero(outside)) - (SIDE - 1) / 2
    sector = (np.arctan2(down, right) * SECTORS // (2 * np.pi)) % SECTORS
    parts = [brightness[sector == index] for index in range(SECTORS)]
    ordered = [np.sort(part if len(part) else brightness) for part in parts]
    return np.array([part[3 * len(part) // 4] for part in ordered])
