"""A run is one fold trained with one seed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mirnet_core.datasets.folds import Fold
from mirnet_core.errors import MirnetError


@dataclass(frozen=True)
class Run:
    fold: Fold
    seed: int

    @property
    def name(self) -> str:
        return f"fold{self.fold.number}-seed{self.seed}"


def list_runs(folds: Sequence[Fold], seeds: Sequence[int], usable: np.ndarray) -> list[Run]:
    """Photos with no tongue neither train nor choose. They are still scored, as missed."""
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
