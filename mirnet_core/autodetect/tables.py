"""Finding the tables about the photos: which files they are, where each header is, and which column names the photo."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Any, Literal, Self

from mirnet_core.autodetect import words
from mirnet_core.autodetect.encodings import encoding_of, note_encoding
from mirnet_core.autodetect.survey import UNKNOWN_FORM, Survey
from mirnet_core.datasets.catalogue import Problem
from mirnet_core.datasets.cells import YES_NO, checkbox_in, plain
from mirnet_core.datasets.export_rows import SHAPES
from mirnet_core.datasets.exports import EXPORTS, identify_export
from mirnet_core.datasets.layout import TableFile
from mirnet_core.datasets.names import Name, PhotoFinder
from mirnet_core.datasets.tables import (
    HEADER_ROWS,
    TABLE_SUFFIXES,
    Sheet,
    Table,
    header_at,
    read_sheets,
    table_below,
    with_row_names,
    without_unopened_forms,
)
from mirnet_core.errors import MirnetError

_SAMPLE = 300  # rows that choose the photo column
_MATCHES: tuple[Literal["name", "folder", "prefix"], ...] = ("name", "folder", "prefix")
_DEEPLY_NESTED = re.compile(r'\[[\[{]|\{.*?": (?:\{|\[[\[{])')
_EXPORT = "Export shapes as COCO, and labels as CSV."
_MAY_BE_ANYTHING = (".txt", ".json", ".jsonl", ".lst", ".list")
SUFFIXES = TABLE_SUFFIXES | {suffix for each in EXPORTS.values() if not each.per_photo for suffix in each.suffixes}


@dataclass(frozen=True)
class Found:
    """A table about the photos, with the photos that each of its rows names."""

    file: TableFile
    table: Table  # only its rows that name a photo
    photos: list[list[int]]  # for each of those rows
    lower: dict[str, str] = field(default_factory=dict)  # in a header of two rows, each name without its heading
    photo_columns: tuple[str, ...] = ()  # if a row names several photos. The table is found once for each
    task_data: frozenset[str] = frozenset()  # the columns that came with an export's tasks, and are no answers

    @property
    def title(self) -> str:
        return " ".join(filter(None, [self.file.file, self.file.sheet]))

    @property
    def names(self) -> list[str]:
        """Its sheet, its file and its folders, the nearest first."""
        path = PurePosixPath(self.file.file)
        return [self.file.sheet, path.stem, *path.parts[-2::-1]]

    @property
    def has_shapes(self) -> bool:
        return bool(self.file.export) and SHAPES in self.table.header

    @property
    def reached(self) -> set[int]:
        return {photo for photos in self.photos for photo in photos}

    def cells(self, column: str) -> list[tuple[int, str]]:
        """Each cell of a column, with the first photo that its row names. Empty if there is no such column."""
        names = list(map(plain, self.table.header))  # another table may spell it otherwise
        if plain(column) not in names:
            return []
        at = names.index(plain(column))
        return [(photos[0], row[at]) for photos, (_, row) in zip(self.photos, self.table.rows, strict=True)]

    def part(self, columns: Mapping[str, str]) -> Self:
        """Only these columns, each under a new name."""
        positions = [self.table.header.index(name) for name in columns.values()]
        rows = [(number, [row[at] for at in positions]) for number, row in self.table.rows]
        return replace(self, table=Table(self.table.origin, list(columns), rows))

    def renamed(self, columns: dict[str, str]) -> Self:
        """Only these columns, each under a new name, which the layout records."""
        return self.part(columns).with_keys(columns=columns)

    def without(self, columns: Collection[str]) -> Self:
        return self.part({name: name for name in self.table.header if name not in columns})

    def with_keys(self, **keys: Any) -> Self:
        return replace(self, file=self.file.model_copy(update=keys))


def find_tables(files: list[Path], finder: PhotoFinder, survey: Survey) -> list[Found]:
    """Find the tables about the photos, and the column of each that names the photo.

    A table that cannot be used is fatal if no other is found, since the labels are then probably in it.
    """
    tables, failures = list[Found](), []
    for path in files:
        name, is_table = path.relative_to(survey.folder).as_posix(), path.suffix.lower() not in _MAY_BE_ANYTHING
        encoding = encoding_of([path], survey)
        try:
            found = first_reading(survey.folder, name, finder, encoding)
        except MirnetError as error:
            survey.leave([path], str(error).partition(": ")[2])
            is_export = identify_export(path, encoding) not in (None, "json", "list")
            if is_table or is_export or words.CLASS_COLUMN.within(name) or words.MASK.within(name):
                failures.append(str(error))
            continue
        if any(map(_is_unknown_export, found)):
            survey.warn_of([path], f"it is a nested JSON of no known tool. {_EXPORT}", UNKNOWN_FORM)
        elif found and (is_table or not all(_fits_by_chance(each, finder) for each in found)):
            note_encoding([path], encoding, survey, found[0].table.header)
            tables += found
        elif is_table or found or path.suffix.lower() != ".txt":
            survey.warn_of([path], f"none of its columns names the photos, such as {finder.names[0]}")
        else:
            survey.leave([path], "a text that is no table of the photos")
    survey.problems += [Problem("table", message, fatal=not tables) for message in failures]
    for each in tables:
        _note_reading(each, finder, survey)
    return tables


def tables_in(folder: Path, file: TableFile, finder: PhotoFinder, ignore: Collection[str] = ()) -> Iterator[Found]:
    """Each sheet of a file that names the photos: by their own names if it can, or else by folders or prefixes."""
    sheets = [sheet for sheet in read_sheets(folder, file, ignore) if not sheet.hidden]
    for sheet in sheets:
        row_names = not file.export and _has_row_names(sheet, file.separator, finder)
        sheet = replace(sheet, rows=with_row_names(sheet.rows)) if row_names else sheet
        readings = (file.model_copy(update={"match": match, "row_names": row_names}) for match in _MATCHES)
        choices = (_best_table(sheet, reading, finder) for reading in readings)
        for found in next(filter(None, choices), []):
            found = replace(found, task_data=frozenset(sheet.records[0].task_data if sheet.records else ()))
            found = found.without(sheet.spare) if sheet.spare else found
            yield found.with_keys(sheet=sheet.name if len(sheets) > 1 else "")


def cells_in(tables: list[Found], column: str) -> list[tuple[int, str]]:
    """A column's filled cells from all tables, each with its photo."""
    return [(photo, cell) for found in tables for photo, cell in found.cells(column) if cell]


def first_reading(folder: Path, name: str, finder: PhotoFinder, encoding: str = "") -> list[Found]:
    """The file as a tool's export, as a table, or as words between spaces: the first that names any photo."""
    if export := identify_export(folder / name, encoding):
        try:
            return list(tables_in(folder, TableFile(file=name, export=export, encoding=encoding), finder))
        except MirnetError:
            if export != "list":  # a list with a header is a table
                raise
    found = list(tables_in(folder, TableFile(file=name, encoding=encoding), finder))
    if not any(each.photos for each in found) and not name.lower().endswith((".xlsx", ".xlsm")):
        with suppress(MirnetError):  # prose has quotes that are never closed
            spaced = list(tables_in(folder, TableFile(file=name, separator=" ", encoding=encoding), finder))
            return spaced if any(each.photos for each in spaced) else found
    return found


def _is_unknown_export(found: Found) -> bool:
    """Whether this is JSON whose rows have lists of objects or of points, or objects within objects."""
    nested = sum(any(map(_DEEPLY_NESTED.match, row)) for _, row in found.table.rows)
    return found.file.export == "json" and nested >= max(2, len(found.table.rows) / 5)


def _is_id_column(column: str) -> bool:
    return words.ID_COLUMN.within(column) or words.SUBJECT_COLUMN.are(column) or words.RECORD_COLUMN.are(column)


def _has_row_names(sheet: Sheet, separator: str, finder: PhotoFinder) -> bool:
    """Whether every row has a cell more than the header, and it is the first column that lacks a name."""
    rows = [row for _, row in sheet.rows]
    rows = rows[1:] if rows and "".join(rows[0]).isdecimal() else rows
    if len(rows) < 3:
        return False
    header = rows[0][:-1] if separator == " " and not rows[0][-1] else rows[0]  # a space may end the line
    if not all(header) or {len(row) - 1 for row in rows[1:]} != {len(header)} or not any(row[-1] for row in rows[1:]):
        return False
    if any(finder.find(header)):
        return False
    # Else it may be the last column that has no name.
    if (at := next((at for at, name in enumerate(header) if words.FILE_COLUMN.within(name)), None)) is not None:
        return bool(Name.parse(rows[1][at + 1]).suffix) and not Name.parse(rows[1][at]).suffix
    is_id = _is_id_column(header[0]) or words.PHOTO.within(header[0])
    return not is_id and any(finder.find([row[0] for row in rows[1:]]))


def _fits_by_chance(found: Found, finder: PhotoFinder) -> bool:
    """Whether this is a numbered list of classes, such as "0 red", which seems to name photos that are numbered."""
    numbered = all(cell.isdecimal() for _, cell in found.cells(found.file.photo))
    is_bare = len(found.file.header) > 1 and not words.split_in(found.file.file) and words.fold_in(found.title) is None
    return not found.photos or (numbered and is_bare and 2 * len(found.reached) <= len(finder.names))


def _note_reading(found: Found, finder: PhotoFinder, survey: Survey) -> None:
    title, header = found.title, found.table.header
    for photo, cell in found.cells(found.file.photo) if found.file.match == "name" else ():
        if plain(Name.parse(cell).stem) != plain(Name.parse(finder.names[photo]).stem):
            survey.guess(f'{title}: a tool changed the names, so "{cell}" is taken as {finder.names[photo]}.')
            break
    if found.file.row_names:
        survey.guess(f"{title}: the header is one cell short, so the first column is taken to have no name.")
    edges = [name for name in header if words.COORDINATE.are(name) and len(name) > 1]
    if not found.has_shapes and (len(edges) > 1 or "bbox" in map(plain, edges)):
        advice = "Save it as a CSV file with the columns filename,xmin,ymin,xmax,ymax,class."
        survey.problems.append(Problem(UNKNOWN_FORM, f"{title}: its boxes are not read. {advice}"))


def _best_table(sheet: Sheet, file: TableFile, finder: PhotoFinder) -> list[Found]:
    """The sheet by the column that best names the photos, and by each further column that names other photos."""
    sample = sheet.rows[:HEADER_ROWS] + sheet.rows[HEADER_ROWS :: max(1, len(sheet.rows) // _SAMPLE)]
    ranked = []
    for column in range(max((len(row) for _, row in sample), default=0)):
        cells = [row[column] if column < len(row) else "" for _, row in sample]
        matches = finder.find(cells, file.match)
        files = sum(bool(Name.parse(cell).suffix) for cell in cells)
        if not any(matches) and (2 * files < len(cells) or file.match != "name"):
            continue
        is_data = [bool(found) or bool(Name.parse(cell).suffix) for found, cell in zip(matches, cells, strict=True)]
        header_row, depth = (0, 1) if file.export else _header(sheet, column, is_data)
        name = "" if header_row is None else header_at(sheet.rows, header_row, depth)[column]
        named = len({tuple(found) for found in matches if found})
        reached = len({photo for found in matches for photo in found})
        rank = _rank(name, 2 * files >= len(cells) - 1, file.match)
        rows = len(cells) - (0 if header_row is None else header_row + depth)
        # Numbers name photos by chance too, so without a telling header most must fit.
        telling = rank or not any(cell.isdecimal() for cell, found in zip(cells, matches, strict=True) if found)
        if rank >= 3 or (rank >= 0 and (2 * named > rows or (telling and 2 * reached > len(finder.names)))):
            ranked.append((named, rank, column, header_row, depth))
    if not ranked:
        return []
    most = max(named for named, *_ in ranked)
    *_, column, header_row, depth = max(ranked, key=lambda each: (2 * each[0] >= most, each[1], each[0], -each[2]))
    file = file.model_copy(update={"header_rows": depth})
    tables = [_by_photo_column(sheet, file, column, header_row, finder)]
    for named, rank, other, *_ in ranked:
        if named and rank >= 3 and other != column and header_row is not None:
            further = _by_photo_column(sheet, file, other, header_row, finder)
            if all(further.reached.isdisjoint(each.reached) for each in tables):
                tables.append(further)
    names = tuple(each.file.photo for each in tables)
    return [replace(each, photo_columns=names) for each in tables] if tables[1:] else tables


def _rank(header: str, has_extensions: bool, match: str) -> int:
    """How strongly a column claims to name the photos. Below 0, it cannot."""
    if match != "name":
        return 2 if _is_id_column(header) else -1
    if words.MASK.within(header) or words.AGE_COLUMN.are(header):
        return 0 if has_extensions else -1
    if has_extensions:
        return 4 + words.FILE_COLUMN.within(header)
    if words.FILE_COLUMN.within(header):
        return 3
    if _is_id_column(header):
        return 2
    return 0 if not header or words.ROW_NUMBER.are(header) else 1


def _header(sheet: Sheet, column: int, is_data: list[bool]) -> tuple[int | None, int]:
    """The row with the most words above the first that names a photo, or None, and how many rows the header has."""
    above = [cells for _, cells in sheet.rows[: min(is_data.index(True), HEADER_ROWS)]]

    def score(at: int) -> tuple[int, int]:
        cells = above[at]
        is_name = words.FILE_COLUMN.within(cells[column]) or words.ID_COLUMN.within(cells[column])
        names = {cell for cell in cells if cell and plain(cell) not in YES_NO and not cell[0].isdigit()}
        return len(names) + is_name, is_name

    best = max((at for at, cells in enumerate(above) if column < len(cells)), key=score, default=None)
    if best is None or not score(best)[0]:
        return None, 1
    pairs = (at for at in (best, best - 1) if 0 <= at < len(above) - 1 and _are_two_rows(sheet, at, column))
    return next(((at, 2) for at in pairs), (best, 1))


def _are_two_rows(sheet: Sheet, at: int, column: int) -> bool:
    """Whether row `at` holds headings over the next row's names. A title, with one cell on the left, does not."""
    upper, lower, joined = sheet.rows[at][1], sheet.rows[at + 1][1], header_at(sheet.rows, at, 2)
    if not any(upper[1:]) or any(plain(cell) in YES_NO or cell[:1].isdigit() for cell in lower):
        return False
    distinct = [len(set(cells) - {""}) for cells in (upper, lower, joined)]
    beside = column < min(len(upper), len(lower)) and upper[column] and lower[column] in ("", upper[column])
    return distinct[2] > distinct[0] and bool(beside or distinct[2] > distinct[1])


def _by_photo_column(sheet: Sheet, file: TableFile, column: int, header_row: int | None, finder: PhotoFinder) -> Found:
    rows = sheet.rows
    if header_row is None:
        width = max(len(cells) for _, cells in rows)
        names = ["photo" if at == column else "class" if width == 2 else f"column_{at + 1}" for at in range(width)]
        file, rows = file.model_copy(update={"header": tuple(names)}), [(0, names), *rows]
    table = table_below(rows, header_row or 0, file.file, file.header_rows)
    if any(map(checkbox_in, table.header)) and any(map(words.REDCAP.are, table.header)):
        file, table = file.model_copy(update={"redcap": True}), without_unopened_forms(table, table.header[column])
    matches = finder.find([cells[column] for _, cells in table.rows], file.match)
    if file.match == "name":
        matches = [_nearest_namesakes(file, found, finder) if len(found) > 1 else found for found in matches]
    about_photos = [row for row, found in zip(table.rows, matches, strict=True) if found]
    return Found(
        file.model_copy(update={"photo": table.header[column]}),
        Table(table.origin, table.header, about_photos),
        [found for found in matches if found],
        dict(zip(table.header, rows[(header_row or 0) + 1][1], strict=False)) if file.header_rows == 2 else {},
    )


def _nearest_namesakes(file: TableFile, namesakes: list[int], finder: PhotoFinder) -> list[int]:
    """The namesakes that share most folders with the table, as where each patient's folder has a 1.jpg and a table."""
    own = set(Name.parse(file.file).folders)
    shared = {photo: len(own.intersection(Name.parse(finder.names[photo]).folders)) for photo in namesakes}
    most = max(shared.values())
    return [photo for photo in namesakes if shared[photo] == most]
