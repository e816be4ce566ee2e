"""Rectangles of pixels."""

from typing import NamedTuple, Self

import cv2
import numpy as np

from mirnet_core.imaging.arrays import Mask


class Box(NamedTuple):
    """Bottom and right are exclusive. A box may reach beyond the photo."""

    top: int
    left: int
    bottom: int
    right: int

    @classmethod
    def around(cls, mask: Mask) -> Self:
        """The smallest box that holds the mask; it has no area if the mask is empty."""
        left, top, width, height = cv2.boundingRect(mask.astype(np.uint8))
        return cls(top, left, top + height, left + width)

    @property
    def height(self) -> int:
        return self.bottom - self.top

    @property
    def width(self) -> int:
        return self.right - self.left

    @property
    def slices(self) -> tuple[slice, slice]:
        """Indexes the part of the box that lies within a photo."""
        return slice(max(self.top, 0), self.bottom), slice(max(self.left, 0), self.right)
