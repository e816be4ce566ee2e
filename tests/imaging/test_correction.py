"""Colour correction and drift, on drawn tongues."""

import numpy as np
import pytest

from benchmarks.lighting import FAULTS
from mirnet_core.datasets.demo.drawing import draw_photo
from mirnet_core.evaluation.colour import colour_error
from mirnet_core.imaging.colour_fitting import fit_corrector
from mirnet_core.imaging.colour_reference import survey
from mirnet_core.imaging.correction import Correction, Corrector, CorrectSettings
from mirnet_core.imaging.crop import CropSettings, mask_crop
from mirnet_core.imaging.drift import shifts, spread_of, traits_of
from mirnet_core.inference.preparation import corrected_crop

CROP = CropSettings(size=32)


@pytest.fixture(scope="module")
def drawn():
    """Evenly lit, so that the only faults are those that a test adds."""
    with pytest.MonkeyPatch.context() as patch:
        for name in ("HAZY", "TINTED"):
            patch.setattr(f"mirnet_core.datasets.demo.drawing.{name}", 0)
        return [(each.photo, each.mask) for each in (draw_photo(1, index, 128) for index in range(150))]


@pytest.fixture(scope="module")
def corrector(drawn):
    return fit_corrector((survey(*pair) for pair in drawn[:120]), CorrectSettings())


def errors(pairs, fault, corrector):
    random = np.random.default_rng(0)
    crops = [corrected_crop(FAULTS[fault](photo, random), mask, corrector, CROP) for photo, mask in pairs]
    return colour_error(np.stack(crops), np.stack([mask_crop(*pair, CROP) for pair in pairs]))


@pytest.mark.parametrize("fault", ["even haze", "fog", "white balance"])
def test_correction_removes_much_of_a_faults_colour_error(drawn, corrector, fault):
    before, after = (errors(drawn[120:], fault, each) for each in (Corrector(settings=CorrectSettings()), corrector))
    assert after.mean() < 0.65 * before.mean()


def test_correction_leaves_sound_photos_alone(drawn, corrector):
    assert np.mean(errors(drawn[120:], "untouched", corrector) == 0) >= 0.8


def test_red_surroundings_do_not_turn_a_tongue_grey(drawn, corrector):
    unguarded = corrector.model_copy(
        update={"reference": corrector.reference.model_copy(update={"tongue_tints": None})}
    )
    photo, mask = min(drawn[120:], key=lambda pair: np.median(pair[0][pair[1]] @ [1, -1, 0]))
    lipstick = np.where(mask[..., None], photo, photo * [1, 0.75, 0.85]).astype(np.uint8)
    assert unguarded.estimate(lipstick, mask).red < 0.95
    assert corrector.estimate(lipstick, mask).red == 1


def test_a_white_coating_is_not_taken_for_haze(drawn, corrector):
    photo, mask = drawn[-1]
    hazy = FAULTS["even haze"](photo, np.random.default_rng(0))
    whitened = np.where(mask[..., None], np.uint8(240), hazy)
    assert corrector.estimate(whitened, mask) == corrector.estimate(hazy, mask) != Correction()


def test_a_saved_corrector_decides_the_same(drawn, corrector, tmp_path):
    corrector.save(tmp_path)
    assert np.array_equal(*(errors(drawn[:3], "fog", each) for each in (corrector, Corrector.load(tmp_path))))


def test_haze_is_undone_by_the_formula():
    hazy = np.full((1, 1, 3), round(0.75 * 100 + 0.25 * 0.88 * 255), np.uint8)
    assert Corrector.apply(hazy, Correction(veil=0.25, red=1.2)).tolist() == [[[120, 100, 100]]]


def test_a_dimmer_batch_is_noticed_and_a_like_one_is_not(drawn):
    usual = spread_of(traits_of(*pair) for pair in drawn[:120])
    assert list(shifts(usual, [traits_of(*pair) for pair in drawn[120:]])) == []
    assert "lightness" in " ".join(shifts(usual, [traits_of(photo // 2, mask) for photo, mask in drawn[120:]]))
