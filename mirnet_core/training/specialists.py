"""Training specialists for a run's weak labels, and keeping those that help on its choosing rows."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from mirnet_core.datasets.runs import Run
from mirnet_core.evaluation.decide_settings import DecideSettings
from mirnet_core.evaluation.decider import Decider
from mirnet_core.evaluation.metrics import label_f1
from mirnet_core.labels.table import UNKNOWN
from mirnet_core.networks.classifier import Classifier
from mirnet_core.networks.features import extract_features
from mirnet_core.networks.hardware import autocast
from mirnet_core.networks.head import Head
from mirnet_core.networks.run_model import RunModel, Specialist, Team
from mirnet_core.training.finetuning import Examples, Recipe, finetune, new_classifier
from mirnet_core.training.loop import Curve
from mirnet_core.training.specialist_settings import SpecialistSettings
from mirnet_core.training.weakness import ASSIGN, Assignment, mean_f1


@dataclass(frozen=True)
class Specialised:
    model: RunModel
    choices: list[dict[str, Any]]  # what each specialist scored, and whether it is used
    curves: dict[str, Curve]


def specialise(
    base_folder: Path,
    recipe: Recipe,
    examples: Examples,
    run: Run,
    settings: SpecialistSettings,
    decide: DecideSettings,
) -> Specialised:
    schema, rows, data = examples.schema, run.fold.choose, examples.packed()
    truth = examples.truth[rows]

    def judge(logits: np.ndarray) -> tuple[Decider, np.ndarray]:
        decider = Decider.fit(logits, truth, schema, decide)
        return decider, label_f1(truth, decider.decide(decider.probabilities(logits), schema))

    base = Classifier.load(base_folder)
    logits = Team(base).logits(data, rows)[0]
    base_decider, f1 = judge(logits)
    assignments = ASSIGN[settings.by](f1, schema, settings)
    if assignments and settings.retrain == "head" and base.backbone:
        with autocast():
            examples = replace(examples, features=extract_features(base.backbone, examples.crops))

    decider, used, choices, curves = base_decider, [], [], {}
    for number, assignment in enumerate(assignments, 1):
        # Another seed, or a fresh specialist would repeat the base model's start.
        own_run = replace(run, seed=run.seed + 1000 * number)
        classifier, curves[assignment.name] = _train(base_folder, assignment, recipe, examples, own_run, settings)
        columns = list(assignment.answers)
        trial = logits.copy()
        trial[:, columns] = Team(classifier).logits(examples.packed(), rows)[0][:, columns]
        trial_decider, trial_f1 = judge(trial)
        before, after = mean_f1(f1, assignment.answers), mean_f1(trial_f1, assignment.answers)
        keep = settings.force or after > before
        if keep:
            logits, decider, f1 = trial, trial_decider, trial_f1
            used.append(Specialist(assignment.answers, classifier))
        labels = [schema.ids[column] for column in columns]
        choices.append(
            {"name": assignment.name, "labels": labels, "base_f1": before, "specialist_f1": after, "used": keep}
        )
    return Specialised(RunModel(Team(base, used), decider, base_decider), choices, curves)


def _train(
    base_folder: Path,
    assignment: Assignment,
    recipe: Recipe,
    examples: Examples,
    run: Run,
    settings: SpecialistSettings,
) -> tuple[Classifier, Curve]:
    """The base recipe, with every label but the assigned ones unknown."""
    own = np.isin(np.arange(len(examples.schema.ids)), assignment.learns)
    examples = replace(examples, truth=np.where(own, examples.truth, UNKNOWN).astype(np.int8))
    train = recipe.train.model_copy(update={"epochs": settings.epochs, "learning_rate": settings.learning_rate})
    strong = {"randaugment": 2, "erasing": 0.25} if settings.strong_augment else {}
    recipe = replace(recipe, train=train, augment=recipe.augment.model_copy(update=strong), section=settings.section)
    if settings.retrain == "fresh":
        classifier = new_classifier(recipe, examples, run)
    elif settings.retrain == "whole":
        classifier = Classifier.load(base_folder, train.drop_path)
    else:
        classifier = Classifier(None, Head.load(base_folder))
    return classifier, finetune(classifier, recipe, examples, run)
