"""The files that annotation tools write. Each format is a reader, the keys that it knows, and a line in `EXPORTS`.

A reader never sees any other key. So such a key cannot change the reading, and it is listed as not read.
"""

import csv
import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from io import StringIO
from pathlib import Path
from typing import Any

import xmltodict

from mirnet_core.datasets import export_formats as formats
from mirnet_core.datasets import label_studio
from mirnet_core.datasets.export_formats import BOX_COLUMNS, PHOTO_NAME
from mirnet_core.datasets.shapes import MALFORMED, Faults, Markup, cause_of
from mirnet_core.datasets.text import decode_text
from mirnet_core.errors import MirnetError

MAX_BYTES = 100_000_000  # LabelMe embeds the photo

# For each place in a file, such as "shapes.flags", the patterns of its keys. A * stands for the user's own fields.
Keys = Mapping[str, str]


class BadExport(MirnetError):
    """A file that is not what its format promises, with the `reason` apart from its name."""

    def __init__(self, path: Path, reason: str) -> None:
        super().__init__(f"{path}: {reason}")
        self.reason = reason


@dataclass(frozen=True)
class Export:
    """One format: how to know it, and how to read it."""

    title: str
    suffixes: tuple[str, ...]
    read: Callable[[Any, Faults], Iterator[Markup]]
    keys: Keys | Callable[[Any], Keys] | None = None  # None if all that it holds becomes columns
    marks: tuple[str, ...] = ()  # patterns that all such files hold
    per_photo: bool = False  # each photo has a file of its own, named after it
    above: str = ""  # a pattern for what may precede the content

    def parse(self, text: str) -> tuple[Any, list[str]]:
        """A file's content with only the known keys, and the other keys that hold data."""
        start = re.match(self.above, text)
        unknown = dict.fromkeys(["above the header"] if start and start[0].strip() else [])
        content = _PARSERS.get(self.suffixes[0], str)(text[start.end() :] if start else text)
        keys = self.keys(content) if callable(self.keys) else self.keys
        return _known_part(content, keys, unknown) if keys else content, list(unknown)


def read_export(path: Path, name: str, encoding: str = "") -> list[Markup]:
    """The file's records. Each carries the file's unknown keys, and what was wrong with its parts."""
    export, faults = EXPORTS[name], Faults()
    with as_bad_export(path, export.title):
        content, unknown = export.parse(_text(path, encoding))
        records = list(export.read(content, faults))
        if faults and not any(record.shapes or record.fields for record in records):
            raise ValueError(faults[0].removesuffix("."))
    return [replace(record, path=path, unknown_keys=unknown, faults=faults) for record in records]


def identify_export(path: Path, encoding: str = "") -> str | None:
    """The first format for many photos whose marks the file has."""
    fitting = {name: each for name, each in EXPORTS.items() if path.suffix.lower() in each.suffixes}
    with suppress(OSError, ValueError):  # the file is then tried as a table, whose reader names the fault
        text = _text(path, encoding) if fitting else ""
        for name, export in fitting.items():
            if not export.per_photo and all(re.search(mark, text) for mark in export.marks):
                return name
    return None


@contextmanager
def as_bad_export(path: Path, title: str) -> Iterator[None]:
    """Whatever a malformed file makes a reader raise becomes a `BadExport`."""
    try:
        yield
    except MALFORMED as error:
        raise BadExport(path, f"unreadable as {title}: {cause_of(error)}.") from error


def _known_part(value: Any, keys: Keys, unknown: dict[str, None], place: str = "", shown: str = "") -> Any:
    """`value` without the keys that are not known at its `place`. Those that hold data are added to `unknown`."""
    if isinstance(value, list) and any(isinstance(item, dict) for item in value):
        return [_known_part(item, keys, unknown, place, shown) for item in value]
    if not isinstance(value, dict):
        return value
    pattern, kept = keys.get(place, ""), {}
    for key, item in value.items():
        if pattern == "*" or re.fullmatch(pattern.replace(" ", "|"), key):
            below = f"{place}.{'*' if pattern == '*' else key}".lstrip(".")
            kept[key] = _known_part(item, keys, unknown, below, f"{shown}{key}.")
        elif item not in (None, "", [], {}):
            unknown[shown + key] = None
    return kept


def _text(path: Path, encoding: str) -> str:
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"it is over the limit of {MAX_BYTES // 10**6} MB")
    if (text := decode_text(path.read_bytes(), encoding)) is None:
        raise ValueError("it is not text")
    if text.startswith("version https://git-lfs"):
        raise ValueError("it is a Git LFS pointer. Fetch the real file with `git lfs pull`")
    return text


def _parse_json(text: str) -> Any:
    if re.match(r"\s*\{.*\}\s*\n\s*\{", text):  # JSON Lines
        return [json.loads(line) for line in text.splitlines() if line.strip()]
    return json.loads(text)


def _parse_csv(text: str) -> list[dict[str, Any]]:
    csv.field_size_limit(MAX_BYTES)  # a brush mask is one cell
    separator = max(",;\t", key=text.partition("\n")[0].count)
    rows = csv.DictReader(StringIO(text, newline=None), restkey="", restval="", delimiter=separator)
    return [{key: json.loads(cell) if cell[:2] == "[{" else cell for key, cell in row.items()} for row in rows]


def _in_header(*parts: str) -> str:
    return rf'(?=(?:.*[,;\t])?[ "]*(?:{"|".join(BOX_COLUMNS[part] for part in parts)})[ "]*[,;\t\r\n])'


_PARSERS: dict[str, Callable[[str], Any]] = {
    ".json": _parse_json,
    ".csv": _parse_csv,
    ".xml": lambda text: xmltodict.parse(text, force_list=("object", "attribute")),
}
_BOX_HEADER = [*map(_in_header, ("photo", "left", "top")), _in_header("right", "width"), _in_header("bottom", "height")]
_ABOVE_BOXES = rf"(?i)\A(?:.*\n){{0,10}}?{''.join(_BOX_HEADER)}"
_BOX_TABLE = _ABOVE_BOXES, r'(?:[,;\t][ "]*\d[\d.]+"?){2}'  # coordinates, for X, Y, W and H may as well be four signs
_BOX_LINE = rf"(?m){PHOTO_NAME} (?:[\d.]+,){{3}}[\d.]{{2,}},\d+(?!\S)"
_LIST_LINE = rf'(?m)^[^\t,;\n]+{PHOTO_NAME}"?(?: +-?\w|\t[01](?:,[01])+\s*$)'
_STUDIO = label_studio.read, label_studio.known_keys
EXPORTS = {
    "labelme": Export("LabelMe JSON", (".json",), formats.labelme, formats.LABELME_KEYS, per_photo=True),
    "yolo": Export("YOLO text", (".txt",), formats.yolo, per_photo=True),
    "voc": Export("Pascal VOC XML", (".xml",), formats.voc, formats.VOC_KEYS, per_photo=True),
    "coco": Export(
        "COCO JSON", (".json",), formats.coco, formats.COCO_KEYS, ('"images"', '"annotations"', '"categories"')
    ),
    "label_studio": Export("Label Studio JSON", (".json",), *_STUDIO, ('"(annotation_id|completed_by|from_name)"',)),
    # With choices alone, Label Studio's CSV is a table like any other.
    "label_studio_csv": Export("Label Studio CSV", (".csv",), *_STUDIO, ('""(original_width|taxonomy|rating)""',)),
    "create_ml": Export(
        "CreateML JSON", (".json",), formats.create_ml, formats.CREATE_ML_KEYS, ('"image"', '"coordinates"')
    ),
    "box_table": Export("a table of boxes", (".csv", ".tsv"), formats.box_table, marks=_BOX_TABLE, above=_ABOVE_BOXES),
    "box_list": Export("a list of boxes", (".txt",), formats.box_list, marks=(_BOX_LINE,)),
    "list": Export("a list of photos", (".txt", ".lst", ".list"), formats.photo_list, marks=(_LIST_LINE,)),
    "json": Export("JSON", (".json", ".jsonl"), formats.json_rows),
}
PER_PHOTO = {export.suffixes[0]: name for name, export in EXPORTS.items() if export.per_photo}  # by suffix
