"""A source's photo files, each with its mask and its box."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from os.path import commonpath
from pathlib import Path, PurePosixPath

from mirnet_core.datasets.catalogue import Problem
from mirnet_core.datasets.cells import plain
from mirnet_core.datasets.exports import PER_PHOTO, BadExport, read_export
from mirnet_core.datasets.layout import Layout
from mirnet_core.datasets.mask_files import MASK_SUFFIXES
from mirnet_core.datasets.names import NameIndex
from mirnet_core.datasets.shapes import Markup
from mirnet_core.errors import MirnetError
from mirnet_core.files import checksum
from mirnet_core.imaging.io import PHOTO_SUFFIXES, find_files, is_junk

MAX_PHOTOS = 200_000
APPENDED = r"\.appended-\d+(?=\.\w+$)"  # in the name of a table that `add --append` has put beside an earlier one


@dataclass(frozen=True)
class PhotoFile:
    name: str  # the path below the photo folder
    path: Path
    mask: Path | Markup | None
    box: Markup | None = None
    copies: tuple[tuple[str, Path], ...] = ()  # the name and path of each identical file that was merged into it


def list_photos(folder: Path, layout: Layout) -> tuple[list[PhotoFile], list[Problem]]:
    """Find a source's photos, and pair each with its mask. Masks that fit no photo, or several, are problems."""
    photos, masks = photos_and_masks(folder, layout)
    pairing = _Pairing(folder, layout, photos)
    masks_of, boxes_of = pairing.masks(masks), pairing.boxes()
    paths, files = list(photos), []
    rows_of = defaultdict(list)
    for row, first in enumerate(first_identical(paths) if layout.merge_identical else range(len(paths))):
        rows_of[first].append(row)
    for first, rows in rows_of.items():
        name, copies = photos[paths[first]], tuple((photos[paths[row]], paths[row]) for row in rows[1:])
        mask = next(filter(None, map(masks_of.get, rows)), None)
        box = next(filter(None, map(boxes_of.get, rows)), None)
        files.append(PhotoFile(name, paths[first], mask, box, copies))
    return files, list(dict.fromkeys(pairing.problems))


def photos_and_masks(folder: Path, layout: Layout) -> tuple[dict[Path, str], dict[Path, str]]:
    """Each photo with its name, and each mask file with the name of its photo."""
    if not folder.is_dir():
        raise MirnetError(f"{folder}: no such folder. Check the source's path.")
    photos = files_in(folder, layout.photos, PHOTO_SUFFIXES, layout.ignore)
    masks = _mask_files(folder, expanded(layout, folder), photos)
    photos = {path: name for path, name in photos.items() if path not in masks}
    if not photos:
        raise MirnetError(f"{folder / layout.photos}: holds no JPEG, PNG, BMP, TIFF, WebP or HEIC photo.")
    check_count(folder, len(photos))
    return photos, masks


def expanded(layout: Layout, folder: Path) -> Layout:
    """The layout with a table for each file that a table's * fits, and for those that were appended to such a file."""
    patterns = [each.file for each in layout.tables if "*" in each.file and each.export not in PER_PHOTO.values()]
    fitting = {pattern: _tables_fitting(folder, pattern, layout.ignore) for pattern in patterns}

    def files(place: str) -> list[str]:
        return fitting.get(place) or [place]

    tables = tuple(each.model_copy(update={"file": name}) for each in layout.tables for name in files(each.file))
    masks, boxes = (tuple(name for place in places for name in files(place)) for places in (layout.masks, layout.boxes))
    return layout.model_copy(update={"tables": tables, "masks": masks, "boxes": boxes})


def _tables_fitting(folder: Path, pattern: str, ignore: Collection[str]) -> list[str]:
    ignored, escaped = Ignored(folder, ignore), PurePosixPath(pattern.replace("[", "[[]"))
    first = {path for path in folder.glob(str(escaped)) if not re.search(APPENDED, path.name)}
    stems, later = {path.with_suffix("") for path in first}, folder.glob(f"{escaped.with_suffix('')}.appended-*")
    paths = first | {path for path in later if path.with_suffix("").with_suffix("") in stems}
    names = (path.relative_to(folder) for path in paths if path not in ignored)
    return sorted(name.as_posix() for name in names if not any(map(is_junk, name.parts)))


def first_identical(paths: Sequence[Path]) -> list[int]:
    """For each file, the position of the first that has the same bytes."""
    sizes = [path.stat().st_size if path.is_file() else 0 for path in paths]
    counts, first = Counter(sizes), dict[str, int]()
    return [
        first.setdefault(checksum(path), at) if size and counts[size] > 1 else at
        for at, (path, size) in enumerate(zip(paths, sizes, strict=True))
    ]


def path_of(source: Path | Markup) -> Path:
    return source if isinstance(source, Path) else source.path


def relative(path: Path, folder: Path) -> str:
    return printable(path.relative_to(folder).as_posix())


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
    ignored = Ignored(folder, ignore)
    return {
        path: printable("/".join([*prefix.parts, *path.parts[len(root.parts) :]]))
        for root, prefix in roots.items()
        for path in find_files(root, suffixes)
        if path not in ignored
    }


class Ignored:
    """The files that a layout's `ignore` names, or that lie in a folder that it names. A * stands for any text."""

    def __init__(self, folder: Path, places: Collection[str]) -> None:
        self._folder, self._paths = folder, {folder / place for place in places}
        self._patterns = [place.replace("[", "[[]") for place in places if "*" in place]

    def __contains__(self, path: Path) -> bool:
        if not self._paths:
            return False
        name = path.relative_to(self._folder).as_posix()
        starred = any(fnmatchcase(name, each) or fnmatchcase(name, f"{each}/*") for each in self._patterns)
        return starred or not self._paths.isdisjoint([path, *path.parents])


def check_count(folder: Path, photos: int) -> None:
    if photos > MAX_PHOTOS:
        raise MirnetError(f"{folder}: holds over the limit of {MAX_PHOTOS:,} photos a source. Divide it.")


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
    for place in _folders(folder, layout.masks):
        files = files_in(folder, place, {*MASK_SUFFIXES, *(PER_PHOTO if layout.mask_label else ())}, layout.ignore)
        among_photos = files.keys() >= set(photos)
        for path, name in files.items():
            file = PurePosixPath(name)
            shared = starred(layout.mask_name, file.stem)
            shared = starred(layout.mask_name, file.name) if shared is None else shared
            if among_photos and path in photos and (shared is None or layout.mask_name == "*"):
                continue
            masks[path] = f"{file.parent}/{file.stem if shared is None else layout.photo_name.replace('*', shared)}"
    return masks


def _folders(folder: Path, places: Sequence[str]) -> list[str]:
    return [place for place in places if not (folder / place).is_file()]


class _Pairing:
    """Gives masks and boxes to their photos, by row."""

    def __init__(self, folder: Path, layout: Layout, photos: dict[Path, str]) -> None:
        self.problems: list[Problem] = []
        self._folder, self._layout, self._paths, self._names = folder, layout, list(photos), list(photos.values())
        self._index = NameIndex(self._names)
        self._records: dict[Path, list[Markup]] = {}

    def masks(self, files: dict[Path, str]) -> dict[int, Path | Markup]:
        choices, labels = defaultdict(list), self._layout.mask_label
        boxed = {row: record.path for row, record in self._all_boxes if len(record.boxes()) == len(record.shapes or [])}
        for row, mask in self._paired(files, self._layout.masks, "mask"):
            if isinstance(mask, Path) or (mask.outlines(labels) if labels else boxed.get(row) != mask.path):
                choices[row].append(mask)
        for row, found in choices.items():
            found.sort(key=lambda mask: isinstance(mask, Markup))
            if len(found) > 1:
                used = relative(path_of(found[0]), self._folder)
                message = f"{self._names[row]}: has {len(found)} masks, of which {used} is used. Remove the others."
                self.problems.append(Problem("ambiguous_mask", message))
        return {row: found[0] for row, found in choices.items()}

    def boxes(self) -> dict[int, Markup]:
        """Each row's box. In a folder that is listed for both masks and boxes, a file of outlines is a mask."""
        boxes: dict[int, Markup] = {}
        for row, record in self._all_boxes:
            has_box = any(plain(box.label) == plain(self._layout.box_label or box.label) for box in record.boxes())
            if has_box and boxes.setdefault(row, record) is not record:
                self._note("ambiguous_box", record.path, f"not used, since {self._names[row]} has another box.")
            elif not has_box and not self._layout.masks:
                self._note("no_box", record.path, f"has no box around the tongue of {self._names[row]}.")
        return boxes

    @cached_property
    def _all_boxes(self) -> list[tuple[int, Markup]]:
        files = {
            path: str(PurePosixPath(name).with_suffix(""))
            for place in _folders(self._folder, self._layout.boxes)
            for path, name in files_in(self._folder, place, PER_PHOTO, self._layout.ignore).items()
        }
        return [(row, each) for row, each in self._paired(files, self._layout.boxes, "box") if isinstance(each, Markup)]

    def _paired(self, files: dict[Path, str], places: Sequence[str], noun: str) -> Iterator[tuple[int, Path | Markup]]:
        """The files that are named after a photo, and the records of those `places` that are exports."""
        for path, found in zip(files, self._index.match(list(files.values())), strict=True):
            export = PER_PHOTO.get(path.suffix.lower())
            if len(found) > 1:
                self._note(f"ambiguous_{noun}", path, "fits several photos, and is not used. Rename them.")
            elif found:
                yield from ((found[0], each) for each in (self._read(path, export, noun) if export else [path]))
            elif not export:  # notes and class lists lie among outlines
                self._note("mask_without_photo", path, "no photo has this name.")
        exports = {table.file: table.export for table in self._layout.tables}
        for place in (place for place in places if (self._folder / place).is_file()):
            if not exports.get(place):
                raise MirnetError(f"{place}: this is a file. List it under the layout's tables too, with its `export`.")
            records = self._read(self._folder / place, exports[place], noun)
            for record, found in zip(records, self._index.match([each.photo for each in records]), strict=True):
                nearness = [len(commonpath([self._paths[row], record.path])) for row in found]
                if found and nearness.count(max(nearness)) == 1:  # the table's reader reports the others
                    yield found[nearness.index(max(nearness))], record

    def _read(self, path: Path, export: str, noun: str) -> list[Markup]:
        if path not in self._records:
            try:
                records = read_export(path, export, self._encoding(path, export))
                # Where a layout names no boxes, its masks are whatever was drawn.
                self._records[path] = [each.with_corners_as_boxes() if self._layout.boxes else each for each in records]
            except BadExport as error:
                self._records[path] = []
                self._note(f"unreadable_{noun}", path, error.reason)
        return self._records[path]

    def _encoding(self, path: Path, export: str) -> str:
        tables = (each for each in self._layout.tables if each.export == export)
        return next((each.encoding for each in tables if path.is_relative_to(self._folder / each.file)), "")

    def _note(self, kind: str, path: Path, message: str) -> None:
        self.problems.append(Problem(kind, f"{relative(path, self._folder)}: {message}"))
