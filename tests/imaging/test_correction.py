"""Colour correction and drift, on drawn tongues."""

import numpy as np
import pytest

from benchmarks.lighting import FAULTS
from mirnet_core.evaluation.colour import colour_error
from mirnet_core.imaging.colour_fitting import fit_corrector
from mirnet_core.imaging.colour_reference import survey
from mirnet_core.imaging.correction import Correction, Corrector, CorrectSettings
from mirnet_core.imaging.crop import CropSettings, mask_crop
from mirnet_core.imaging.drift import shifts, spread_of, traits_of
from mirnet_core.inference.preparation import prepare

CROP = CropSettings(size=32)


@pytest.fixture(scope="module")
def corrector(evenly_lit):
    return fit_corrector((survey(*pair) for pair in evenly_lit[:120]), CorrectSettings())


def errors(pairs, fault, corrector):
    random = np.random.default_rng(0)
    crops = [prepare(FAULTS[fault](photo, random), mask, 0, corrector, CROP).crop for photo, mask in pairs]
    return colour_error(np.stack(crops), np.stack([mask_crop(*pair, CROP) for pair in pairs]))


@pytest.mark.parametrize("fault", ["even haze", "fog", "white balance"])
def test_correction_removes_much_of_a_faults_colour_error(evenly_lit, corrector, fault):
    before, after = (
        errors(evenly_lit[120:], fault, each) for each in (Corrector(settings=CorrectSettings()), corrector)
    )
    assert after.mean() < 0.65 * before.mean()


def test_correction_leaves_sound_photos_alone(evenly_lit, corrector):
    assert np.mean(errors(evenly_lit[120:], "untouched", corrector) == 0) >= 0.8


def test_a_mild_cast_is_removed_only_from_a_photo_that_is_framed_as_by_another_camera(evenly_lit, corrector):
    tinted = [((photo * [0.94, 1, 1]).astype(np.uint8), mask) for photo, mask in evenly_lit[120:]]
    wider = [(np.pad(photo, [(99, 99), (99, 99), (0, 0)], "edge"), np.pad(mask, 99)) for photo, mask in tinted]
    at_home, elsewhere = (np.mean([corrector.estimate(*pair).red > 1 for pair in pairs]) for pairs in (tinted, wider))
    assert at_home < 0.2 < elsewhere


def test_red_surroundings_do_not_turn_a_tongue_grey(evenly_lit, corrector):
    unguarded = corrector.model_copy(
        update={"reference": corrector.reference.model_copy(update={"tongue_tints": None})}
    )
    photo, mask = min(evenly_lit[120:], key=lambda pair: np.median(pair[0][pair[1]] @ [1, -1, 0]))
    lipstick = np.where(mask[..., None], photo, photo * [1, 0.75, 0.85]).astype(np.uint8)
    assert unguarded.estimate(lipstick, mask).red < 0.95
    assert corrector.estimate(lipstick, mask).red == 1


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_turned_photo_is_corrected_as_the_upright_one(evenly_lit, corrector, turns):
    photo, mask = evenly_lit[-1]
    ramp = np.outer(np.linspace(0.8, 1, photo.shape[0]), np.linspace(0.4, 1.1, photo.shape[1]))
    shaded = (photo * ramp[..., None]).clip(0, 255).astype(np.uint8)
    lying, its_mask = (np.rot90(each, -turns).copy() for each in (shaded, mask))
    upright = corrector.estimate(shaded, mask)
    restored = np.rot90(Corrector.apply(lying, corrector.estimate(lying, its_mask, turns)), turns)
    assert upright.slope_x > 0
    assert np.abs(restored.astype(int) - Corrector.apply(shaded, upright)).max() <= 1


def test_a_white_coating_is_not_taken_for_haze(evenly_lit, corrector):
    photo, mask = evenly_lit[-1]
    hazy = FAULTS["even haze"](photo, np.random.default_rng(0))
    whitened = np.where(mask[..., None], np.uint8(240), hazy)
    assert corrector.estimate(whitened, mask) == corrector.estimate(hazy, mask) != Correction()


def test_a_saved_corrector_decides_the_same(evenly_lit, corrector, tmp_path):
    corrector.save(tmp_path)
    assert np.array_equal(*(errors(evenly_lit[:3], "fog", each) for each in (corrector, Corrector.load(tmp_path))))


def test_haze_is_undone_by_the_formula():
    hazy = np.full((1, 1, 3), round(0.75 * 100 + 0.25 * 0.88 * 255), np.uint8)
    assert Corrector.apply(hazy, Correction(veil=0.25, red=1.2)).tolist() == [[[120, 100, 100]]]


def test_a_dimmer_batch_is_noticed_and_a_like_one_is_not(evenly_lit):
    usual = spread_of(traits_of(*pair) for pair in evenly_lit[:120])
    assert list(shifts(usual, [traits_of(*pair) for pair in evenly_lit[120:]])) == []
    assert "lightness" in " ".join(shifts(usual, [traits_of(photo // 2, mask) for photo, mask in evenly_lit[120:]]))
