import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.special import expit, softmax
from sklearn.calibration import calibration_curve
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score

from benchmarks.deciding import asymmetric, trial
from mirnet_core.errors import MirnetError
from mirnet_core.evaluation.metrics import calibration_error, calibration_floor
from mirnet_core.evaluation.postprocess import (
    NEVER,
    STUDY_GRID,
    DecideSettings,
    PostProcessor,
    calibrated,
    confidence,
    expected_thresholds,
    fit_platt,
    lowest_cutoff,
    searched_thresholds,
)
from mirnet_core.labels.rules import count_violations
from tests.evaluation.simulated import SCHEMA, cohort


def fitted(seed=0, **changes):
    truth = cohort(200, seed=seed).truth
    logits = np.random.default_rng([seed, 1]).normal(3.0 * truth - 1)
    return PostProcessor.fit(logits, truth, SCHEMA, DecideSettings(**changes)), logits


def test_the_search_finds_the_best_f1_of_the_grid_on_known_photos():
    generator = np.random.default_rng(0)
    scores = generator.random((120, 1))
    truth = (generator.random((120, 1)) < scores).astype(np.int8)
    truth[80:] = -1
    (chosen,) = searched_thresholds(scores, truth, [])
    best = max(f1_score(truth[:80], scores[:80] > cut) for cut in STUDY_GRID)
    assert f1_score(truth[:80], scores[:80] > chosen) == best


def test_the_expected_threshold_is_half_the_best_f1():
    """For evenly spread, calibrated probabilities, t = F1(t) / 2 solves to (3 − √5) / 2."""
    probabilities = np.linspace(0, 1, 2001)[:, None]
    assert expected_thresholds(probabilities, probabilities, []) == pytest.approx([(3 - 5**0.5) / 2], abs=0.02)


def test_a_rare_label_that_validation_separates_keeps_a_middling_threshold():
    probabilities = np.r_[np.full(58, 0.08), 0.999, 0.999][:, None]
    assert expected_thresholds(probabilities, probabilities, []) == pytest.approx([0.5])


def test_rival_thresholds_reach_the_macro_f1_of_a_brute_force_search():
    chances = np.random.default_rng(0).dirichlet([0.2, 3, 0.7], 2000)
    odds = chances / (1 - chances)

    def expected_macro_f1(factors):
        chosen = np.eye(3)[(odds * factors).argmax(1)]
        return (2 * (chosen * chances).sum(0) / (chosen.sum(0) + chances.sum(0))).mean()

    grid = np.geomspace(0.1, 100, 31)
    best = max(expected_macro_f1([first, 1, third]) for first in grid for third in grid)
    reached = expected_macro_f1(1 / expected_thresholds(chances, chances, [[0, 1, 2]]) - 1)
    assert reached > best - 0.003
    assert reached > expected_macro_f1([1, 1, 1]) + 0.01


def test_400_photos_give_nearly_ideal_decisions_on_fresh_ones():
    def mean(distort, choose, **changes):
        trials = [trial(distort, DecideSettings(**changes), seed, 0.55, choose) for seed in range(4)]
        return pd.DataFrame(trials).mean()

    default = mean(asymmetric, 400)
    assert default["macro_f1"] > mean(np.array, 3000)["macro_f1"] - 0.01
    assert default["macro_f1"] > mean(asymmetric, 400, thresholds="search")["macro_f1"] + 0.01
    assert default["calibration_error"] < 0.03 < mean(asymmetric, 400, calibrate=False)["calibration_error"]
    assert default["error_if_trusted"] == pytest.approx(0.05, abs=0.015)


def test_with_everything_off_a_positive_logit_is_a_yes():
    postprocessor, logits = fitted(calibrate=False, thresholds="half", rules=False)
    np.testing.assert_array_equal(postprocessor.decide(postprocessor.probabilities(logits), SCHEMA), logits > 0)


@pytest.mark.filterwarnings("error")
@settings(derandomize=True, deadline=None, max_examples=30, database=None)
@given(
    arrays(np.int8, (5, 6), elements=st.integers(-1, 1)),
    arrays(np.float32, (5, 6), elements=st.floats(allow_nan=False, width=32)),
    st.sampled_from(["expected", "search", "half"]),
    st.booleans(),
)
def test_any_validation_set_gives_a_postprocessor_that_keeps_the_rules(truth, logits, thresholds, calibrate):
    postprocessor = PostProcessor.fit(logits, truth, SCHEMA, DecideSettings(thresholds=thresholds, calibrate=calibrate))
    probabilities = postprocessor.probabilities(logits)
    assert ((probabilities >= 0) & (probabilities <= 1)).all()
    assert not count_violations(SCHEMA, postprocessor.decide(probabilities, SCHEMA)).any()
    assert postprocessor.uncertain(probabilities, SCHEMA).all()  # five photos cannot vouch for 5%


def test_a_saved_postprocessor_comes_back_the_same():
    postprocessor, _ = fitted()
    assert PostProcessor.model_validate_json(postprocessor.model_dump_json()) == postprocessor


def test_a_damaged_postprocessor_is_refused():
    with pytest.raises(MirnetError, match=r"run\.json: .*different labels"):
        PostProcessor.parse(fitted()[0].model_dump() | {"slopes": [1]}, "run.json")


def test_merging_one_postprocessor_changes_no_answer():
    postprocessor, logits = fitted()
    merged, probabilities = PostProcessor.merged([postprocessor]), postprocessor.probabilities(logits)
    np.testing.assert_array_equal(merged.decide(probabilities, SCHEMA), postprocessor.decide(probabilities, SCHEMA))
    np.testing.assert_array_equal(
        merged.uncertain(probabilities, SCHEMA), postprocessor.uncertain(probabilities, SCHEMA)
    )


def test_a_stricter_error_rate_marks_more_and_changes_no_label():
    (strict, logits), (lax, _) = fitted(error_rate=0.02), fitted(error_rate=0.1)
    probabilities = strict.probabilities(logits)
    more, fewer = strict.uncertain(probabilities, SCHEMA), lax.uncertain(probabilities, SCHEMA)
    assert (more >= fewer).all()
    assert more.sum() > fewer.sum()
    np.testing.assert_array_equal(strict.decide(probabilities, SCHEMA), lax.decide(probabilities, SCHEMA))
    assert not fitted(error_rate=1)[0].uncertain(probabilities, SCHEMA).any()


@pytest.mark.parametrize("rate", [0, -0.1, 5, "5%"])
def test_an_error_rate_that_is_no_share_is_refused(rate):
    with pytest.raises(MirnetError, match=r"params\.yaml, decide\.error_rate"):
        DecideSettings.parse({"error_rate": rate}, "params.yaml", "decide")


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


def test_confidence_is_the_chance_of_the_answer_given():
    probabilities = np.array([[0.5, 0.3, 0.2, 0.9, 0.2, 0.1]] * 2)
    decisions = np.array([[0, 1, 0, 1, 0, 0], [1, 1, 0, 0, 0, 1]], bool)
    expected = [[0.3, 0.9 * 0.8, 0.9], [0, 0.1 * 0.8, 0.1]]
    np.testing.assert_allclose(confidence(probabilities, decisions, SCHEMA), expected)


@settings(derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.tuples(st.sampled_from([0, 0.3, 0.6, 0.9, 1]), st.booleans()), max_size=30),
    st.sampled_from([0.1, 0.3, 0.5, 1]),
)
def test_the_cutoff_matches_brute_force(answers, rate):
    def keeps_the_rate(cutoff):
        errors = [wrong for chance, wrong in answers if chance >= cutoff] + [True]
        return sum(errors) / len(errors) <= rate

    expected = min((chance for chance, _ in answers if keeps_the_rate(chance)), default=NEVER)
    chances, wrong = np.array(answers, float).reshape(-1, 2).T
    assert lowest_cutoff(chances, wrong.astype(bool), rate) == expected


def test_it_takes_19_right_answers_to_vouch_for_5_percent():
    assert lowest_cutoff(np.full(18, 0.9), np.zeros(18, bool), 0.05) > 1
    assert lowest_cutoff(np.full(19, 0.9), np.zeros(19, bool), 0.05) == 0.9
