"""Tables and annotation files without the columns that are not read. The same layout reads them as before."""

import csv
import json
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from io import BytesIO, StringIO
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from mirnet_core.datasets.cells import plain
from mirnet_core.datasets.exports import EXPORTS
from mirnet_core.datasets.layout import Layout, TableFile
from mirnet_core.datasets.shapes import Shape
from mirnet_core.datasets.tables import UNNAMED, Table, read_table
from mirnet_core.files import decode_text

_NO_PROPERTIES = b'<coreProperties xmlns="http://schemas.openxmlformats.org/package/2006/metadata/core-properties"/>'
_COCO_IMAGE = {"id", "file_name", "width", "height", "license"}
_MALFORMED = ValueError, LookupError, TypeError, AttributeError  # what a reader raises when a part is missing


def pruned_table(folder: Path, entries: Sequence[TableFile], layout: Layout, columns: Collection[str]) -> bytes:
    """The file that the layout's `entries` name, with only their sheets and the `columns`, given as plain names."""
    file = entries[0]
    data = (folder / file.file).read_bytes()
    if file.export:
        return pruned_export(data, file.export, columns)
    tables = [(entry, read_table(folder, entry, entry.photo or layout.columns.photo)) for entry in entries]
    sheets = {table.sheet.name: _rows(entry, table, columns) for entry, table in tables}
    if "" not in sheets:
        return _workbook(sheets)
    table = tables[0][1]
    unread = [at for at, name in enumerate(table.header) if plain(name) not in columns]
    if not table.above and not any(row[at] for _, row in table.rows for at in unread):
        return data
    text = StringIO()
    separator = file.separator or ("," if file.file.lower().endswith(".csv") else "\t")
    csv.writer(text, delimiter=separator, lineterminator="\n").writerows(sheets[""])
    return text.getvalue().encode(file.encoding or "utf-8-sig")


def pruned_export(data: bytes, export: str, columns: Collection[str]) -> bytes:
    """An annotation tool's file without its other fields. One that the format itself needs, such as an id, stays."""

    def is_read(name: str) -> bool:
        return plain(name) in columns or plain(f"{name} field") in columns

    def reading(text: str) -> list[object]:
        return [
            (
                record.photo,
                record.size,
                None if record.shapes is None else list(map(_content, record.shapes)),
                {name: cell for name, cell in record.fields.items() if is_read(name)},
            )
            for record in EXPORTS[export].read(text)
        ]

    text = original = decode_text(data) or ""
    records = list(EXPORTS[export].read(text))
    unread = sorted({name for record in records for name in record.fields if not is_read(name)})
    if export == "coco":  # people add columns to its list of images, such as a patient's name
        unread += sorted({key for image in json.loads(text)["images"] for key in image} - _COCO_IMAGE)
    if not unread:
        return data
    if export == "list":
        rows = ([cell if is_read(name) else "-" for name, cell in record.fields.items()] for record in records)
        return "".join(f"{record.photo} {' '.join(row)}\n" for record, row in zip(records, rows, strict=True)).encode()
    expected = reading(text)
    for name in (*unread, *["completed_by"] * ("annotator" in unread)):  # Label Studio's key for that column
        with suppress(*_MALFORMED):
            shorter = _csv_without(text, name) if EXPORTS[export].suffixes == (".csv",) else _json_without(text, name)
            if reading(shorter) == expected:
                text = shorter
    return data if text == original else text.encode()


def without_embedded_photo(data: bytes) -> bytes:
    """LabelMe keeps the whole photo in its file, with any metadata."""
    return re.sub(rb'("imageData"\s*:\s*)"[^"]*"', rb"\1null", data)


def _content(shape: Shape) -> tuple[object, ...]:
    """All that a shape says. A mask's pixels are compared as they are encoded."""
    return shape.label, shape.kind, shape.points.tolist(), getattr(shape.pixels, "args", None)


def _rows(file: TableFile, table: Table, columns: Collection[str]) -> list[list[str]]:
    """Each row keeps its number, so that a message about the copy also fits the user's own table."""
    width = len(table.header)
    names = ["" if name == f"{UNNAMED} {at + 1}" else name for at, name in enumerate(table.header)]
    read = {at for at, name in enumerate(table.header) if plain(name) in columns}
    # A column without a name in the file is known by its place, so those before it stay, emptied.
    fixed = width if file.header else max((at + 1 for at in read if not names[at]), default=int(file.row_names))
    places = sorted(read | set(range(fixed)))

    def kept(row: list[str]) -> list[str]:
        surplus = row[width:] if any(row[width:]) else []  # which the reader reports
        return [row[at] if at in read else "" for at in places] + surplus

    rows = {number: kept(row) for number, row in table.rows}
    first = min(rows, default=file.header_rows + 1)
    if not file.header:
        rows |= dict.fromkeys(range(first - file.header_rows, first), kept(names)[int(file.row_names) :])
    return [rows.get(number, []) for number in range(1, max(rows, default=0) + 1)]


def _workbook(sheets: dict[str, list[list[str]]]) -> bytes:
    """A new workbook of text cells. It holds no date, so the same cells give the same bytes."""
    from openpyxl import Workbook  # slow to import

    book, dated, undated = Workbook(), BytesIO(), BytesIO()
    book.remove(book.worksheets[0])
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for number, row in enumerate(rows, 1):
            for column, cell in enumerate(row, 1):
                if cell:
                    sheet.cell(number, column, cell).data_type = "s"  # text, even if it begins with =
    book.save(dated)
    with ZipFile(dated) as source, ZipFile(undated, "w") as target:
        for name in source.namelist():
            content = _NO_PROPERTIES if name == "docProps/core.xml" else source.read(name)
            target.writestr(ZipInfo(name), content, ZIP_DEFLATED)
    return undated.getvalue()


def _csv_without(text: str, name: str) -> str:
    rows, result = csv.DictReader(StringIO(text, newline=None)), StringIO()
    others = [column for column in rows.fieldnames or () if column != name]
    writer = csv.DictWriter(result, others, extrasaction="ignore", lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return result.getvalue()


def _json_without(text: str, name: str) -> str:
    try:
        documents = [json.loads(text)]
    except ValueError:  # JSON Lines
        documents = [json.loads(line) for line in text.splitlines() if line.strip()]
    return "".join(json.dumps(_without(each, name), ensure_ascii=False) + "\n" for each in documents)


def _without(value: Any, name: str) -> Any:
    """Parsed JSON without this key at any depth, Label Studio's results of this name, or this cell of a row."""
    if isinstance(value, dict):
        return {key: _without(item, name) for key, item in value.items() if key != name}
    if not isinstance(value, list):
        return value
    return [
        None if name == f"column_{at}" and not isinstance(item, list | dict) else _without(item, name)
        for at, item in enumerate(value, 1)
        if not (isinstance(item, dict) and item.get("from_name") == name)
    ]
