import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from skimage.color import rgb2lab
from skimage.filters import threshold_otsu

from mirnet_core.imaging.colour_statistics import LEVELS, colour_statistics

COATING, BODY = (205, 190, 175), (190, 105, 115)
INNER = np.s_[2:-2, 2:-2]  # what is left of a full crop of 96 pixels without its outermost ones


def parts(crop):
    """Percentiles; threshold and coating share; the coating's and the body's means and sds; shares by channel."""
    percentiles, split, apart, shares = np.split(colour_statistics(crop[None])[0], [90, 92, 116])
    shares = np.split(shares, np.cumsum([len(levels) for levels in LEVELS.values()])[:-1])
    return percentiles.reshape(3, 6, 5), split, apart.reshape(2, 2, 6), dict(zip(LEVELS, shares, strict=True))


def two_tone(noise=0):
    crop = np.where(np.arange(96)[:, None, None] < 25, COATING, BODY).repeat(96, 1)
    return (crop + noise * np.random.default_rng(0).normal(size=crop.shape)).clip(1, 255).astype(np.uint8)


def test_coating_and_body_are_measured_apart():
    percentiles, (_, share), apart, _ = parts(two_tone())
    lab = rgb2lab(np.uint8([COATING, BODY])) / 100
    assert share == pytest.approx(23 / 92)
    assert apart[:, 0, :3] == pytest.approx(lab, abs=0.005)
    assert apart[:, 1] == pytest.approx(0, abs=1e-6)
    assert percentiles[0, :3, 2] == pytest.approx(lab[1], abs=0.005)


def test_the_split_and_the_shares_are_scikit_images():
    crop = two_tone(noise=12)
    redness = rgb2lab(crop)[INNER][..., 1] / 100
    _, (threshold, _), _, shares = parts(crop)
    assert threshold == pytest.approx(threshold_otsu(redness), abs=0.01)
    assert shares["a"] == pytest.approx((redness[..., None] < LEVELS["a"]).mean((0, 1)), abs=0.01)


def test_a_black_crop_gives_zeros():
    assert not colour_statistics(np.zeros((1, 32, 32, 3), np.uint8)).any()


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.integers(1, 96), st.integers(1, 96), st.tuples(*3 * [st.integers(0, 255)]))
def test_any_patch_of_one_colour_gives_bounded_statistics(height, width, colour):
    crop = np.zeros((1, 96, 96, 3), np.uint8)
    crop[0, :height, :width] = colour
    assert np.abs(colour_statistics(crop)).max() <= 1.1
