"""Logistic regression on colour statistics, as a second opinion whose errors differ from a network's."""

from collections.abc import Iterator, Sequence

import numpy as np
from jaxtyping import Float

from mirnet_core.evaluation.baselines import questions, regression
from mirnet_core.labels.schema import Schema
from mirnet_core.labels.table import UNKNOWN, YES, Truth
from mirnet_core.networks.colour_vote import ColourVote


def colour_votes(
    truth: Truth, colours: Float[np.ndarray, "photo statistic"], schema: Schema, slopes: Sequence[float]
) -> Iterator[ColourVote]:
    """Each counts as much as the classifier does once `slopes` have calibrated it."""
    for answers in questions(truth, schema):
        known = answers != UNKNOWN
        if len(classes := np.unique(answers[known])) < 2:
            continue
        scaler, model = regression().fit(colours[known].astype(np.float64), answers[known])
        weights = model.coef_ / scaler.scale_
        biases = model.intercept_ - weights @ scaler.mean_
        if len(classes) == 2:  # scikit-learn leaves out the first class's row of zeros
            weights, biases = np.vstack([0 * weights, weights]), np.append(0, biases)
        columns = classes[classes < truth.shape[1]].tolist()
        strengths = [1 / slopes[column] for column in columns]
        yield ColourVote(columns=columns, weights=weights.tolist(), biases=biases.tolist(), strengths=strengths)


def squared_error(truth: Truth, probabilities: Float[np.ndarray, "photo label"], columns: Sequence[int]) -> float:
    """The Brier score, summed. On a few hundred photos it ranks two models far more steadily than F1."""
    return float((((truth == YES) - probabilities) ** 2 * (truth != UNKNOWN))[:, list(columns)].sum())
