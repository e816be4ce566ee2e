"""Drafting a layout and a schema for a folder. All guessing happens here, once, and is written down."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from mirnet_core.datasets.cells import YES_NO, identifier, plain
from mirnet_core.datasets.drafting import writing
from mirnet_core.datasets.drafting.columns import draft_columns, gather, without_rivals
from mirnet_core.datasets.drafting.facts import Cells
from mirnet_core.datasets.drafting.finding_tables import find_tables
from mirnet_core.datasets.drafting.labelling import Labelling
from mirnet_core.datasets.drafting.places import draft_places
from mirnet_core.datasets.drafting.published import holds_features, identify
from mirnet_core.datasets.drafting.sorting import sort_files
from mirnet_core.datasets.layout import Layout
from mirnet_core.datasets.listing import check_count, list_photos, printable
from mirnet_core.datasets.names import PhotoFinder
from mirnet_core.datasets.problems import Problem
from mirnet_core.datasets.tables import TABLE_SUFFIXES, decode_text
from mirnet_core.errors import MirnetError
from mirnet_core.imaging.reading import PHOTO_SUFFIXES, find_files
from mirnet_core.labels.schema import Schema
from mirnet_core.labels.table import YES

OWN_LAYOUT, OWN_SCHEMA = "layout.yaml", "schema.yaml"
_UNREAD = {
    ".zip .rar .7z .tar .gz .tgz": "Unpack it first.",
    ".gif .avif .dcm .nii .dng .cr2 .cr3 .nef .arw .ppm .pgm": "Save images as JPEG or PNG.",
    ".json .jsonl .xml .npy .mat .parquet": "Give labels as a table, and masks as images, LabelMe JSON or YOLO text.",
}


@dataclass(frozen=True)
class Draft:
    layout: Layout
    schema: Schema  # the study's, with this source's labels
    layout_yaml: str
    schema_yaml: str
    summary: str
    problems: tuple[Problem, ...] = ()
    grades_became_signs: bool = False  # so the study's other layouts need `crosswalk.as_signs`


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
    rest = sorted(set(files) - {*found.photos, *found.masks, *found.others})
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
    lines += writing.describe(layout, schema)
    if labelling.skipped:
        lines.append(f"Not labels: {', '.join(f'{name} ({reason})' for name, reason in labelling.skipped.items())}")
    problems += [*_unread(folder, rest), *([] if published else _doubts(layout, schema, gather(tables), labelling))]
    texts = writing.layout_yaml(layout), writing.schema_yaml(schema)
    return Draft(layout, schema, *texts, printable("\n".join(lines)), tuple(problems), labelling.grades_became_signs)


def written_down(layout_file: Path, schema: Path | Schema) -> Draft:
    """A layout that exists already, with its text kept as it is."""
    layout = Layout.load(layout_file)
    schema_yaml = _text(schema) if isinstance(schema, Path) else writing.schema_yaml(schema)
    schema = Schema.load(schema) if isinstance(schema, Path) else schema
    summary = "\n".join([f"The layout is {layout_file}.", *writing.describe(layout, schema)])
    return Draft(layout, schema, _text(layout_file), schema_yaml, summary)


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
        yield Problem("assumption", f'Column "{column}": the schema lacks {writing.listed(values)}, taken as unknown.')
