"""Budgets: one rule by which every row of a paper shrinks."""

import math
import re
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from mirnet_core.networks.backbone_settings import MAE
from mirnet_core.networks.head_settings import HeadSettings
from mirnet_core.networks.mae_settings import PretrainSettings
from mirnet_core.params.nesting import merged, nested
from mirnet_core.params.sections import Params
from mirnet_core.settings import Settings

EPOCHS = {
    "pretrain": ("epochs",),
    "train": ("epochs",),
    "specialists": ("epochs",),
    "strategies": ("supcon_epochs", "curriculum_epochs"),
}
# These take their defaults, which are the sizes of the `small` recipe.
SHAPES: dict[type[Settings], tuple[str, ...]] = {
    PretrainSettings: ("patch", "width", "depth", "heads", "decoder_width", "decoder_depth", "decoder_heads"),
    HeadSettings: ("heads", "width"),
}
BATCH = 32


def training_photos(labelled: int, params: Params) -> int:
    """About how many of a study's labelled fit photos one run trains on."""
    folds = params.split.folds
    outside_fold = labelled * (1 - 1 / folds) if folds > 1 else labelled
    return round(outside_fold * (1 - params.split.validation_share))


@dataclass(frozen=True)
class Budget:
    """The paper's own settings."""

    runs: int | None = None  # of a row's seeds or folds, the first so many are trained
    photos: int | None = None  # at most so many pretrain, train, choose, score a fold, or get pseudo-labels

    @property
    def rule(self) -> str:
        return "At the full budget: no row is shrunk."

    def shrink(self, params: Params) -> Params:
        return params


@dataclass(frozen=True)
class Laptop(Budget):
    """Smaller crops, transformers and batches, and fewer photos, epochs and runs."""

    name: str = "laptop"
    side: Fraction = Fraction(2, 7)
    epochs: Fraction = Fraction(1, 20)

    @property
    def rule(self) -> str:
        return (
            f"The {self.name} budget is far below the paper's. Every row has {self.side} of its crop's side, "
            f"{self.epochs} of its epochs but at least one, batches of at most {BATCH}, at most {self.photos:,} photos "
            f"each to pretrain, train and validate, and {self.runs} of its seeds or folds. MIRNet's ViT and heads "
            "shrink to the small recipe's, while other networks keep their size."
        )

    def shrink(self, params: Params) -> Params:
        values = merged(params.model_dump(by_alias=True), nested(self._changes(params)))
        return Params.parse(values, f"--budget {self.name}")

    def _changes(self, params: Params) -> dict[str, Any]:
        patch = re.search(r"patch(\d+)", params.backbone.name)
        step = int(patch[1]) if patch and 16 % int(patch[1]) else 16
        changes: dict[str, Any] = {"crop.size": step * math.ceil(params.crop.size * self.side / step)}
        for section, keys in EPOCHS.items():
            for key in keys:
                if epochs := getattr(getattr(params, section), key):
                    changes[f"{section}.{key}"] = max(1, int(epochs * self.epochs + Fraction(1, 2)))
        for model, keys in SHAPES.items():
            changes |= {f"{model.section}.{key}": model.model_fields[key].default for key in keys}
        return changes | {
            f"{each.section}.batch_size": min(each.batch_size, BATCH) for each in (params.pretrain, params.train)
        }


@dataclass(frozen=True)
class Toy(Laptop):
    """Shows that every row runs, with no download."""

    @property
    def rule(self) -> str:
        return (
            f"{super().rule} All start from random weights, with timm's tiny test networks for ConvNeXt-T "
            "and the region branches. Its figures show that the rows run, and mean nothing."
        )

    def _changes(self, params: Params) -> dict[str, Any]:
        changes, name = super()._changes(params), params.backbone.name
        if name.startswith("convnext_tiny"):
            changes["backbone.name"] = "test_convnext"
        if params.backbone.branches:
            changes["backbone.branches"] = "test_resnet"
        return changes if name == MAE else changes | {"backbone.weights": "random"}


BUDGETS = {
    "full": Budget(),
    "laptop": Laptop(runs=2, photos=1500),
    "toy": Toy(runs=1, photos=16, name="toy", side=Fraction(1, 7), epochs=Fraction(1, 500)),
}
