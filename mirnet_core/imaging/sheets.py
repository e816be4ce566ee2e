"""Contact sheets and mask overlays, for checking a stage's work by eye."""

from collections.abc import Sequence
from io import BytesIO
from math import ceil
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from mirnet_core.files import replacing
from mirnet_core.imaging.arrays import Mask, Photo
from mirnet_core.imaging.io import bounded

TILE = 224
CAPTION_HEIGHT = 20
GAP = 4
BACKGROUND = (40, 40, 40)

OUTLINE = (0, 255, 120)
MISSED = (0, 110, 255)
EXTRA = (255, 220, 0)
HEAT = np.array([0, 255, 255])


def contact_sheet(tiles: Sequence[Photo], captions: Sequence[str], columns: int) -> Photo:
    """Lay tiles of any size out in rows, each above its caption. No tiles give one blank cell."""
    columns = max(1, min(columns, len(tiles)))
    rows = max(1, ceil(len(tiles) / columns))
    width, height = TILE + GAP, TILE + CAPTION_HEIGHT + GAP
    sheet = Image.new("RGB", (columns * width + GAP, rows * height + GAP), BACKGROUND)
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(12)
    for index, (tile, caption) in enumerate(zip(tiles, captions, strict=True)):
        left, top = GAP + index % columns * width, GAP + index // columns * height
        fitted = ImageOps.pad(Image.fromarray(thumbnail(tile)), (TILE, TILE), color=BACKGROUND)
        sheet.paste(fitted, (left, top))
        pen.text((left, top + TILE + 3), _shorten(caption, font), "white", font)
    return np.asarray(sheet)


def overlay(photo: Photo, mask: Mask, truth: Mask | None = None) -> Photo:
    """Outline the mask in green. Given the truth, also tint missed tongue blue and extra mask yellow."""
    picture = photo.copy()
    if truth is not None:
        for wrong, colour in ((truth & ~mask, MISSED), (mask & ~truth, EXTRA)):
            picture[wrong] = 0.35 * picture[wrong] + 0.65 * np.array(colour)
    contours, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    cv2.drawContours(picture, contours, -1, OUTLINE, ceil(max(mask.shape) / (1.5 * TILE)))
    return picture


def heat_overlay(crop: Photo, heat: np.ndarray) -> Photo:
    """Tint a crop cyan, which no tongue is, where `heat` nears 1. It is enlarged to a tile at least."""
    size = (max(TILE, len(crop)),) * 2
    share = 0.7 * cv2.resize(heat, size, interpolation=cv2.INTER_LINEAR)[..., None] ** 1.5
    return ((1 - share) * cv2.resize(crop, size, interpolation=cv2.INTER_CUBIC) + share * HEAT).astype(np.uint8)


def save_picture(path: Path, photo: Photo) -> None:
    """Write in the format that the suffix names."""
    with replacing(path) as partial:
        Image.fromarray(photo).save(partial, quality=90, subsampling=0)


def as_jpeg(photo: Photo) -> bytes:
    encoded = BytesIO()
    Image.fromarray(photo).save(encoded, "JPEG", quality=90, subsampling=0)
    return encoded.getvalue()


def thumbnail(photo: Photo) -> Photo:
    """The photo shrunk to fit a sheet's tile, so that many can be held at once."""
    return bounded(photo, TILE)


def _shorten(caption: str, font: ImageFont.FreeTypeFont | ImageFont.ImageFont) -> str:
    """Drop the middle of a long caption: its start and its end (a file's name, a score) say the most."""
    text = caption = " ".join(caption.split())
    keep = min(len(caption) // 2, TILE // 4)
    while font.getlength(text) > TILE:
        keep -= 1
        text = f"{caption[:keep]}...{caption[-keep:]}"
    return text
