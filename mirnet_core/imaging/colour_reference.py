"""How one photo's light differs from that of a study's usual photo."""

from functools import cached_property
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float
from pydantic import Field, PositiveFloat, model_validator

from mirnet_core.imaging.surroundings import SWATCHES, Surroundings
from mirnet_core.settings import Strict

HAZE_LEVEL_GATE = (0.02, 0.06)  # how far above `clear_level` dehazing begins, and from where it is done in full
FULL_STRENGTH = 1.35  # a fault this many times its tolerance is removed in full

# No photo is corrected by more than this. All are on sRGB values.
MOST_HAZE = 0.55
MOST_GAIN = 1.4
MOST_SLOPE = 0.3


class Faults(NamedTuple):
    haze: Float[np.ndarray, "2"]  # the shares of veil and of glare
    log_gains: Float[np.ndarray, "3"]  # what undoes the cast
    slope: Float[np.ndarray, "2"]  # the rise in log brightness from the tongue's centre to its right and lower edges

    @property
    def sizes(self) -> Float[np.ndarray, "3"]:
        """Of the haze, the cast and the shading. Gains that are all alike are exposure, and no cast."""
        return np.array([self.haze @ (1, 1.5), np.ptp(self.log_gains), np.linalg.norm(self.slope)])


class Layer(Strict):
    weights: tuple[tuple[float, ...], ...]  # a row for each input
    biases: tuple[float, ...]


class ColourReference(Strict):
    """A small perceptron from swatches to faults, and how large a fault must be to count."""

    layers: tuple[Layer, ...]
    clear_level: float = Field(ge=0, le=1)  # the haze level of the study's clear photos
    tolerances: tuple[PositiveFloat, PositiveFloat, PositiveFloat]  # as Faults.sizes; people differ by this much

    @model_validator(mode="after")
    def _check_shapes(self) -> Self:
        widths = [3 * SWATCHES, *(len(layer.biases) for layer in self.layers)]
        shapes = [weights.shape for weights, _ in self._arrays]
        if widths[-1] != 7 or shapes != list(pairwise(widths)):
            raise ValueError(f"the layers must lead from {3 * SWATCHES} inputs to 7 outputs.")
        return self

    @cached_property
    def _arrays(self) -> list[tuple[np.ndarray, np.ndarray]]:
        return [(np.array(layer.weights), np.array(layer.biases)) for layer in self.layers]

    def read(self, photo: Surroundings) -> Faults:
        """The best guess, which is never exactly nothing."""
        values = photo.swatches.ravel()
        for weights, biases in self._arrays:
            outputs = values @ weights + biases
            values = np.maximum(outputs, 0)
        return Faults(values[:2], outputs[2:5], outputs[5:])

    def faults(self, photo: Surroundings) -> Faults:
        """The faults that are clear enough to correct, bounded."""
        guess = self.read(photo)
        hazy, tinted, shaded = np.interp(guess.sizes / self.tolerances, (1, FULL_STRENGTH), (0, 1))
        hazy *= np.interp(photo.haze_level - self.clear_level, HAZE_LEVEL_GATE, (0, 1))
        return Faults(
            hazy * guess.haze / max(1, guess.haze.sum() / MOST_HAZE),
            np.clip(tinted * guess.log_gains, -np.log(MOST_GAIN), np.log(MOST_GAIN)),
            np.clip(shaded * guess.slope, -MOST_SLOPE, MOST_SLOPE),
        )
