import cv2
import numpy as np
import pytest

from mirnet_core.imaging.quality import measure_quality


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
        (lambda photo, mask: (photo[..., [1, 1, 1]], mask), ["grey"]),
        (lambda photo, mask: (photo[:250], mask[:250]), ["cut_off"]),
        (lambda photo, mask: (photo[::4, ::4], mask[::4, ::4]), ["too_small"]),
    ],
)
def test_each_fault_of_a_photo_gets_its_own_warning(spoil, expected):
    assert measure_quality(*spoil(*textured())).warnings == expected
