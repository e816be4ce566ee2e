"""Training specialists for a run's weak labels, and keeping those that help on its choosing rows."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from mirnet_core.datasets.runs import Run
from mirnet_core.evaluation.decide_settings import DecideSettings
from mirnet_core.evaluation.decider import Decider
from mirnet_core.evaluation.metrics import label_f1
from mirnet_core.networks.classifier import Classifier
from mirnet_core.networks.features import extract_features
from mirnet_core.networks.hardware import autocast
from mirnet_core.networks.head import Head
from mirnet_core.networks.run_model import RunModel
from mirnet_core.networks.team import Lineup, Team, combine
from mirnet_core.training.curves import Curve
from mirnet_core.training.finetuning import finetune, new_classifier
from mirnet_core.training.recipe import Examples, Recipe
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
    views: int = 1,
) -> Specialised:
    schema, rows, data = examples.schema, run.fold.choose, examples.packed()
    truth, base = examples.truth[rows], Classifier.load(base_folder)
    colours = [column for key, group in schema.groups.items() if group.colour for column in schema.columns[key]]
    lineup = alone = Lineup(averaged=settings.by == "average", views=views, colour_columns=colours)

    def answer(classifier: Classifier) -> torch.Tensor:
        member = classifier if classifier.backbone else Classifier(base.backbone, classifier.head)
        return torch.from_numpy(Team(member, [], alone).logits(data, rows)[0])

    def judge(logits: torch.Tensor) -> tuple[Decider, np.ndarray]:
        decider = Decider.fit(logits.numpy(), truth, schema, decide)
        return decider, label_f1(truth, decider.decide(decider.probabilities(logits.numpy()), schema))

    base_decider, f1 = judge(base_logits := answer(base))
    assignments = ASSIGN[settings.by](f1, schema, settings.count, settings.below_f1)
    if assignments and settings.retrain == "head" and base.backbone:
        with autocast():
            examples = replace(examples, features=extract_features(base.backbone, examples.crops))

    decider, choices, curves = base_decider, [], {}
    used: dict[Classifier, torch.Tensor] = {}
    for number, assignment in enumerate(assignments, 1):
        classifier, curves[assignment.name] = _train(base_folder, assignment, recipe, examples, run, settings, number)
        trial = lineup.model_copy(update={"specialists": (*lineup.specialists, assignment.answers)})
        trial_decider, trial_f1 = judge(combine(base_logits, [*used.values(), logits := answer(classifier)], trial))
        before, after = mean_f1(f1, assignment.answers), mean_f1(trial_f1, assignment.answers)
        if keep := settings.force or after > before:
            lineup, decider, f1, used[classifier] = trial, trial_decider, trial_f1, logits
        labels = [schema.ids[column] for column in assignment.answers]
        choices.append(
            {"name": assignment.name, "labels": labels, "base_f1": before, "specialist_f1": after, "used": keep}
        )
    return Specialised(RunModel(Team(base, list(used), lineup), decider, base_decider), choices, curves)


def _train(
    base_folder: Path,
    assignment: Assignment,
    recipe: Recipe,
    examples: Examples,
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
