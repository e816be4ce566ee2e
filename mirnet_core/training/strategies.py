"""A run's base classifier, through each phase that the recipe switches on."""

from dataclasses import replace

import numpy as np
from jaxtyping import Float

from mirnet_core.datasets.folds import Run
from mirnet_core.errors import MirnetError
from mirnet_core.evaluation.metrics import label_f1
from mirnet_core.evaluation.postprocess import DecideSettings, PostProcessor
from mirnet_core.labels.table import NO, UNKNOWN, YES, Truth
from mirnet_core.networks.backbones import extract_features
from mirnet_core.networks.classifier import Classifier
from mirnet_core.networks.devices import map_rows
from mirnet_core.training.config import TrainConfig, TrainingData
from mirnet_core.training.curves import Curve
from mirnet_core.training.finetuning import finetune, new_classifier
from mirnet_core.training.supcon import contrast
from mirnet_core.training.weakness import weakest_groups

CURRICULUM_SLOWING = 10


def train_classifier(recipe: TrainConfig, examples: TrainingData, run: Run) -> tuple[Classifier, dict[str, Curve]]:
    settings, curves = recipe.strategies, {}
    classifier = new_classifier(recipe, examples, run)
    if settings.supcon_epochs and classifier.backbone:
        curves[f"{run.name} supcon"] = contrast(classifier.backbone, recipe, examples, run)
    curves[run.name] = finetune(classifier, recipe, examples, run)
    if settings.pseudo_labels:
        curves[f"{run.name} pseudo-labels"] = _self_train(classifier, recipe, examples, run)
    if settings.curriculum_epochs:
        curves[f"{run.name} curriculum"] = _focus_on_weak_groups(classifier, recipe, examples, run)
    return classifier, curves


def pseudo_labels(probabilities: Float[np.ndarray, "photo label"], confidence: float) -> Truth:
    return np.select([probabilities >= confidence, probabilities <= 1 - confidence], [YES, NO], UNKNOWN).astype(np.int8)


def _self_train(classifier: Classifier, recipe: TrainConfig, examples: TrainingData, run: Run) -> Curve:
    rows = np.flatnonzero(examples.usable & (examples.truth == UNKNOWN).all(1))
    if not len(rows):
        raise MirnetError(
            "params.yaml, strategies.pseudo_labels: there is no unlabelled photo with a tongue. "
            "Add some with `mirnet add NAME PATH --role unlabelled`."
        )
    decider, _ = _judge(classifier, examples, run)
    probabilities = decider.probabilities(map_rows(classifier, examples.packed(), rows, "pseudo-labels"))
    truth = examples.truth.copy()
    truth[rows] = pseudo_labels(probabilities, recipe.strategies.pseudo_confidence)
    run = replace(run, fold=replace(run.fold, train=np.union1d(run.fold.train, rows)))
    return finetune(classifier, recipe.phase("pseudo-labels"), replace(examples, truth=truth), run)


def _focus_on_weak_groups(classifier: Classifier, recipe: TrainConfig, examples: TrainingData, run: Run) -> Curve:
    """Train only the head's weights that belong to single labels, on the weak groups' labels."""
    settings, head = recipe.strategies, classifier.head
    weak = weakest_groups(_judge(classifier, examples, run)[1], examples.schema, settings.curriculum_groups, np.inf)
    examples = examples.only([column for group in weak for column in group.learns])
    if classifier.backbone:
        examples = replace(examples, features=extract_features(classifier.backbone, examples.crops))
    head.requires_grad_(False)
    for parameter in head.label_parameters():
        parameter.requires_grad_(True)
    rate = recipe.train.learning_rate / CURRICULUM_SLOWING
    # Weight decay would shrink the other groups' weights too.
    recipe = recipe.phase("curriculum", epochs=settings.curriculum_epochs, learning_rate=rate, weight_decay=0)
    return finetune(Classifier(None, head), recipe, examples, run)


def _judge(classifier: Classifier, examples: TrainingData, run: Run) -> tuple[PostProcessor, np.ndarray]:
    """Calibration, and each label's F1, on the choosing rows."""
    schema, truth = examples.schema, examples.truth[run.fold.choose]
    logits = map_rows(classifier, examples.packed(), run.fold.choose, "validation")
    decider = PostProcessor.fit(logits, truth, schema, DecideSettings())
    return decider, label_f1(truth, decider.decide(decider.probabilities(logits), schema))
