"""Numbers that describe a tongue's colour, which colour labels follow closely.

Stored models read them by position, so a new one may only be appended.
"""

import cv2
import numpy as np
from jaxtyping import Float32

from mirnet_core.imaging.arrays import PERCENTILE_COUNT, Crops, Photo

Channels = dict[str, Float32[np.ndarray, " pixel"]]

PERCENTILES = np.array([5, 25, 50, 75, 95])
REGIONS = ("whole", "centre", "rim")
CHANNELS = ("L", "a", "b", "hue", "saturation", "value")
LEVELS = {  # over the range that tongues have, in the units of `_sample`
    "L": np.linspace(0.3, 0.78, 9),
    "a": np.linspace(0.04, 0.34, 16),
    "b": np.linspace(-0.04, 0.22, 14),
    "hue": np.linspace(-30, 26, 15) / 180,
    "saturation": np.linspace(0.1, 0.54, 12),
    "red - green": np.linspace(0.08, 0.38, 13),
    "green - blue": np.linspace(-0.1, 0.1, 11),
}
FEATURE_COUNT = PERCENTILE_COUNT + (2 + 4 * len(CHANNELS)) + sum(map(len, LEVELS.values()))

PERCENTILE_SIDE, SHARE_SIDE = 64, 96  # of the samples; a share needs more pixels than a percentile
SKIPPED_DEPTH = 2.5  # the outermost pixels are blended with black, or are lips
RIM_DEPTH = 0.3  # as a share of the distance from the outline to the innermost point


def colour_statistics(crops: Crops) -> Float32[np.ndarray, "photo feature"]:
    """The percentiles, then coating and body apart, then the shares. All lie within about ±1; black gives zeros."""
    statistics = np.zeros((len(crops), FEATURE_COUNT), np.float32)
    for row, crop in enumerate(crops):
        statistics[row, :PERCENTILE_COUNT] = _percentiles(*_sample(crop, PERCENTILE_SIDE)).ravel()
        channels, depth = _sample(crop, SHARE_SIDE)
        if len(depth):
            statistics[row, PERCENTILE_COUNT:] = *_coating_and_body(channels), *_shares(channels)
    return statistics


def _percentiles(channels: Channels, depth: np.ndarray) -> Float32[np.ndarray, "region channel percentile"]:
    percentiles = np.zeros((len(REGIONS), len(CHANNELS), len(PERCENTILES)), np.float32)
    pixels, centre = np.stack([channels[name] for name in CHANNELS]), depth > RIM_DEPTH * depth.max(initial=0)
    for index, region in enumerate((depth > 0, centre, ~centre)):
        if region.any():
            ordered = np.sort(pixels.compress(region, axis=1), axis=1)
            percentiles[index] = ordered[:, PERCENTILES * ordered.shape[1] // 100]
    return percentiles


def _coating_and_body(channels: Channels) -> list[float]:
    """The redness that parts them (Otsu's threshold), the coating's share, and each one's means and sds."""
    redness, pixels = channels["a"], np.stack([channels[name] for name in CHANNELS], dtype=np.float64)
    ordered, below = np.sort(redness).astype(np.float64), np.arange(1, len(redness) + 1)
    between = np.cumsum(ordered - ordered.mean()) ** 2 / (below * (len(ordered) - below)).clip(min=1)
    threshold = ordered[between.argmax()]
    coating = redness <= threshold
    parts = [pixels.compress(part, axis=1) if part.any() else pixels for part in (coating, ~coating)]
    return [threshold, coating.mean(), *(value for part in parts for value in (*part.mean(1), *part.std(1)))]


def _shares(channels: Channels) -> list[float]:
    """The share of the tongue that lies below each level."""
    counts = [np.searchsorted(np.sort(channels[name]), levels) for name, levels in LEVELS.items()]
    return list(np.concatenate(counts) / len(channels["a"]))


def _sample(crop: Photo, side: int) -> tuple[Channels, Float32[np.ndarray, " pixel"]]:
    """A grid of the tongue's pixels: their colours, and their distances from the outline."""
    sample = cv2.resize(crop, (side, side), interpolation=cv2.INTER_NEAREST_EXACT)
    tongue = np.pad(sample.any(axis=2), 1).astype(np.uint8)
    depth = cv2.distanceTransform(tongue, cv2.DIST_L2, 3)[1:-1, 1:-1].ravel()
    kept = depth > (SKIPPED_DEPTH if depth.max() > SKIPPED_DEPTH else 0)
    rgb = sample.astype(np.float32) / 255
    (red, green, blue), lab, (hue, saturation, value) = (
        image.reshape(-1, 3).compress(kept, axis=0).T
        for image in (rgb, cv2.cvtColor(rgb, cv2.COLOR_RGB2Lab) / 100, cv2.cvtColor(rgb, cv2.COLOR_RGB2HSV))
    )
    # Tongues lie on both sides of 0°, so the hue circle is cut at cyan instead.
    colours = *lab, np.where(hue > 180, hue - 360, hue) / 180, saturation, value
    differences = {"red - green": red - green, "green - blue": green - blue}
    return dict(zip(CHANNELS, colours, strict=True)) | differences, depth[kept]
