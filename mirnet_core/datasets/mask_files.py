"""Masks in the forms that people draw them: images, LabelMe JSON and YOLO polygons."""

import json
from base64 import b64decode
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageDraw, ImageOps

from mirnet_core.errors import MirnetError
from mirnet_core.files import decode_text
from mirnet_core.imaging.arrays import Mask
from mirnet_core.imaging.io import MAX_PIXELS, PHOTO_SUFFIXES, UnreadablePhoto, open_image

OUTLINE_SUFFIXES = frozenset({".json", ".txt"})
MASK_SUFFIXES = PHOTO_SUFFIXES | OUTLINE_SUFFIXES
MAX_OUTLINE_BYTES = 100_000_000  # LabelMe embeds the photo
TONGUE_NAMES = ("tongue", "舌", "舌头", "舌体")

Size = tuple[int, int]


class BadMask(MirnetError):
    """A mask file that cannot be used. `kind` names the problem in the audit."""

    def __init__(self, path: Path, kind: str, reason: str) -> None:
        super().__init__(f"{path}: {reason}")
        self.kind = kind
        self.reason = reason


def read_mask(path: Path, size: Size, orientation: int = 1, stored: bool = False) -> Mask:
    """The mask of a photo whose upright width and height are `size`.

    A mask drawn on the photo's stored pixels is turned by the photo's EXIF `orientation`. Its size shows that after a
    quarter turn; after a half turn, or for a square photo, only `stored` can say so.
    """
    sideways = orientation >= 5
    stored_size = (size[1], size[0]) if sideways else size
    mask, upright = _decode(path, stored_size if stored else size)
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


def _decode(path: Path, size: Size) -> tuple[Mask, bool]:
    """The mask, and whether its own EXIF has turned it upright."""
    try:
        if path.suffix.lower() not in OUTLINE_SUFFIXES:
            with open_image(path) as image:
                upright = image.getexif().get(ExifTags.Base.Orientation, 1) != 1
                return _from_image(path, ImageOps.exif_transpose(image)), upright
        if path.stat().st_size > MAX_OUTLINE_BYTES:
            raise ValueError(f"it is over the limit of {MAX_OUTLINE_BYTES // 10**6} MB")
        text = decode_text(path.read_bytes())
        if text is None:
            raise ValueError("it is not text")
        if text.startswith("version https://git-lfs"):
            raise ValueError("it is a Git LFS pointer. Fetch the real file with `git lfs pull`")
        return _from_labelme(json.loads(text)) if path.suffix.lower() == ".json" else _from_yolo(text, size), False
    except BadMask:
        raise
    except UnreadablePhoto as error:
        raise BadMask(path, "unreadable_mask", f"unreadable. {error.reason}") from error
    except (OSError, RecursionError, ValueError, LookupError, TypeError, AttributeError) as error:
        form = "LabelMe JSON" if path.suffix.lower() == ".json" else "YOLO polygons"
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise BadMask(path, "unreadable_mask", f"unreadable as {form}: {cause}.") from error


def _from_image(path: Path, image: Image.Image) -> Mask:
    if image.mode == "1":
        return np.asarray(image.convert("L")) > 0
    if image.mode == "P":
        return _from_palette(image)
    if image.mode in ("RGBA", "LA") and (alpha := np.asarray(image.getchannel("A"))).min() == 0:
        return np.asarray(alpha > alpha.max() // 2)
    if len(image.getbands()) == 1:
        levels = np.asarray(image)
    else:
        levels = np.maximum.reduce([np.asarray(band) for band in image.convert("RGB").split()])
    top = levels.max()
    if top < 16 or (levels.min() == 0 and image.mode in ("L", "RGB") and image.getcolors(3)):
        return np.asarray(levels > 0)  # class numbers, perhaps with 255 for a border
    sample = levels[::4, ::4]
    if ((sample > 0.2 * top) & (sample < 0.8 * top)).sum() > (sample >= 0.8 * top).sum() + sample.size // 100:
        reason = "this is a picture with many shades, not a mask. Save the tongue as white on black."
        raise BadMask(path, "unreadable_mask", reason)
    return np.asarray(levels > top / 2)


def _from_palette(image: Image.Image) -> Mask:
    """Black is the background wherever it stands in the palette. Without black, entry 0 is."""
    indices = np.asarray(image)
    brightness = np.zeros(256)
    colours = np.reshape(image.getpalette() or [], (-1, 3))
    brightness[: len(colours)] = colours.max(1)
    used = brightness[np.unique(indices)]
    if used.min() < 16 <= used.max():
        return np.asarray(brightness[indices] > used.max() / 4)
    return np.asarray(indices > 0)


def _from_labelme(content: dict[str, Any]) -> Mask:
    shapes = content["shapes"]
    if len(names := {shape["label"] for shape in shapes}) > 1:
        shapes = [shape for shape in shapes if shape["label"].strip().casefold() in TONGUE_NAMES]
        if not shapes:
            raise ValueError(f'it outlines {", ".join(sorted(names))}. Keep one, or call it "tongue"')
    canvas = _canvas((int(content["imageWidth"]), int(content["imageHeight"])))
    draw = ImageDraw.Draw(canvas)
    for shape in shapes:
        points = np.array(shape["points"], dtype=float)
        match shape.get("shape_type") or "polygon":
            case "polygon" | "linestrip":
                draw.polygon(points.round().ravel().tolist(), fill=1)
            case "rectangle":
                draw.rectangle([*points.min(0), *points.max(0)], fill=1)
            case "circle":
                draw.circle(points[0].tolist(), float(np.linalg.norm(points[1] - points[0])), fill=1)
            case "mask":
                with open_image(BytesIO(b64decode(shape["mask"]))) as patch:
                    draw.bitmap(points[0].astype(int).tolist(), Image.fromarray(np.asarray(patch.convert("L")) > 0), 1)
            case other:
                raise ValueError(f"a {other} encloses no area. Draw a polygon")
    return np.asarray(canvas) > 0


def _from_yolo(text: str, size: Size) -> Mask:
    lines = [line.split() for line in text.splitlines() if line.strip()]
    if len({line[0] for line in lines}) > 1:
        raise ValueError("it outlines several classes. Keep one")
    canvas = _canvas(size)
    for line in lines:
        if len(line) < 7:
            raise ValueError("it holds a box, not an outline. Name its folder under `boxes` in the layout")
        numbers = np.array(line[1 : 1 + (len(line) - 1) // 2 * 2], dtype=float)  # a confidence may follow
        if not (np.abs(numbers - 0.5) < 0.6).all():
            raise ValueError("coordinates must be fractions of the width and height, from 0 to 1")
        ImageDraw.Draw(canvas).polygon((numbers.reshape(-1, 2) * size).round().ravel().tolist(), fill=1)
    return np.asarray(canvas) > 0


def _canvas(size: Size) -> Image.Image:
    if size[0] * size[1] > MAX_PIXELS:
        raise ValueError(f"its photo is over the limit of {MAX_PIXELS // 10**6} megapixels")
    return Image.new("L", size)


def turned(mask: Mask, orientation: int) -> Mask:
    """A mask of a photo's stored pixels, turned upright by the photo's EXIF orientation."""
    image = Image.fromarray(mask.astype(np.uint8))
    image.getexif()[ExifTags.Base.Orientation] = orientation
    return np.asarray(ImageOps.exif_transpose(image)) > 0


def _is_inverted(mask: Mask) -> bool:
    """A tightly cropped tongue touches the frame too, but leaves the corners free and fills the middle."""
    corners = mask[[0, 0, -1, -1], [0, -1, 0, -1]]
    frame = np.concatenate([mask[0], mask[-1], mask[:, 0], mask[:, -1]])
    return bool(corners.sum() >= 3 and frame.mean() >= mask.mean())
