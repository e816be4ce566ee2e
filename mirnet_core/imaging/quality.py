"""Warnings about photos whose labels deserve less trust."""

from dataclasses import dataclass

import cv2
import numpy as np

from mirnet_core.imaging.arrays import Box, Mask, Photo
from mirnet_core.imaging.colour_reference import is_backdrop

SIDE = 192  # sharpness is judged with the tongue at most this large, near the size that the networks see
DIRECTIONS = np.array([[1, 0], [0.71, 0.71], [0, 1], [-0.71, 0.71]], np.float32)

LEAST_SHARPNESS = 0.29
LEAST_BRIGHTNESS = 0.28
MOST_CLIPPED = 0.5
LEAST_SATURATION = 0.05
MOST_AT_EDGE = 0.25
FEWEST_PIXELS_ACROSS = 64


@dataclass(frozen=True)
class Quality:
    """The measurements behind the warnings."""

    sharpness: float  # fine detail relative to coarser detail, so that contrast and exposure cancel
    brightness: float  # the tongue's median grey, from 0 to 1
    clipped: float  # the share of the tongue with a colour at its maximum
    saturation: float  # from 0 to 1: what a tenth of the tongue exceeds, since a coating may well be grey
    at_edge: float  # the longest contact with a side of the frame, as a share of the tongue's extent along it
    pixels_across: float  # the square root of the tongue's area

    @property
    def warnings(self) -> list[str]:
        faults = {
            "blurred": self.sharpness < LEAST_SHARPNESS,
            "too_dark": self.brightness < LEAST_BRIGHTNESS,
            "too_bright": self.clipped > MOST_CLIPPED,
            "grey": self.saturation < LEAST_SATURATION,
            "cut_off": self.at_edge > MOST_AT_EDGE,
            "too_small": self.pixels_across < FEWEST_PIXELS_ACROSS,
        }
        return [code for code, found in faults.items() if found]


def frame_warnings(photo: Photo) -> tuple[str, ...]:
    """The faults that may have hidden a tongue, judged on the middle of a photo in which none was found."""
    height, width = photo.shape[:2]
    middle = np.zeros((height, width), bool)
    middle[height // 4 : height - height // 4, width // 4 : width - width // 4] = True
    return tuple(code for code in measure_quality(photo, middle).warnings if code != "cut_off")


def measure_quality(photo: Photo, mask: Mask) -> Quality:
    """Measure the light, focus and framing of the tongue, whose mask must not be empty."""
    box = Box.around(mask)
    size = min(SIDE, box.width), min(SIDE, box.height)
    rgb = cv2.resize(photo[box.slices], size, interpolation=cv2.INTER_AREA)
    tongue = cv2.resize(mask[box.slices].astype(np.uint8) * 255, size, interpolation=cv2.INTER_AREA)
    inside = tongue >= tongue.max() / 2
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY).astype(np.float32) / 255
    # A picture that was cut out and trimmed to its subject touches every side.
    trimmed = (box.height, box.width) == mask.shape and is_backdrop(rgb[tongue == 0])
    return Quality(
        sharpness=_sharpness(grey, inside),
        brightness=float(np.median(grey[inside])),
        clipped=float(np.mean((rgb[inside] > 252).any(axis=1))),
        saturation=float(np.percentile(cv2.cvtColor(rgb, cv2.COLOR_RGB2HSV)[..., 1][inside][::7], 90)) / 255,
        at_edge=0 if trimmed else _edge_contact(mask, box),
        pixels_across=float(np.sqrt(np.count_nonzero(mask))),
    )


def _sharpness(grey: np.ndarray, inside: np.ndarray) -> float:
    """The worst of four directions, since shake blurs along one. The finest detail is left out: noise stays sharp."""

    def detail(sigma: float) -> np.ndarray:
        band = cv2.GaussianBlur(grey, (0, 0), sigma) - cv2.GaussianBlur(grey, (0, 0), 2 * sigma)
        gradients = np.array([cv2.Sobel(band, cv2.CV_32F, *order)[inside] for order in ((1, 0), (0, 1))])
        return sigma * np.abs(DIRECTIONS @ gradients).mean(axis=1)

    return float(np.min(detail(1) / (detail(3) + 1e-4)))


def _edge_contact(mask: Mask, box: Box) -> float:
    """The tongue's longest contact with the frame. A thin band counts, since a segmenter may stop a little short."""
    band = 1 + min(box.height, box.width) // 100
    across = max(mask[:band].any(axis=0).sum(), mask[-band:].any(axis=0).sum()) / box.width
    down = max(mask[:, :band].any(axis=1).sum(), mask[:, -band:].any(axis=1).sum()) / box.height
    return float(max(across, down))
