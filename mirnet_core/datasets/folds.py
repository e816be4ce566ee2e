"""Folds, and runs: a run is one fold trained with one seed."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np

from mirnet_core.errors import MirnetError
from mirnet_core.files import read_json, write_json


@dataclass(frozen=True)
class Fold:
    """The rows of the fit pack that train, choose and score.

    With a single fold, `choose` and `score` are the same validation rows; with several, all three are disjoint.
    """

    number: int
    train: np.ndarray  # fits the weights and the graph
    choose: np.ndarray  # picks the epoch, weak groups, calibration and thresholds
    score: np.ndarray  # gives the validation figures


@dataclass(frozen=True)
class Run:
    """One fold, trained with one seed."""

    fold: Fold
    seed: int

    @property
    def name(self) -> str:
        return f"fold{self.fold.number}-seed{self.seed}"


def list_runs(folds: Sequence[Fold], seeds: Sequence[int], usable: np.ndarray) -> list[Run]:
    """A run for each seed and fold. Photos with no tongue neither train nor choose, but are scored, as missed."""
    folds = [
        replace(fold, train=fold.train[usable[fold.train]], choose=fold.choose[usable[fold.choose]]) for fold in folds
    ]
    for fold in folds:
        if len(fold.train) < 2 or not len(fold.choose):
            raise MirnetError(
                f"Fold {fold.number} has {len(fold.train)} training and {len(fold.choose)} validation photos with a "
                "tongue, which is too few. Add labelled photos, or look at the masks in metrics/mask_review."
            )
    return [Run(fold, seed) for seed in seeds for fold in folds]


def save_folds(folds: list[Fold], path: Path) -> None:
    write_json(path, [asdict(fold) for fold in folds])


def load_folds(path: Path) -> list[Fold]:
    return [
        Fold(fold["number"], *(np.array(fold[part], dtype=np.int64) for part in ("train", "choose", "score")))
        for fold in read_json(path)
    ]
