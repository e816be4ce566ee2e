"""Fine-tuning a classifier on one fold, with the strategies that are switched on."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch
from jaxtyping import Float
from timm.optim import param_groups_layer_decay, param_groups_weight_decay
from torch import Tensor, nn

from mirnet_core.datasets.folds import Run
from mirnet_core.errors import MirnetError
from mirnet_core.evaluation.metrics import label_f1, macro, macro_pr_auc
from mirnet_core.evaluation.postprocess import DecideSettings, PostProcessor
from mirnet_core.imaging.arrays import PERCENTILE_COUNT
from mirnet_core.labels.schema import Schema
from mirnet_core.labels.table import UNKNOWN
from mirnet_core.networks.backbones import Backbone, starting_backbone
from mirnet_core.networks.devices import Batch, autocast, map_rows
from mirnet_core.networks.heads import Outputs, new_head
from mirnet_core.networks.mirnet import MIRNet
from mirnet_core.networks.transforms import to_unit
from mirnet_core.training.augmentation import augment, mix
from mirnet_core.training.config import TrainConfig, TrainingData
from mirnet_core.training.curves import Curve
from mirnet_core.training.distributed import shared, shared_rows
from mirnet_core.training.loop import fit
from mirnet_core.training.losses import MIRNetLoss
from mirnet_core.training.modes import compiled
from mirnet_core.training.settings import TrainSettings
from mirnet_core.training.transfer import start_head, wants_batch_norm

LORA_LAYERS = ("qkv", "fc1", "fc2")


def train_classifier(config: TrainConfig, data: TrainingData, run: Run) -> tuple[MIRNet, dict[str, Curve]]:
    """A run's base classifier, and the curve of each phase of its training."""
    model, strategies, curves = new_classifier(config, data, run), config.active_strategies(), {}
    for name, strategy in strategies.items():
        curves[f"{run.name} {name}"] = strategy.before(model, config, data, run)
    curves[run.name] = finetune(model, config, data, run)
    for name, strategy in strategies.items():
        phase = f"{run.name} {name}"
        if later := strategy.after(model, config, data, run):
            curves[phase] = curves.pop(phase) + later
    return model, {name: curve for name, curve in curves.items() if curve}


def new_classifier(config: TrainConfig, data: TrainingData, run: Run) -> MIRNet:
    """A new head, or a bundle's, on the starting backbone, or alone if the backbone's features are cached."""
    torch.manual_seed(run.seed)
    if data.features is None:
        size = data.crops.shape[1]
        backbone = starting_backbone(config.backbone, size, config.encoder, config.train.drop_path, config.view)
        width = backbone.width
    else:
        backbone, width = None, data.features.shape[2]
    schema, graph = data.schema, data.graphs[run.fold.number]
    colours = data.colours[run.fold.train, :PERCENTILE_COUNT]
    head = new_head(config.head, width, graph, schema.exclusive_columns, colours, wants_batch_norm(config.encoder))
    start_head(head, config.encoder, schema.ids)
    return MIRNet.of(backbone, head)


def finetune(model: MIRNet, config: TrainConfig, data: TrainingData, run: Run) -> Curve:
    """Train on the fold's training rows, and keep the epoch that does best on its choosing rows."""
    settings, packed, choose = config.train, data.packed(), run.fold.choose
    prevalence, softmax_groups = data.graphs[run.fold.number].prevalence, model.head.spec.softmax_groups
    loss = MIRNetLoss.for_schema(data.schema, prevalence, config.loss, config.objective, softmax_groups)

    def validate() -> float:
        with autocast():
            logits = shared_rows(lambda rows: map_rows(model.logits_of, packed, rows, "validation"), choose)
        # PR-AUC needs no threshold, so it compares epochs more steadily than F1 does.
        return macro_pr_auc(data.truth[choose], logits)

    def before_epoch(epoch: int) -> None:
        loss.softmax.reweighting = epoch >= config.objective.reweight_after * settings.epochs

    crops = settings.epochs * len(run.fold.train)
    with trainable(model.backbone, settings, run.seed, config.section), compiled(model.backbone, crops):
        return fit(
            Classification(model, loss, config),
            packed,
            run.fold.train,
            config.schedule(run),
            groups=parameter_groups(model.head, model.backbone, settings),
            validate=validate,
            before_epoch=before_epoch,
        )


class Classification(nn.Module):
    """The loss of one batch: augment, mix, classify, and add the auxiliary losses of head, backbone and strategies."""

    def __init__(self, model: MIRNet, loss: nn.Module, config: TrainConfig) -> None:
        super().__init__()
        self.model, self.loss, self.augment = model, loss, config.augment
        self.strategies = list(config.active_strategies().values())

    def forward(self, batch: Batch) -> Float[Tensor, ""]:
        if self.model.backbone:
            images, own = mix(augment(to_unit(batch["pixels"]), self.augment), self.augment)
            tokens = shared(self.model.backbone, images)
            own_task = self.model.backbone.take_own_loss()
        else:
            tokens, own, own_task = batch["features"], 1.0, 0.0
        outputs = self.model.classify(tokens, torch.lerp(batch["colours"].roll(1, 0), batch["colours"], own))
        if own == 1:
            return self._total(outputs, batch) + own_task
        # Each answer is also judged as its partner's, by the partner's labels and teacher.
        mine = own * self._total(outputs, batch)
        partners = (1 - own) * self._total(Outputs(*(part.roll(-1, 0) for part in outputs)), batch)
        return mine + partners + own_task

    def _total(self, outputs: Outputs, batch: Batch) -> Float[Tensor, ""]:
        targets = torch.where(batch["truth"] == UNKNOWN, torch.nan, batch["truth"])
        total = self.loss(outputs.logits, targets) + self.model.head.auxiliary_loss(outputs, targets)
        if self.model.backbone:
            total = total + self.model.backbone.readout.auxiliary_loss(outputs, targets)
        for strategy in self.strategies:
            total = total + strategy.auxiliary_loss(outputs, batch)
        return total


@contextmanager
def trainable(backbone: Backbone | None, settings: TrainSettings, seed: int, section: str = "train") -> Iterator[None]:
    """Within this block, only what `lora_rank` and `frozen_stages` leave of the backbone can learn."""
    with ExitStack() as stack:
        if backbone and settings.lora_rank:
            torch.manual_seed(seed)
            stack.enter_context(lora(backbone.network, settings.lora_rank, settings.lora_alpha))
        if backbone and settings.frozen_stages:
            backbone.freeze_stages(settings.frozen_stages, section)
        yield


@contextmanager
def lora(network: nn.Module, rank: int, alpha: int) -> Iterator[None]:
    """LoRA (Hu et al., 2022): train low-rank updates of a transformer's layers, and nothing else of it.

    Afterwards the updates are merged into the weights, so that the network is saved and run as a plain one.
    """
    from peft import LoraConfig, LoraModel  # it imports transformers, which takes seconds

    linear = (name for name, layer in network.named_modules() if isinstance(layer, nn.Linear))
    if not (names := [name for name in linear if name.rpartition(".")[2] in LORA_LAYERS]):
        raise MirnetError(
            f"params.yaml, train.lora_rank: this backbone has no {', '.join(LORA_LAYERS)} layers. Choose a transformer."
        )
    for attention in network.modules():
        if hasattr(attention, "qkv_bias_separate"):  # or BEiT, EVA and SwinV2 read qkv's weight, and pass its update by
            attention.qkv_bias_separate = True  # type: ignore[assignment]
    adapted = LoraModel(network, LoraConfig(r=rank, lora_alpha=alpha, target_modules=names), "default")
    yield
    adapted.merge_and_unload()
    network.requires_grad_(True)


def parameter_groups(head: nn.Module, backbone: Backbone | None, settings: TrainSettings) -> list[dict[str, Any]]:
    """Layer-wise decay: head and read-out learn at the full rate, and each layer more slowly than the one above it."""
    groups = param_groups_weight_decay(
        nn.ModuleList([head, backbone.new_layers()] if backbone else [head]), settings.weight_decay
    )
    for network in (backbone.network, *backbone.branches) if backbone else ():
        exempt: set[str] = getattr(network, "no_weight_decay", set)()
        layers = param_groups_layer_decay(network, settings.weight_decay, exempt, layer_decay=settings.layer_decay)
        groups += [layer | {"lr_scale": layer["lr_scale"] * settings.backbone_rate} for layer in layers]
    return list(groups)


def assess(
    model: MIRNet, data: TrainingData, run: Run, raw: bool = False
) -> tuple[PostProcessor, Float[np.ndarray, " label"]]:
    """The model's calibration and each label's F1 on the choosing rows.

    The default post-processing is used, or with `raw` none, so that `decide` and `tta` have no say in what is trained.
    """
    schema, truth = data.schema, data.truth[run.fold.choose]
    logits = map_rows(model.logits_of, data.packed(), run.fold.choose, "validation")
    decide = DecideSettings(calibrate=False, thresholds="half", rules=False) if raw else DecideSettings()
    postprocessor = PostProcessor.fit(logits, truth, schema, decide)
    return postprocessor, label_f1(truth, postprocessor.decide(postprocessor.probabilities(logits), schema))


def weakest_groups(f1: Float[np.ndarray, " label"], schema: Schema, below: float) -> list[str]:
    """The groups whose mean F1 is under `below`, weakest first. One with no positive on validation is left out."""
    scores = {key: macro(f1[columns]) for key, columns in schema.columns.items()}
    return sorted((key for key, score in scores.items() if score < below), key=lambda key: float(scores[key]))
