from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mirnet_core.evaluation.cohort import Scored
from mirnet_core.evaluation.postprocess import NEVER, confidence, lowest_cutoff
from mirnet_core.evaluation.scorecard import coverage
from tests.evaluation.simulated import SCHEMA, said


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


def test_coverage_leaves_out_refused_photos_and_errors_leave_out_unknown_ones():
    pale, red, unknown = [1, 0, 0, 0, 0, 0], [0, 0, 1, 0, 0, 0], [-1] * 6
    truth = np.array([pale, pale, red, red, unknown, pale], np.int8)
    uncertain = np.zeros((6, 3), bool)
    uncertain[3, 0] = True
    outcome = replace(said([pale] * 6, answered=[True] * 5 + [False]), uncertain=uncertain)
    figures = coverage(Scored(truth, pd.DataFrame(index=range(6)), outcome), SCHEMA)
    assert figures["body"] == pytest.approx(
        {
            "coverage": 4 / 6,
            "trusted_and_labelled": 3,
            "error_if_trusted": 1 / 3,
            "uncertain_and_labelled": 1,
            "error_if_uncertain": 1,
            "error_of_all": 2 / 4,
        }
    )
    assert figures["shape"]["coverage"] == pytest.approx(5 / 6)
