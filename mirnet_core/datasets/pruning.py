"""Tables and annotation files without the columns that are not read. The same layout reads them as before."""

import csv
import json
import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from io import BytesIO, StringIO
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import xmltodict

from mirnet_core.datasets.cells import identifier, plain
from mirnet_core.datasets.export_rows import PHOTO
from mirnet_core.datasets.exports import EXPORTS
from mirnet_core.datasets.layout import Layout, TableFile
from mirnet_core.datasets.shapes import MALFORMED, Faults, Markup
from mirnet_core.datasets.tables import UNNAMED, Table, read_table
from mirnet_core.datasets.text import decode_text
from mirnet_core.errors import MirnetError, first_few

_NO_PROPERTIES = b'<coreProperties xmlns="http://schemas.openxmlformats.org/package/2006/metadata/core-properties"/>'
_OWN_FIELDS = ("", "attributes", "flags", "data")  # the keys below which the tools put what a user has defined
_ANNOTATION_ID = "annotation_id"  # stays in Label Studio's flat files, where it shows that a task was annotated


def pruned_table(folder: Path, entries: Sequence[TableFile], layout: Layout, columns: Collection[str]) -> bytes:
    """The file that the layout's `entries` name, with only their sheets and the `columns`, given as plain names."""
    file = entries[0]
    data = (folder / file.file).read_bytes()
    if file.export:
        return pruned_export(data, file.export, columns, file.encoding)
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
    return text.getvalue().encode("utf-8-sig")


def pruned_export(data: bytes, name: str, columns: Collection[str], encoding: str = "") -> bytes:
    """A tool's file without unknown keys and unread fields. It is refused if such a field cannot be taken out."""
    export = EXPORTS[name]
    content, unknown = export.parse(decode_text(data, encoding) or "")
    original, records = content, list(export.read(content, Faults()))
    fields = {(field, f"{field} field") for record in records for field in record.fields}
    shapes = [shape for record in records for shape in record.shapes or []]
    fields |= {(field, f"{shape.label} {field}") for shape in shapes for field in shape.attributes}
    read = {field for field, column in fields if plain(field) in columns or plain(column) in columns}
    unread = sorted({field for field, _ in fields} - read, key=lambda field: (field == _ANNOTATION_ID, field))
    if unread and name == "list":
        rows = ([cell if field in read else "-" for field, cell in record.fields.items()] for record in records)
        return "".join(f"{record.photo} {' '.join(row)}\n" for record, row in zip(records, rows, strict=True)).encode()
    if unread and name == "json":  # its keys may be cells too, as in {"Li Na": ["a.jpg"]}
        return _written([_row_read(record, read) for record in records], ".json").encode()
    expected = [_content_read(record, read) for record in records]
    if "annotator" in unread:
        unread.append("completed_by")  # Label Studio's key for that column
    for field in unread:
        # A field may be called like a key that the format needs, such as `name`.
        for anywhere in (True, False):
            with suppress(*MALFORMED):
                shorter = _without(content, field, anywhere)
                if [_content_read(record, read) for record in export.read(shorter, Faults())] == expected:
                    content = shorter
                    break
    if left := sorted(_filled_fields(export.read(content, Faults())) - read - {_ANNOTATION_ID}):
        raise MirnetError(
            f"{export.title}: the field {first_few(left)} is not read, and cannot be taken out of the copy that "
            "`dvc push` shares. Nothing was changed. Remove or rename it, or use --in-place, which copies nothing."
        )
    return _written(content, export.suffixes[0]).encode() if unknown or content != original else data


def without_embedded_photo(data: bytes) -> bytes:
    """LabelMe keeps the whole photo in its file, with any metadata."""
    return re.sub(rb'("imageData"\s*:\s*)"[^"]*"', rb"\1null", data)


def _row_read(record: Markup, read: set[str]) -> dict[str, Any]:
    """A record of plain JSON as a row, with the columns that `export_rows` gives it."""
    row = {PHOTO: record.photo} if record.photo else {}
    cells = {field: cell for field, cell in record.fields.items() if field in read}
    return row | {f"{field} field" if field in row else field: cell for field, cell in cells.items()}


def _filled_fields(records: Iterable[Markup]) -> set[str]:
    """The fields of these records, and the attributes of their shapes, that have a value anywhere."""
    filled = set()
    for record in records:
        for answers in (record.fields, *(shape.attributes for shape in record.shapes or [])):
            filled |= {field for field, value in answers.items() if value and identifier(str(value))}
    return filled


def _content_read(record: Markup, read: set[str]) -> tuple[object, ...]:
    """All that is read of a record. A mask's pixels are compared as they are encoded."""
    shapes = record.shapes or []
    drawn = [(each.label, each.kind, each.points.tolist(), getattr(each.pixels, "args", None)) for each in shapes]
    answers = [record.fields, *(shape.attributes for shape in shapes)]
    kept = [{field: own[field] for field in read & own.keys()} for own in answers]
    return record.photo, record.size, record.shapes is None, drawn, kept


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


def _written(content: Any, suffix: str) -> str:
    if suffix == ".xml":
        return str(xmltodict.unparse(content))
    if suffix == ".json":
        return json.dumps(content, ensure_ascii=False) + "\n"
    text = StringIO()
    writer = csv.DictWriter(text, list(content[0]), extrasaction="ignore", lineterminator="\n")
    writer.writeheader()
    for row in content:
        writer.writerow({name: cell if isinstance(cell, str) else json.dumps(cell) for name, cell in row.items()})
    return text.getvalue()


def _without(value: Any, name: str, anywhere: bool, parent: str = "") -> Any:
    """A parsed file without the keys, results or attributes of this name.

    Unless `anywhere`, a key goes only where the format keeps the user's own fields.
    """
    if isinstance(value, dict):
        kept = [key for key in value if key != name or not (anywhere or parent in _OWN_FIELDS)]
        return {key: _without(value[key], name, anywhere, key) for key in kept}
    if not isinstance(value, list):
        return value
    return [_without(item, name, anywhere, parent) for item in value if not _is_answer_to(name, item)]


def _is_answer_to(name: str, item: Any) -> bool:
    """Whether this is Label Studio's result, or Pascal VOC's attribute, of that name."""
    return isinstance(item, dict) and (item.get("from_name") == name or ("value" in item and item.get("name") == name))
