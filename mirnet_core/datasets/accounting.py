"""What a layout leaves unread. Every file, sheet, column and key of a source is either used or listed here."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from mirnet_core.datasets.catalogue import Catalogue
from mirnet_core.datasets.cells import plain
from mirnet_core.datasets.export_rows import SHAPES
from mirnet_core.datasets.listing import Ignored, path_of, relative
from mirnet_core.datasets.source import Listing
from mirnet_core.datasets.tables import UNNAMED
from mirnet_core.errors import first_few
from mirnet_core.imaging.io import find_files, is_junk, unreadable_folder

_SHOWN = 3  # files of one kind


@dataclass(frozen=True)
class NotRead:
    """A file, or a part of one, that is not used."""

    file: str
    reason: str
    part: str = ""  # such as: column "Notes"
    lost: bool = False  # a fault kept it from being read, so the user gets a warning

    def __str__(self) -> str:
        return f"{', '.join(filter(None, [self.file, self.part]))}: {self.reason.removesuffix('.')}."


@dataclass
class Reasons:
    """Why autodetection left things out of a layout."""

    files: dict[Path, str] = field(default_factory=dict)
    columns: dict[str, str] = field(default_factory=dict)
    consulted: set[Path] = field(default_factory=set)  # lists of classes and the like, which the layout now reflects


def not_read(listing: Listing, reasons: Reasons, catalogue: Catalogue | None = None) -> list[NotRead]:
    """Every unused file, sheet and column. With a `catalogue`, also the photos and masks that could not be opened."""
    folder, ignored = listing.folder, Ignored(listing.folder, listing.layout.ignore)
    used = used_files(listing, catalogue) | reasons.consulted
    problems = (catalogue or listing).problems
    # A problem's message begins with its file, or with a photo's name.
    faults = {place: fault for each in problems[::-1] for place, _, fault in [each.message.partition(": ")]}
    faults |= {name: fault for _, table in listing.annotations.tables for name, fault in table.sheet.unread.items()}
    damaged = {each.message.partition(": ")[0]: each.message for each in problems if each.kind == "unreadable"}
    for file in (file for file in listing.files if file.name in damaged):
        faults[relative(file.path, folder)] = damaged[file.name].partition(": ")[2]
        faults |= {relative(path_of(each), folder): "its photo is unreadable" for each in (file.mask, file.box) if each}

    def reason(path: Path) -> str:
        known = reasons.files.get(path) or faults.get(relative(path, folder))
        return known or ("the layout ignores it" if path in ignored else "the layout finds no use for it")

    files = [NotRead(relative(path, folder), reason(path)) for path in find_files(folder) if path not in used]
    parts = dict.fromkeys(_parts_of_tables(listing, reasons.columns))
    return [*parts, *_unknown_keys(listing), *files, *_hidden(folder)]


def summarise_not_read(entries: Collection[NotRead]) -> list[str]:
    """A line for each reason, with every column and the first few files."""
    alike = defaultdict(list)
    for entry in entries:
        alike[entry.reason, entry.part and entry.file, PurePosixPath(entry.file).suffix].append(entry)
    lines = []
    for (reason, table, _), found in alike.items():
        names = [entry.part if table else entry.file for entry in found]
        if not table and len(names) > _SHOWN + 1:
            names[_SHOWN:] = [f"and {len(names) - _SHOWN:,} more"]
        lines.append(f"Not read: {NotRead(table, reason, ', '.join(names))}")
    return lines


def used_files(listing: Listing, catalogue: Catalogue | None = None) -> set[Path]:
    """The files that the layout reads. With a `catalogue`, not the photos and masks that could not be opened."""
    used = set()
    masks = dict(zip(catalogue.records["name"], catalogue.records["mask"], strict=True)) if catalogue else {}
    for file in listing.files:
        if not catalogue or file.name in masks:
            used |= {file.path, *(path for _, path in file.copies)}
            used |= {path_of(each) for each in (file.box, masks.get(file.name, True) and file.mask) if each}
    for table_file, table in listing.annotations.tables:
        names = [table.sheet.files[number] for number, _ in table.rows] if table.sheet.files else [table_file.file]
        used |= {listing.folder / name for name in names}
    return used


def read_columns(listing: Listing) -> dict[str, set[str]]:
    """The plain names of the columns that the layout reads, by each table's origin."""
    layout, wanted = listing.layout, set(map(plain, listing.annotations.columns()))
    used = defaultdict[str, set[str]](set)
    for file, table in listing.annotations.tables:  # a table is listed once for each rater that has columns in it
        own = {plain(own) for name, own in file.columns.items() if plain(name) in wanted} if file.columns else wanted
        drawn = [SHAPES] if file.export and file.file in (*layout.masks, *layout.boxes) else []
        used[table.origin] |= {*own, plain(file.photo or layout.columns.photo), *drawn}
    return used


def _parts_of_tables(listing: Listing, reasons: Mapping[str, str]) -> Iterator[NotRead]:
    notes, used = listing.annotations, read_columns(listing)
    wanted, why = set(map(plain, notes.columns())), {plain(name): reason for name, reason in reasons.items()}
    otherwise = "the source is unlabelled" if listing.role == "unlabelled" else "the layout does not name it"
    sheets = {(file.file, table.sheet.name) for file, table in notes.tables}
    for file, table in notes.tables:
        for at, name in enumerate(table.header):
            is_padding = name == f"{UNNAMED} {at + 1}" and not any(row[at] for _, row in table.rows)
            if plain(name) not in used[table.origin] and not is_padding and name not in table.sheet.spare:
                yield NotRead(table.origin, why.get(plain(name), otherwise), f'column "{name}"')
        for number, _ in table.above:
            yield NotRead(table.origin, "above the header", f"row {number}")
        for sheet in table.other_sheets:
            if (file.file, sheet) not in sheets:
                yield NotRead(file.file, "hidden, or no table of the photos", f'sheet "{sheet}"')
    for task, name in notes.tasks.items():
        if task not in wanted:
            yield NotRead("", why.get(task, otherwise), f'task "{name}"')


def _unknown_keys(listing: Listing) -> Iterator[NotRead]:
    files = defaultdict(list)
    for name, record in listing.exports.items():
        for key in record.unknown_keys:
            files[key].append(name)
    for key, names in files.items():
        yield NotRead(first_few(names, 1), "no key that is read in this format", f'key "{key}"')


def _hidden(folder: Path) -> Iterator[NotRead]:
    """Hidden files. A hidden folder, such as .git, is one entry, and so is a folder that cannot be opened."""
    errors: list[OSError] = []
    for parent, folders, files in os.walk(folder, onerror=errors.append):
        for name in sorted(filter(is_junk, [*folders, *files])):
            yield NotRead(relative(Path(parent, name), folder), "hidden, or left by a file manager")
        folders[:] = sorted(name for name in folders if not is_junk(name))
    for error in errors:
        yield NotRead(relative(Path(error.filename), folder), unreadable_folder(error), lost=True)
