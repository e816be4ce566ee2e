"""Mask-crop: the tongue alone, centred on a black square."""

from math import ceil
from typing import ClassVar

import cv2
import numpy as np
from pydantic import Field

from mirnet_core.imaging.arrays import Box, Mask, Photo
from mirnet_core.settings import Settings


class CropSettings(Settings):
    """The square picture of the tongue, on black, that the networks see."""

    section: ClassVar[str] = "crop"

    size: int = Field(64, ge=16, le=1024, description="side in pixels")
    stretch: bool = Field(False, description="fill the square, which gains detail and loses the tongue's proportions")
    rim: float = Field(0.0, ge=0, le=0.1, description="keep this share of the tongue's longer side around the mask")
    margin: float = Field(0.02, ge=0, le=0.5, description="black border, as a share of the tongue's longer side")


def mask_crop(photo: Photo, mask: Mask, settings: CropSettings, turns: int = 0) -> Photo:
    """The tongue on a black square, shaped (size, size, 3). An empty mask gives black.

    By default the tongue keeps its proportions, since thin and enlarged are labels. `turns` are the quarter turns,
    anticlockwise, that set it upright.
    """
    if turns:
        photo, mask = np.rot90(photo, turns).copy(), np.rot90(mask, turns).copy()
    size, mask = settings.size, _with_rim(mask, settings.rim)
    tongue = Box.around(mask)
    if tongue.width == 0:
        return np.zeros((size, size, 3), np.uint8)
    box = _frame(tongue, settings)
    pixels = photo[tongue.slices]
    blanked = cv2.bitwise_and(pixels, pixels, mask=mask[tongue.slices].astype(np.uint8))
    borders = tongue.top - box.top, box.bottom - tongue.bottom, tongue.left - box.left, box.right - tongue.right
    framed = cv2.copyMakeBorder(blanked, *borders, cv2.BORDER_CONSTANT)
    for shape in ((size, box.height), (size, size)):  # an axis at a time, since one may shrink while the other grows
        shrinking = shape[0] * shape[1] < framed.shape[0] * framed.shape[1]
        framed = cv2.resize(framed, shape, interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR)
    return framed


def _with_rim(mask: Mask, rim: float) -> Mask:
    """The mask grown by `rim` of its longer side, since a segmenter's smooth outline cuts tooth marks off."""
    tongue = Box.around(mask)
    if not (reach := rim * max(tongue.height, tongue.width)):
        return mask
    return cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, 5) <= reach


def _frame(tongue: Box, settings: CropSettings) -> Box:
    """The tongue's box with its margin, square unless it is to be stretched. It may reach beyond the photo."""
    longer = max(tongue.height, tongue.width)
    sides = (tongue.height, tongue.width) if settings.stretch else (longer, longer)
    height, width = (side + 2 * ceil(settings.margin * side) for side in sides)
    top, left = tongue.top - (height - tongue.height) // 2, tongue.left - (width - tongue.width) // 2
    return Box(top, left, top + height, left + width)
