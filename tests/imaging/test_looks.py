"""A photo's looks, the simulated faults, and the advice for each warning."""

import numpy as np
import pytest

from mirnet_core.datasets.demo.drawing import draw_photo
from mirnet_core.evaluation.familiarity import WARNINGS
from mirnet_core.imaging.advice import ADVICE, advice_cells
from mirnet_core.imaging.correction import Correction
from mirnet_core.imaging.faults import FAULTS
from mirnet_core.imaging.looks import LEVELS, SCORED, looks_of
from mirnet_core.imaging.quality import frame_warnings, measure_quality

DRAWN = draw_photo(1, 0, 256)


def looks(photo, mask):
    return looks_of(photo, mask, Correction(), measure_quality(photo, mask))


def test_a_whole_face_has_the_looks_of_its_close_up():
    border = ((300, 100), (200, 200))
    face = np.pad(DRAWN.photo, (*border, (0, 0)), constant_values=30), np.pad(DRAWN.mask, border)
    assert looks(*face) == pytest.approx(looks(DRAWN.photo, DRAWN.mask))


def test_a_whole_photo_is_not_cut_off_and_its_light_is_its_own():
    row = looks(np.full((40, 50, 3), (51, 102, 204), np.uint8), np.ones((40, 50), bool))
    assert row[SCORED.index("framing")] == 0
    assert np.unique(row[LEVELS].reshape(-1, 3), axis=0).tolist() == [[0.2, 0.4, 0.8]]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("cause", SCORED)
def test_each_simulated_fault_raises_the_score_of_its_cause(cause, seed):
    faulty = FAULTS[cause](DRAWN.photo, DRAWN.mask, np.random.default_rng(seed))
    assert looks(*faulty)[SCORED.index(cause)] > looks(DRAWN.photo, DRAWN.mask)[SCORED.index(cause)]


def test_each_causes_warning_has_advice_of_that_cause():
    assert all(ADVICE[codes[0]].cause == cause for cause, codes in WARNINGS.items())


def test_a_refused_photo_names_the_fault_that_may_have_hidden_its_subject():
    cells = advice_cells("no_tongue", frame_warnings(DRAWN.photo // 8), "skin lesion")
    assert cells["causes"].startswith("framing; ")
    assert cells["advice"].startswith("No skin lesion was found.")
    assert "The photo is too dark." in cells["advice"]
