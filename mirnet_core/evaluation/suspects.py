"""Labels that are probably wrong: those to which a model that did not learn them gives a low probability."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from jaxtyping import Float, Int
from sklearn.decomposition import PCA

from mirnet_core.evaluation.baselines import regress
from mirnet_core.evaluation.metrics import Outcome, Scores, ratio
from mirnet_core.labels.schema import Schema
from mirnet_core.labels.table import UNKNOWN, YES, Truth

FOLDS = 5
COMPONENTS = 40  # of each kind of feature
PHOTOS_PER_COMPONENT = 20


def cross_validated(
    truth: Truth,
    features: Sequence[Float[np.ndarray, "photo _feature"]],
    clusters: Int[np.ndarray, " photo"],
    schema: Schema,
) -> Scores:
    """Each photo's probabilities, from regressions on the main components of `features` that never saw its cluster.

    They are NaN where no other cluster has a label to learn from.
    """
    count = min(COMPONENTS, max(1, len(truth) // PHOTOS_PER_COMPONENT))
    inputs = np.hstack([_components(kind, count) for kind in features])
    folds = np.unique(clusters, return_inverse=True)[1] % FOLDS
    probabilities = np.full(truth.shape, np.nan)
    for fold in np.unique(folds):
        if (others := folds != fold).any():
            both = np.concatenate([inputs[others], inputs[~others]])
            predicted = regress(truth[others], both, schema)[others.sum() :]
            probabilities[~others] = np.where((truth[others] != UNKNOWN).any(0), predicted, np.nan)
    return probabilities


def with_runs(probabilities: Scores, outcomes: Sequence[Outcome]) -> Scores:
    """The probabilities averaged with the runs' own probabilities, for the photos that they validate on."""
    total, count = np.zeros(probabilities.shape), np.zeros((len(probabilities), 1))
    for outcome in outcomes:
        total[outcome.rows[outcome.answered]] += outcome.probabilities[outcome.answered]
        count[outcome.rows[outcome.answered]] += 1
    return np.where(count > 0, (probabilities + ratio(total, count)) / 2, probabilities)


def _components(features: Float[np.ndarray, "photo feature"], count: int) -> Float[np.ndarray, "photo component"]:
    standard = (features - features.mean(0)) / (features.std(0) + 1e-3)
    with np.errstate(invalid="ignore"):  # features that never vary explain 0 of 0
        return PCA(min(count, *features.shape), svd_solver="full").fit_transform(standard)


def rank_labels(truth: Truth, probabilities: Scores, schema: Schema) -> pd.DataFrame:
    """A line per disputed answer, the most doubtful first. `score` is the probability that the answer is another."""
    columns = ["row", "group", "given", "predicted", "score"]
    lines = pd.DataFrame(_lines(truth, probabilities, schema), columns=columns).dropna().query("given != predicted")
    return lines.sort_values("score", ascending=False, kind="stable", ignore_index=True)


def _lines(truth: Truth, probabilities: Scores, schema: Schema) -> Iterator[tuple[int, str, str, str, float]]:
    for key, columns in schema.columns.items():
        labels, said, chances = list(schema.groups[key].labels), truth[:, columns], probabilities[:, columns]
        if schema.groups[key].exclusive:
            for row, given in np.argwhere(said == YES):
                yield row, key, labels[given], labels[chances[row].argmax()], 1 - chances[row, given]
            continue
        for row, column in np.argwhere(said != UNKNOWN):
            answers = f"not {labels[column]}", labels[column]
            chance, yes = chances[row, column], said[row, column] == YES
            yield row, key, answers[int(yes)], answers[int(chance > 0.5)], 1 - chance if yes else chance
