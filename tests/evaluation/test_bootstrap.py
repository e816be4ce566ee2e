import numpy as np
import pytest
from scipy.stats import binom, bootstrap
from sklearn.metrics import f1_score

from mirnet_core.evaluation.bootstrap import intervals, macro_f1_gain, resample
from tests.evaluation.simulated import SCHEMA, said


def found_in(hits):
    """Every photo is pale, and the model says so where `hits` is true."""
    truth = np.tile(np.array([1, 0, 0, 0, 0, 0], np.int8), (len(hits), 1))
    return truth, said(truth * hits[:, None])


def test_the_interval_of_a_share_is_the_binomial_one():
    span = intervals(*found_in(np.arange(200) < 140), SCHEMA, np.arange(200))["macro_recall"]
    assert [span["low"], span["high"]] == pytest.approx(binom.ppf([0.025, 0.975], 200, 0.7) / 200, abs=0.008)


def test_a_labels_interval_matches_scipy():
    generator = np.random.default_rng(0)
    truth = generator.integers(0, 2, (150, 6)).astype(np.int8)
    decisions = (truth == 1) ^ (generator.random(truth.shape) < 0.2)
    pair = truth[:, 5], decisions[:, 5]
    expected = bootstrap(pair, f1_score, paired=True, n_resamples=300, method="percentile", rng=generator)
    span = intervals(truth, said(decisions), SCHEMA, np.arange(150))["surface.cracks"]
    assert [span["low"], span["high"]] == pytest.approx(list(expected.confidence_interval), abs=0.015)


def test_more_photos_of_the_same_subjects_do_not_narrow_an_interval():
    hits = np.arange(40) < 28
    once = intervals(*found_in(hits), SCHEMA, np.arange(40))["macro_f1"]
    five_times = intervals(*found_in(np.tile(hits, 5)), SCHEMA, np.tile(np.arange(40), 5))["macro_f1"]
    assert five_times == pytest.approx(once)


def test_a_small_steady_gain_shows_though_the_two_intervals_overlap():
    (truth, better), (_, worse) = found_in(np.arange(100) < 60), found_in(np.arange(100) < 50)
    spans = [intervals(truth, outcome, SCHEMA, np.arange(100))["macro_f1"] for outcome in (better, worse)]
    gain = macro_f1_gain(truth, better.decisions, worse.decisions, np.arange(100))
    assert spans[0]["low"] < spans[1]["high"]
    assert gain["gain"] == pytest.approx(120 / 160 - 100 / 150)
    assert 0 < gain["low"] < gain["gain"] < gain["high"]


def test_a_draw_takes_as_many_subjects_as_there_are_with_all_their_photos():
    weights = np.concatenate(list(resample(np.array([7, 3, 7, 9]))))
    assert weights.shape == (1000, 4)
    assert (weights[:, 0] == weights[:, 2]).all()
    assert (weights[:, 1:].sum(1) == 3).all()


def test_a_label_with_no_positive_has_no_interval():
    spans = intervals(*found_in(np.ones(5, bool)), SCHEMA, np.arange(5))
    assert np.isnan(list(spans["body.red"].values())).all()
