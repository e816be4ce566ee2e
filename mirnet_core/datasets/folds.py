"""Which rows of the fit pack train, choose and score in each fold."""

from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from mirnet_core.files import read_json, write_json


@dataclass(frozen=True)
class Fold:
    """With a single fold, `choose` and `score` are the same validation rows; with several, all three are disjoint."""

    number: int
    train: np.ndarray  # fits the weights and the graph
    choose: np.ndarray  # picks the epoch, weak groups, calibration and thresholds
    score: np.ndarray  # gives the validation figures


def save_folds(folds: list[Fold], path: Path) -> None:
    write_json(path, [asdict(fold) for fold in folds])


def load_folds(path: Path) -> list[Fold]:
    return [
        Fold(fold["number"], *(np.array(fold[part], dtype=np.int64) for part in ("train", "choose", "score")))
        for fold in read_json(path)
    ]
