"""Logistic regression on colour statistics, as a second opinion whose errors differ from a network's."""

from collections.abc import Iterator, Sequence

import numpy as np
from jaxtyping import Float
from sklearn.linear_model import LogisticRegression

from mirnet_core.evaluation.baselines import questions
from mirnet_core.labels.schema import Schema
from mirnet_core.labels.table import UNKNOWN, Truth
from mirnet_core.networks.colour_vote import ColourVote

INVERSE_PENALTY = 0.3
LEAST_SD = 0.005  # or a statistic that hardly varies in training could outvote all else on an unusual photo


def colour_votes(
    truth: Truth, colours: Float[np.ndarray, "photo statistic"], schema: Schema, slopes: Sequence[float]
) -> Iterator[ColourVote]:
    """Each counts as much as the classifier does once `slopes` have calibrated it."""
    for answers in questions(truth, schema):
        known = answers != UNKNOWN
        if len(classes := np.unique(answers[known])) < 2:
            continue
        rows = colours[known].astype(np.float64)
        mean, scale = rows.mean(0), np.hypot(rows.std(0), LEAST_SD)
        model = LogisticRegression(C=INVERSE_PENALTY, solver="newton-cholesky")
        weights = model.fit((rows - mean) / scale, answers[known]).coef_ / scale
        biases = model.intercept_ - weights @ mean
        if len(classes) == 2:  # scikit-learn leaves out the first class's row of zeros
            weights, biases = np.vstack([0 * weights, weights]), np.append(0, biases)
        columns = classes[classes < truth.shape[1]].tolist()
        strengths = [1 / slopes[column] for column in columns]
        yield ColourVote(columns=columns, weights=weights.tolist(), biases=biases.tolist(), strengths=strengths)
