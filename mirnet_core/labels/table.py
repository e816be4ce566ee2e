"""Yes, no or unknown for each photo and label."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self, TypeAlias

import numpy as np
from jaxtyping import Int8

from mirnet_core.files import Arrays

YES, NO, UNKNOWN = 1, 0, -1

Truth: TypeAlias = Int8[np.ndarray, "photo label"]


@dataclass(frozen=True)
class LabelTable(Arrays):
    """Row i describes photo i of the pack beside it; columns follow the schema's order."""

    ids: tuple[str, ...]
    values: Truth

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as stored:
            return cls(tuple(stored["ids"].tolist()), stored["values"])


def prevalence(truth: Truth) -> np.ndarray:
    """Each label's share of yes among its known values, kept half a photo away from 0 and 1."""
    known = np.maximum((truth != UNKNOWN).sum(0), 1)
    return np.clip((truth == YES).sum(0), 0.5, known - 0.5) / known
