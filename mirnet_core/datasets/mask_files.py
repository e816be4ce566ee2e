"""Where a user has marked the tongue: a mask image, an outline, or a box, which only prompts the draft of a mask."""

from collections.abc import Collection
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageColor

from mirnet_core.datasets.cells import plain
from mirnet_core.datasets.exports import EXPORTS, PER_PHOTO, BadExport, as_bad_export, read_export
from mirnet_core.datasets.shapes import Markup, Shape, Size, fill, is_tongue, same_shape
from mirnet_core.errors import MirnetError
from mirnet_core.imaging.arrays import Box, Edges, Mask
from mirnet_core.imaging.io import PHOTO_SUFFIXES, UnreadablePhoto, open_image, turned_upright

MASK_SUFFIXES = PHOTO_SUFFIXES | {".json", ".txt"}  # images, and LabelMe's and YOLO's outlines
MOST_CLASSES = 16  # a picture with more colours is no map of classes
BLACK = 16  # darker levels count as black
_GRID = 1000  # a box is turned as a mask of this side


class BadMask(MirnetError):
    """A mask file that cannot be used. `kind` names the problem in the audit."""

    def __init__(self, path: Path, kind: str, reason: str) -> None:
        super().__init__(f"{path}: {reason}")
        self.kind = kind
        self.reason = reason


def read_mask(
    source: Path | Markup, size: Size, orientation: int = 1, stored: bool = False, classes: Collection[str] = ()
) -> Mask:
    """The mask of a photo whose upright width and height are `size`.

    `classes` make up the tongue: labels of outlines, or an image's values or colours. Without them it is the outline
    called tongue or the only one, or all of an image that is not background.

    A mask drawn on the photo's stored pixels is turned by the photo's EXIF `orientation`. Its size shows that after a
    quarter turn; after a half turn, or for a square photo, only `stored` can say so.
    """
    path = source if isinstance(source, Path) else source.path
    sideways = orientation >= 5
    stored_size = (size[1], size[0]) if sideways else size
    mask, upright = _decode(source, path, stored_size if stored else size, classes)
    found = mask.shape[1], mask.shape[0]
    if found == stored_size and not upright and (stored or found != size):
        mask = turned(mask, orientation)
    elif found != size:
        reason = f"the mask's size is {found[0]} × {found[1]}, but its photo's is {size[0]} × {size[1]}."
        raise BadMask(path, "mask_size", f"{reason} Save it at the photo's size.")
    if not mask.any():
        raise BadMask(path, "empty_mask", "the mask is empty. Draw it again, or remove it.")
    if _is_inverted(mask):
        raise BadMask(path, "inverted_mask", "the mask is inverted: it marks the background. Swap black and white.")
    return mask


def _decode(source: Path | Markup, path: Path, size: Size, classes: Collection[str]) -> tuple[Mask, bool]:
    """The mask, and whether its own EXIF has turned it upright."""
    export = PER_PHOTO.get(path.suffix.lower())
    try:
        if isinstance(source, Markup) or export:
            record = source if isinstance(source, Markup) else read_export(path, export or "")[0]
            with as_bad_export(path, "outlines" if record.photo else EXPORTS[export or ""].title):
                return fill(record, record.outlines(classes) if classes else _only_class(record), size), False
        with open_image(path) as stored:
            upright = stored.getexif().get(ExifTags.Base.Orientation, 1) != 1
            image = turned_upright(stored)
            return _of_classes(image, classes) if classes else _from_image(path, image), upright
    except UnreadablePhoto as error:
        raise BadMask(path, "unreadable_mask", f"unreadable. {error.reason}") from error
    except BadExport as error:
        raise BadMask(path, "unreadable_mask", error.reason) from error


def _only_class(record: Markup) -> list[Shape]:
    shapes = record.shapes or []
    if len(names := {shape.label for shape in shapes}) > 1:
        shapes = [shape for shape in shapes if is_tongue(shape.label)]
        if not shapes:
            raise ValueError(f"it outlines {', '.join(sorted(names))}. Name the tongue as mask_label in the layout")
    # LabelMe's rectangles stay masks where a layout lists them only as such.
    if record.relative and any(shape.is_box for shape in shapes):
        raise ValueError("it holds a box, not an outline. Name its folder under `boxes` in the layout")
    return shapes


def _of_classes(image: Image.Image, classes: Collection[str]) -> Mask:
    colours = np.asarray(image.convert("RGB"))
    numbers = np.asarray(image) if len(image.getbands()) == 1 else colours.max(2)
    chosen = [
        (colours == ImageColor.getrgb(each)).all(2) if each[0] == "#" else numbers == int(each) for each in classes
    ]
    return np.logical_or.reduce(chosen)


def _from_image(path: Path, image: Image.Image) -> Mask:
    if image.mode == "1":
        return np.asarray(image.convert("L")) > 0
    if image.mode in ("RGBA", "LA") and (alpha := np.asarray(image.getchannel("A"))).min() == 0:
        return np.asarray(alpha > alpha.max() // 2)
    is_exact = not image.mode.startswith(("I", "F")) and path.suffix.lower() not in (".jpg", ".jpeg", ".jfif")
    if is_exact and (classes := _from_class_map(image)) is not None:
        return classes
    if image.mode == "P":
        return _from_palette(image)
    if len(image.getbands()) == 1:
        levels = np.asarray(image)
    else:
        levels = np.maximum.reduce([np.asarray(band) for band in image.convert("RGB").split()])
    top = levels.max()
    if top < BLACK or (levels.min() == 0 and image.mode in ("L", "RGB") and image.getcolors(3)):
        return np.asarray(levels > 0)  # class numbers, perhaps with 255 for a border
    sample = levels[::4, ::4]
    if ((sample > 0.2 * top) & (sample < 0.8 * top)).sum() > (sample >= 0.8 * top).sum() + sample.size // 100:
        reason = "this is a picture with many shades, not a mask. Save the tongue as white on black."
        raise BadMask(path, "unreadable_mask", reason)
    return np.asarray(levels > top / 2)


def _from_class_map(image: Image.Image) -> Mask | None:
    """All but the background, in a picture of a few flat colours. None if it has many, or just one on black.

    The background is black. A colour map such as viridis has no black, and its background is what fills the frame.
    """
    rgb = image.convert("RGB")
    if len({colour for _, colour in rgb.getcolors(MOST_CLASSES) or ()} - {(0, 0, 0)}) < 2:
        return None
    colours = np.asarray(rgb)
    levels = colours.max(2)
    if levels.min() >= BLACK:
        frame = np.concatenate([colours[0], colours[-1], colours[:, 0], colours[:, -1]])
        found, counts = np.unique(frame, axis=0, return_counts=True)
        is_grey = not np.ptp(colours, axis=2).any()
        return None if is_grey or image.mode == "P" else np.asarray((colours != found[counts.argmax()]).any(2))
    if levels.max() < BLACK or levels.min() > 0:
        return None
    # The dim pixels of a soft edge touch the background. Most of a dark class's do not.
    dim = (levels > 0) & (levels <= levels.max() / 2)
    on_edge = cv2.erode(levels, np.ones((3, 3), np.uint8)) == 0
    return np.asarray(levels > 0) if 4 * (dim & ~on_edge).sum() >= (dim & on_edge).sum() else None


def _from_palette(image: Image.Image) -> Mask:
    """Black is the background wherever it stands in the palette. Without black, entry 0 is."""
    indices = np.asarray(image)
    brightness = np.zeros(256)
    colours = np.reshape(image.getpalette() or [], (-1, 3))
    brightness[: len(colours)] = colours.max(1)
    used = brightness[np.unique(indices)]
    if used.min() < BLACK <= used.max():
        return np.asarray(brightness[indices] > used.max() / 4)
    return np.asarray(indices > 0)


def turned(mask: Mask, orientation: int) -> Mask:
    """A mask of a photo's stored pixels, turned upright by the photo's EXIF orientation."""
    image = Image.fromarray(mask.astype(np.uint8))
    image.getexif()[ExifTags.Base.Orientation] = orientation
    return np.asarray(turned_upright(image)) > 0


def _is_inverted(mask: Mask) -> bool:
    """A tightly cropped tongue touches the frame too, but leaves the corners free and fills the middle."""
    corners = mask[[0, 0, -1, -1], [0, -1, 0, -1]]
    frame = np.concatenate([mask[0], mask[-1], mask[:, 0], mask[:, -1]])
    return bool(corners.sum() >= 3 and frame.mean() >= mask.mean())


def read_box(file: Markup, label: str, size: Size, orientation: int = 1, stored: bool = False) -> Edges:
    """The largest box of class `label` in a photo of upright `size`.

    With no `label`, the class is the one called tongue, or the record's only one. `orientation` and `stored` are as
    in `read_mask`.
    """
    path, names = file.path, {shape.label for shape in file.boxes()}
    wanted = {name for name in names if (plain(name) == plain(label) if label else len(names) == 1 or is_tongue(name))}
    if not wanted:
        found = f"it has boxes of {', '.join(sorted(names))}" if names else "it has no box"
        raise BadMask(path, "no_box", f'{found}, and none of "{label or "tongue"}". Check box_label in the layout.')
    points = max((box.points for box in file.boxes() if box.label in wanted), key=lambda each: np.ptp(each, 0).prod())
    if not file.relative:
        assumed_size = size[::-1] if stored and orientation >= 5 else size
        points = points / (file.size or assumed_size)
    if not (np.abs(points - 0.5) < 0.6).all():
        raise BadMask(path, "unreadable_box", "a box lies outside the photo. Draw it again.")
    (x0, y0), (x1, y1) = points.min(0).tolist(), points.max(0).tolist()
    if file.size and not same_shape(file.size, size):
        stored = orientation >= 5 and same_shape(file.size, size[::-1])
        if not stored:
            reason = f"it was drawn on {file.size[0]} × {file.size[1]} pixels, but its photo is {size[0]} × {size[1]}."
            raise BadMask(path, "box_size", f"{reason} Draw it on the uncropped photo.")
    elif file.size and orientation >= 5 and size[0] != size[1]:
        stored = False
    canvas = np.zeros((_GRID, _GRID), bool)
    canvas[Box.from_fractions((y0, x0, y1, x1), canvas.shape).slices] = True
    if not canvas.any():
        raise BadMask(path, "no_box", "its box has no area. Draw it again.")
    top, left, bottom, right = (edge / _GRID for edge in Box.around(turned(canvas, orientation if stored else 1)))
    return top, left, bottom, right
