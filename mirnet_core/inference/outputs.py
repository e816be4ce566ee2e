"""What `predict`, `segment` and `measure` share: listing the photos, and writing a picture under each photo's stem."""

from collections.abc import Sequence
from pathlib import Path
from typing import TextIO

import cv2
import numpy as np
from PIL import Image

from mirnet_core.errors import MirnetError, first_few
from mirnet_core.imaging.arrays import Mask, Photo
from mirnet_core.imaging.io import (
    OTHER_IMAGE_SUFFIXES,
    PHOTO_SUFFIXES,
    encode_mask,
    find_files,
    further_frames,
    upright_size,
)
from mirnet_core.inference.overwriting import Output
from mirnet_core.progress import warn

MAPS = "[0-9][0-9]*_*.png"
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", " ")
IMAGES = PHOTO_SUFFIXES | OTHER_IMAGE_SUFFIXES
DOCUMENTS = {".csv", ".tsv", ".xlsx", ".json", ".jsonl", ".txt", ".md", ".yaml", ".xml", ".html"}  # hold no photo


def list_photos(paths: Sequence[Path], outputs: Sequence[Output] = ()) -> list[Path]:
    """The given files and the images in the given folders, less what an earlier run wrote into `outputs`.

    Images in a format that is not read are listed too, so that each gets a row that says so.
    """
    files: dict[Path, None] = {}
    left_out: list[Path] = []
    for path in paths:
        if not path.exists():
            raise MirnetError(f"{path}: no such file or folder.")
        every = find_files(path) if path.is_dir() else [path]
        found = [file for file in every if file == path or file.suffix.lower() in IMAGES]
        left_out += [file for file in every if file != path and file.suffix.lower() not in IMAGES | DOCUMENTS]
        if not found:
            raise MirnetError(f"{path}: no JPEG, PNG, BMP, TIFF, WebP or HEIC photo in this folder.")
        files |= dict.fromkeys(found)
    if left_out:
        warn(f"{first_few(left_out)}: left out, since the name does not end as a photo's does.")
    if others := [file for file in files if file.suffix.lower() in OTHER_IMAGE_SUFFIXES]:
        warn(f"{first_few(others)}: not in a format that is read. Save as JPEG or PNG.")
    for file in files:
        if frames := further_frames(file):
            warn(f"{file}: {frames}")
    return [file for file in files if not any(_is_picture_of(output, file) for output in outputs)] or list(files)


def _is_picture_of(output: Output, file: Path) -> bool:
    inside = file.suffix == ".png" and file.resolve().is_relative_to(output.path.resolve())
    return inside and output.is_own(file) and file.stat().st_size > 0


def check_pictures(photos: Sequence[Path], output: Output, folder: Path, maps: bool = False) -> None:
    """Refuse, before any work, a folder in which STEM.png would replace another picture or a file of the user's.

    With `maps`, the folder STEM is written too.
    """
    option = output.option
    if file := next(filter(Path.is_file, (output.path, folder)), None):
        raise MirnetError(f"{option} {file}: this is a file. Give a folder.")
    stems: dict[str, Path] = {}
    for photo in (photo for photo in photos if photo.suffix.lower() not in OTHER_IMAGE_SUFFIXES):
        if photo.parent.resolve() == folder.resolve():
            raise MirnetError(
                f"{option} {folder}: this folder holds the photo {photo.name}, which not even --force replaces. "
                "Give another one."
            )
        other = stems.setdefault(photo.stem.casefold(), photo)  # Windows and macOS ignore case
        if other != photo:
            raise MirnetError(
                f"{option}: {other} and {photo} would both be written as {photo.stem}.png. Predict them separately."
            )
    pictures = [folder / f"{photo.stem}.png" for photo in stems.values()]
    for inner in (folder / photo.stem for photo in stems.values()) if maps else ():
        if inner.is_file():
            raise MirnetError(f"{option}: {inner} is a file, and a folder of this name has to be written.")
        pictures += sorted(inner.glob(MAPS))
    output.protect(pictures)


def remove_pictures(photo: Path, output: Output, folder: Path) -> None:
    """Remove what an earlier run drew for this photo, since this run may refuse it or know other labels."""
    if photo.suffix.lower() not in OTHER_IMAGE_SUFFIXES:  # a raw file shares its stem with the JPEG beside it
        output.remove([folder / f"{photo.stem}.png", *(folder / photo.stem).glob(MAPS)])


def save_picture(picture: Photo, output: Output, file: Path) -> None:
    with output.writing(file) as partial:
        Image.fromarray(picture).save(partial)


def save_mask(mask: Mask, photo: Path, output: Output, folder: Path) -> None:
    """Write the mask at the upright photo's own size."""
    full = cv2.resize(mask.astype(np.uint8) * 255, upright_size(photo), interpolation=cv2.INTER_LINEAR) > 127
    output.write(folder / f"{photo.stem}.png", encode_mask(full))


def open_table(path: Path) -> TextIO:
    """Open a CSV file for writing. Excel reads UTF-8 only after a byte-order mark."""
    return path.open("w", newline="", encoding="utf-8-sig", errors="backslashreplace")


def as_text(cell: str, guard: str) -> str:
    """Keep a spreadsheet from running the cell as a formula."""
    return guard + cell if cell.startswith(FORMULA_STARTS) else cell
