"""A copy of a source that holds only what the pipeline reads. It is what `dvc push` shares."""

import os
import shutil
from collections import defaultdict
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from mirnet_core.datasets.accounting import read_columns, used_files
from mirnet_core.datasets.appending import by_name
from mirnet_core.datasets.exports import PER_PHOTO
from mirnet_core.datasets.listing import photos_and_masks
from mirnet_core.datasets.pruning import pruned_export, pruned_table, without_embedded_photo
from mirnet_core.datasets.shapes import MALFORMED
from mirnet_core.datasets.source import Listing
from mirnet_core.errors import MirnetError, first_few
from mirnet_core.imaging.io import PHOTO_SUFFIXES
from mirnet_core.imaging.metadata import without_metadata
from mirnet_core.progress import progress


def write_clean_copy(listing: Listing, target: Path, as_they_are: Collection[str] = ()) -> Listing:
    """Copy the files that are read, without metadata and unread columns, and the files named in `as_they_are`."""
    folder, layout = listing.folder, listing.layout
    masks = {path for path in photos_and_masks(folder, layout)[1] if path.suffix.lower() in PHOTO_SUFFIXES}
    used, columns = used_files(listing) | masks, set[str]().union(*read_columns(listing).values())
    tables = defaultdict(list)  # a workbook is listed once for each sheet
    for entry, _ in listing.annotations.tables:
        tables[entry.file].append(entry)
    files = by_name(folder)
    link_files({name: files[name] for name in as_they_are}, target)
    wanted = [name for name, path in files.items() if path in used and name not in as_they_are]
    for name in progress(wanted, "copying", unit="file"):
        if name in tables:
            content = pruned_table(folder, tables[name], layout, columns)
        elif (export := PER_PHOTO.get(files[name].suffix.lower())) in ("labelme", "voc"):
            encoding = next((each.encoding for each in layout.tables if each.export == export), "")
            content = _pruned_annotation(_stripped(files[name]), export, columns, encoding)
        else:
            content = _stripped(files[name])
        _write(target / name, content)
    copy = Listing(target, layout, listing.schema, listing.role)
    _check_same(listing, copy)
    return copy


def write_stripped(folder: Path, target: Path) -> Path:
    """Copy every file, with the photos as a study keeps them, so that the two can be compared."""
    for name, path in progress(by_name(folder).items(), "reading", unit="file"):
        _write(target / name, _stripped(path))
    return target


def link_files(files: Mapping[str, Path], target: Path) -> Path:
    """Gather files under `target` by these names, without taking more space if the drive has hard links."""
    for name, path in files.items():
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        try:
            os.link(path.resolve(), target / name)
        except OSError:
            shutil.copyfile(path, target / name)
    return target


def _pruned_annotation(content: bytes, export: str, columns: Collection[str], encoding: str) -> bytes:
    """The file without its unread fields. Of a damaged file, nothing is shared."""
    try:
        return pruned_export(content, export, columns, encoding)
    except MALFORMED:
        return b"This file was damaged. `mirnet check` on your own folder says how.\n"


def _stripped(path: Path) -> bytes:
    data, suffix = path.read_bytes(), path.suffix.lower()
    if suffix in PHOTO_SUFFIXES:
        return without_metadata(data)
    return without_embedded_photo(data) if suffix == ".json" else data


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def _check_same(original: Listing, copy: Listing) -> None:
    before, after = _said_of_each_photo(original), _said_of_each_photo(copy)
    if differing := [name for name in before if before[name] != after.get(name)]:
        raise MirnetError(
            f"Without its metadata and unread columns, the folder would say something else of {first_few(differing)}. "
            "Nothing was changed. Give each photo one row in a plain table, or use --in-place, which copies nothing."
        )


def _said_of_each_photo(listing: Listing) -> dict[str, object]:
    notes = listing.annotations
    columns: list[Any] = [*notes.facts.values(), *notes.covariates.values(), notes.truth.tolist()]
    return {
        file.name: (bool(file.mask), bool(file.box), [column[row] for column in columns])
        for row, file in enumerate(listing.files)
        if file.path.is_file()
    }
