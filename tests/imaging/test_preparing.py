"""The crop, colour correction, quality warnings and the look of a batch, on drawn tongues."""

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.lighting import FAULTS
from mirnet_core.datasets.demo.drawing import draw_photo
from mirnet_core.evaluation.colour import colour_error
from mirnet_core.imaging.colour_fitting import fit_corrector
from mirnet_core.imaging.colour_reference import survey
from mirnet_core.imaging.correction import Correction, Corrector, CorrectSettings
from mirnet_core.imaging.crop import CropSettings, crop_box, mask_crop
from mirnet_core.imaging.drift import look_of, shifts, spread_of
from mirnet_core.imaging.quality import quality_warnings
from mirnet_core.inference.preparation import corrected_crop

CROP = CropSettings(size=32)


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(st.integers(0, 9999), st.integers(16, 90), st.integers(16, 90), st.floats(0, 0.3))
def test_crop_keeps_every_mask_pixel(seed, height, width, margin):
    random = np.random.default_rng(seed)
    photo, mask = random.integers(1, 256, (height, width, 3), np.uint8), random.random((height, width)) < 0.02
    mask[[0, -1], random.integers(width)] = True
    side = crop_box(mask, CropSettings(margin=margin)).width
    crop = mask_crop(photo, mask, CropSettings(size=side, margin=margin))
    assert np.array_equal(crop[crop.any(2)], photo[mask])


def test_stretching_fills_the_square_and_blends_every_row():
    photo, mask = np.zeros((200, 50, 3), np.uint8), np.ones((200, 50), bool)
    photo[::2] = 200
    assert (mask_crop(photo, mask, CropSettings(size=100, margin=0, stretch=True)) == 100).all()


def test_a_rim_keeps_what_lies_just_outside_the_mask():
    mask = np.zeros((100, 100), bool)
    mask[20:70, 30:80] = True
    crop = mask_crop(np.full((100, 100, 3), 9, np.uint8), mask, CropSettings(size=60, margin=0, rim=0.1))
    assert crop[5:55].all()
    assert crop[:, 5:55].all()
    assert not crop[0, 0].any()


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


@pytest.mark.parametrize("fault", ["even veil", "fog", "white balance"])
def test_correction_removes_much_of_a_faults_colour_error(drawn, corrector, fault):
    before, after = (errors(drawn[120:], fault, each) for each in (Corrector(settings=CorrectSettings()), corrector))
    assert after.mean() < 0.65 * before.mean()


def test_correction_leaves_sound_photos_alone(drawn, corrector):
    assert np.median(errors(drawn[120:], "untouched", corrector)) < 1


def test_correction_never_reads_the_tongue(drawn, corrector):
    photo, mask = drawn[-1]
    hazy = FAULTS["even veil"](photo, np.random.default_rng(0))
    whitened = np.where(mask[..., None], np.uint8(240), hazy)
    assert corrector.estimate(whitened, mask) == corrector.estimate(hazy, mask) != Correction()


def test_a_saved_corrector_decides_the_same(drawn, corrector, tmp_path):
    corrector.save(tmp_path)
    assert np.array_equal(*(errors(drawn[:3], "fog", each) for each in (corrector, Corrector.load(tmp_path))))


def test_haze_is_undone_by_the_formula():
    hazy = np.full((1, 1, 3), round(0.75 * 100 + 0.25 * 0.88 * 255), np.uint8)
    assert Corrector.apply(hazy, Correction(veil=0.25, red=1.2)).tolist() == [[[120, 100, 100]]]


def textured():
    grain = cv2.GaussianBlur(np.random.default_rng(0).normal(0, 40, (400, 400)), (0, 0), 1.5)
    mask = cv2.circle(np.zeros((400, 400), np.uint8), (200, 200), 100, 1, -1) > 0
    return (grain[..., None] + (190, 120, 125)).clip(0, 255).astype(np.uint8), mask


@pytest.mark.parametrize(
    ("spoil", "expected"),
    [
        (lambda photo, mask: (photo, mask), []),
        (lambda photo, mask: (cv2.GaussianBlur(photo, (0, 0), 5), mask), ["blurred"]),
        (lambda photo, mask: (photo // 4, mask), ["too_dark"]),
        (lambda photo, mask: (cv2.convertScaleAbs(photo, alpha=1.6), mask), ["too_bright"]),
        (lambda photo, mask: (photo[:250], mask[:250]), ["cut_off"]),
        (lambda photo, mask: (photo[::4, ::4], mask[::4, ::4]), ["too_small"]),
    ],
)
def test_each_fault_of_a_photo_gets_its_own_warning(spoil, expected):
    assert quality_warnings(*spoil(*textured())) == expected


def test_a_dimmer_batch_is_noticed_and_a_like_one_is_not(drawn):
    usual = spread_of(look_of(*pair) for pair in drawn[:120])
    assert list(shifts(usual, [look_of(*pair) for pair in drawn[120:]])) == []
    assert "lightness" in " ".join(shifts(usual, [look_of(photo // 2, mask) for photo, mask in drawn[120:]]))
