import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.metrics import f1_score

from benchmarks.deciding import asymmetric, trial
from mirnet_core.errors import MirnetError
from mirnet_core.evaluation.postprocess import (
    STUDY_GRID,
    DecideSettings,
    PostProcessor,
    expected_thresholds,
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
    decider, logits = fitted(calibrate=False, thresholds="half", rules=False)
    np.testing.assert_array_equal(decider.decide(decider.probabilities(logits), SCHEMA), logits > 0)


@pytest.mark.filterwarnings("error")
@settings(derandomize=True, deadline=None, max_examples=30, database=None)
@given(
    arrays(np.int8, (5, 6), elements=st.integers(-1, 1)),
    arrays(np.float32, (5, 6), elements=st.floats(allow_nan=False, width=32)),
    st.sampled_from(["expected", "search", "half"]),
    st.booleans(),
)
def test_any_validation_set_gives_a_decider_that_keeps_the_rules(truth, logits, thresholds, calibrate):
    decider = PostProcessor.fit(logits, truth, SCHEMA, DecideSettings(thresholds=thresholds, calibrate=calibrate))
    probabilities = decider.probabilities(logits)
    assert ((probabilities >= 0) & (probabilities <= 1)).all()
    assert not count_violations(SCHEMA, decider.decide(probabilities, SCHEMA)).any()
    assert decider.uncertain(probabilities, SCHEMA).all()  # five photos cannot vouch for 5%


def test_a_saved_decider_comes_back_the_same():
    decider, _ = fitted()
    assert PostProcessor.model_validate_json(decider.model_dump_json()) == decider


def test_a_damaged_decider_is_refused():
    with pytest.raises(MirnetError, match=r"run\.json: .*different labels"):
        PostProcessor.parse(fitted()[0].model_dump() | {"slopes": [1]}, "run.json")


def test_merging_one_decider_changes_no_answer():
    decider, logits = fitted()
    merged, probabilities = PostProcessor.merged([decider]), decider.probabilities(logits)
    np.testing.assert_array_equal(merged.decide(probabilities, SCHEMA), decider.decide(probabilities, SCHEMA))
    np.testing.assert_array_equal(merged.uncertain(probabilities, SCHEMA), decider.uncertain(probabilities, SCHEMA))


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
