"""What an annotation tool says of one photo: its fields, and the shapes drawn on it."""

import csv
from base64 import b64decode
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from io import BytesIO
from pathlib import Path
from typing import Any, Self
from xml.parsers.expat import ExpatError

import numpy as np
from jaxtyping import Float
from PIL import Image, ImageDraw

from mirnet_core.datasets.cells import plain
from mirnet_core.imaging.arrays import Mask
from mirnet_core.imaging.io import MAX_PIXELS, open_image

TONGUE_NAMES = ("tongue", "舌", "舌头", "舌体", "舌頭", "舌體")
# What a reader raises at a file, or a part of one, that is not as its format promises.
MALFORMED = (
    OSError,
    RecursionError,
    ExpatError,
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    OverflowError,
    csv.Error,
)

Size = tuple[int, int]


@dataclass(frozen=True, eq=False)
class Shape:
    """One thing drawn on a photo. The kinds are LabelMe's, and `overlay` for a mask of the whole photo."""

    label: str  # a name, or YOLO's number
    kind: str  # polygon, rectangle, circle, mask or overlay; any other encloses no area
    points: Float[np.ndarray, "point 2"]  # x and y
    pixels: Callable[[], Mask] | None = None  # of an overlay, or of a mask whose top left corner is the first point
    attributes: dict[str, Any] = field(default_factory=dict)  # the annotator's answers about this shape

    @property
    def is_box(self) -> bool:
        return self.kind == "rectangle"

    @property
    def is_outline(self) -> bool:
        return self.kind in ("circle", "mask", "overlay") or (self.kind == "polygon" and len(self.points) > 2)

    @property
    def is_four_corners(self) -> bool:
        """Whether this polygon is a box, upright or turned. In fractions, a turned one is a parallelogram."""
        if self.kind != "polygon" or len(self.points) not in (4, 5):
            return False
        first, second, third, fourth, *closing = self.points
        gaps = [first + third - second - fourth, *(point - first for point in closing)]
        return bool((np.abs(gaps) <= 0.1 * np.ptp(self.points, 0)).all())


@dataclass(frozen=True, eq=False)
class Markup:
    """One annotation of one photo."""

    photo: str = ""  # empty in a file that is named after its photo
    fields: dict[str, Any] = field(default_factory=dict)  # about the whole photo
    shapes: list[Shape] | None = None  # None if nobody has drawn on the photo
    size: Size | None = None  # of the photo that they were drawn on, if the file says
    relative: bool = False  # points are fractions of the width and height, and not pixels
    path: Path = Path()
    unknown_keys: Sequence[str] = ()  # of the whole file, which hold data
    faults: Sequence[str] = ()  # of the whole file's parts
    task_data: Collection[str] = ()  # the fields that came with the photo, and that no annotator answered

    def with_corners_as_boxes(self) -> Self:
        shapes = [replace(each, kind="rectangle") if each.is_four_corners else each for each in self.shapes or []]
        return replace(self, shapes=shapes or self.shapes)

    def outlines(self, labels: Collection[str]) -> list[Shape]:
        return [shape for shape in self.shapes or [] if shape.is_outline and plain(shape.label) in map(plain, labels)]

    def boxes(self) -> list[Shape]:
        return [shape for shape in self.shapes or [] if shape.is_box]


class Faults(list[str]):
    """What is wrong with the parts of one file. A bad part costs only itself."""

    @contextmanager
    def skipping(self, part: str) -> Iterator[None]:
        try:
            yield
        except MALFORMED as error:
            self.append(f"{part} is left out: {cause_of(error)}.")

    def size(self, width: Any, height: Any, photo: str = "the photo") -> Size | None:
        """The size that a file gives its photo. Without one, the photo's own counts."""
        with suppress(ValueError, TypeError):
            if 1 < float(width) < 1e6 and 1 < float(height) < 1e6:  # Label Studio may write 1 × 1
                return int(float(width)), int(float(height))
        if width is not None:
            self.append(f"the size of {photo} is given as {width} × {height}, so its own is used.")
        return None


def cause_of(error: Exception) -> str:
    return f"{error} is missing" if isinstance(error, KeyError) else str(error)


def as_points(numbers: Any) -> Float[np.ndarray, "point 2"]:
    points = np.array(numbers, dtype=float).reshape(-1, 2)
    if not points.size or not np.isfinite(points).all():
        raise ValueError("it has no points, or points that are not numbers")
    return points


def centred_box(label: str, x: float, y: float, width: float, height: float) -> Shape:
    return Shape(label, "rectangle", as_points([x - width / 2, y - height / 2, x + width / 2, y + height / 2]))


def turned_about(origin: Any, offsets: np.ndarray, radians: float) -> Float[np.ndarray, "point 2"]:
    """The points at `offsets` from `origin`, turned clockwise about it."""
    return origin + offsets @ np.array([[np.cos(radians), np.sin(radians)], [-np.sin(radians), np.cos(radians)]])


def embedded_mask(encoded: str) -> Mask:
    """A PNG in Base64, or in a data URL. Its mask is what is not transparent, or else what is not black."""
    with open_image(BytesIO(b64decode(encoded.rpartition(",")[2]))) as image:
        opaque = np.asarray(image.convert("RGBA"))[..., 3] > 0
        return np.asarray(image.convert("L")) > 0 if opaque.all() else opaque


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
                patch = Image.fromarray(shape.pixels())
                if (np.subtract(patch.size, size) > 1).any():  # LabelMe counts both edges of a patch
                    raise _misfit(patch)
                draw.bitmap(points[0].astype(int).tolist(), patch, 1)
            case "overlay" if shape.pixels:
                overlay = Image.fromarray(shape.pixels())
                if not same_shape(overlay.size, size):
                    raise _misfit(overlay)
                draw.bitmap((0, 0), overlay.resize(size), 1)
            case other:
                raise ValueError(f"a {other} encloses no area. Draw a polygon")
    return np.asarray(canvas) > 0


def same_shape(a: Size, b: Size) -> bool:
    """Whether two sizes have the same proportions, but for rounding."""
    return abs(a[0] * b[1] / (a[1] * b[0]) - 1) <= 0.01


def _misfit(mask: Image.Image) -> ValueError:
    return ValueError(f"its mask of {mask.width} × {mask.height} pixels does not fit the photo")
