"""A photo's light, framing, distance and sharpness as numbers, from which a bundle judges whether to trust it."""

from typing import TypeAlias

import cv2
import numpy as np
from jaxtyping import Float

from mirnet_core.imaging.arrays import Box, Mask, Photo
from mirnet_core.imaging.colour_reference import is_backdrop
from mirnet_core.imaging.correction import Correction
from mirnet_core.imaging.quality import Quality

SIDE = 80  # of the sample of pixels
REACH = 0.05  # beyond the tongue's box, as a share of its longer side. A whole face then looks like a close-up
QUANTILES = np.array([0.01, 0.05, 0.15, 0.3, 0.5, 0.7, 0.9])  # none at the very top, where highlights are clipped
FEWEST_AROUND = 100  # pixels of the sample

# A row has a score for each of SCORED, in which higher is worse. LEVELS follow: quantiles of red, green and blue in
# 0..1, around the tongue and on it.
Looks: TypeAlias = Float[np.ndarray, "_photo value"]
SCORED = ("framing", "distance", "sharpness")
LEVELS = slice(len(SCORED), None)
WIDTH = len(SCORED) + 2 * len(QUANTILES) * 3


def looks_of(photo: Photo, mask: Mask, correction: Correction, quality: Quality) -> Float[np.ndarray, " value"]:
    """A photo's row of `Looks`. The mask must not be empty.

    A correction by a chart or for the camera counts. One that was guessed from this photo's surroundings does not.
    """
    region = Box.around(mask).widened(REACH).slices
    sample = cv2.resize(photo[region], (SIDE, SIDE), interpolation=cv2.INTER_NEAREST)
    cover = cv2.resize(mask[region].astype(np.uint8), (SIDE, SIDE), interpolation=cv2.INTER_NEAREST)
    sample = (correction.chart or correction.camera).apply(sample)
    on, around = sample[cover == cover.max()], sample[cover == 0]
    if len(around) < FEWEST_AROUND or is_backdrop(around):
        around = on
    levels = [np.sort(pixels, 0, kind="stable")[(QUANTILES * len(pixels)).astype(int)] for pixels in (around, on)]
    return np.concatenate([[quality.at_edge, -quality.pixels_across, -quality.sharpness], np.ravel(levels) / 255])
