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
from mirnet_core.training.settings import AugmentSettings

BATCH = 16
# The comparators start from ImageNet wherever they can, so MIRNet's rows do too. The autoencoder's decoder is new,
# and the encoder learns far more slowly than it, or it would lose what ImageNet taught.
VIT_TINY = {
    "weights": "vit_tiny_patch16_224.augreg_in21k_ft_in1k",
    "decoder_width": 128,
    "decoder_depth": 2,
    "decoder_heads": 4,
    "learning_rate": 0.002,
    "encoder_rate": 0.075,
}
# The paper's rate is for batches of 200, and its augmentation for 200 epochs. In a short run of small batches, the one
# wears ImageNet's weights away, and the other leaves the colours unlearned. So MIRNet trains as DenseNet-121 does.
SHORT_FINE_TUNING = {"train.backbone_rate": 0.2, "augment": AugmentSettings().model_dump()}


def training_photos(labelled: int, params: Params) -> int:
    """About how many of a study's labelled fit photos one run trains on."""
    folds = params.split.folds
    outside_fold = labelled * (1 - 1 / folds) if folds > 1 else labelled
    return round(outside_fold * (1 - params.split.validation_share))


@dataclass(frozen=True)
class Budget:
    """The paper's own settings, which the smaller budgets shrink."""

    runs: int | None = None  # of a row's seeds or folds, the first so many are trained
    photos: int | None = None  # at most so many train, choose, and score a fold

    @property
    def rule(self) -> str:
        return "At the full budget: no row is shrunk."

    def shrink(self, params: Params, labelled: int, crops: int) -> Params:
        """A row's settings, for a study with `crops` fit photos of which `labelled` have labels."""
        return params


@dataclass(frozen=True)
class Laptop(Budget):
    """Smaller crops and batches, and the same number of steps for every row."""

    runs: int | None = 2
    steps: int = 3000
    side: Fraction = Fraction(2, 7)

    @property
    def rule(self) -> str:
        return (
            f"At the laptop budget, every row has {self.side} of its crop's side, and about {self.steps:,} steps "
            f"of at most {BATCH} crops. A row starts from ImageNet if its network has such weights. MIRNet's network "
            "is a ViT-Tiny, whose autoencoder continues from them for half as many steps. It is fine-tuned with "
            "mirroring alone, and its backbone at a fifth of the paper's rate."
        )

    def shrink(self, params: Params, labelled: int, crops: int) -> Params:
        changes = self._schedule(params, labelled, crops) | self._networks(params)
        return Params.parse(merged(params.model_dump(by_alias=True), nested(changes)), "--budget")

    def _schedule(self, params: Params, labelled: int, crops: int) -> dict[str, Any]:
        patch = re.search(r"patch(\d+)", params.backbone.name)
        multiple = int(patch[1]) if patch and 16 % int(patch[1]) else 16
        batch = min(params.train.batch_size, BATCH)
        epochs = _epochs(self.steps, training_photos(labelled, params), batch)
        changes = {
            "crop.size": multiple * math.ceil(params.crop.size * self.side / multiple),
            "train.batch_size": batch,
            "train.epochs": epochs,
            "train.checkpoint_every": math.ceil(epochs / 30),  # in a small study an epoch is only a few steps
        }
        # The other phases keep their length relative to fine-tuning.
        phases = {
            "specialists.epochs": params.specialists.epochs if params.specialists.count else 0,
            "strategies.supcon_epochs": params.strategies.supcon_epochs,
            "strategies.curriculum_epochs": params.strategies.curriculum_epochs,
        }
        changes |= {key: math.ceil(own * epochs / params.train.epochs) for key, own in phases.items() if own}
        if params.backbone.name == MAE:
            changes |= {"pretrain.batch_size": BATCH, "pretrain.epochs": _epochs(self.steps / 2, crops, BATCH)}
        return changes

    def _networks(self, params: Params) -> dict[str, Any]:
        return {"pretrain": _small_vit() | VIT_TINY} | SHORT_FINE_TUNING if params.backbone.name == MAE else {}


@dataclass(frozen=True)
class Toy(Laptop):
    """Shows that every row runs, with no download."""

    runs: int | None = 1
    photos: int | None = 16
    steps: int = 1
    side: Fraction = Fraction(1, 7)

    @property
    def rule(self) -> str:
        return (
            f"At the toy budget, every row has {self.side} of its crop's side, and one epoch on at most {self.photos} "
            "photos. All start from random weights, with tiny networks for MIRNet, ConvNeXt-T and the region "
            "branches. Its figures show that the rows run, and mean nothing."
        )

    def _networks(self, params: Params) -> dict[str, Any]:
        changes: dict[str, Any] = {f"head.{key}": HeadSettings.model_fields[key].default for key in ("heads", "width")}
        if params.backbone.name == MAE:
            return changes | {"pretrain": _small_vit() | {"weights": "random"}}
        if params.backbone.name.startswith("convnext_tiny"):
            changes["backbone.name"] = "test_convnext"
        if params.backbone.branches:
            changes["backbone.branches"] = "test_resnet"
        return changes | {"backbone.weights": "random"}


def _epochs(steps: float, photos: int, batch: int) -> int:
    return math.ceil(steps / max(1, photos // batch))


def _small_vit() -> dict[str, Any]:
    """The default shapes of the encoder and the decoder."""
    keys = ("patch", "width", "depth", "heads", "decoder_width", "decoder_depth", "decoder_heads")
    return {key: PretrainSettings.model_fields[key].default for key in keys}
