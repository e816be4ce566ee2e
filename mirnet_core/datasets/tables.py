"""Spreadsheets, delimited text and the exports of annotation tools, as rows of text cells."""

import csv
import datetime
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache
from io import BytesIO, StringIO
from itertools import compress, count, islice, zip_longest
from pathlib import Path, PurePosixPath
from typing import Any
from zipfile import ZipFile

from mirnet_core.datasets.cells import YES_NO, checkbox_in, plain
from mirnet_core.datasets.export_rows import export_rows
from mirnet_core.datasets.exports import EXPORTS, BadExport, read_export
from mirnet_core.datasets.layout import TableFile
from mirnet_core.datasets.listing import files_in, relative
from mirnet_core.datasets.shapes import Markup
from mirnet_core.datasets.text import decode_text
from mirnet_core.errors import MirnetError, suggest
from mirnet_core.labels.table import NO

TABLE_SUFFIXES = frozenset({".csv", ".tsv", ".tab", ".txt", ".xlsx", ".xlsm", ".xls", ".ods"})
MAX_BYTES = 50_000_000
MAX_UNPACKED_BYTES = 4 * MAX_BYTES
MAX_ROWS = 200_000
MAX_COLUMNS = 2_000
MAX_WORKBOOK_CELLS = 2_000_000
HEADER_ROWS = 50  # the header lies among so many first rows that are not empty
_PADDING = 8  # empty columns that are kept, since they tell how a header fits its rows
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f\x1a\0"))
UNNAMED = "unnamed"
_FORM_STATUS = re.compile(r"(?:.*_)?complete\??(?:\.\d+)?")  # the column that ends each of REDCap's forms
_NO_ANSWER = re.compile(r"redcap_.*|event_name|repeat_inst.*|data_access_group|survey_.*|.*_timestamp|(?:.*_)?id")
_END = "endofthetable"  # letters alone, so that no separator splits it

Row = tuple[int, list[str]]  # its number as a spreadsheet shows it, and its cells


@dataclass(frozen=True)
class Sheet:
    name: str  # empty for a text file
    rows: list[Row]  # without the empty ones
    hidden: bool = False
    files: dict[int, str] = field(default_factory=dict)  # by row, where each row is a file
    unread: dict[str, str] = field(default_factory=dict)  # such files that gave no row, with the reason
    records: list[Markup] = field(default_factory=list)  # of an export, with its `clashing` and `spare` columns
    clashing: set[str] = field(default_factory=set)
    spare: set[str] = field(default_factory=set)


@dataclass(frozen=True)
class Table:
    origin: str
    header: list[str]
    rows: list[Row]
    above: list[Row] = field(default_factory=list)  # a title, or whatever else precedes the header
    sheet: Sheet = Sheet("", [])
    other_sheets: tuple[str, ...] = ()

    def position(self, column: str) -> int | None:
        found = [index for index, name in enumerate(self.header) if plain(name) == plain(column)]
        if len(found) > 1:
            raise MirnetError(f'{self.origin}: {len(found)} columns are called "{column}". Rename all but one.')
        return found[0] if found else None


def read_table(folder: Path, file: TableFile, photo_column: str, ignore: Collection[str] = ()) -> Table:
    """The rows below the header, which is the fullest of the first rows that name `photo_column`."""
    every = read_sheets(folder, file, ignore)
    sheets = [each for each in every if not each.hidden]
    origin = f'{file.file}, sheet "{file.sheet}"' if file.sheet else file.file
    if file.sheet:
        names = [each.name for each in sheets if each.name]
        sheets = [each for each in sheets if plain(each.name) == plain(file.sheet)]
        if not sheets:
            hint = suggest(file.sheet, names) if names else "Only a workbook has sheets."
            raise MirnetError(f'{file.file}: no sheet is called "{file.sheet}". {hint}')
    for each in sheets:
        rows = [(0, list(file.header)), *each.rows] if file.header else each.rows
        rows = with_row_names(rows) if file.row_names else rows
        depth = 1 if file.header or file.export else HEADER_ROWS
        top = [header_at(rows, at, file.header_rows) for at in range(min(depth, len(rows)))]
        if headers := [at for at, cells in enumerate(top) if plain(photo_column) in map(plain, _named(cells))]:
            table = table_below(rows, max(headers, key=lambda at: len(set(top[at]) - {""})), origin, file.header_rows)
            others = tuple(other.name for other in every if other is not each and other.rows)
            table = without_unopened_forms(table, photo_column) if file.redcap else table
            return replace(table, sheet=each, other_sheets=others)
    seen = list(file.header) or [cell for each in sheets for _, cells in each.rows[:2] for cell in cells if cell]
    hint = suggest(photo_column, seen[:30]) if seen else "The table is empty."
    raise MirnetError(f'{origin}: no column is called "{photo_column}". {hint}')


def without_unopened_forms(table: Table, photo_column: str) -> Table:
    """REDCap exports a form that nobody opened as incomplete, with every box unchecked. Empty those boxes."""
    rows, names, start = [(number, list(row)) for number, row in table.rows], list(map(plain, table.header)), 1
    for end in (at for at, name in enumerate(names) if _FORM_STATUS.fullmatch(name)):
        form = [
            at for at in range(start, end) if names[at] != plain(photo_column) and not _NO_ANSWER.fullmatch(names[at])
        ]
        boxes, start = [at for at in form if checkbox_in(table.header[at])], end + 1
        for _, row in rows:
            answered = any(row[at] and (at not in boxes or YES_NO.get(plain(row[at])) != NO) for at in form)
            if not answered and plain(row[end]) in ("", "0", "incomplete"):
                row[:] = ["" if at in boxes else cell for at, cell in enumerate(row)]
    return replace(table, rows=rows)


def with_row_names(rows: list[Row]) -> list[Row]:
    """Move the header one cell to the right. It is the first row that is more than a count."""
    header = next((number for number, cells in rows if not "".join(cells).isdecimal()), 0)
    return [(number, ["", *cells] if number == header else cells) for number, cells in rows]


def table_below(rows: list[Row], header_row: int, origin: str, header_rows: int = 1) -> Table:
    header, end = header_at(rows, header_row, header_rows), header_row + header_rows
    repeated = [header, *(cells for _, cells in rows[header_row:end])]  # joined files repeat their header
    below = [(number, cells + [""] * (len(header) - len(cells))) for number, cells in rows[end:]]
    return Table(origin, _named(header), [row for row in below if row[1] not in repeated], rows[:header_row])


def header_at(rows: list[Row], at: int, header_rows: int) -> list[str]:
    """The columns' names. In a header of two rows, a heading also covers the empty cells to its right."""
    if header_rows == 1 or at + 1 == len(rows):
        return rows[at][1]
    names, heading = [], ""
    for upper, lower in zip_longest(rows[at][1], rows[at + 1][1], fillvalue=""):
        if lower in ("", upper):
            name, heading = upper, ""
        else:
            heading = upper or heading
            name = f"{heading}{' ' if heading[-1:].isascii() or lower[0].isascii() else ''}{lower}".strip()
        names.append(name)
    return names


def _named(header: list[str]) -> list[str]:
    """Give each unnamed column a name. pandas and R leave the index so, and it may hold the file names."""
    return [name or f"{UNNAMED} {number}" for number, name in enumerate(header, 1)]


def read_sheets(folder: Path, file: TableFile, ignore: Collection[str] = ()) -> list[Sheet]:
    if file.export:
        return [_read_export(folder, file, ignore)]
    path, origin = folder / file.file, file.file
    try:
        if path.stat().st_size > MAX_BYTES:
            raise MirnetError(f"{origin}: over the limit of {MAX_BYTES // 10**6} MB. Keep only the columns in use.")
        data = path.read_bytes()
    except OSError as error:
        raise MirnetError(f"{origin}: {error.strerror}. Check the layout's tables.") from error
    if data.startswith(b"version https://git-lfs"):
        raise MirnetError(f"{origin}: this is a Git LFS pointer. Fetch the real file with `git lfs pull`.")
    if data.startswith(b"\xd0\xcf\x11\xe0") or path.suffix.lower() == ".ods":
        raise MirnetError(f"{origin}: an .xls, .ods or password-protected workbook. Save it as plain .xlsx or .csv.")
    if data.startswith(b"PK\x03\x04"):
        return list(_read_workbook(data, origin))
    text = decode_text(data, file.encoding)
    if text is None:
        encoding = file.encoding or "UTF-8"
        raise MirnetError(f"{origin}: not text in {encoding}. Save it as CSV UTF-8, or name its encoding.")
    return [Sheet("", _split_text(text, file.separator, origin))]


def _read_export(folder: Path, file: TableFile, ignore: Collection[str]) -> Sheet:
    """An export as a sheet, with a row for each record. Fields that differ only in case or spaces are one column."""
    export, records, unread = EXPORTS[file.export], list[Markup](), {}
    if export.per_photo:
        for path, name in files_in(folder, file.file, export.suffixes, ignore).items():
            try:
                photo = str(PurePosixPath(name).with_suffix(""))
                records += [replace(record, photo=photo) for record in read_export(path, file.export, file.encoding)]
            except BadExport as error:
                unread[relative(path, folder)] = error.reason
    else:
        try:
            records = read_export(folder / file.file, file.export, file.encoding)
        except BadExport as error:
            raise MirnetError(f"{file.file}: {error.reason}") from error
    found, spellings = export_rows(records), dict[str, str]()
    rows = [{spellings.setdefault(plain(name), name): cell for name, cell in row.items()} for row in found.rows]
    header = list(spellings.values())
    _check_size(len(rows), len(header), file.file)
    lines = [header, *([row.get(name, "") for name in header] for row in rows)]
    numbered = [(number, list(map(_text, line))) for number, line in enumerate(lines)]
    files = {number: relative(record.path, folder) for number, record in enumerate(records, 1) if export.per_photo}
    return Sheet("", numbered, False, files, unread, records, found.clashing, found.spare)


def _split_text(text: str, separator: str, origin: str) -> list[Row]:
    def lines(delimiter: str) -> Iterator[list[str]]:
        # The added line ends up in a cell if a quote is never closed.
        return csv.reader(StringIO(f"{text}\n{_END}", newline=None), delimiter=delimiter, skipinitialspace=True)

    def rows_split(delimiter: str) -> int:
        return sum(len(cells) > 1 for cells in islice(lines(delimiter), 200))

    try:
        # A comma loses ties, since it also stands within the cells of the other kinds.
        *rows, (number, last) = _filled(lines(separator or max("\t;,|，", key=rows_split)), origin)
    except csv.Error as error:
        raise MirnetError(f"{origin}: not a readable table ({error}). Look for a quote that is not closed.") from error
    if last != [_END]:
        raise MirnetError(f"{origin}, row {number}: a quote is never closed. Close or remove it.")
    return rows


@lru_cache(maxsize=2)  # parsing is slow, and a command reads a workbook to draft its layout, and then by it
def _read_workbook(data: bytes, origin: str) -> list[Sheet]:
    try:
        with ZipFile(BytesIO(data)) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise MirnetError(f"{origin}: unpacks to over the limit of {MAX_UNPACKED_BYTES // 10**6} MB.")
            sheets = [archive.read(name) for name in archive.namelist() if name.startswith("xl/worksheets/")]
        if sum(sheet.count(b"</c>") for sheet in sheets) > MAX_WORKBOOK_CELLS:
            raise MirnetError(f"{origin}: over the limit of {MAX_WORKBOOK_CELLS:,} cells a workbook. Save it as CSV.")
        for sheet in sheets:
            _check_size(sheet.count(b"</c></row>"), 0, origin)
        has_formulas = any(re.search(rb"<(\w+:)?f[ >]", sheet) for sheet in sheets)
        return [
            Sheet(name, _filled(rows, origin), hidden)
            for name, rows, hidden in _workbook_cells(data, origin, has_formulas)
        ]
    except MirnetError:
        raise
    except Exception as error:  # openpyxl passes on the errors of zip and XML readers
        raise MirnetError(f"{origin}: not a readable workbook ({error}). Save it again as .xlsx or .csv.") from error


def _filled(lines: Iterable[Iterable[object]], origin: str) -> list[Row]:
    """The lines that are not empty, each with its number and its cells as text."""
    rows: list[Row] = []
    width = 0  # up to the last filled cell
    for number, line in enumerate(lines, 1):
        cells = ["" if cell in ("", None) else _text(cell) for cell in line]
        if any(cells):
            width = max(compress(count(1), cells)) if any(cells[width:]) else width
            rows.append((number, cells[: MAX_COLUMNS + 1]))
        _check_size(len(rows), width, origin)
    # A spreadsheet saves every row as wide as its widest, even if a space made it so.
    return [(number, cells[: width + _PADDING]) for number, cells in rows]


def _check_size(rows: int, columns: int, origin: str) -> None:
    if rows > MAX_ROWS + HEADER_ROWS or columns > MAX_COLUMNS:
        raise MirnetError(f"{origin}: over the limit of {MAX_ROWS:,} rows or {MAX_COLUMNS:,} columns. Divide it.")


def _text(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)
    elif isinstance(cell, datetime.datetime) and cell.time() == datetime.time():
        cell = cell.date()
    return "" if cell is None else str(cell).translate(_INVISIBLE).strip()


def _workbook_cells(data: bytes, origin: str, has_formulas: bool) -> Iterator[tuple[str, Iterator[list[object]], bool]]:
    """Each sheet's name and rows, and if it is hidden. A formula that was never calculated stays, to be refused."""
    from openpyxl import load_workbook  # slow to import

    values = load_workbook(BytesIO(data), data_only=True)
    formulas = load_workbook(BytesIO(data)) if has_formulas else values
    for sheet in values.worksheets:
        yield sheet.title, _sheet_rows(sheet, formulas[sheet.title], origin), sheet.sheet_state != "visible"


def _sheet_rows(sheet: Any, formulas: Any, origin: str) -> Iterator[list[object]]:
    # Formatting can stretch a sheet to a million rows, so only the stored cells are visited.
    rows: dict[int, dict[int, object]] = {}
    for (row, column), cell in list(sheet._cells.items()):
        value = cell.value
        if value is None and cell.data_type == "n":
            value = formulas.cell(row, column).value
        elif isinstance(value, int) and re.fullmatch("00+", cell.number_format):
            value = str(value).zfill(len(cell.number_format))
        if _text(value):  # a stray space far to the right would widen every row
            rows.setdefault(row, {})[column] = value
    for merged in sheet.merged_cells.ranges:  # a cell merged downwards belongs to each of its rows
        value = rows.get(merged.min_row, {}).get(merged.min_col)
        if value is not None:
            for row in rows.keys() & range(merged.min_row, merged.max_row + 1):
                rows[row][merged.min_col] = value
    width = max(map(max, rows.values()), default=0)
    if width > MAX_COLUMNS:
        cell = sheet.cell(next(row for row in rows if width in rows[row]), width).coordinate
        raise MirnetError(
            f'{origin}, sheet "{sheet.title}": cell {cell} lies beyond the limit of {MAX_COLUMNS:,} columns. Clear it.'
        )
    for row in range(1, max(rows, default=0) + 1):
        yield [rows[row].get(column) for column in range(1, width + 1)] if row in rows else []
