"""The haze model: photo = (1 − veil) · scene + veil · airlight."""

import numpy as np

AIRLIGHT = 0.88  # as an sRGB value


def remove_veil(values: np.ndarray, veil: np.ndarray | float, gamma: np.ndarray | float) -> np.ndarray:
    """The veil was mixed into sRGB values raised to `gamma`: 2.2 is linear light, 1 is the values themselves."""
    return np.maximum((values**gamma - veil * AIRLIGHT**gamma) / (1 - veil), 0) ** (1 / gamma)


def veil_between(clear: np.ndarray, hazy: float, gamma: np.ndarray) -> np.ndarray:
    """The veil that lifts the value `clear` to `hazy`."""
    return (hazy**gamma - clear**gamma) / (AIRLIGHT**gamma - clear**gamma)
