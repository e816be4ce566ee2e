"""How a classifier is trained, what it learns from, and the interface of a training strategy."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from jaxtyping import Bool, Float, Int
from torch import Tensor

from mirnet_core.datasets.folds import Run
from mirnet_core.imaging.arrays import Crops
from mirnet_core.labels.graph import LabelGraph
from mirnet_core.labels.schema import Schema
from mirnet_core.labels.table import UNKNOWN, Truth
from mirnet_core.networks.backbone_settings import BackboneSettings, BackboneView
from mirnet_core.networks.devices import Batch, PackedData
from mirnet_core.networks.head_settings import HeadSettings
from mirnet_core.networks.heads import Outputs
from mirnet_core.networks.mirnet import MIRNet
from mirnet_core.training.curves import Curve
from mirnet_core.training.loop import Schedule
from mirnet_core.training.settings import (
    STRATEGIES,
    AugmentSettings,
    ObjectiveSettings,
    StrategySettings,
    TrainSettings,
)


@dataclass(frozen=True)
class TrainConfig:
    """The sections of params.yaml that make a classifier, and where its training starts and keeps checkpoints."""

    loss: str
    backbone: BackboneSettings
    head: HeadSettings
    objective: ObjectiveSettings
    augment: AugmentSettings
    train: TrainSettings
    strategies: StrategySettings
    encoder: Path  # the pretrained encoder's folder
    checkpoints: Path | None = None
    section: str = TrainSettings.section  # where the user sets the learning rate
    view: BackboneView | None = None  # how a specialist's own backbone sees the crops

    def phase(self, name: str, **train: Any) -> Self:
        """The configuration of a further training in the same run, with checkpoints of its own."""
        checkpoints = self.checkpoints and self.checkpoints / name
        return replace(self, train=self.train.model_copy(update=train), checkpoints=checkpoints)

    def active_strategies(self) -> dict[str, "Strategy"]:
        strategies = {name: variant(self.strategies) for name, variant in STRATEGIES.items()}
        return {name: strategy for name, strategy in strategies.items() if strategy.is_on()}

    def schedule(self, run: Run) -> Schedule:
        train = self.train
        return Schedule(
            self.section,
            train.epochs,
            train.batch_size,
            train.learning_rate,
            train.weight_decay,
            train.warmup,
            run.seed,
            optimiser=train.optimiser,
            restarts=train.restarts,
            accumulate=train.accumulate,
            ema=train.ema,
            checkpoint=self.checkpoints and self.checkpoints / f"{run.name}.pt",
            checkpoint_every=train.checkpoint_every,
            memory_advice=f"raise train.accumulate to {2 * train.accumulate}, or lower crop.size",
        )


@dataclass(frozen=True)
class TrainingData:
    """What a classifier learns from. Each array has a row per photo of the fit pack."""

    schema: Schema
    truth: Truth
    graphs: Mapping[int, LabelGraph]  # by fold number
    crops: Crops
    colours: Float[np.ndarray, "photo statistic"]
    usable: Bool[np.ndarray, " photo"]  # a tongue was found
    clusters: Int[np.ndarray, " photo"]  # a number that a subject's photos and their duplicates share
    features: Float[np.ndarray, "photo token width"] | None = None  # if the backbone is frozen
    teacher: Float[np.ndarray, "photo label"] | None = None  # its logits
    rim: float = 0.0  # the share of the tongue's side that the crops keep around it

    def packed(self) -> PackedData:
        images = {"pixels": self.crops} if self.features is None else {"features": self.features}
        teacher = {} if self.teacher is None else {"teacher": self.teacher}
        return PackedData(truth=self.truth, colours=self.colours, **images, **teacher)

    def only(self, columns: Sequence[int]) -> Self:
        """With every other label unknown."""
        own = np.isin(np.arange(len(self.schema.ids)), columns)
        teacher = None if self.teacher is None else np.where(own, self.teacher, np.float32("nan"))
        return replace(self, truth=np.where(own, self.truth, UNKNOWN).astype(np.int8), teacher=teacher)


class Strategy:
    """A further way to train. A variant says when it is on, and overrides any of the three hooks."""

    def __init__(self, settings: StrategySettings) -> None:
        self.settings = settings

    def is_on(self) -> bool:
        raise NotImplementedError

    def before(self, model: MIRNet, config: TrainConfig, data: TrainingData, run: Run) -> Curve:
        """Change the model before fine-tuning. Returns the curve of any training that this takes."""
        return []

    def auxiliary_loss(self, outputs: Outputs, batch: Batch) -> Tensor | float:
        """A term that is added to the loss of every batch, the specialists' too."""
        return 0.0

    def after(self, model: MIRNet, config: TrainConfig, data: TrainingData, run: Run) -> Curve:
        """Change the model after fine-tuning. Returns the curve of any training that this takes."""
        return []
