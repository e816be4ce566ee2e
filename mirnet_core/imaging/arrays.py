"""The arrays that imaging code passes around, and rectangles within them."""

from typing import NamedTuple, Self, TypeAlias

import numpy as np
from jaxtyping import Bool, UInt8

Photo: TypeAlias = UInt8[np.ndarray, "_height _width 3"]  # sRGB, upright
Mask: TypeAlias = Bool[np.ndarray, "_height _width"]  # true on the tongue
Crops: TypeAlias = UInt8[np.ndarray, "photo size size 3"]  # sRGB, black outside the tongue

PERCENTILE_COUNT = 90  # the colour statistics begin with these, which are all that a head reads


Edges: TypeAlias = tuple[float, float, float, float]  # top, left, bottom and right, as fractions of a photo's sides


class Box(NamedTuple):
    """A rectangle in pixels, whose bottom and right are exclusive. It may reach beyond the photo."""

    top: int
    left: int
    bottom: int
    right: int

    @classmethod
    def around(cls, mask: Mask) -> Self:
        """The smallest box that holds the mask; it has no area if the mask is empty."""
        rows, columns = np.flatnonzero(mask.any(1)).tolist(), np.flatnonzero(mask.any(0)).tolist()
        return cls(rows[0], columns[0], rows[-1] + 1, columns[-1] + 1) if rows else cls(0, 0, 0, 0)

    @classmethod
    def from_fractions(cls, edges: Edges, shape: tuple[int, ...]) -> Self:
        """The box in a photo of this height and width, cut off at its frame."""
        return cls(*(round(edge * side) for edge, side in zip(edges, 2 * shape, strict=True))).within(shape)

    def within(self, shape: tuple[int, ...]) -> Self:
        """The part that lies in a photo of this height and width."""
        return type(self)(*(min(max(edge, 0), side) for edge, side in zip(self, 2 * shape, strict=True)))

    def widened(self, share: float) -> Self:
        """The box with a margin all round, which is this share of its longer side."""
        reach = round(share * max(self.height, self.width))
        return type(self)(self.top - reach, self.left - reach, self.bottom + reach, self.right + reach)

    @property
    def area(self) -> int:
        return self.height * self.width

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
