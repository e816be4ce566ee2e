"""The arrays that imaging code passes around, and rectangles within them."""

from typing import NamedTuple, Self, TypeAlias

import cv2
import numpy as np
from jaxtyping import Bool, UInt8

Photo: TypeAlias = UInt8[np.ndarray, "_height _width 3"]  # sRGB, upright
Mask: TypeAlias = Bool[np.ndarray, "_height _width"]  # true on the tongue
Crops: TypeAlias = UInt8[np.ndarray, "photo size size 3"]  # sRGB, black outside the tongue

PERCENTILE_COUNT = 90  # the colour statistics begin with these, which are all that a head reads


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
