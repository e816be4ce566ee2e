"""What an annotation tool says of one photo: its fields, and the shapes drawn on it."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from jaxtyping import Float
from PIL import Image, ImageDraw

from mirnet_core.imaging.arrays import Mask
from mirnet_core.imaging.io import MAX_PIXELS

TONGUE_NAMES = ("tongue", "舌", "舌头", "舌体")

Size = tuple[int, int]


@dataclass(frozen=True, eq=False)
class Shape:
    """One thing drawn on a photo. The kinds are LabelMe's."""

    label: str  # a name, or YOLO's number
    kind: str  # polygon, rectangle, circle or mask; any other encloses no area
    points: Float[np.ndarray, "point 2"]  # x and y
    pixels: Callable[[], Mask] | None = None  # of a mask, whose top left corner is the first point

    @property
    def is_box(self) -> bool:
        return self.kind == "rectangle"

    @property
    def is_outline(self) -> bool:
        return self.kind in ("polygon", "circle", "mask")


@dataclass(frozen=True, eq=False)
class Markup:
    """One annotation of one photo."""

    photo: str = ""  # empty in a file that is named after its photo
    fields: dict[str, str] = field(default_factory=dict)  # as a table's cells, by column
    shapes: list[Shape] | None = None  # None if nobody has drawn on the photo
    size: Size | None = None  # of the photo that they were drawn on, if the file says
    relative: bool = False  # points are fractions of the width and height, and not pixels
    path: Path = Path()

    def outlines(self, labels: Collection[str]) -> list[Shape]:
        return [shape for shape in self.shapes or [] if shape.is_outline and shape.label in labels]

    def boxes(self) -> list[Shape]:
        return [shape for shape in self.shapes or [] if shape.is_box]


def is_tongue(name: str) -> bool:
    return name.strip().casefold() in TONGUE_NAMES


def fill(record: Markup, shapes: list[Shape], size: Size) -> Mask:
    """The area that a record's `shapes` cover, at the size that they were drawn on, or else at `size`."""
    size = record.size or size
    if size[0] * size[1] > MAX_PIXELS:
        raise ValueError(f"its photo is over the limit of {MAX_PIXELS // 10**6} megapixels")
    canvas = Image.new("L", size)
    draw = ImageDraw.Draw(canvas)
    for shape in shapes:
        points = shape.points * size if record.relative else shape.points
        match shape.kind:
            case "polygon":
                draw.polygon(points.round().ravel().tolist(), fill=1)
            case "rectangle":
                draw.rectangle([*points.min(0), *points.max(0)], fill=1)
            case "circle":
                draw.circle(points[0].tolist(), float(np.linalg.norm(points[1] - points[0])), fill=1)
            case "mask" if shape.pixels:
                draw.bitmap(points[0].astype(int).tolist(), Image.fromarray(shape.pixels()), 1)
            case other:
                raise ValueError(f"a {other} encloses no area. Draw a polygon")
    return np.asarray(canvas) > 0
