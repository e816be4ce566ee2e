"""Joining a new batch to a source. No table is rewritten: the batch's own lies beside it, as labels.appended-1.csv."""

import re
from collections import defaultdict
from contextlib import suppress
from filecmp import cmp
from itertools import chain, count
from pathlib import Path, PurePosixPath

from mirnet_core.datasets.cells import plain
from mirnet_core.datasets.layout import Layout, TableFile
from mirnet_core.datasets.listing import APPENDED, expanded, photos_and_masks
from mirnet_core.datasets.tables import TABLE_SUFFIXES, read_table
from mirnet_core.errors import MirnetError, first_few
from mirnet_core.imaging.io import find_files


def joined(source: Path, batch: Path, layout: Layout, force: bool) -> dict[str, Path]:
    """Each file of the grown source by its name, with where it lies now. With `force`, the batch wins a clash."""
    try:
        photos_and_masks(batch, layout)
    except MirnetError as error:
        advice = "Arrange it like the source, or add it as a source with another name."
        raise MirnetError(f"--append: the source's layout does not fit this folder. {advice}\n{error}") from error
    files, new = (by_name(folder) for folder in (source, batch))
    entries = defaultdict(list)  # a workbook is listed for each sheet, and a table for each rater
    for table in expanded(layout, source).tables:
        if table.file in files and not re.search(APPENDED, table.file):
            entries[table.file].append(table)
    for first, tables in entries.items():
        name = first if first in new else ""
        if not name and len(entries) == 1:
            name = _renamed_table(batch, new, tables, layout)
        if not name:
            continue
        answers = _answers(batch, name, tables, layout)
        # A table that the new one repeats in full goes, as when the user has added rows to her sheet.
        for earlier in (first, *_appended(source, first)):
            if _answers(source, earlier, tables, layout) <= answers:
                del files[earlier]
        numbered = (f"{PurePosixPath(first).with_suffix('')}.appended-{n}{Path(name).suffix}" for n in count(1))
        free = next(each for each in chain([first], numbered) if each not in files)
        files[free] = new.pop(name)
    clashes = [name for name, path in new.items() if name in files and not cmp(path, files[name], shallow=False)]
    if clashes and not force:
        raise MirnetError(
            f"--append: the source has other files by these names: {first_few(clashes)}. Nothing was changed. "
            "Rename them, add the folder as a source with another name, or add --force to replace them."
        )
    return files | new


def with_appended_tables(layout: Layout, folder: Path) -> Layout:
    """The layout with just those appended tables that the folder holds, each read like the one beside which it lies."""
    tables = [each for each in layout.tables if not re.search(APPENDED, each.file) or (folder / each.file).exists()]
    listed = {table.file for table in tables}
    tables += [_as(table, name) for table in tables for name in _appended(folder, table.file) if name not in listed]
    return layout.model_copy(update={"tables": tuple(tables)})


def by_name(folder: Path) -> dict[str, Path]:
    """The files that a copy of the folder has. DVC refuses to track another project's DVC files."""
    files = [file for file in find_files(folder) if not file.name.endswith((".dvc", "dvc.yaml"))]
    return {file.relative_to(folder).as_posix(): file for file in files if file.is_file()}


def _appended(folder: Path, first: str) -> list[str]:
    if not (path := folder / first).is_file():
        return []
    found = [file for file in path.parent.iterdir() if re.fullmatch(rf"{re.escape(path.stem)}{APPENDED}.*", file.name)]
    return sorted(file.relative_to(folder).as_posix() for file in found)


def _as(table: TableFile, name: str) -> TableFile:
    return table.model_copy(update={"file": name})


def _renamed_table(batch: Path, files: dict[str, Path], tables: list[TableFile], layout: Layout) -> str:
    """The batch's table, where it is called otherwise than the source's. Empty if the batch has none."""
    found = []
    for name, path in files.items():
        if path.suffix.lower() in ({Path(tables[0].file).suffix} if tables[0].export else TABLE_SUFFIXES):
            with suppress(MirnetError):
                if _answers(batch, name, tables, layout):
                    found.append(name)
    if len(found) > 1:
        raise MirnetError(f"--append: {first_few(found)} could each be the table. Call one {tables[0].file}.")
    return found[0] if found else ""


def _answers(folder: Path, name: str, tables: list[TableFile], layout: Layout) -> set[tuple[object, ...]]:
    """What a table has an answer for: each filled cell, as its photo, rater, task and column."""
    answers: set[tuple[object, ...]] = set()
    for number, entry in enumerate(tables):
        keys = [entry.photo or layout.columns.photo, layout.columns.rater, layout.columns.task]
        table = read_table(folder, _as(entry, name), keys[0])
        places = [at for key in keys if key and (at := table.position(key)) is not None]
        for _, row in table.rows:
            key = number, *(plain(row[at]) for at in places)
            answers |= {(*key, plain(column)) for column, cell in zip(table.header, row, strict=False) if cell}
    return answers
