"""Fine-tuning a classifier on one fold."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from jaxtyping import Float
from timm.optim import param_groups_layer_decay, param_groups_weight_decay
from torch import Tensor, nn

from mirnet_core.datasets.runs import Run
from mirnet_core.evaluation.metrics import macro_pr_auc
from mirnet_core.imaging.arrays import Crops
from mirnet_core.labels.graph import LabelGraph
from mirnet_core.labels.schema import Schema
from mirnet_core.labels.table import Truth
from mirnet_core.networks.architecture import BackboneSettings, HeadSettings
from mirnet_core.networks.backbone import starting_backbone
from mirnet_core.networks.batches import Batch, PackedData
from mirnet_core.networks.classifier import Classifier
from mirnet_core.networks.hardware import autocast
from mirnet_core.networks.head import Head
from mirnet_core.networks.pixels import to_unit
from mirnet_core.networks.running import map_rows
from mirnet_core.training.augmentation import augment
from mirnet_core.training.criterion import Criterion
from mirnet_core.training.loop import Curve, Schedule, fit
from mirnet_core.training.settings import AugmentSettings, LossName, ObjectiveSettings, TrainSettings


@dataclass(frozen=True)
class Recipe:
    """How a classifier is made."""

    loss: LossName
    backbone: BackboneSettings
    head: HeadSettings
    objective: ObjectiveSettings
    augment: AugmentSettings
    train: TrainSettings
    encoder: Path  # the pretrained encoder's folder
    section: str = TrainSettings.section  # where the user sets the learning rate


@dataclass(frozen=True)
class Examples:
    """What a classifier learns from, a row per photo of the fit pack."""

    schema: Schema
    truth: Truth
    graphs: Mapping[int, LabelGraph]  # by fold number
    crops: Crops
    colours: Float[np.ndarray, "photo statistic"]
    features: Float[np.ndarray, "photo token width"] | None  # if the backbone is frozen

    def packed(self) -> PackedData:
        images = {"pixels": self.crops} if self.features is None else {"features": self.features}
        return PackedData(truth=self.truth, colours=self.colours, **images)


class Classification(nn.Module):
    def __init__(self, classifier: Classifier, criterion: Criterion, settings: AugmentSettings) -> None:
        super().__init__()
        self.classifier, self.criterion, self.settings = classifier, criterion, settings

    def forward(self, batch: Batch) -> Float[Tensor, ""]:
        backbone, head = self.classifier.backbone, self.classifier.head
        features = backbone(augment(to_unit(batch["pixels"]), self.settings)) if backbone else batch["features"]
        return self.criterion(head(features, batch["colours"]), batch["truth"])


def new_classifier(recipe: Recipe, examples: Examples, run: Run) -> Classifier:
    torch.manual_seed(run.seed)
    if examples.features is None:
        backbone = starting_backbone(recipe.backbone, examples.crops.shape[1], recipe.encoder, recipe.train.drop_path)
        width = backbone.width
    else:
        backbone, width = None, examples.features.shape[2]
    return Classifier(
        backbone, Head.start(recipe.head, width, examples.graphs[run.fold.number], examples.colours[run.fold.train])
    )


def finetune(classifier: Classifier, recipe: Recipe, examples: Examples, run: Run) -> Curve:
    """Train on the fold's training rows, and keep the epoch that does best on its choosing rows."""
    settings, data, choose = recipe.train, examples.packed(), run.fold.choose
    if classifier.backbone and settings.frozen_stages:
        classifier.backbone.freeze_stages(settings.frozen_stages)

    def validate() -> float:
        # PR-AUC needs no threshold, so it compares epochs more steadily than F1 does.
        with autocast():
            return macro_pr_auc(examples.truth[choose], map_rows(classifier, data, choose, "validation"))

    criterion = Criterion(recipe.loss, recipe.objective, examples.schema, examples.graphs[run.fold.number].prevalence)
    schedule = Schedule(
        recipe.section,
        settings.epochs,
        settings.batch_size,
        settings.learning_rate,
        settings.weight_decay,
        settings.warmup,
        run.seed,
    )
    objective = Classification(classifier, criterion, recipe.augment)
    groups = parameter_groups(classifier, settings)
    return fit(objective, data, run.fold.train, schedule, groups=groups, validate=validate)


def parameter_groups(classifier: Classifier, settings: TrainSettings) -> list[dict[str, Any]]:
    """The head learns at the full rate, and each backbone layer more slowly than the one above it."""
    groups = param_groups_weight_decay(classifier.head, settings.weight_decay)
    if classifier.backbone:
        network = classifier.backbone.network
        exempt = getattr(network, "no_weight_decay", set)()
        groups += param_groups_layer_decay(network, settings.weight_decay, exempt, layer_decay=settings.layer_decay)
    return list(groups)
