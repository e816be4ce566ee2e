"""Correction by a colour chart, on drawn photos."""

from functools import cache

import numpy as np
import pytest

from mirnet_core.datasets.demo.drawing import draw_photo
from mirnet_core.imaging.arrays import Box
from mirnet_core.imaging.chart import find_chart
from mirnet_core.imaging.colour_fitting import fit_corrector
from mirnet_core.imaging.colour_reference import survey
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


@pytest.mark.parametrize(("form", "used"), [(1, False), (2, True), (3, False)])
def test_with_nothing_to_judge_by_a_stored_corrector_treats_a_chart_as_its_release_did(form, used):
    corrector = Corrector.parse({"format": form, "settings": {"dehaze": True}, "reference": None}, "corrector.json")
    photo, mask = scene(0)
    correction = corrector.estimate(photo, mask)
    assert correction == (CORRECTOR.estimate(photo, mask) if used else Correction())
    assert corrector.warnings(photo, correction) == corrector.warnings(DRAWN.photo, Correction()) == []


@cache
def in_clinic(index):
    drawn, random = draw_photo(2, index, 192), np.random.default_rng(index)
    photo, mask = with_chart(drawn.photo, drawn.mask, random)
    return LIGHTS["tungsten"](photo, random), mask


@pytest.mark.parametrize("learned_with_charts", [True, False])
def test_a_corrector_of_format_2_uses_charts_only_if_they_lead_to_the_light_that_it_learned(learned_with_charts):
    light = Correction(chart=find_chart(LIGHTS["tungsten"](scene(0)[0], np.random.default_rng(0))))
    learned = light if learned_with_charts else Correction()
    surveys = [survey(Corrector.apply(photo, learned), mask) for photo, mask in map(in_clinic, range(40))]
    corrector = fit_corrector(surveys, CorrectSettings()).model_copy(update={"format": 2})
    charted = [(photo, mask) for photo, mask in map(in_clinic, range(40, 52)) if find_chart(photo)]
    assert len(charted) >= 10
    for photo, mask in charted:
        correction = corrector.estimate(photo, mask)
        assert bool(correction.chart) == learned_with_charts
        assert corrector.warnings(photo, correction) == ([] if learned_with_charts else ["chart_ignored"])


def test_correcting_a_part_gives_that_part_of_the_corrected_photo():
    correction, part = Correction(veil=0.1, red=1.1, slope_x=0.3, slope_y=-0.2), Box(20, 50, 90, 200)
    whole = Corrector.apply(DRAWN.photo, correction)
    assert np.array_equal(Corrector.apply(DRAWN.photo, correction, part), whole[part.slices])
