"""Simulated faults of a photo, one for each cause, by which the harm of that cause is measured.

Each takes a photo with its mask, and returns both. Its strength is drawn at random.
"""

from collections.abc import Callable
from io import BytesIO
from typing import TypeAlias

import cv2
import numpy as np
from PIL import Image

from mirnet_core.imaging.advice import Cause
from mirnet_core.imaging.arrays import Box, Mask, Photo

Fault: TypeAlias = Callable[[Photo, Mask, np.random.Generator], tuple[Photo, Mask]]

# Standard deviations, as natural logarithms. The factors are on sRGB values.
GAMMA_SD, EXPOSURE_SD, CHANNEL_SD = 0.2, 0.12, 0.05
CUT_SHARES = 0.05, 0.55  # of the tongue's length or width
PIXELS_ACROSS = 40, 160
LENS_BLUR, JPEG_QUALITY = (0.3, 1.0), (60, 95)  # the first is a Gaussian's sd, in pixels
BLUR_SHARES = 0.003, 0.02  # a Gaussian's sd, as a share of the tongue's size


def relit(photo: Photo, mask: Mask, random: np.random.Generator) -> tuple[Photo, Mask]:
    """Another tone curve, exposure and white balance at once."""
    gamma = np.exp(random.normal(0, GAMMA_SD))
    gains = np.exp(random.normal(0, EXPOSURE_SD) + random.normal(0, CHANNEL_SD, 3))
    levels = gains * np.linspace(0, 1, 256)[:, None] ** gamma
    return cv2.LUT(photo, np.rint(255 * levels.clip(0, 1)).astype(np.uint8)[None]), mask


def cut_off(photo: Photo, mask: Mask, random: np.random.Generator) -> tuple[Photo, Mask]:
    """The frame ends within the tongue, on one of its four sides."""
    tongue, share = Box.around(mask), random.uniform(*CUT_SHARES)
    rows, columns = int(share * tongue.height), int(share * tongue.width)
    frames = (
        np.s_[tongue.top + rows :],
        np.s_[: tongue.bottom - rows],
        np.s_[:, tongue.left + columns :],
        np.s_[:, : tongue.right - columns],
    )
    frame = frames[random.integers(4)]
    return photo[frame].copy(), mask[frame].copy()


def distant(photo: Photo, mask: Mask, random: np.random.Generator) -> tuple[Photo, Mask]:
    """The tongue has fewer pixels, which show the softness of a lens and the blocks of JPEG."""
    across = np.exp(random.uniform(*np.log(PIXELS_ACROSS)))
    scale = min(across / np.sqrt(mask.sum()), random.uniform(0.4, 0.75))
    size = [max(1, round(scale * side)) for side in mask.shape[::-1]]
    small = cv2.resize(photo, size, interpolation=cv2.INTER_AREA)
    soft = cv2.GaussianBlur(small, (0, 0), random.uniform(*LENS_BLUR))
    Image.fromarray(soft).save(file := BytesIO(), "JPEG", quality=int(random.integers(*JPEG_QUALITY)))
    return np.asarray(Image.open(file)), resized_mask(mask, small)


def blurred(photo: Photo, mask: Mask, random: np.random.Generator) -> tuple[Photo, Mask]:
    return cv2.GaussianBlur(photo, (0, 0), random.uniform(*BLUR_SHARES) * np.sqrt(mask.sum())), mask


def resized_mask(mask: Mask, photo: Photo) -> Mask:
    """The mask at the size of a shrunk copy of its photo. It is never left empty."""
    cover = cv2.resize(mask.astype(np.float32), photo.shape[1::-1], interpolation=cv2.INTER_AREA)
    return cover >= cover.max() / 2


FAULTS: dict[Cause, Fault] = {"light": relit, "framing": cut_off, "distance": distant, "sharpness": blurred}
