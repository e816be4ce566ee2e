"""A source's photo files, each with its mask file."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from mirnet_core.datasets.layout import Layout
from mirnet_core.datasets.mask_files import MASK_SUFFIXES, OUTLINE_SUFFIXES
from mirnet_core.datasets.names import NameIndex, starred
from mirnet_core.datasets.problems import Problem
from mirnet_core.errors import MirnetError
from mirnet_core.imaging.reading import PHOTO_SUFFIXES, find_files, is_junk

MAX_PHOTOS = 200_000


@dataclass(frozen=True)
class PhotoFile:
    name: str  # the path below the photo folder
    path: Path
    mask: Path | None


def list_photos(folder: Path, layout: Layout) -> tuple[list[PhotoFile], list[Problem]]:
    if not folder.is_dir():
        raise MirnetError(f"{folder}: no such folder. Check the source's path.")
    photos = files_in(folder, layout.photos, PHOTO_SUFFIXES, layout.ignore)
    masks = _mask_files(folder, layout, photos)
    photos = {path: name for path, name in photos.items() if path not in masks}
    if not photos:
        raise MirnetError(f"{folder / layout.photos}: holds no JPEG, PNG, BMP, TIFF, WebP or HEIC photo.")
    check_count(folder, len(photos))

    problems = []
    masks_of = defaultdict(list)
    for mask, found in zip(masks, NameIndex(list(photos.values())).match(list(masks.values())), strict=True):
        where = printable(mask.relative_to(folder).as_posix())
        if len(found) == 1:
            masks_of[found[0]].append(mask)
        elif found:
            problems.append(Problem("ambiguous_mask", f"{where}: fits several photos, and is not used. Rename them."))
        elif mask.suffix.lower() not in OUTLINE_SUFFIXES:  # notes and class lists lie among outlines
            problems.append(Problem("mask_without_photo", f"{where}: no photo has this name."))
    files = []
    for row, (path, name) in enumerate(photos.items()):
        choices = sorted(masks_of[row], key=lambda mask: mask.suffix.lower() in OUTLINE_SUFFIXES)
        if len(choices) > 1:
            used = printable(choices[0].relative_to(folder).as_posix())
            message = f"{name}: has {len(choices)} masks, of which {used} is used. Remove the others."
            problems.append(Problem("ambiguous_mask", message))
        files.append(PhotoFile(name, path, choices[0] if choices else None))
    return files, problems


def check_count(folder: Path, photos: int) -> None:
    if photos > MAX_PHOTOS:
        raise MirnetError(f"{folder}: holds over the limit of {MAX_PHOTOS:,} photos a source. Divide it.")


def _mask_files(folder: Path, layout: Layout, photos: Collection[Path]) -> dict[Path, str]:
    """Each mask file, with the name of its photo. Among the photos, an image is a mask only by `mask_name`."""
    masks = {}
    for place in layout.masks:
        files = files_in(folder, place, MASK_SUFFIXES, layout.ignore)
        among_photos = files.keys() >= set(photos)
        for path, name in files.items():
            file = PurePosixPath(name)
            shared = starred(layout.mask_name, file.stem)
            shared = starred(layout.mask_name, file.name) if shared is None else shared
            if among_photos and path in photos and (shared is None or layout.mask_name == "*"):
                continue
            masks[path] = f"{file.parent}/{file.stem if shared is None else layout.photo_name.replace('*', shared)}"
    return masks


def files_in(folder: Path, place: str, suffixes: Collection[str], ignore: Collection[str] = ()) -> dict[Path, str]:
    """The files in `place`, each with its name: what each * stood for, then its path below."""
    roots = {folder: PurePosixPath()}
    for part in PurePosixPath(place).parts:
        if "*" in part:
            roots = {
                child: prefix / stood_for
                for root, prefix in roots.items()
                for child in sorted(root.iterdir())
                if child.is_dir() and not is_junk(child.name) and (stood_for := starred(part, child.name))
            }
        else:
            roots = {root / part: prefix for root, prefix in roots.items() if (root / part).is_dir()}
    if not roots:
        raise MirnetError(f"{folder / place}: no such folder. Check the layout's photos and masks.")
    ignored = {folder / each for each in ignore}
    return {
        path: printable((prefix / path.relative_to(root).as_posix()).as_posix())
        for root, prefix in roots.items()
        for path in find_files(root, suffixes)
        if not ignored or ignored.isdisjoint([path, *path.parents])
    }


def printable(name: str) -> str:
    """Unzipping can leave names in another encoding, which no table or report could hold."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")
