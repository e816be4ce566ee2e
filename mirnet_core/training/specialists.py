"""Specialists: further models for what a run's base model does worst on. selection.py keeps those that help."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from jaxtyping import Float

from mirnet_core.datasets.folds import Run
from mirnet_core.files import write_json
from mirnet_core.labels.schema import Schema
from mirnet_core.networks.backbone_settings import BackboneSettings, BackboneView
from mirnet_core.networks.backbones import extract_features
from mirnet_core.networks.devices import autocast, on_device
from mirnet_core.networks.heads import load_head
from mirnet_core.networks.mirnet import MIRNet
from mirnet_core.training.config import TrainConfig, TrainingData
from mirnet_core.training.curves import Curve
from mirnet_core.training.finetuning import assess, finetune, new_classifier, weakest_groups
from mirnet_core.training.specialist_settings import ASSIGNMENTS, STRONG_AUGMENT, Assignment, SpecialistSettings


def save_specialists(
    base_folder: Path, config: TrainConfig, data: TrainingData, run: Run, settings: SpecialistSettings, folder: Path
) -> dict[str, Curve]:
    """Train a run's specialists into `folder`, and return their curves."""
    curves, assignments = {}, []
    for number, (assignment, model, curve) in enumerate(train_specialists(base_folder, config, data, run, settings)):
        model.save(folder / str(number))
        assignments.append(assignment.model_dump())
        curves[f"{run.name} {assignment.name}"] = curve
    write_json(folder / ASSIGNMENTS, assignments)
    return curves


def train_specialists(
    base_folder: Path, config: TrainConfig, data: TrainingData, run: Run, settings: SpecialistSettings
) -> Iterator[tuple[Assignment, MIRNet, Curve]]:
    """Each trains as the base model did, with every label but the assigned ones unknown."""
    base = on_device(MIRNet.load(base_folder))
    f1 = assess(base, data, run, settings.raw_f1)[1]
    assignments = ASSIGN[settings.by](f1, data.schema, settings.count, settings.below_f1)
    if assignments and settings.retrain == "head" and base.backbone:
        with autocast():
            data = replace(data, features=extract_features(base.backbone, data.crops))
    least = STRONG_AUGMENT if settings.strong_augment else {}
    strong = {key: max(value, getattr(config.augment, key)) for key, value in least.items()}
    config = replace(config, augment=config.augment.model_copy(update=strong), section=settings.section)
    if settings.backbone and data.features is None:
        config = with_own_backbone(config, settings, data.crops.shape[1], data.rim)

    for number, assignment in enumerate(assignments, 1):
        own_data = data.only(assignment.learns)
        own_config = config.phase(f"specialist{number}", epochs=settings.epochs, learning_rate=settings.learning_rate)
        own_run = replace(run, seed=run.seed + 1000 * number)  # or a fresh one would repeat the base model's start
        if settings.retrain == "fresh":
            model = new_classifier(own_config, own_data, own_run)
        elif settings.retrain == "whole":
            model = MIRNet.load(base_folder, config.train.drop_path)
        else:
            model = MIRNet.of(None, load_head(base_folder))
        yield assignment, model, finetune(model, own_config, own_data, own_run)


def with_own_backbone(config: TrainConfig, settings: SpecialistSettings, size: int, rim: float) -> TrainConfig:
    """For specialists that start from a timm model, on crops of this `size` and `rim`."""
    unwanted = 0 if settings.rim is None else rim - settings.rim
    view = BackboneView(shrink_to=settings.size, blocks=settings.blocks, trim=round(size * unwanted / (1 + 2 * rim)))
    # What suits the base model's layers would not suit another network's.
    own = settings.model_dump(include={"frozen_stages", "backbone_rate"})
    train = config.train.model_copy(update={"layer_decay": 1.0, "lora_rank": 0, **own})
    backbone = BackboneSettings(name=str(settings.backbone))
    return replace(config, backbone=backbone, train=train, encoder=Path(), view=view)


def by_group(f1: Float[np.ndarray, " label"], schema: Schema, count: int, below: float) -> list[Assignment]:
    """The ablation study's weak-group specialists: a model for each of the weakest groups."""
    weak = weakest_groups(f1, schema, below)[:count]
    return [Assignment(name=key, learns=schema.columns[key], answers=schema.columns[key]) for key in weak]


def by_groups(f1: Float[np.ndarray, " label"], schema: Schema, count: int, below: float) -> list[Assignment]:
    """One model for the weakest groups together, which can train as long as several would."""
    columns = sorted(column for group in by_group(f1, schema, count, below) for column in group.learns)
    return [Assignment(name="weak groups", learns=columns, answers=columns)] if columns else []


def by_label(f1: Float[np.ndarray, " label"], schema: Schema, count: int, below: float) -> list[Assignment]:
    """MIRNet's boosting: one model learns every weak label, and answers for the worst of them."""
    weak = [int(column) for column in np.argsort(f1, kind="stable") if f1[column] < below]
    return [Assignment(name="weak labels", learns=weak, answers=weak[:count])] if weak and count else []


def for_averaging(f1: Float[np.ndarray, " label"], schema: Schema, count: int, below: float) -> list[Assignment]:
    """Whole models, whose probabilities are averaged with the base model's."""
    columns = tuple(range(len(f1)))
    return [Assignment(name=f"model {number + 2}", learns=columns, answers=columns) for number in range(count)]


ASSIGN: dict[str, Callable[[np.ndarray, Schema, int, float], list[Assignment]]] = {
    "group": by_group,
    "groups": by_groups,
    "label": by_label,
    "average": for_averaging,
}
