"""What a model said about a set of photos."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

import numpy as np
from jaxtyping import Bool, Float, Int

from mirnet_core.files import replacing


@dataclass(frozen=True)
class Outcome:
    """A refused photo has probability 0 and no label, so each of its true labels counts as missed."""

    rows: Int[np.ndarray, " photo"]  # in the pack that the photos came from
    answered: Bool[np.ndarray, " photo"]
    probabilities: Float[np.ndarray, "photo label"]  # calibrated
    decisions: Bool[np.ndarray, "photo label"]
    without_rules: Bool[np.ndarray, "photo label"]  # thresholds alone
    without_specialists: Bool[np.ndarray, "photo label"]
    uncertain: Bool[np.ndarray, "photo group"]

    def save(self, path: Path) -> None:
        with replacing(path) as partial:
            np.savez(partial, **asdict(self))

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as stored:
            return cls(**stored)
