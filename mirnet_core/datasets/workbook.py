"""The cells of an Excel workbook, as its user sees them."""

import re
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path

from openpyxl import load_workbook
from openpyxl.worksheet.worksheet import Worksheet


def workbook_cells(path: Path, has_formulas: bool) -> Iterator[tuple[str, Iterator[list[object]]]]:
    """Each visible sheet's name and rows. A formula that was never calculated stays a formula, to be refused."""
    values = load_workbook(BytesIO(path.read_bytes()), data_only=True)
    formulas = load_workbook(BytesIO(path.read_bytes())) if has_formulas else values
    for sheet in values.worksheets:
        if sheet.sheet_state == "visible":
            yield sheet.title, _rows(sheet, formulas[sheet.title])


def _rows(sheet: Worksheet, formulas: Worksheet) -> Iterator[list[object]]:
    # Formatting can stretch a sheet to a million rows, so only the stored cells are visited.
    rows: dict[int, dict[int, object]] = {}
    for (row, column), cell in list(sheet._cells.items()):
        value = cell.value
        if value is None and cell.data_type == "n":
            value = formulas.cell(row, column).value
        elif isinstance(value, int) and re.fullmatch("00+", cell.number_format):
            value = str(value).zfill(len(cell.number_format))
        if value is not None:
            rows.setdefault(row, {})[column] = value
    for merged in sheet.merged_cells.ranges:  # a cell merged downwards belongs to each of its rows
        value = rows.get(merged.min_row, {}).get(merged.min_col)
        for row in rows.keys() & range(merged.min_row, merged.max_row + 1) if value is not None else ():
            rows[row][merged.min_col] = value
    width = max(map(max, rows.values()), default=0)
    for row in range(1, max(rows, default=0) + 1):
        yield [rows[row].get(column) for column in range(1, width + 1)] if row in rows else []
