"""An export's records as the rows of a table: the photo, the drawn classes, its fields, and its shapes' attributes."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

from mirnet_core.datasets.cells import YES_NO, identifier, plain
from mirnet_core.datasets.shapes import Markup

PHOTO, SHAPES = "photo", "shapes"  # an export's columns, beside its own fields
_OF_THE_TOOL = ("occluded", "rotation", "track_id", "keyframe")  # attributes that CVAT gives every shape

Answers = dict[str, dict[str, list[Any]]]  # of one photo's shapes, by attribute and then by class


@dataclass(frozen=True)
class ExportRows:
    """An attribute has a column, such as `colour`, and one for each class that has it, such as `tongue colour`."""

    rows: list[dict[str, str]]
    clashing: set[str]  # the attributes to which one photo's shapes give different answers
    spare: set[str]  # the columns that only repeat others: those of the classes or, if they differ, the attribute's


def export_rows(records: Sequence[Markup]) -> ExportRows:
    answers, drawn = list(map(_answers, records)), any(record.shapes for record in records)
    clashing = {name for own in answers for name in own if len(_merged(own[name])) > 1}
    given = [(label, name, values) for own in answers for name in own for label, values in own[name].items()]
    lists = sorted({(label, name) for label, name, values in given if len(values) > 1})
    rows = []
    for record, own in zip(records, answers, strict=True):
        row: dict[str, Any] = {PHOTO: record.photo} if record.photo else {}
        if drawn and record.shapes is not None:
            row[SHAPES] = sorted({shape.label for shape in record.shapes})
        fields = _attribute_cells(record, own, lists)
        for name, value in record.fields.items():
            fields[name] = _distinct([fields[name], value])[-1] if name in fields else value
        row |= {f"{name} field" if name in row else name: value for name, value in fields.items()}
        rows.append({name: _cell(value) for name, value in row.items()})
    apart = clashing | _with_own_answers(given)
    spare = apart | {f"{label} {name}" for label, name, _ in given if name not in apart}
    of_photos = {name for record in records for name in record.fields}
    return ExportRows(rows, clashing - of_photos, spare - of_photos)


def _with_own_answers(given: list[tuple[str, str, list[Any]]]) -> set[str]:
    """The attributes to which two classes never give the same answer, as the colours of the body and the coating."""
    seen = defaultdict[tuple[str, str], set[str]](set)
    for label, name, values in given:
        seen[name, label] |= {plain(_cell(value)) for value in values} - YES_NO.keys()
    several = [key for key, answers in seen.items() if len(answers) > 1]
    return {a[0] for a, b in combinations(several, 2) if a[0] == b[0] and seen[a].isdisjoint(seen[b])}


def _attribute_cells(record: Markup, answers: Answers, lists: list[tuple[str, str]]) -> dict[str, Any]:
    """`lists` are the classes and attributes of which some photo has several answers."""
    drawn = {plain(shape.label) for shape in record.shapes or []}
    cells: dict[str, Any] = {f"{label} {name}": [] for label, name in lists if drawn and label not in drawn}
    for name, by_class in answers.items():
        cells[name] = _merged(by_class)[-1]
        for label, values in by_class.items():
            items = [item for value in values for item in (value if isinstance(value, list) else [value])]
            cells[f"{label} {name}"] = items if (label, name) in lists else values[0]
    return cells


def _answers(record: Markup) -> Answers:
    given: Answers = defaultdict(lambda: defaultdict(list))
    for shape in record.shapes or []:
        for name, value in shape.attributes.items():
            if name not in _OF_THE_TOOL and value != {} and identifier(_cell(value)):
                given[name][plain(shape.label)].append(value)
    return {name: {label: _distinct(values) for label, values in given[name].items()} for name in given}


def _merged(by_class: dict[str, list[Any]]) -> list[Any]:
    """The different answers of all classes. A yes comes last."""
    values = {_cell(value): value for given in by_class.values() for value in given}
    return [values[cell] for cell in sorted(values, key=lambda cell: YES_NO.get(plain(cell), 0))]


def _distinct(values: list[Any]) -> list[Any]:
    """Each answer once. To a question of yes or no, one shape's yes is the photo's."""
    by_cell = {plain(_cell(value)): value for value in values}
    if by_cell.keys() <= YES_NO.keys():
        return [by_cell[max(by_cell, key=YES_NO.__getitem__)]]
    return list(by_cell.values())


def _cell(value: Any) -> str:
    return "" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
