"""Percentiles of a tongue's colour: features that colour labels follow closely."""

import cv2
import numpy as np
from jaxtyping import Float32

from mirnet_core.imaging.arrays import Crops, Photo

PERCENTILES = np.array([5, 25, 50, 75, 95])
REGIONS = ("whole", "centre", "rim")
CHANNELS = ("L", "a", "b", "hue", "saturation", "value")
FEATURE_COUNT = len(REGIONS) * len(CHANNELS) * len(PERCENTILES)

SAMPLED_SIDE = 64
SKIPPED_DEPTH = 2.5  # the outermost pixels are blended with black, or are lips
RIM_DEPTH = 0.3  # as a share of the distance from the outline to the innermost point


def colour_statistics(crops: Crops) -> Float32[np.ndarray, "photo feature"]:
    """Features in the order region, channel, percentile, all within about ±1. A black crop gives zeros."""
    statistics = np.zeros((len(crops), FEATURE_COUNT), np.float32)
    for row, crop in enumerate(crops):
        statistics[row] = _describe(crop).ravel()
    return statistics


def _describe(crop: Photo) -> Float32[np.ndarray, "region channel percentile"]:
    percentiles = np.zeros((len(REGIONS), len(CHANNELS), len(PERCENTILES)), np.float32)
    sample = cv2.resize(crop, (SAMPLED_SIDE, SAMPLED_SIDE), interpolation=cv2.INTER_NEAREST_EXACT)
    tongue = np.pad(sample.any(axis=2), 1).astype(np.uint8)
    depth = cv2.distanceTransform(tongue, cv2.DIST_L2, 3)[1:-1, 1:-1].ravel()
    whole = depth > (SKIPPED_DEPTH if depth.max() > SKIPPED_DEPTH else 0)
    centre = whole & (depth > RIM_DEPTH * depth.max())
    channels = _channels(sample)
    for index, region in enumerate((whole, centre, whole & ~centre)):
        if region.any():
            ordered = np.sort(channels.compress(region, axis=1), axis=1)
            percentiles[index] = ordered[:, PERCENTILES * ordered.shape[1] // 100]
    return percentiles


def _channels(sample: Photo) -> Float32[np.ndarray, "channel pixel"]:
    rgb = sample.astype(np.float32) / 255
    lab = cv2.cvtColor(rgb, cv2.COLOR_RGB2Lab).reshape(-1, 3).T / 100
    hue, saturation, value = cv2.cvtColor(rgb, cv2.COLOR_RGB2HSV).reshape(-1, 3).T
    # Tongues lie on both sides of 0°, so the hue circle is cut at cyan instead.
    return np.stack([*lab, np.where(hue > 180, hue - 360, hue) / 180, saturation, value])
