"""How far a tongue's colours have moved."""

import numpy as np
from jaxtyping import Float
from skimage.color import deltaE_ciede2000, rgb2lab

from mirnet_core.imaging.arrays import Crops

SAMPLED_PIXELS = 300


def colour_error(crops: Crops, originals: Crops) -> Float[np.ndarray, " photo"]:
    """Each tongue's mean CIEDE2000 difference, pixel against pixel, over an even sample of its pixels."""
    errors = np.zeros(len(crops))
    for row, (crop, original) in enumerate(zip(crops, originals, strict=True)):
        tongue = original.any(axis=2)
        if tongue.any() and not np.array_equal(crop, original):
            step = max(1, tongue.sum() // SAMPLED_PIXELS)
            errors[row] = deltaE_ciede2000(rgb2lab(original[tongue][::step]), rgb2lab(crop[tongue][::step])).mean()
    return errors
