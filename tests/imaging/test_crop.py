from math import ceil

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from mirnet_core.imaging.crop import CropSettings, mask_crop


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(st.integers(0, 9999), st.integers(16, 90), st.integers(16, 90), st.floats(0, 0.3))
def test_crop_keeps_every_mask_pixel(seed, height, width, margin):
    random = np.random.default_rng(seed)
    photo, mask = random.integers(1, 256, (height, width, 3), np.uint8), random.random((height, width)) < 0.02
    mask[[0, -1], random.integers(width)] = True
    longer = max(height, int(np.ptp(np.nonzero(mask)[1])) + 1)
    side = longer + 2 * ceil(margin * longer)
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
