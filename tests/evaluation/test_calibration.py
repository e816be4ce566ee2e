import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn.calibration import calibration_curve
from sklearn.linear_model import LogisticRegression

from mirnet_core.evaluation.metrics import calibration_error, calibration_floor
from mirnet_core.evaluation.postprocess import calibrated, fit_platt


def distorted(photos, seed=0):
    """One label, whose true log odds are 2 × logit − 3."""
    generator = np.random.default_rng(seed)
    logits = generator.normal(1, 1, (photos, 1))
    return logits, (generator.random(logits.shape) < expit(2 * logits - 3)).astype(np.int8)


def test_on_many_photos_platt_scaling_is_logistic_regression():
    logits, truth = distorted(20_000)
    expected = LogisticRegression(C=1e9, tol=1e-8).fit(logits, truth[:, 0])
    assert np.ravel(fit_platt(logits, truth)) == pytest.approx([expected.coef_.item(), *expected.intercept_], abs=0.01)


def test_an_exclusive_group_gets_its_true_probabilities_from_independent_evidence():
    generator = np.random.default_rng(0)
    truth = np.eye(3, dtype=np.int8)[generator.integers(0, 3, 3000)]
    logits = generator.normal(2.0 * truth - 1)
    truth[2000:, 1:] = -1  # these rows say only whether it is the first label
    truth[2900:] = 0
    probabilities = calibrated(logits, *fit_platt(logits, truth, [[0, 1, 2]]), [[0, 1, 2]])
    assert np.abs(probabilities - softmax(2 * logits, axis=1)).mean() < 0.015


def test_unknown_labels_do_not_move_the_calibration():
    logits, truth = distorted(300)
    truth[200:] = -1
    assert np.ravel(fit_platt(logits, truth)) == pytest.approx(np.ravel(fit_platt(logits[:200], truth[:200])))
    assert np.ravel(fit_platt(logits[200:], truth[200:])).tolist() == [1, 0]


def test_a_label_with_no_positive_becomes_unlikely_and_keeps_its_order():
    logits = np.linspace(-3, 1, 100)[:, None]
    probabilities = calibrated(logits, *fit_platt(logits, np.zeros((100, 1), np.int8)), [])[:, 0]
    assert 0 < probabilities.mean() < 0.02
    assert (np.diff(probabilities) > 0).all()


def test_an_exclusive_group_sums_to_one_even_from_infinite_logits():
    logits = np.array([[-np.inf, -np.inf, 0], [np.inf, 0, 0]])
    probabilities = calibrated(logits, np.full(3, 100.0), np.zeros(3), [[0, 1]])
    np.testing.assert_allclose(probabilities, [[1 / 2, 1 / 2, 1 / 2], [2 / 3, 1 / 3, 1 / 2]])


def test_calibration_error_weighs_scikit_learns_bins_by_their_photos():
    logits, truth = distorted(500)
    probabilities = expit(logits)
    found, given = calibration_curve(truth[:, 0], probabilities[:, 0], n_bins=10)
    photos = np.histogram(probabilities, np.linspace(0, 1, 11))[0]
    expected = np.average(np.abs(found - given), weights=photos[photos > 0])
    assert calibration_error(truth, probabilities) == pytest.approx([expected])


def test_calibration_error_skips_unknowns_and_labels_with_no_positive():
    truth = np.array([[1, 0], [0, 0], [1, 0], [-1, 0]], np.int8)
    errors = calibration_error(truth, np.array([[1.0] * 2, [0.25] * 2, [0.25] * 2, [0.9] * 2]))
    np.testing.assert_allclose(errors, [0.5 / 3, np.nan])


def test_the_floor_is_the_mean_deviation_of_a_binomial_share():
    truth, probabilities = np.ones((400, 20), np.int8), np.full((400, 20), 0.35)
    expected = np.sqrt(2 / np.pi * 0.35 * 0.65 / 400)
    assert calibration_floor(truth, probabilities) == pytest.approx(expected, rel=0.07)
