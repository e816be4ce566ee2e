"""A source's photo files, each with its mask file, and the matching of names to files."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Self

from mirnet_core.datasets.box_files import FORMATS as BOX_SUFFIXES
from mirnet_core.datasets.catalogue import Problem
from mirnet_core.datasets.cells import plain
from mirnet_core.datasets.layout import Layout
from mirnet_core.datasets.mask_files import MASK_SUFFIXES, OUTLINE_SUFFIXES
from mirnet_core.errors import MirnetError
from mirnet_core.imaging.io import PHOTO_SUFFIXES, find_files, is_junk

MAX_PHOTOS = 200_000


@dataclass(frozen=True)
class PhotoFile:
    name: str  # the path below the photo folder
    path: Path
    mask: Path | None
    box: Path | None = None


def list_photos(folder: Path, layout: Layout) -> tuple[list[PhotoFile], list[Problem]]:
    """Find a source's photos, and pair each with its mask. Masks that fit no photo, or several, are problems."""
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
    files, boxes = [], _box_files(folder, layout, list(photos.values()), problems)
    for row, (path, name) in enumerate(photos.items()):
        choices = sorted(masks_of[row], key=lambda mask: mask.suffix.lower() in OUTLINE_SUFFIXES)
        if len(choices) > 1:
            used = printable(choices[0].relative_to(folder).as_posix())
            message = f"{name}: has {len(choices)} masks, of which {used} is used. Remove the others."
            problems.append(Problem("ambiguous_mask", message))
        files.append(PhotoFile(name, path, choices[0] if choices else None, boxes.get(row)))
    return files, problems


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


def check_count(folder: Path, photos: int) -> None:
    if photos > MAX_PHOTOS:
        raise MirnetError(f"{folder}: holds over the limit of {MAX_PHOTOS:,} photos a source. Divide it.")


@dataclass(frozen=True)
class Name:
    """A file's path, split into parts and normalised for comparison."""

    folders: tuple[str, ...]
    stem: str
    suffix: str

    @classmethod
    def parse(cls, text: str) -> Self:
        parts = re.split(r"[\\/]", unicodedata.normalize("NFKC", text).casefold())
        *folders, file = [part.strip() for part in parts if part not in ("", ".", "..")] or [""]
        stem, dot, suffix = file.rpartition(".")
        if dot + suffix not in PHOTO_SUFFIXES:
            stem, suffix = file, ""
        return cls(tuple(folders), stem.strip(), suffix)


class NameIndex:
    """Finds the file that a table's cell, or a mask's name, refers to.

    Case, the kind of slash, a missing extension, and extra or missing folders do not prevent a match.
    """

    def __init__(self, names: Sequence[str]) -> None:
        self._texts = names
        self._names = [Name.parse(name) for name in names]
        self._by_path = defaultdict(list)
        self._by_stem = defaultdict(list)
        self._by_loose_stem = defaultdict(list)
        for position, name in enumerate(self._names):
            self._by_path[name.folders, name.stem].append(position)
            self._by_stem[name.stem].append(position)
            self._by_loose_stem[plain(name.stem)].append(position)

    def match(self, texts: Sequence[str]) -> list[list[int]]:
        """For each text, the positions of the names that fit it best: none, one, or several if it is ambiguous.

        Spreadsheets turn 007 into 7, so that fits too, unless another text spells the name in full.
        """
        names = [Name.parse(text) for text in texts]
        exact = [
            self._best(text, name, self._by_path.get((name.folders, name.stem)) or self._by_stem.get(name.stem, []))
            for text, name in zip(texts, names, strict=True)
        ]
        taken = {position for found in exact for position in found}
        return [
            found
            or self._best(text, name, [p for p in self._by_loose_stem.get(plain(name.stem), []) if p not in taken])
            for text, name, found in zip(texts, names, exact, strict=True)
        ]

    def _best(self, text: str, wanted: Name, candidates: list[int]) -> list[int]:
        fits = {}
        for position in candidates:
            name = self._names[position]
            shorter, longer = sorted((name.folders, wanted.folders), key=len)
            remaining = iter(longer)
            if all(folder in remaining for folder in shorter):
                fits[position] = (len(shorter), name.suffix == wanted.suffix, self._texts[position] == text)
        best = max(fits.values(), default=None)
        return [position for position, fit in fits.items() if fit == best]


class PhotoFinder:
    """The photos that each cell of a table's photo column names."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self._index = NameIndex(names)
        self._sharing: dict[str, defaultdict[str, list[int]]] = {
            "folder": defaultdict(list),
            "prefix": defaultdict(list),
        }
        for position, name in enumerate(map(Name.parse, names)):
            for folder in set(map(plain, name.folders)):
                self._sharing["folder"][folder].append(position)
            for gap in re.finditer(r"(?<=[^\s_.(-])(?:[\s_.(-]+|$)", name.stem):
                self._sharing["prefix"][plain(name.stem[: gap.start()])].append(position)

    def find(self, cells: Sequence[str], match: str = "name") -> list[list[int]]:
        """By `name`, several photos are an ambiguity. By `folder` or `prefix`, they are one subject's."""
        if match == "name":
            return self._index.match(cells)
        return [self._sharing[match].get(plain(cell), []) for cell in cells]


def starred(pattern: str, text: str) -> str | None:
    """What the * of `pattern` stands for in `text`, or None if they differ elsewhere."""
    found = re.fullmatch(re.escape(pattern).replace(r"\*", "(.*)"), text, re.IGNORECASE)
    return found[1] if found else None


def printable(name: str) -> str:
    """Escape the bytes of a name that are not UTF-8, which unzipping can leave and no table or report could hold."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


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


def _box_files(folder: Path, layout: Layout, photos: list[str], problems: list[Problem]) -> dict[int, Path]:
    """Each photo's file of boxes, by row. Files that fit no photo are class lists and notes."""
    named = {
        path: str(PurePosixPath(name).with_suffix(""))
        for place in layout.boxes
        for path, name in files_in(folder, place, BOX_SUFFIXES, layout.ignore).items()
    }
    boxes: dict[int, Path] = {}
    for path, found in zip(named, NameIndex(photos).match(list(named.values())) if named else [], strict=True):
        where = printable(path.relative_to(folder).as_posix())
        if len(found) > 1:
            problems.append(Problem("ambiguous_box", f"{where}: fits several photos, and is not used. Rename them."))
        elif found and boxes.setdefault(found[0], path) != path:
            problems.append(Problem("ambiguous_box", f"{where}: not used, since its photo has another file of boxes."))
    return boxes
