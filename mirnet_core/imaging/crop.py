"""Mask-crop: the tongue alone, centred on a black square."""

from math import ceil

import cv2
import numpy as np

from mirnet_core.imaging.arrays import Mask, Photo
from mirnet_core.imaging.box import Box
from mirnet_core.imaging.crop_settings import CropSettings


def crop_box(mask: Mask, settings: CropSettings) -> Box:
    """The square that holds every mask pixel and the margin. It may reach beyond the photo."""
    return _square(Box.around(_with_rim(mask, settings.rim)), settings.margin)


def mask_crop(photo: Photo, mask: Mask, settings: CropSettings) -> Photo:
    """The tongue keeps its proportions, since thin and enlarged are labels. An empty mask gives a black square."""
    size, mask = settings.size, _with_rim(mask, settings.rim)
    tongue = Box.around(mask)
    if tongue.width == 0:
        return np.zeros((size, size, 3), np.uint8)
    box = _square(tongue, settings.margin)
    pixels = photo[tongue.slices]
    blanked = cv2.bitwise_and(pixels, pixels, mask=mask[tongue.slices].astype(np.uint8))
    borders = tongue.top - box.top, box.bottom - tongue.bottom, tongue.left - box.left, box.right - tongue.right
    square = cv2.copyMakeBorder(blanked, *borders, cv2.BORDER_CONSTANT)
    return cv2.resize(square, (size, size), interpolation=cv2.INTER_AREA if box.width > size else cv2.INTER_LINEAR)


def _with_rim(mask: Mask, rim: float) -> Mask:
    """Tooth marks lie on the outline, which a segmenter draws smoother than it is."""
    tongue = Box.around(mask)
    if not (reach := rim * max(tongue.height, tongue.width)):
        return mask
    return cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, 5) <= reach


def _square(tongue: Box, margin: float) -> Box:
    longer = max(tongue.height, tongue.width)
    side = longer + 2 * ceil(margin * longer)
    top, left = tongue.top - (side - tongue.height) // 2, tongue.left - (side - tongue.width) // 2
    return Box(top, left, top + side, left + side)
