"""Bounding boxes in the forms that people draw them: YOLO text, LabelMe JSON and Pascal VOC XML.

A box is no mask. It tells the automask stage where to draft one.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from mirnet_core.datasets.mask_files import MAX_OUTLINE_BYTES, TONGUE_NAMES, BadMask, Size, turned
from mirnet_core.files import decode_text
from mirnet_core.imaging.arrays import Box, Edges

ASPECT_TOLERANCE = 0.01
_GRID = 1000  # a box is turned as a mask of this side


@dataclass(frozen=True)
class BoxFile:
    boxes: list[tuple[str, Edges]]  # each with its class: a name, or YOLO's number
    size: Size | None = None  # of the photo that they were drawn on, if the file says


def read_box(path: Path, label: str, size: Size, orientation: int = 1, stored: bool = False) -> Edges | None:
    """The largest box of class `label` in a photo of upright `size`, or None if the file holds outlines.

    With no `label`, the class is the one called tongue, or the file's only one. `orientation` and `stored` are as in
    `read_mask`.
    """
    if (file := read_boxes(path)) is None:
        return None
    names = {name for name, _ in file.boxes}
    wanted = {label} & names if label else names if len(names) == 1 else set(filter(is_tongue, names))
    if not wanted:
        found = f"it has boxes of {', '.join(sorted(names))}" if names else "it has no box"
        raise BadMask(path, "no_box", f'{found}, and none of "{label or "tongue"}". Check box_label in the layout.')
    edges = max((edges for name, edges in file.boxes if name in wanted), key=lambda e: (e[2] - e[0]) * (e[3] - e[1]))
    if file.size and not _same_shape(file.size, size):
        if not (stored := orientation >= 5 and _same_shape(file.size, size[::-1])):
            reason = f"it was drawn on {file.size[0]} × {file.size[1]} pixels, but its photo is {size[0]} × {size[1]}."
            raise BadMask(path, "box_size", f"{reason} Draw it on the uncropped photo.")
    elif file.size and orientation >= 5 and size[0] != size[1]:
        stored = False
    canvas = np.zeros((_GRID, _GRID), bool)
    canvas[Box.from_fractions(edges, canvas.shape).slices] = True
    if not canvas.any():
        raise BadMask(path, "no_box", "its box has no area. Draw it again.")
    top, left, bottom, right = (edge / _GRID for edge in Box.around(turned(canvas, orientation if stored else 1)))
    return top, left, bottom, right


def read_boxes(path: Path) -> BoxFile | None:
    """None for a file that holds outlines."""
    form, parse = FORMATS[path.suffix.lower()]
    try:
        if path.stat().st_size > MAX_OUTLINE_BYTES:
            raise ValueError(f"it is over the limit of {MAX_OUTLINE_BYTES // 10**6} MB")
        if (text := decode_text(path.read_bytes())) is None:
            raise ValueError("it is not text")
        return parse(text)
    except (OSError, RecursionError, SyntaxError, ValueError, LookupError, TypeError, AttributeError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise BadMask(path, "unreadable_box", f"unreadable as {form}: {cause}.") from error


def is_tongue(name: str) -> bool:
    return name.strip().casefold() in TONGUE_NAMES


def _from_yolo(text: str) -> BoxFile | None:
    lines = [line.split() for line in text.splitlines() if line.strip()]
    if any(len(line) > 6 for line in lines):  # a sixth number is a confidence
        return None
    if any(len(line) < 5 for line in lines):
        raise ValueError("each line needs a class, the centre's x and y, a width and a height")
    boxes = []
    for name, *numbers in lines:
        x, y, width, height = map(float, numbers[:4])
        boxes.append((name, _edges([x - width / 2, x + width / 2], [y - height / 2, y + height / 2])))
    return BoxFile(boxes)


def _from_labelme(text: str) -> BoxFile | None:
    content = json.loads(text)
    if any(shape.get("shape_type") != "rectangle" for shape in content["shapes"]):
        return None
    size = _size(content["imageWidth"], content["imageHeight"])
    corners = [(shape["label"].strip(), np.array(shape["points"], float) / size) for shape in content["shapes"]]
    return BoxFile([(name, _edges(points[:, 0].tolist(), points[:, 1].tolist())) for name, points in corners], size)


def _from_voc(text: str) -> BoxFile:
    def field(element: ElementTree.Element, name: str) -> str:
        if (found := element.findtext(name)) is None:
            raise KeyError(name)
        return found.strip()

    root, boxes = ElementTree.fromstring(text), []
    size = _size(field(root, "size/width"), field(root, "size/height"))
    for thing in root.findall("object"):
        across, down = (
            [float(field(thing, f"bndbox/{axis}{end}")) / side for end in ("min", "max")]
            for axis, side in zip("xy", size, strict=True)
        )
        boxes.append((field(thing, "name"), _edges(across, down)))
    return BoxFile(boxes, size)


def _edges(across: list[float], down: list[float]) -> Edges:
    if not all(-0.1 < share < 1.1 for share in across + down):
        raise ValueError("a box lies outside the photo. YOLO's numbers are fractions of the width and height")
    return min(down), min(across), max(down), max(across)


def _size(width: str | float, height: str | float) -> Size:
    if not all(1 <= float(side) < 1e6 for side in (width, height)):
        raise ValueError(f"the photo's size is given as {width} × {height}")
    return int(float(width)), int(float(height))


def _same_shape(a: Size, b: Size) -> bool:
    return abs(a[0] * b[1] / (a[1] * b[0]) - 1) <= ASPECT_TOLERANCE


FORMATS: dict[str, tuple[str, Callable[[str], BoxFile | None]]] = {
    ".txt": ("YOLO boxes", _from_yolo),
    ".json": ("LabelMe JSON", _from_labelme),
    ".xml": ("Pascal VOC XML", _from_voc),
}
