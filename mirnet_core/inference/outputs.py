"""What the commands that use a bundle share: listing the photos, and writing pictures, tables and new bundles."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import cv2
import numpy as np
from PIL import Image

from mirnet_core.errors import MirnetError, first_few, refuse_to_replace
from mirnet_core.files import checksum, scratch_folder
from mirnet_core.imaging.arrays import Mask, Photo
from mirnet_core.imaging.io import (
    OTHER_IMAGE_SUFFIXES,
    PHOTO_SUFFIXES,
    encode_mask,
    find_files,
    further_frames,
    upright_size,
)
from mirnet_core.inference.bundle import MANIFEST, Manifest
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


@contextmanager
def writing_bundle(out: Path, source: Path, is_same_kind: Callable[[Manifest], bool], force: bool) -> Iterator[Path]:
    """Yield a scratch folder for a bundle that is made from `source`. Once sealed there, it is moved into `out`.

    It takes the place of an earlier bundle of the same kind. Other files beside that one stay.
    """
    if out.is_file() or out.resolve().is_relative_to(source.resolve()):
        raise MirnetError(f"--out {out}: this is a file, or lies in the bundle. Give a folder of its own.")
    _replaceable_files(out, is_same_kind, force)  # to stop before any work
    with Output("--out", out).locked(), scratch_folder(out) as folder:
        yield folder
        earlier, names = _replaceable_files(out, is_same_kind, force), Manifest.read(folder).checksums.keys()
        if not force:
            refuse_to_replace([out / name for name in names - earlier if (out / name).exists()], "Give another --out")
        # In this order, whatever a kill leaves is listed in the manifest beside it, and so may be replaced.
        for name in earlier:
            (out / name).unlink(missing_ok=True)
        for name in (MANIFEST, *names):
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).replace(out / name)


def _replaceable_files(out: Path, is_same_kind: Callable[[Manifest], bool], force: bool) -> set[str]:
    """The files of the earlier bundle in `out`. Stops if one was edited, or if the folder holds something else."""
    present = {path.relative_to(out).as_posix() for path in out.rglob("*") if path.is_file()}
    try:
        manifest = Manifest.read(out)
    except MirnetError:
        if not force and any(not name.startswith(".") for name in present):  # the scratch folder and lock are hidden
            raise MirnetError(
                f"{out} is not empty. Give a new or empty folder, or add --force to replace files of the same name."
            ) from None
        return set()
    if not is_same_kind(manifest):
        raise MirnetError(f"--out {out} holds another bundle, which not even --force replaces. Give a new folder.")
    earlier = present & manifest.checksums.keys()
    if not force:
        changed = [name for name in sorted(earlier) if checksum(out / name) != manifest.checksums[name]]
        refuse_to_replace([out / name for name in changed], "Give another --out")
    return earlier


def open_table(path: Path) -> TextIO:
    """Open a CSV file for writing. Excel reads UTF-8 only after a byte-order mark."""
    return path.open("w", newline="", encoding="utf-8-sig", errors="backslashreplace")


def as_text(cell: str, guard: str) -> str:
    """Keep a spreadsheet from running the cell as a formula."""
    return guard + cell if cell.startswith(FORMULA_STARTS) else cell
