"""Fine-tuning a classifier on one fold."""

from contextlib import ExitStack
from typing import Any

import torch
from jaxtyping import Float
from timm.optim import param_groups_layer_decay, param_groups_weight_decay
from torch import Tensor, nn

from mirnet_core.datasets.runs import Run
from mirnet_core.evaluation.metrics import macro_pr_auc
from mirnet_core.imaging.arrays import PERCENTILE_COUNT
from mirnet_core.networks.backbone import starting_backbone
from mirnet_core.networks.batches import Batch
from mirnet_core.networks.classifier import Classifier
from mirnet_core.networks.hardware import autocast
from mirnet_core.networks.head import Head
from mirnet_core.networks.pixels import to_unit
from mirnet_core.networks.running import map_rows
from mirnet_core.training.augmentation import augment
from mirnet_core.training.compiling import compiled
from mirnet_core.training.criterion import Criterion
from mirnet_core.training.curves import Curve
from mirnet_core.training.distillation import distillation_loss
from mirnet_core.training.loop import fit
from mirnet_core.training.low_rank import low_rank
from mirnet_core.training.mixing import mix
from mirnet_core.training.processes import shared, shared_rows
from mirnet_core.training.recipe import Examples, Recipe
from mirnet_core.training.settings import TrainSettings


class Classification(nn.Module):
    def __init__(self, classifier: Classifier, criterion: Criterion, recipe: Recipe) -> None:
        super().__init__()
        self.classifier, self.criterion, self.recipe = classifier, criterion, recipe

    def forward(self, batch: Batch) -> Float[Tensor, ""]:
        backbone, settings = self.classifier.backbone, self.recipe.augment
        if backbone:
            images, own = mix(augment(to_unit(batch["pixels"]), settings), settings)
            features = shared(backbone, images)
        else:
            features, own = batch["features"], 1.0
        logits = self.classifier.head(features, torch.lerp(batch["colours"].roll(1, 0), batch["colours"], own))
        if own == 1:
            return self._loss(logits, batch)
        # Each answer is also judged as its partner's, by the partner's labels and teacher.
        return own * self._loss(logits, batch) + (1 - own) * self._loss(logits.roll(-1, 0), batch)

    def _loss(self, logits: Float[Tensor, "batch label"], batch: Batch) -> Float[Tensor, ""]:
        loss, settings = self.criterion(logits, batch["truth"]), self.recipe.strategies
        if "teacher" in batch:
            loss = loss + settings.teacher_weight * distillation_loss(logits, batch["teacher"], settings.temperature)
        return loss


def new_classifier(recipe: Recipe, examples: Examples, run: Run) -> Classifier:
    torch.manual_seed(run.seed)
    if examples.features is None:
        backbone = starting_backbone(recipe.backbone, examples.crops.shape[1], recipe.encoder, recipe.train.drop_path)
        width = backbone.width
    else:
        backbone, width = None, examples.features.shape[2]
    graph, colours = examples.graphs[run.fold.number], examples.colours[run.fold.train, :PERCENTILE_COUNT]
    return Classifier(backbone, Head.start(recipe.head, width, examples.schema, graph, colours))


def finetune(classifier: Classifier, recipe: Recipe, examples: Examples, run: Run) -> Curve:
    """Train on the fold's training rows, and keep the epoch that does best on its choosing rows."""
    settings, data, choose = recipe.train, examples.packed(), run.fold.choose
    prevalence, softmax_groups = examples.graphs[run.fold.number].prevalence, classifier.head.spec.softmax_groups
    criterion = Criterion(recipe.loss, recipe.objective, examples.schema, prevalence, softmax_groups)

    def validate() -> float:
        with autocast():
            logits = shared_rows(lambda rows: map_rows(classifier, data, rows, "validation"), choose)
        # PR-AUC needs no threshold, so it compares epochs more steadily than F1 does.
        return macro_pr_auc(examples.truth[choose], logits)

    def before_epoch(epoch: int) -> None:
        criterion.softmax.reweighting = epoch >= recipe.objective.reweight_after * settings.epochs

    with ExitStack() as stack:
        if classifier.backbone and settings.lora_rank:
            torch.manual_seed(run.seed)
            stack.enter_context(low_rank(classifier.backbone.network, settings.lora_rank, settings.lora_alpha))
        if classifier.backbone and settings.frozen_stages:
            classifier.backbone.freeze_stages(settings.frozen_stages)
        stack.enter_context(compiled(classifier.backbone, settings.epochs * len(run.fold.train)))
        return fit(
            Classification(classifier, criterion, recipe),
            data,
            run.fold.train,
            recipe.schedule(run),
            groups=parameter_groups(classifier, settings),
            validate=validate,
            before_epoch=before_epoch,
        )


def parameter_groups(classifier: Classifier, settings: TrainSettings) -> list[dict[str, Any]]:
    """The head learns at the full rate, and each backbone layer more slowly than the one above it."""
    groups = param_groups_weight_decay(classifier.head, settings.weight_decay)
    for network in (classifier.backbone.network, *classifier.backbone.branches) if classifier.backbone else ():
        exempt: set[str] = getattr(network, "no_weight_decay", set)()
        groups += param_groups_layer_decay(network, settings.weight_decay, exempt, layer_decay=settings.layer_decay)
    return list(groups)
