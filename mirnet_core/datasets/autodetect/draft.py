"""Autodetecting a folder's layout and schema. All guessing happens here, once, and is written down as YAML."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from io import StringIO
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq

from mirnet_core.datasets.autodetect.columns import draft_columns, gather, without_rivals
from mirnet_core.datasets.autodetect.files import draft_places, sort_files
from mirnet_core.datasets.autodetect.labels import Labelling
from mirnet_core.datasets.autodetect.published import holds_features, identify
from mirnet_core.datasets.autodetect.tables import Cells, find_tables
from mirnet_core.datasets.catalogue import Problem
from mirnet_core.datasets.cells import YES_NO, identifier, plain
from mirnet_core.datasets.layout import LabelColumn, Layout, TableFile
from mirnet_core.datasets.listing import PhotoFinder, check_count, list_photos, printable
from mirnet_core.datasets.tables import TABLE_SUFFIXES, decode_text
from mirnet_core.errors import MirnetError
from mirnet_core.imaging.io import PHOTO_SUFFIXES, find_files
from mirnet_core.labels.schema import Schema
from mirnet_core.labels.table import YES

OWN_LAYOUT, OWN_SCHEMA = "layout.yaml", "schema.yaml"
_UNREAD = {
    ".zip .rar .7z .tar .gz .tgz": "Unpack it first.",
    ".gif .avif .dcm .nii .dng .cr2 .cr3 .nef .arw .ppm .pgm": "Save images as JPEG or PNG.",
    ".json .jsonl .xml .npy .mat .parquet": "Give labels as a table, and masks as images, LabelMe JSON or YOLO text.",
}

_SHOWN = 12


@dataclass(frozen=True)
class Draft:
    """A folder's layout and schema, as objects, as the short YAML that a person would write, and in words."""

    layout: Layout
    schema: Schema  # the study's, with this source's labels
    layout_yaml: str
    schema_yaml: str
    summary: str
    problems: tuple[Problem, ...] = ()
    grades_became_signs: bool = False  # so the study's other layouts need `published.as_signs`


def recognise(folder: Path, existing: Schema | None, extend: bool = True) -> Draft:
    """Understand a folder, reusing the labels of `existing`. Without `extend`, the schema gains no label."""
    if folder.is_file():
        raise MirnetError(f"{folder}: this is a file. Give the folder that holds the photos.")
    if not folder.is_dir():
        raise MirnetError(f"{folder}: no such folder.")
    own_schema = folder / OWN_SCHEMA
    adopts = own_schema.is_file() and extend and not (existing and existing.ids)
    if (folder / OWN_LAYOUT).is_file():
        return written_down(folder / OWN_LAYOUT, own_schema if adopts else existing or Schema())
    if adopts:
        existing, extend = Schema.load(own_schema), False
    files = find_files(folder)
    if not any(path.suffix.lower() in PHOTO_SUFFIXES for path in files):
        hints = "".join(f" {problem.message}" for problem in _unread(folder, files))
        raise MirnetError(f"{folder}: holds no JPEG, PNG, BMP, TIFF, WebP or HEIC photo.{hints}")
    check_count(folder, sum(path.suffix.lower() in PHOTO_SUFFIXES for path in files) // 2)  # half may be masks

    found = sort_files(files)
    places = draft_places(folder, found)
    names = [file.name for file in list_photos(folder, Layout.parse(places, folder))[0]]
    rest = sorted(set(files) - {*found.photos, *found.masks, *found.boxes, *found.others})
    stems = {path.stem for path in found.photos}  # a text file named after a photo is its caption
    candidates = [path for path in rest if path.suffix.lower() in TABLE_SUFFIXES and path.stem not in stems]
    relative = [path.relative_to(folder).as_posix() for path in candidates]
    tables, problems = find_tables(folder, [name for name in relative if not holds_features(name)], PhotoFinder(names))

    if published := identify(gather(tables)):
        tables = without_rivals(tables, published)
    labelling = Labelling(existing, extend)
    keys = places | draft_columns(tables, names, published, labelling)
    if published:
        keys["note"] = published.layout.note
        keys["synthetic"] = published.layout.synthetic and all(name.startswith("synthetic_") for name in names)
    layout, schema = Layout.parse(keys, "The drafted layout"), labelling.schema()

    lines = [f"This is {published.title}."] if published else []
    lines += describe(layout, schema)
    if labelling.skipped:
        lines.append(f"Not labels: {', '.join(f'{name} ({reason})' for name, reason in labelling.skipped.items())}")
    if found.boxes and found.box_label is None:
        where = printable(found.boxes[0].parent.relative_to(folder).as_posix())
        advice = "If one is the tongue, add `boxes` and `box_label` to the layout."
        problems.append(Problem("unread_file", f"{where}: these boxes are of several classes, and not read. {advice}"))
    problems += [*_unread(folder, rest), *([] if published else _doubts(layout, schema, gather(tables), labelling))]
    texts = layout_yaml(layout), schema_yaml(schema)
    return Draft(layout, schema, *texts, printable("\n".join(lines)), tuple(problems), labelling.grades_became_signs)


def written_down(layout_file: Path, schema: Path | Schema) -> Draft:
    """A layout that exists already, with its text kept as it is."""
    layout = Layout.load(layout_file)
    schema_text = _text(schema) if isinstance(schema, Path) else schema_yaml(schema)
    schema = Schema.load(schema) if isinstance(schema, Path) else schema
    summary = "\n".join([f"The layout is {layout_file}.", *describe(layout, schema)])
    return Draft(layout, schema, _text(layout_file), schema_text, summary)


def describe(layout: Layout, schema: Schema) -> list[str]:
    """A line for each thing that the layout says."""
    names = f", named {layout.mask_name}" if layout.mask_name != "*" else ""
    lines = {
        "Photos": layout.photos,
        "Masks": listed(layout.masks) + names if layout.masks else "none",
        "Boxes": listed(layout.boxes) + f", of the class {layout.box_label}" * bool(layout.box_label),
        "Ignored": listed(layout.ignore),
        "Tables": listed([_table_title(table) for table in layout.tables]),
        "Folders": "/".join(layout.folder_columns),
        "Columns": listed([f'{fact} "{column}"' for fact, column in layout.columns if column]),
        "Unknown": listed([f'"{cell}"' for cell in layout.unknown]),
        "Labels": "" if layout.labels else "none",
    }
    result = [f"{title}: {text}" for title, text in lines.items() if text]
    for target, spec in layout.labels.items():
        group = schema.groups.get(target)
        meaning = f"{'one' if group.exclusive else 'any'} of {listed(list(group.labels))}" if group else "yes or no"
        result.append(f'Label {target}: {meaning}, from {"the opposite of " * spec.negate}"{spec.column}"')
    return result


def layout_yaml(layout: Layout) -> str:
    keys: dict[str, Any] = {"format": layout.format, "photos": layout.photos}
    keys |= layout.model_dump(mode="json", exclude_defaults=True)
    for key in keys.keys() & {"masks", "boxes", "ignore", "folder_columns", "unknown", "columns", "splits"}:
        keys[key] = keys[key][0] if key in ("masks", "boxes") and len(keys[key]) == 1 else _one_line(keys[key])
    if layout.tables:
        keys["tables"] = [_short(table, "file") for table in keys["tables"]]
    if layout.labels:
        keys["labels"] = labels_yaml(layout.labels)
    return _dump(
        "Where this source keeps its photos, masks and labels. Edit it, then run `mirnet check` on the source.", keys
    )


def labels_yaml(labels: dict[str, LabelColumn]) -> dict[str, Any]:
    return {target: _short(spec.model_dump(exclude_defaults=True), "column") for target, spec in labels.items()}


def schema_yaml(schema: Schema) -> str:
    keys: dict[str, Any] = {"format": schema.format} | schema.model_dump(mode="json", exclude_defaults=True)
    for group in keys.get("groups", {}).values():
        labels = group.pop("labels")
        group["labels"] = (
            {key: _one_line(body) for key, body in labels.items()} if any(labels.values()) else _one_line(list(labels))
        )
    for kind, pairs in keys.get("rules", {}).items():
        keys["rules"][kind] = list(map(_one_line, pairs))
    return _dump("The study's labels and the rules between them. A label's id is group.label.", keys)


def listed(items: list[str] | tuple[str, ...]) -> str:
    return ", ".join(items[:_SHOWN]) + (f" and {len(items) - _SHOWN:,} more" if len(items) > _SHOWN else "")


def _text(path: Path) -> str:
    return (decode_text(path.read_bytes()) or "").replace("\r\n", "\n")


def _unread(folder: Path, files: list[Path]) -> Iterator[Problem]:
    """Files that may hold photos, masks or labels in a form that is not read."""
    counts = Counter(path.suffix.lower() for path in files)
    for suffixes, advice in _UNREAD.items():
        for suffix in filter(counts.get, suffixes.split()):
            first = next(path for path in files if path.suffix.lower() == suffix).relative_to(folder).as_posix()
            more = f" and {counts[suffix] - 1:,} more {suffix} files" if counts[suffix] > 1 else ""
            yield Problem("unread_file", f"{printable(first)}{more}: not read. {advice}")


def _doubts(layout: Layout, schema: Schema, columns: dict[str, Cells], labelling: Labelling) -> Iterator[Problem]:
    """Guesses that only the user can confirm."""
    for target, spec in layout.labels.items():
        counts, where = columns.get(spec.column, Cells()), f'Column "{spec.column}"'
        answers = {YES_NO.get(plain(cell)) for cell in counts if identifier(cell)}
        if target in schema.groups and (unclear := [cell for cell in counts if cell and not identifier(cell)]):
            advice = "If it means absent, map it to a label under the column's `values` in the layout."
            yield Problem("assumption", f'{where}: "{unclear[0]}" is taken as unknown. {advice}')
        elif target not in schema.groups and counts[""] and answers == {YES} and not spec.values:
            advice = 'If they mean no, give the column `values: {"": no}` in the layout.'
            yield Problem("assumption", f"{where}: has only yes and empty cells, which are taken as unknown. {advice}")
    for column, values in labelling.left_unknown.items():
        yield Problem("assumption", f'Column "{column}": the schema lacks {listed(values)}, taken as unknown.')


def _table_title(table: TableFile) -> str:
    side = table.split or (table.fold is not None and f"fold {table.fold}")
    return " ".join(filter(None, [table.file, table.sheet, f"({side})" if side else ""]))


def _short(keys: dict[str, Any], main: str) -> Any:
    return keys[main] if list(keys) == [main] else _one_line(keys)


def _one_line(items: dict[str, Any] | list[Any]) -> Any:
    node = CommentedMap(items) if isinstance(items, dict) else CommentedSeq(items)
    node.fa.set_flow_style()
    return node


def _dump(comment: str, keys: dict[str, Any]) -> str:
    yaml, text = YAML(), StringIO()
    yaml.width = 4096
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.dump(keys, text)
    return f"# {comment}\n{text.getvalue()}"
