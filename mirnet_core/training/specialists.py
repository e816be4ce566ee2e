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
from mirnet_core.training.colour_votes import colour_votes, squared_error
from mirnet_core.training.curves import Curve
from mirnet_core.training.finetuning import finetune, new_classifier
from mirnet_core.training.recipe import Examples, Recipe
from mirnet_core.training.specialist_settings import SpecialistSettings
from mirnet_core.training.weakness import ASSIGN, Assignment, mean_f1

COLOUR_STATISTICS = "colour statistics"


@dataclass(frozen=True)
class Specialised:
    model: RunModel
    choices: list[dict[str, Any]]  # what each specialist scored, and whether it is used
    curves: dict[str, Curve]


@dataclass(frozen=True)
class Verdict:
    """How a lineup does on the choosing rows."""

    lineup: Lineup
    decider: Decider
    probabilities: np.ndarray
    f1: np.ndarray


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
    alone = Lineup(averaged=settings.by == "average", views=views, colour_columns=colours)

    def answer(classifier: Classifier) -> torch.Tensor:
        member = classifier if classifier.backbone else Classifier(base.backbone, classifier.head)
        return torch.from_numpy(Team(member, [], alone).logits(data, rows)[0])

    def judge(trial: Lineup, others: list[torch.Tensor]) -> Verdict:
        logits = combine(base_logits, others, torch.tensor(examples.colours[rows]), trial).numpy()
        decider = Decider.fit(logits, truth, schema, decide)
        probabilities = decider.probabilities(logits)
        return Verdict(trial, decider, probabilities, label_f1(truth, decider.decide(probabilities, schema)))

    def record(name: str, columns: tuple[int, ...], trial: Verdict, keep: bool) -> Verdict:
        scores = {"base_f1": mean_f1(best.f1, columns), "specialist_f1": mean_f1(trial.f1, columns)}
        choices.append({"name": name, "labels": [schema.ids[column] for column in columns], **scores, "used": keep})
        return trial if keep else best

    base_logits = answer(base)
    best = first = judge(alone, [])
    assignments = ASSIGN[settings.by](best.f1, schema, settings.count, settings.below_f1)
    if assignments and settings.retrain == "head" and base.backbone:
        with autocast():
            examples = replace(examples, features=extract_features(base.backbone, examples.crops))

    choices: list[dict[str, Any]] = []
    used: dict[Classifier, torch.Tensor] = {}
    curves = {}
    for number, assignment in enumerate(assignments, 1):
        classifier, curves[assignment.name] = _train(base_folder, assignment, recipe, examples, run, settings, number)
        lineup = best.lineup.model_copy(update={"specialists": (*best.lineup.specialists, assignment.answers)})
        trial = judge(lineup, [*used.values(), logits := answer(classifier)])
        if keep := settings.force or mean_f1(trial.f1, assignment.answers) > mean_f1(best.f1, assignment.answers):
            used[classifier] = logits
        best = record(assignment.name, assignment.answers, trial, keep)

    learned_from = examples.truth[run.fold.train], examples.colours[run.fold.train]
    for vote in colour_votes(*learned_from, schema, best.decider.slopes) if settings.colour else ():
        trial = judge(best.lineup.model_copy(update={"votes": (*best.lineup.votes, vote)}), [*used.values()])
        before, after = (squared_error(truth, each.probabilities, vote.columns) for each in (best, trial))
        best = record(COLOUR_STATISTICS, vote.columns, trial, after < before)
    return Specialised(RunModel(Team(base, list(used), best.lineup), best.decider, first.decider), choices, curves)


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
