import numpy as np
import pandas as pd

from mirnet_core.evaluation.cohort import Scored
from mirnet_core.report.page import Mistake, surest_mistakes
from tests.evaluation.simulated import SCHEMA, said


def test_mistakes_come_surest_first_and_skip_unknown_and_refused():
    pale, unknown = [1, 0, 0, 0, 0, 1], [-1] * 6
    truth = np.array([pale, pale, pale, unknown, pale], np.int8)
    probabilities = np.array(
        [
            [0.9, 0.1, 0.0, 0, 0, 0.9],  # right
            [0.0, 0.2, 0.8, 0, 0, 0.3],  # two mistakes, of which the colour is surer
            [0.9, 0.1, 0.0, 0, 0, 0.1],
            [0.0, 1.0, 0.0, 1, 0, 0.0],
            [0.0, 0.0, 0.0, 0, 0, 0.0],  # refused
        ]
    )
    outcome = said(probabilities > 0.5, probabilities, answered=[True] * 4 + [False])
    assert surest_mistakes(Scored(truth, pd.DataFrame(index=range(5)), outcome), SCHEMA, 10) == [
        Mistake(2, "surface.cracks", said_yes=False, probability=0.1, instead=None),
        Mistake(1, "body.red", said_yes=True, probability=0.8, instead="body.pale"),
    ]
