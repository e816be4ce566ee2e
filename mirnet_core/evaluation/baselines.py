"""The two trivial models that any result must beat."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from mirnet_core.evaluation.cohort import Cohort
from mirnet_core.evaluation.metrics import Decisions, Outcome, Scores
from mirnet_core.evaluation.postprocess import DecideSettings, PostProcessor, log_odds
from mirnet_core.labels.rules import decode
from mirnet_core.labels.schema import Schema
from mirnet_core.labels.table import UNKNOWN, YES, Truth, prevalence

INVERSE_PENALTY = 0.3  # scikit-learn's C
LEAST_SD = 0.005  # or a statistic that hardly varies in training could outvote all else on an unusual photo


def trivial_outcomes(
    schema: Schema, fit: Cohort, learn: np.ndarray, cohort: Cohort, rows: np.ndarray
) -> dict[str, Outcome]:
    """Fit each baseline on the `learn` rows of `fit`, and apply it to the `rows` of `cohort`."""
    seen = learn[fit.usable[learn] & (fit.truth[learn] != UNKNOWN).any(1)]
    outcomes = {
        "commonest": commonest_labels(fit.truth[learn], len(rows), schema),
        "colour": colour_alone(fit.truth[seen], fit.colour[seen], cohort.colour[rows], cohort.usable[rows], schema),
    }
    return {name: replace(outcome, rows=rows) for name, outcome in outcomes.items()}


def commonest_labels(truth: Truth, photos: int, schema: Schema) -> Outcome:
    """Give every photo the likeliest label set of `truth`, without looking at it."""
    shares = np.where((truth != UNKNOWN).any(0), prevalence(truth), 0)[None]
    decisions = decode(log_odds(shares), schema)
    return _outcome(np.ones(photos, bool), shares.repeat(photos, 0), decisions.repeat(photos, 0), schema)


def colour_alone(
    truth: Truth,
    fit_colour: Float[np.ndarray, "photo feature"],
    colour: Float[np.ndarray, "new feature"],
    answered: Bool[np.ndarray, " new"],
    schema: Schema,
) -> Outcome:
    """Logistic regression on all the colour statistics, with the default calibration, thresholds and rules."""
    both = np.concatenate([fit_colour, colour[answered]]).astype(np.float64)
    logits = log_odds(regress(truth, both, schema))
    postprocessor = PostProcessor.fit(logits[: len(truth)], truth, schema, DecideSettings())
    probabilities = np.zeros((len(colour), truth.shape[1]))
    probabilities[answered] = postprocessor.probabilities(logits[len(truth) :])
    return _outcome(answered, probabilities, postprocessor.decide(probabilities, schema) & answered[:, None], schema)


def colour_regression(
    statistics: Float[np.ndarray, "photo feature"], answers: Int[np.ndarray, " photo"]
) -> tuple[Float[np.ndarray, "answer feature"], Float[np.ndarray, " answer"]]:
    """Softmax regression on standardised statistics, as weights and biases for the raw ones.

    There is a row for each distinct answer, in ascending order. The colour baseline and the model's colour vote
    must fit this same regression, or the model's lead would include the difference between the two.
    """
    statistics = statistics.astype(np.float64)
    mean, scale = statistics.mean(0), np.hypot(statistics.std(0), LEAST_SD)
    standardised = ((statistics - mean) / scale).astype(np.float32)  # which halves the time
    model = LogisticRegression(C=INVERSE_PENALTY, solver="newton-cholesky").fit(standardised, answers)
    weights = model.coef_ / scale
    biases = model.intercept_ - weights @ mean
    if len(weights) == 1:  # of two classes, scikit-learn leaves out the first one's row of zeros
        return np.vstack([0 * weights, weights]), np.append(0, biases)
    return weights, biases


def regress(truth: Truth, features: Float[np.ndarray, "row feature"], schema: Schema) -> Float[np.ndarray, "row label"]:
    """Fit on the first rows of `features`, which `truth` describes, and predict them all."""
    probabilities = np.zeros((len(features), truth.shape[1]))
    for answers in questions(truth, schema):
        rows = np.flatnonzero(answers != UNKNOWN)
        classes = np.unique(answers[rows])
        chances = np.ones((len(features), len(classes)))
        if len(classes) > 1:
            weights, biases = colour_regression(features[rows], answers[rows])
            chances = softmax(features @ weights.T + biases, axis=1)
        is_label = classes < truth.shape[1]
        probabilities[:, classes[is_label]] = chances[:, is_label]
    return probabilities


def questions(truth: Truth, schema: Schema) -> Iterator[Int[np.ndarray, " photo"]]:
    """For each exclusive group and each other label: the column that is true, one past the last for no, or unknown."""
    for key, columns in schema.columns.items():
        yes = truth[:, columns] == YES
        if schema.groups[key].exclusive:
            yield np.where(yes.any(1), np.array(columns)[yes.argmax(1)], UNKNOWN)
        else:
            yield from np.where(truth[:, columns] == UNKNOWN, UNKNOWN, np.where(yes, columns, truth.shape[1])).T


def _outcome(
    answered: Bool[np.ndarray, " photo"], probabilities: Scores, decisions: Decisions, schema: Schema
) -> Outcome:
    unmarked = np.zeros((len(answered), len(schema.groups)), bool)
    return Outcome(np.arange(len(answered)), answered, probabilities, decisions, decisions, decisions, unmarked)
