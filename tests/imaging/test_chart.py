"""Correction by a colour chart, on drawn photos."""

import numpy as np
import pytest

from mirnet_core.datasets.demo.drawing import draw_photo
from mirnet_core.imaging.arrays import Box
from mirnet_core.imaging.chart import find_chart
from mirnet_core.imaging.correction import Correction, Corrector, CorrectSettings, load_corrections, save_corrections
from tests.imaging.charts import LIGHTS, PATCHES, as_jpeg, draw_chart, tongue_error, with_chart

DRAWN = draw_photo(2, 0, 256)
CORRECTOR = Corrector(settings=CorrectSettings(), by_chart=True)


def scene(seed, chart=None):
    return with_chart(DRAWN.photo, DRAWN.mask, np.random.default_rng(seed), chart)


@pytest.mark.parametrize("light", ["tungsten", "blue shade", "green tube", "dim"])
def test_under_a_strong_cast_the_tongues_colour_comes_back_however_the_chart_is_held(light):
    for seed in range(4):
        original, mask = scene(seed)
        photo = as_jpeg(LIGHTS[light](original, np.random.default_rng(seed)))
        correction = CORRECTOR.estimate(photo, mask)
        assert tongue_error(photo, original, mask) > 10
        assert tongue_error(Corrector.apply(photo, correction), original, mask) < 3
        assert correction.chart.delta_e < 2


def test_patches_under_a_thumb_or_outside_the_frame_are_left_out():
    chart = draw_chart()
    chart[150:, :100] = 215, 165, 140  # white and the lightest grey
    assert find_chart(chart).patches == 22
    assert find_chart(draw_chart()[:, :245].copy()).patches == 20


def test_the_remaining_error_shows_a_faded_chart():
    faded = (PATCHES + np.random.default_rng(0).normal(0, 7, PATCHES.shape)).clip(0, 250).astype(np.uint8)
    assert find_chart(draw_chart()).delta_e < 1.5 < 2.5 < find_chart(draw_chart(faded)).delta_e


def test_nothing_else_is_taken_for_a_chart():
    random = np.random.default_rng(0)
    others = [draw_chart(random.permutation(PATCHES.reshape(24, 3)).reshape(4, 6, 3)) for _ in range(3)]
    others += [random.integers(256, size=(12, 16, 3), dtype=np.uint8).repeat(14, 0).repeat(14, 1)]  # a mosaic
    others += [draw_chart()[..., [1, 1, 1]].copy(), DRAWN.photo, np.zeros((1, 1, 3), np.uint8)]
    assert [find_chart(photo) for photo in others] == [None] * len(others)


def test_the_recorded_table_gives_the_same_corrections(tmp_path):
    corrections = [CORRECTOR.estimate(*scene(0)), Correction(), Correction(veil=0.1, slope_x=-0.2)]
    save_corrections(tmp_path, "abc", corrections)
    assert corrections[0].chart
    assert load_corrections(tmp_path) == corrections


@pytest.mark.parametrize(("form", "warnings"), [(1, []), (2, ["chart_ignored"]), (3, [])])
def test_a_chart_is_ignored_unless_the_model_is_known_to_have_learned_with_charts(form, warnings):
    corrector = Corrector.parse({"format": form, "settings": {"dehaze": True}, "reference": None}, "corrector.json")
    photo, mask = scene(0)
    assert corrector.estimate(photo, mask) == Correction()
    assert corrector.warnings(photo, Correction()) == warnings
    assert corrector.warnings(DRAWN.photo, Correction()) == []


def test_correcting_a_part_gives_that_part_of_the_corrected_photo():
    correction, part = Correction(veil=0.1, red=1.1, slope_x=0.3, slope_y=-0.2), Box(20, 50, 90, 200)
    whole = Corrector.apply(DRAWN.photo, correction)
    assert np.array_equal(Corrector.apply(DRAWN.photo, correction, part), whole[part.slices])
