import numpy as np
import pytest
from scipy.stats import binom, binomtest, hmean

from mirnet_core.evaluation.bootstrap import intervals, macro_f1_gain, resample
from tests.evaluation.simulated import SCHEMA, said


def found_in(hits):
    """Every photo is pale, and the model says so where `hits` is true."""
    truth = np.tile(np.array([1, 0, 0, 0, 0, 0], np.int8), (len(hits), 1))
    return truth, said(truth * hits[:, None])


def test_the_interval_of_a_share_is_the_binomial_one():
    span = intervals(*found_in(np.arange(200) < 140), SCHEMA, np.arange(200))["macro_recall"]
    assert [span["low"], span["high"]] == pytest.approx(binom.ppf([0.025, 0.975], 200, 0.7) / 200, abs=0.008)


def test_a_rare_labels_f1_has_the_exact_interval_of_its_hits():
    span = intervals(*found_in(np.arange(6) < 5), SCHEMA, np.arange(6))["body.pale"]
    # With no false alarm, F1 is the harmonic mean of 1 and the share that is found.
    assert list(span.values()) == pytest.approx([hmean([1, end]) for end in binomtest(5, 6).proportion_ci()])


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
