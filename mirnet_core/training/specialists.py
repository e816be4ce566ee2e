"""Training specialists for a run's weak labels."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from mirnet_core.datasets.folds import Run
from mirnet_core.evaluation.postprocess import DecideSettings
from mirnet_core.networks.backbones import extract_features
from mirnet_core.networks.classifier import Classifier
from mirnet_core.networks.devices import autocast
from mirnet_core.networks.ensemble import EnsembleSpec, RunModel
from mirnet_core.networks.head import Head
from mirnet_core.training.config import TrainConfig, TrainingData
from mirnet_core.training.curves import Curve
from mirnet_core.training.finetuning import finetune, new_classifier
from mirnet_core.training.selection import Selection, colour_votes
from mirnet_core.training.specialist_settings import SpecialistSettings
from mirnet_core.training.weakness import ASSIGN, Assignment


@dataclass(frozen=True)
class Specialised:
    model: RunModel
    choices: list[dict[str, Any]]  # what each specialist scored, and whether it is used
    curves: dict[str, Curve]


def specialise(
    base_folder: Path,
    recipe: TrainConfig,
    examples: TrainingData,
    run: Run,
    settings: SpecialistSettings,
    decide: DecideSettings,
    views: int = 1,
) -> Specialised:
    schema, base = examples.schema, Classifier.load(base_folder)
    colours = [column for key, group in schema.groups.items() if group.colour for column in schema.columns[key]]
    alone = EnsembleSpec(averaged=settings.by == "average", views=views, colour_columns=colours)
    selection = Selection(base, alone, examples, run.fold.choose, decide)

    assignments = ASSIGN[settings.by](selection.best.f1, schema, settings.count, settings.below_f1)
    if assignments and settings.retrain == "head" and base.backbone:
        with autocast():
            examples = replace(examples, features=extract_features(base.backbone, examples.crops))
    curves = {}
    for number, assignment in enumerate(assignments, 1):
        classifier, curves[assignment.name] = _train(base_folder, assignment, recipe, examples, run, settings, number)
        selection.try_specialist(classifier, assignment, settings.force)

    if settings.colour:
        learned_from = examples.truth[run.fold.train], examples.colours[run.fold.train]
        for vote in colour_votes(*learned_from, schema, selection.best.decider.slopes):
            selection.try_vote(vote)
    return Specialised(selection.model(), selection.choices, curves)


def _train(
    base_folder: Path,
    assignment: Assignment,
    recipe: TrainConfig,
    examples: TrainingData,
    run: Run,
    settings: SpecialistSettings,
    number: int,
) -> tuple[Classifier, Curve]:
    """The base recipe, with every label but the assigned ones unknown."""
    examples = examples.only(assignment.learns)
    recipe = recipe.phase(f"specialist{number}", epochs=settings.epochs, learning_rate=settings.learning_rate)
    strong = {"randaugment": 2, "erasing": 0.25} if settings.strong_augment else {}
    recipe = replace(recipe, augment=recipe.augment.model_copy(update=strong), section=settings.section)
    run = replace(run, seed=run.seed + 1000 * number)  # or a fresh specialist would repeat the base model's start
    if settings.retrain == "fresh":
        classifier = new_classifier(recipe, examples, run)
    elif settings.retrain == "whole":
        classifier = Classifier.load(base_folder, recipe.train.drop_path)
    else:
        classifier = Classifier(None, Head.load(base_folder))
    return classifier, finetune(classifier, recipe, examples, run)
