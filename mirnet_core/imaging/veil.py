"""The haze model: photo = (1 − share) · scene + share · airlight."""

from typing import TypeAlias

import numpy as np

Values: TypeAlias = np.ndarray | float

AIRLIGHT = 0.88  # as an sRGB value

# The mixing holds for sRGB values raised to a power.
VEIL_GAMMA = 1.0  # the values themselves, as in the dehazing literature
GLARE_GAMMA = 2.2  # linear light, as in a fogged lens: shadows are lifted far more than mid-tones


def add_haze(scene: np.ndarray, share: Values, gamma: Values, airlight: Values = AIRLIGHT) -> np.ndarray:
    return ((1 - share) * scene**gamma + share * airlight**gamma) ** (1 / gamma)


def remove_haze(hazy: np.ndarray, share: Values, gamma: Values) -> np.ndarray:
    return np.maximum((hazy**gamma - share * AIRLIGHT**gamma) / (1 - share), 0) ** (1 / gamma)
