"""Which files are tables about the photos, and which columns give the photo, subject, split, fold, sex and age."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Literal

from mirnet_core.datasets import cells
from mirnet_core.datasets.autodetect import words
from mirnet_core.datasets.catalogue import Problem
from mirnet_core.datasets.cells import YES_NO, plain
from mirnet_core.datasets.layout import TableFile
from mirnet_core.datasets.listing import Name, PhotoFinder
from mirnet_core.datasets.tables import HEADER_ROWS, Sheet, Table, read_sheets, table_below
from mirnet_core.errors import MirnetError

_SAMPLE = 300  # rows that choose the photo column
_MATCHES: tuple[Literal["name", "folder", "prefix"], ...] = ("name", "folder", "prefix")

Cells = Counter[str]  # how often each text stands in a column


@dataclass(frozen=True)
class Found:
    """A table about the photos, with the photos that each of its rows names."""

    file: TableFile
    table: Table  # only its rows that name a photo
    photos: list[list[int]]  # for each of those rows


def find_tables(folder: Path, files: list[str], finder: PhotoFinder) -> tuple[list[Found], list[Problem]]:
    """Find the tables about the photos, and the column of each that names the photo.

    A table that cannot be used is fatal if no other is found, since the labels are then probably in it.
    """
    tables, failures, unrelated = [], [], []
    for name in files:
        is_table = not name.lower().endswith(".txt")  # a text file may be anything
        try:
            found = list(_tables_in(folder, TableFile(file=name), finder))
            if not found and not is_table:
                found = list(_tables_in(folder, TableFile(file=name, separator=" "), finder))
        except MirnetError as error:
            failures += [str(error)] if is_table or words.CLASS_COLUMN.within(name) else []
            continue
        tables += found
        unrelated += [name] if is_table and not found else []
    problems = [Problem("table", message, fatal=not tables) for message in failures]
    for name in unrelated:
        message = f"{name}: not read, since none of its columns names the photos, such as {finder.names[0]}."
        problems.append(Problem("unread_file", message))
    return _with_splits(tables), problems


def find_facts(columns: Mapping[str, Cells], tables: list[Found]) -> dict[str, str]:
    """The first column for each of subject, split, fold, sex and age. Any other of that kind is no label either."""
    facts: dict[str, str] = {}
    for name, counts in columns.items():
        if fact := fact_in(name, counts):
            facts.setdefault(fact, name)
    repeating = (name for name in columns if words.ID_COLUMN.are(name) and _repeats_among_photos(name, tables))
    shared = (found.file.photo for found in tables if found.file.match != "name")
    if subject := next(shared, "") or facts.get("subject") or next(repeating, ""):
        facts["subject"] = subject
    return facts


def fact_in(name: str, counts: Cells) -> str:
    values = {cells.plain(cell) for cell in counts if cells.identifier(cell)}
    if not values:
        return ""
    if all(words.split_in(value) for value in values) or (_is_flag(name) and values <= cells.YES_NO.keys()):
        return "split"
    if words.FOLD_COLUMN.are(name) or (words.SPLIT_COLUMN.are(name) and all(value.isdigit() for value in values)):
        return "fold"
    if words.SPLIT_COLUMN.are(name) or 2 * sum(value in cells.SPLITS for value in values) > len(values):
        return "split"
    if words.SEX_COLUMN.are(name) or set(map(cells.sex, values)) == {"female", "male"}:
        return "sex"
    if words.AGE_COLUMN.are(name):
        return "age"
    return "subject" if words.SUBJECT_COLUMN.are(name) and not values <= cells.YES_NO.keys() else ""


def split_words(name: str, counts: Cells) -> dict[str, str]:
    """The layout's `splits`, for cells such as train_set, or the 1 and 0 of a column called is_test."""
    if _is_flag(name) and set(map(cells.plain, filter(None, counts))) <= cells.YES_NO.keys():
        named = words.split_in(name)
        sides = ("test", "train") if named == "train" else ("train", named)
        return {cell: sides[cells.YES_NO[cells.plain(cell)]] for cell in counts if cell}
    own = [cell for cell in counts if cell and cells.plain(cell) not in cells.SPLITS]
    return {cell: words.split_in(cell) for cell in own if words.split_in(cell) or not cells.identifier(cell)}


def _tables_in(folder: Path, file: TableFile, finder: PhotoFinder) -> Iterator[Found]:
    sheets = read_sheets(folder, file)
    for sheet in sheets:
        choices = (
            found
            for match in _MATCHES
            if (found := _best_table(sheet, file.model_copy(update={"match": match}), finder))
        )
        if found := next(choices, None):
            named = found.file.model_copy(update={"sheet": sheet.name if len(sheets) > 1 else ""})
            yield Found(named, found.table, found.photos)


def _best_table(sheet: Sheet, file: TableFile, finder: PhotoFinder) -> Found | None:
    sample = sheet.rows[:HEADER_ROWS] + sheet.rows[HEADER_ROWS :: max(1, len(sheet.rows) // _SAMPLE)]
    ranked = []
    for column in range(max((len(row) for _, row in sample), default=0)):
        cells = [row[column] if column < len(row) else "" for _, row in sample]
        matches = finder.find(cells, file.match)
        files = sum(bool(Name.parse(cell).suffix) for cell in cells)
        if not any(matches) and (2 * files < len(cells) or file.match != "name"):
            continue
        header_row = _header_row(
            sheet,
            column,
            [bool(found) or bool(Name.parse(cell).suffix) for found, cell in zip(matches, cells, strict=True)],
        )
        name = "" if header_row is None else cells[header_row]
        named = len({tuple(found) for found in matches if found})
        reached = len({photo for found in matches for photo in found})
        rank = _rank(name, 2 * files >= len(cells) - 1, file.match)
        rows = len(cells) - (0 if header_row is None else header_row + 1)
        # Numbers name photos by chance too, so without a telling header most must fit.
        if rank >= 3 or (rank >= 0 and (2 * named > rows or (rank and 2 * reached > len(finder.names)))):
            ranked.append((named, rank, column, header_row))
    if not ranked:
        return None
    most = max(named for named, *_ in ranked)
    _, _, column, header_row = max(ranked, key=lambda each: (2 * each[0] >= most, each[1], each[0], -each[2]))
    return _found(sheet, file, column, header_row, finder)


def _rank(header: str, has_extensions: bool, match: str) -> int:
    """How strongly a column claims to name the photos. Below 0, it cannot."""
    if match != "name":
        return 2 if words.SUBJECT_COLUMN.are(header) or words.ID_COLUMN.within(header) else -1
    if words.MASK.within(header) or words.AGE_COLUMN.are(header):
        return 0 if has_extensions else -1
    if has_extensions:
        return 4 + words.FILE_COLUMN.within(header)
    if words.FILE_COLUMN.within(header):
        return 3
    if words.ID_COLUMN.within(header) or words.SUBJECT_COLUMN.are(header):
        return 2
    return 0 if not header or words.ROW_NUMBER.are(header) else 1


def _header_row(sheet: Sheet, column: int, is_data: list[bool]) -> int | None:
    """The row with the most words above the first that names a photo. None if the table has no header."""
    above = [cells for _, cells in sheet.rows[: min(is_data.index(True), HEADER_ROWS)]]

    def score(at: int) -> tuple[int, int]:
        cells = above[at]
        is_name = column < len(cells) and (
            words.FILE_COLUMN.within(cells[column]) or words.ID_COLUMN.within(cells[column])
        )
        return len(
            {cell for cell in cells if cell and plain(cell) not in YES_NO and not cell[0].isdigit()}
        ) + is_name, is_name

    best = max((at for at, cells in enumerate(above) if column < len(cells)), key=score, default=None)
    return None if best is None or not score(best)[0] else best


def _found(sheet: Sheet, file: TableFile, column: int, header_row: int | None, finder: PhotoFinder) -> Found:
    rows = sheet.rows
    if header_row is None:
        width = max(len(cells) for _, cells in rows)
        names = ["photo" if at == column else "class" if width == 2 else f"column_{at + 1}" for at in range(width)]
        file, rows = file.model_copy(update={"header": tuple(names)}), [(0, names), *rows]
    table = table_below(rows, header_row or 0, file.file)
    matches = finder.find([cells[column] for _, cells in table.rows], file.match)
    about_photos = [row for row, found in zip(table.rows, matches, strict=True) if found]
    return Found(
        file.model_copy(update={"photo": table.header[column]}),
        Table(table.origin, table.header, about_photos),
        [found for found in matches if found],
    )


def _with_splits(tables: list[Found]) -> list[Found]:
    """Read train.csv, val_fold2.csv or a sheet called Test as the user's own split."""
    result = []
    for found in tables:
        path = PurePosixPath(found.file.file)
        names = [found.file.sheet, path.stem, *path.parts[-2::-1]]
        split = next(filter(None, map(words.split_in, names)), "")
        fold = next((fold for fold in map(words.fold_in, names) if fold is not None), None)
        update = {"split": split} if fold is None or split in ("train", "test") else {"fold": fold}
        result.append(Found(found.file.model_copy(update=update), found.table, found.photos))
    return result


def _is_flag(name: str) -> bool:
    return cells.plain(name).removeprefix("is_").removeprefix("in_").removesuffix("_set") in cells.SPLITS


def _repeats_among_photos(name: str, tables: list[Found]) -> bool:
    """An id that several photos share is their subject's. One that never repeats may only number the rows."""
    for found in tables:
        if name in found.table.header:
            at = found.table.header.index(name)
            pairs = {
                (row[at], tuple(photos))
                for (_, row), photos in zip(found.table.rows, found.photos, strict=True)
                if row[at]
            }
            if 1 < len({cell for cell, _ in pairs}) < len(pairs):
                return True
    return False
