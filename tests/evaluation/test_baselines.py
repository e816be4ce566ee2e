import numpy as np
import pytest
from scipy.special import logit
from sklearn.linear_model import LogisticRegression

from mirnet_core.evaluation.baselines import colour_alone, commonest_labels
from mirnet_core.evaluation.metrics import label_f1
from mirnet_core.imaging.colour_statistics import FEATURE_COUNT
from mirnet_core.labels.rules import count_violations
from tests.evaluation.simulated import SCHEMA, cohort


def test_the_commonest_labels_are_counted_among_known_values():
    truth = [[0, 1, 0, 1, 0, 1], [0, 1, 0, 0, 0, -1], [1, 0, 0, 0, 0, -1], [0, 0, 1, 0, 0, -1], [0, 0, 1, 0, 0, 1]]
    outcome = commonest_labels(np.array([*truth, truth[1]], np.int8), 2, SCHEMA)
    assert outcome.decisions.tolist() == [[False, True, False, False, False, True]] * 2


def test_colour_finds_the_colours_and_nothing_else():
    fit, test = cohort(400), cohort(400, seed=1)
    outcome = colour_alone(fit.truth, fit.colour, test.colour, test.usable, SCHEMA)
    f1 = label_f1(test.truth, outcome.decisions)
    assert f1[:3].min() > 0.9
    assert f1[3:].max() < 0.4
    assert not count_violations(SCHEMA, outcome.decisions).any()


def test_colour_reads_the_statistics_after_the_percentiles():
    fit, test = cohort(400), cohort(400, seed=1)
    padded = [np.pad(each.colour, [(0, 0), (FEATURE_COUNT - 3, 0)]) for each in (fit, test)]
    outcome = colour_alone(fit.truth, *padded, test.usable, SCHEMA)
    assert label_f1(test.truth, outcome.decisions)[:3].min() > 0.9


def test_colour_ranks_photos_as_the_colour_votes_regression_does():
    fit, random = cohort(120), np.random.default_rng(0)
    statistics = random.normal(0, 0.1, (150, 40))
    statistics[:120, 0] = fit.truth[:, 5] * 1e-5  # hardly varies in training, and varies afterwards
    statistics[:120, 1] += fit.truth[:, 5] * 0.2
    seen, new = statistics[:120], statistics[120:]
    mean, scale = seen.mean(0), np.sqrt(seen.var(0) + 0.005**2)
    regression = LogisticRegression(C=0.3, tol=1e-8, max_iter=1000).fit((seen - mean) / scale, fit.truth[:, 5])
    outcome = colour_alone(fit.truth, seen, new, np.ones(30, bool), SCHEMA)
    expected = regression.decision_function((new - mean) / scale)
    assert np.corrcoef(logit(outcome.probabilities[:, 5]), expected)[0, 1] > 0.9999


def test_colour_says_nothing_of_a_refused_photo():
    fit, colour = cohort(60), np.array([[1, 0, 0], [np.nan] * 3])
    outcome = colour_alone(fit.truth, fit.colour, colour, np.array([True, False]), SCHEMA)
    assert outcome.decisions[0, 0]
    assert not outcome.decisions[1].any()
    assert not outcome.probabilities[1].any()


@pytest.mark.parametrize(("value", "expected"), [(1, True), (0, False), (-1, False)])
def test_baselines_take_a_label_that_never_varies(value, expected):
    fit = cohort(60)
    fit.truth[:, 5] = value
    colour = colour_alone(fit.truth, fit.colour, fit.colour, fit.usable, SCHEMA)
    assert (colour.decisions[:, 5] == expected).all()
    assert commonest_labels(fit.truth, 1, SCHEMA).decisions[0, 5] == expected
