"""Autodetecting a folder's layout and schema. All guessing happens here, once, and is written down as YAML."""

import re
from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from mirnet_core.autodetect import words
from mirnet_core.autodetect.classes import ShapeClasses, mask_values, sort_shapes
from mirnet_core.autodetect.columns import draft_columns
from mirnet_core.autodetect.encodings import encoding_of
from mirnet_core.autodetect.files import SortedFiles, beginning_of, sort_files
from mirnet_core.autodetect.labels import Labelling
from mirnet_core.autodetect.legends import name_lone_columns, name_numbered_columns
from mirnet_core.autodetect.places import Places, with_starred_tables
from mirnet_core.autodetect.published import holds_features, identify
from mirnet_core.autodetect.raters import with_raters
from mirnet_core.autodetect.splits import with_splits
from mirnet_core.autodetect.survey import UNKNOWN_FORM, YES_CODES, Doubt, Hints, Survey
from mirnet_core.autodetect.tables import SUFFIXES, Found, find_tables, tables_in
from mirnet_core.autodetect.wide import with_own_sides, with_slots
from mirnet_core.autodetect.writing import describe, layout_yaml, schema_yaml
from mirnet_core.datasets.accounting import Reasons
from mirnet_core.datasets.catalogue import Problem
from mirnet_core.datasets.cells import plain
from mirnet_core.datasets.exports import PER_PHOTO, read_export
from mirnet_core.datasets.layout import Layout, TableFile
from mirnet_core.datasets.listing import Ignored, check_count, photos_and_masks, printable
from mirnet_core.datasets.names import PhotoFinder
from mirnet_core.datasets.text import decode_text
from mirnet_core.errors import MirnetError
from mirnet_core.imaging.io import OTHER_IMAGE_SUFFIXES, PHOTO_SUFFIXES, find_files
from mirnet_core.labels.schema import Schema

OWN_LAYOUT, OWN_SCHEMA = "layout.yaml", "schema.yaml"
OWN_RESULTS = ".mirnet-checksums.json"  # marks the folder of files that `evaluate` writes beside its report
_MAY_BE_EXPORTS = (".json", ".jsonl", ".ndjson", ".xml", ".csv", "")
_UNREAD = words.UNREAD_SUFFIXES | {" ".join([*sorted(OTHER_IMAGE_SUFFIXES), ".nii"]): "Save images as JPEG or PNG."}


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
    reasons: Reasons = field(default_factory=Reasons)


def recognise(folder: Path, existing: Schema | None, extend: bool = True, hints: Hints | None = None) -> Draft:
    """Understand a folder, reusing the labels of `existing`. Without `extend`, the schema gains no label."""
    if folder.is_file():
        raise MirnetError(f"{folder}: this is a file. Give the folder that holds the photos.")
    if not folder.is_dir():
        raise MirnetError(f"{folder}: no such folder.")
    own_schema = folder / OWN_SCHEMA
    adopts = own_schema.is_file() and extend and not (existing and existing.ids)
    if (folder / OWN_LAYOUT).is_file():
        if own_schema.is_file() and extend and existing and existing.ids:  # a saved draft only adds to the study's
            adopts = Schema.load(own_schema).only(set(existing.ids)) == existing
        draft = written_down(folder / OWN_LAYOUT, own_schema if adopts else existing or Schema(), hints)
        consulted = {folder / OWN_LAYOUT, own_schema} if adopts else {folder / OWN_LAYOUT}
        return replace(draft, reasons=Reasons(consulted=consulted))
    if adopts:
        existing, extend = Schema.load(own_schema), False
    # At each doubt, start again with its likelier answer, so as to end with a whole draft.
    hints, doubts = hints or Hints(), list[Doubt]()
    while True:
        try:
            reasons = Reasons(consulted={own_schema} if adopts else set())
            draft = _draft(Survey(folder, hints, reasons=reasons), existing, extend)
            break
        except MirnetError as error:
            if not isinstance(error, Doubt) or str(error) in map(str, doubts):
                raise (doubts[0] if doubts else error) from None
            doubts.append(error)
            added = {key: getattr(hints, key) + best for key, best in vars(error.best).items() if best}
            hints = replace(hints, **added)
    if doubts:
        key = "|".join(each.key for each in doubts)
        raise MirnetError("\n".join([*map(str, doubts), save_draft(draft, folder, key)]))
    return draft


def save_draft(draft: Draft, folder: Path, key: str) -> str:
    """Write a draft that cannot be used as it is, and say which lines to change: those that the pattern `key` finds."""
    place = Path(mkdtemp(prefix="mirnet-draft-"))  # the user's own folder is never changed
    (place / OWN_LAYOUT).write_text(draft.layout_yaml, encoding="utf-8")
    (place / OWN_SCHEMA).write_text(draft.schema_yaml, encoding="utf-8")
    lines = list(enumerate(draft.layout_yaml.splitlines(), 1))[1:]
    marked = [f"\n  line {number}: {line.strip()}" for number, line in lines if re.search(key, line)]
    advice = f"Correct it, copy it and the {OWN_SCHEMA} beside it into {folder}, and run the command again."
    where = f" The lines to change:{''.join(marked[:10])}" if marked else ""
    return f"The best draft of the layout is {place / OWN_LAYOUT}. {advice}{where}"


def _draft(survey: Survey, existing: Schema | None, extend: bool) -> Draft:
    folder = survey.folder
    survey.files = _without_unknown_forms(_files(survey), survey)
    found = sort_files(survey)
    places = Places(folder, found)
    keys: dict[str, Any] = {"photos": places.photos, "ignore": [*survey.hints.ignore, *places.ignored()]}
    keys |= places.mask_keys([]) | {"mask_values": mask_values(found.masks, survey)}
    photos = photos_and_masks(folder, Layout.parse(keys, folder))[0]
    finder = PhotoFinder(list(photos.values()))

    sorted_out = {*found.photos, *found.masks, *found.annotation_files, *survey.reasons.files}
    rest = [path for path in survey.files if path not in sorted_out]
    tables = _tables(rest, finder, survey)
    shape_keys, shape_tables, classes = _shapes(found, places, tables, survey)
    by_photo = [each for file in shape_tables for each in tables_in(folder, file, finder, keys["ignore"])]
    if published := identify([name for each in tables for name in each.table.header]):
        kept = [each for each in tables if not published.is_rival(each.table.header)]
        survey.leave((folder / each.file.file for each in tables if each not in kept), "a second set of these labels")
        tables = kept
    tables = [name_numbered_columns(each, survey) for each in name_lone_columns(with_splits(tables, survey))]
    tables = [part for each in tables for part in with_own_sides(each, survey)]
    tables = [part for each in with_raters(tables + by_photo, survey) for part in with_slots(each, survey)]
    labelling = Labelling(existing, extend)
    keys |= shape_keys | draft_columns(tables, photos, classes, published, labelling, survey)
    if published:
        keys["note"] = published.layout.note
        keys["synthetic"] = published.layout.synthetic and all(name.startswith("synthetic_") for name in finder.names)
    layout, schema = with_starred_tables(Layout.parse(keys, "The drafted layout"), folder), labelling.schema()

    _refuse_idle_hints(layout, survey)
    if not (layout.labels or layout.masks or layout.boxes):
        survey.problems = [replace(each, fatal=each.fatal or each.kind == UNKNOWN_FORM) for each in survey.problems]
    survey.reasons.columns = labelling.skipped
    _note_other_formats([path for path in rest if path not in survey.reasons.consulted], survey)
    summary = printable("\n".join([*([f"This is {published.title}."] if published else []), *describe(layout, schema)]))
    texts, problems = (layout_yaml(layout), schema_yaml(schema)), tuple(dict.fromkeys(survey.problems))
    return Draft(layout, schema, *texts, summary, problems, labelling.grades_became_signs, survey.reasons)


def written_down(layout_file: Path, schema: Path | Schema, hints: Hints | None = None) -> Draft:
    """A layout that exists already, with its text kept as it is."""
    if hints and hints != Hints():
        raise MirnetError(
            f"--ignore, --tongue, --unknown, --read-as and --encoding have no effect, since {layout_file} says how to "
            "read this folder. Edit that file, or remove it to have it drafted again."
        )
    layout = Layout.load(layout_file)
    schema_text = _text(schema) if isinstance(schema, Path) else schema_yaml(schema)
    schema = Schema.load(schema) if isinstance(schema, Path) else schema
    summary = "\n".join([f"The layout is {layout_file}.", *describe(layout, schema)])
    return Draft(layout, schema, _text(layout_file), schema_text, summary)


def _files(survey: Survey) -> list[Path]:
    """The folder's files, but for those that the user leaves out."""
    folder, every = survey.folder, find_files(survey.folder)
    TableFile.parse({"file": ".", "encoding": survey.hints.encoding}, "--encoding")
    for place in Layout.parse({"ignore": survey.hints.ignore}, "--ignore").ignore:
        if not any(map(Ignored(folder, [place]).__contains__, every)):
            raise MirnetError(f"--ignore {place}: {folder} holds no such file or folder. Give a path within it.")
    ignored = Ignored(folder, survey.hints.ignore)
    files = [path for path in every if path not in ignored]
    if not (images := sum(path.suffix.lower() in PHOTO_SUFFIXES for path in files)):
        _note_other_formats(files, survey)
        hints = "".join(f" {problem.message}" for problem in survey.problems)
        raise MirnetError(f"{folder}: holds no JPEG, PNG, BMP, TIFF, WebP or HEIC photo.{hints}")
    check_count(folder, images // 2)  # half may be masks
    return files


def _without_unknown_forms(files: list[Path], survey: Survey) -> list[Path]:
    """Leave out the files of tools whose formats are known by sight, and are not read."""
    of_form = defaultdict(list)
    for path in (path for path in files if path.suffix.lower() in _MAY_BE_EXPORTS and path.is_file()):
        of_form[words.unread_format(beginning_of(path))].append(path)
    for reason in filter(None, of_form):
        survey.warn_of(of_form[reason], reason, UNKNOWN_FORM)
    return [path for path in files if path not in survey.reasons.files]


def _tables(files: list[Path], finder: PhotoFinder, survey: Survey) -> list[Found]:
    files = [path for path in files if path.suffix.lower() in SUFFIXES and path not in survey.reasons.consulted]
    parents = {parent for path in files for parent in path.parents}
    results = {parent for parent in parents if (parent / OWN_RESULTS).exists()}
    survey.leave((path for path in files if not results.isdisjoint(path.parents)), "written by `mirnet evaluate`")
    survey.leave((path for path in files if holds_features(survey.name(path))), "measurements, and no labels")
    return find_tables([path for path in files if path not in survey.reasons.files], finder, survey)


def _shapes(
    found: SortedFiles, places: Places, tables: list[Found], survey: Survey
) -> tuple[dict[str, Any], list[TableFile], ShapeClasses]:
    """The layout's keys for outlines and boxes, the folders whose files also give labels, and the drawn classes."""
    exports = {survey.folder / each.file.file: each.file for each in tables if each.has_shapes}
    drawn = list(found.records.values())
    for path, file in exports.items():
        drawn += read_export(path, file.export, file.encoding)
    records = [record.with_corners_as_boxes() for record in drawn]
    classes, keys = sort_shapes(records, any(file.export == "coco" for file in exports.values()), survey), {}
    if any(shape.is_four_corners and shape.label == classes.box for each in drawn for shape in each.shapes or []):
        survey.guess(f"The outlines of {classes.box} that have only four corners are taken as boxes, and not as masks.")
    if outlines := list(dict.fromkeys(each.path for each in records if each.outlines(classes.outlines))):
        keys = places.mask_keys(outlines) | {"mask_label": classes.outlines}
    if classes.box:
        boxes = [each.path for each in records if any(plain(box.label) == plain(classes.box) for box in each.boxes())]
        keys |= {"boxes": places.of(boxes), "box_label": classes.box}
    folders = []
    for suffix, export in PER_PHOTO.items():
        alike = {path: record for path, record in found.records.items() if path.suffix.lower() == suffix}
        shapes = [shape for record in alike.values() for shape in record.shapes or []]
        encoding, has_fields = encoding_of(list(alike), survey), any(record.fields for record in alike.values())
        if encoding or has_fields or any(classes.signs or shape.attributes for shape in shapes):
            folders += [TableFile(file=place, export=export, encoding=encoding) for place in places.of(alike)]
    survey.leave(found.records, "it has no outline or box of the tongue, and gives no label")
    return keys, folders, classes


def _text(path: Path) -> str:
    return (decode_text(path.read_bytes()) or "").replace("\r\n", "\n")


def _refuse_idle_hints(layout: Layout, survey: Survey) -> None:
    hints, specs = survey.hints, layout.labels.values()
    codes = {plain(cell) for spec in specs for cell, meaning in spec.values.items() if meaning is None}
    works = {
        "raters": layout.columns.rater or any(table.rater for table in layout.tables),
        "classes": any(layout.folder_columns or "." not in target for target in layout.labels),
        "signs": any(spec.combine for spec in specs),
    }
    works |= {name: any(spec.values.keys() & {*YES_CODES.values()} for spec in specs) for name in YES_CODES}
    idle = [f"--tongue {name}" for name in hints.tongue if "--tongue" not in survey.heeded]
    idle += [f"--unknown {cell}" for cell in hints.unknown if plain(cell) not in codes]
    idle += [f"--encoding {hints.encoding}"] * bool(hints.encoding and "--encoding" not in survey.heeded)
    idle += [f"--read-as {reading}" for reading in hints.read_as if not works[reading]]
    if idle:
        raise MirnetError(f"{idle[0]} has no effect, since nothing in {survey.folder} fits it. Leave it out.")


def _note_other_formats(files: list[Path], survey: Survey) -> None:
    """Files that may hold photos, masks or labels in a form that is not read."""
    files = [path for path in files if path not in survey.reasons.files]
    survey.leave((path for path in files if path.suffix.lower() not in SUFFIXES), "no photo, mask or table")
    for suffixes, advice in _UNREAD.items():
        for suffix in suffixes.split():
            if alike := [path for path in files if path.suffix.lower() == suffix]:
                survey.warn_of(alike, advice)
