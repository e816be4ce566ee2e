"""A picture being painted, addressed in face units: the tongue is about 2 wide, with its root at the origin."""

from typing import TypeAlias

import cv2
import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

Field: TypeAlias = Float[np.ndarray, "height width"]
Points: TypeAlias = Float[np.ndarray, "point 2"]

_FINE = 3  # strokes and dots are drawn this much larger, then shrunk, so that thin ones stay smooth


def ramp(value: Field, start: float, end: float) -> Field:
    """0 at `start`, rising smoothly to 1 at `end`."""
    t = np.clip((value - start) * (1 / (end - start)), 0, 1)
    return t * t * (3 - 2 * t)


class Canvas:
    def __init__(self, size: int, rng: np.random.Generator) -> None:
        """Frame the face: mostly close around the mouth, sometimes from further back."""
        self.rng = rng
        short = round(size * rng.uniform(0.82, 1))
        self.height, self.width = (short, size) if rng.random() < 0.7 else (size, short)
        view = rng.uniform(2.9, 3.4) if rng.random() < 0.8 else rng.uniform(3.9, 5.2)
        self.unit = short / view  # pixels in a face unit
        slack = (np.array([self.width, self.height]) / self.unit - 2.85) / 2
        centre = np.array([0, 0.75]) + rng.uniform(-0.9, 0.9, 2) * np.minimum(slack, 0.8)
        tilt = rng.uniform(-0.26, 0.26)
        self._to_pixels = self.unit * np.array([[np.cos(tilt), -np.sin(tilt)], [np.sin(tilt), np.cos(tilt)]])
        self._origin = np.array([self.width, self.height]) / 2 - self._to_pixels @ centre
        columns = (np.arange(self.width) - self._origin[0]).astype(np.float32)[None]
        rows = (np.arange(self.height) - self._origin[1]).astype(np.float32)[:, None]
        self.x, self.y = (a * columns + b * rows for a, b in np.linalg.inv(self._to_pixels).tolist())
        self.rgb = np.zeros((3, self.height, self.width), np.float32)

    def paint(self, colour: ArrayLike, opacity: Field | float = 1.0) -> None:
        self.rgb += opacity * (np.asarray(colour, np.float32).reshape(3, 1, 1) - self.rgb)

    def shade(self, change: Field) -> None:
        """Lighten by a share, or darken where it is negative."""
        self.rgb *= 1 + change

    def vary(self, colour: ArrayLike, spread: float) -> Float[np.ndarray, " 3"]:
        """A colour a little lighter or darker, with a smaller change of hue."""
        return np.asarray(colour) + self.rng.normal(0, spread) + self.rng.normal(0, spread / 2, 3)

    def noise(self, across: float, down: float | None = None) -> Field:
        """Smooth noise of about unit spread, with blobs of the given size."""
        rows = min(self.height, 2 + int(self.height / (self.unit * (down or across))))
        columns = min(self.width, 2 + int(self.width / (self.unit * across)))
        grid = self.rng.standard_normal((rows, columns), np.float32)
        return cv2.resize(grid, (self.width, self.height), interpolation=cv2.INTER_CUBIC)

    def ellipse(self, x: float, y: float, across: float, down: float) -> Field:
        """0 at an ellipse's centre, 1 on its outline, and more outside."""
        return np.sqrt(((self.x - x) / across) ** 2 + ((self.y - y) / down) ** 2)

    def strokes(self, paths: list[Points], thickness: float) -> Field:
        """The opacity of lines through the given points."""
        layer = np.zeros((self.height * _FINE, self.width * _FINE), np.uint8)
        lines = [self._pixels(path) for path in paths]
        cv2.polylines(layer, lines, False, 255, max(1, round(thickness * self.unit * _FINE)))
        return self._shrink(layer)

    def dots(self, centres: Points, radius: float) -> Field:
        """The opacity of discs, each of roughly this radius."""
        layer = np.zeros((self.height * _FINE, self.width * _FINE), np.uint8)
        radii = self.rng.uniform(0.7, 1.2, len(centres)) * radius * self.unit * _FINE
        for centre, size in zip(self._pixels(centres).tolist(), radii, strict=True):
            cv2.circle(layer, centre, round(size), 255, cv2.FILLED)
        return self._shrink(layer)

    def blur(self, field: Field, radius: float) -> Field:
        return cv2.GaussianBlur(field, (0, 0), radius * self.unit)

    def _shrink(self, layer: np.ndarray) -> Field:
        return cv2.resize(layer, (self.width, self.height), interpolation=cv2.INTER_AREA) / np.float32(255)

    def _pixels(self, points: Points) -> np.ndarray:
        return np.round((points @ self._to_pixels.T + self._origin) * _FINE).astype(np.int32)
