"""Fine-tuning a classifier on one fold."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from jaxtyping import Float
from timm.optim import param_groups_layer_decay, param_groups_weight_decay
from torch import Tensor, nn

from mirnet_core.datasets.folds import Run
from mirnet_core.errors import MirnetError
from mirnet_core.evaluation.metrics import macro_pr_auc
from mirnet_core.imaging.arrays import PERCENTILE_COUNT
from mirnet_core.networks.backbones import starting_backbone
from mirnet_core.networks.classifier import Classifier
from mirnet_core.networks.devices import Batch, autocast, map_rows
from mirnet_core.networks.head import Head
from mirnet_core.networks.transforms import to_unit
from mirnet_core.training.augmentation import augment, mix
from mirnet_core.training.config import TrainConfig, TrainingData
from mirnet_core.training.curves import Curve
from mirnet_core.training.distillation import distillation_loss
from mirnet_core.training.distributed import shared, shared_rows
from mirnet_core.training.loop import compiled, fit
from mirnet_core.training.losses import MIRNetLoss
from mirnet_core.training.settings import TrainSettings


class Classification(nn.Module):
    def __init__(self, classifier: Classifier, criterion: MIRNetLoss, recipe: TrainConfig) -> None:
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


def new_classifier(recipe: TrainConfig, examples: TrainingData, run: Run) -> Classifier:
    torch.manual_seed(run.seed)
    if examples.features is None:
        backbone = starting_backbone(recipe.backbone, examples.crops.shape[1], recipe.encoder, recipe.train.drop_path)
        width = backbone.width
    else:
        backbone, width = None, examples.features.shape[2]
    graph, colours = examples.graphs[run.fold.number], examples.colours[run.fold.train, :PERCENTILE_COUNT]
    return Classifier(backbone, Head.start(recipe.head, width, examples.schema, graph, colours))


def finetune(classifier: Classifier, recipe: TrainConfig, examples: TrainingData, run: Run) -> Curve:
    """Train on the fold's training rows, and keep the epoch that does best on its choosing rows."""
    settings, data, choose = recipe.train, examples.packed(), run.fold.choose
    prevalence, softmax_groups = examples.graphs[run.fold.number].prevalence, classifier.head.spec.softmax_groups
    criterion = MIRNetLoss(recipe.loss, recipe.objective, examples.schema, prevalence, softmax_groups)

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
            stack.enter_context(lora(classifier.backbone.network, settings.lora_rank, settings.lora_alpha))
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


# ~ LoRA (Hu et al., 2022): train low-rank updates of a transformer's layers, and nothing else of it.

LAYERS = ("qkv", "fc1", "fc2")


@contextmanager
def lora(network: nn.Module, rank: int, alpha: int) -> Iterator[None]:
    """Afterwards the updates are merged into the weights, so that the network is saved and run as a plain one."""
    from peft import LoraConfig, LoraModel  # it imports transformers, which takes seconds

    layers = network.named_modules()
    names = [name for name, layer in layers if name.rpartition(".")[2] in LAYERS and isinstance(layer, nn.Linear)]
    if not names:
        raise MirnetError(
            f"params.yaml, train.lora_rank: this backbone has no {', '.join(LAYERS)} layers. Choose a transformer."
        )
    adapted = LoraModel(network, LoraConfig(r=rank, lora_alpha=alpha, target_modules=names), "default")
    yield
    adapted.merge_and_unload()
    network.requires_grad_(True)
