"""Between sRGB values and linear light, both from 0 to 1."""

import numpy as np

LUMINANCE = np.array([0.2126, 0.7152, 0.0722])


def to_linear(encoded: np.ndarray) -> np.ndarray:
    return np.where(encoded <= 0.04045, encoded / 12.92, ((np.maximum(encoded, 0) + 0.055) / 1.055) ** 2.4)


def to_encoded(linear: np.ndarray) -> np.ndarray:
    return np.where(linear <= 0.0031308, linear * 12.92, 1.055 * np.maximum(linear, 0) ** (1 / 2.4) - 0.055)


def to_bytes(encoded: np.ndarray) -> np.ndarray:
    return np.rint(255 * np.clip(encoded, 0, 1)).astype(np.uint8)
