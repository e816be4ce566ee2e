"""The published datasets, known by their tables' columns, and our mapping between their labels."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache

from mirnet_core.datasets import layout as layouts
from mirnet_core.datasets.cells import plain
from mirnet_core.datasets.layout import LabelColumn, Layout
from mirnet_core.labels import schema as schemas
from mirnet_core.labels.schema import Schema

# Title, layout and schema. The first that fits wins, so TonguExpert's full table comes before its manual one.
_PUBLISHED = (
    ("TonguExpert", "tonguexpert", "tonguexpert"),
    ("TonguExpert, with its manual labels", "tonguexpert-manual", "tonguexpert"),
    ("TongueDx", "tonguedx", "tonguedx"),
    ("TongueAtlas", "tongueatlas", "tongueatlas"),
    ("a table of TongueAtlas's label ids", "demo", "tongueatlas"),
)

# Our own mapping between TonguExpert's graded groups and the yes/no signs of TongueDx and TongueAtlas:
# each sign, with the graded group that gives it and the grades that mean yes.
SIGNS = {
    "body_color.pale": ("body_color", {"light"}),
    "shape.cracks": ("fissure", {"light", "severe"}),
    "shape.teeth_marks": ("tooth_marks", {"light", "severe"}),
    "coating.thick": ("coating", {"greasy_thick"}),
    "coating_color.yellow": ("coating_color", {"light_yellow", "yellow"}),
}

Labels = dict[str, LabelColumn]


@dataclass(frozen=True)
class Published:
    """A published dataset, which is known by its tables' columns wherever the files lie."""

    title: str
    layout: Layout
    schema: Schema

    def labels_in(self, columns: Collection[str]) -> dict[str, LabelColumn]:
        present = set(map(plain, columns))
        return {target: spec for target, spec in self.layout.labels.items() if plain(spec.column) in present}

    def is_rival(self, columns: Collection[str]) -> bool:
        """Whether a table labels the same photos again, as TonguExpert's manual one does beside its full one."""
        others = (each for each in all_published() if each.schema == self.schema)
        return not self.labels_in(columns) and any(each.labels_in(columns) for each in others)


def identify(columns: Collection[str]) -> Published | None:
    """The dataset of whose label columns most are here."""
    return next((each for each in all_published() if 2 * len(each.labels_in(columns)) > len(each.layout.labels)), None)


@cache
def all_published() -> tuple[Published, ...]:
    return tuple(
        Published(title, Layout.load(layouts.BUILT_IN / f"{layout}.yaml"), _built_in_schema(schema))
        for title, layout, schema in _PUBLISHED
    )


def holds_features(file: str) -> bool:
    """TonguExpert's download has wide tables of measurements beside its labels."""
    return bool(re.search(r"(^|/)Phenotypes/P\d\d_", file))


def published_columns(label: str) -> list[str]:
    """What the published datasets' tables call the label with this id."""
    columns = (each.layout.labels[label].column for each in all_published() if label in each.layout.labels)
    return [column for column in columns if column != label]


def is_graded(schema: Schema) -> bool:
    return set(_built_in_schema("tonguexpert").ids) <= set(schema.ids)


def has_signs(schema: Schema) -> bool:
    return SIGNS.keys() <= set(schema.ids)


def as_signs(labels: Labels) -> Labels:
    """The same columns, feeding the signs where they fed the graded groups."""
    result = {target: spec for target, spec in labels.items() if target.partition(".")[0] not in _grades()}
    for sign, (group, positive) in SIGNS.items():
        single, negate = _single_grade(sign)
        if spec := labels.get(group):
            answers = {grade: "yes" if grade in positive else "no" for grade in _grades()[group]}
            own = {cell: grade and answers.get(plain(grade)) for cell, grade in spec.values.items()}
            result[sign] = LabelColumn(column=spec.column, values=answers | own)
        elif spec := labels.get(single):
            result[sign] = spec.model_copy(update={"negate": spec.negate != negate})
    return result


def as_grades(labels: Labels) -> Labels:
    """A sign settles one grade: no crack is the grade none, and a crack leaves open which of the others it is."""
    result = {}
    for target, spec in labels.items():
        single, negate = _single_grade(target) if target in SIGNS else (target, False)
        if target in SIGNS or target.partition(".")[0] not in _grades():
            result[single] = spec.model_copy(update={"negate": negate})
    return result


def without_grades(schema: Schema) -> Schema:
    others = {label for label in schema.ids if label.partition(".")[0] not in _grades()}
    return schema.only(others).model_copy(update={"name": ""})


@cache
def _built_in_schema(name: str) -> Schema:
    return Schema.load(schemas.BUILT_IN / f"{name}.yaml")


def _grades() -> dict[str, list[str]]:
    return {key: list(group.labels) for key, group in _built_in_schema("tonguexpert").groups.items()}


def _single_grade(sign: str) -> tuple[str, bool]:
    """The one grade that equals a sign or its opposite, and whether it is the opposite."""
    group, positive = SIGNS[sign]
    negate = len(positive) > 1
    (grade,) = set(_grades()[group]) - positive if negate else positive
    return f"{group}.{grade}", negate
