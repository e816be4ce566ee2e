"""The published datasets, known by their tables' columns wherever the files lie."""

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
_FEATURE_TABLE = re.compile(r"(^|/)Phenotypes/P\d\d_")


@dataclass(frozen=True)
class Published:
    title: str
    layout: Layout
    schema: Schema

    def labels_in(self, columns: Collection[str]) -> dict[str, LabelColumn]:
        present = set(map(plain, columns))
        return {target: spec for target, spec in self.layout.labels.items() if plain(spec.column) in present}


@cache
def all_published() -> tuple[Published, ...]:
    return tuple(
        Published(title, Layout.load(layouts.BUILT_IN / f"{layout}.yaml"), built_in_schema(schema))
        for title, layout, schema in _PUBLISHED
    )


@cache
def built_in_schema(name: str) -> Schema:
    return Schema.load(schemas.BUILT_IN / f"{name}.yaml")


def identify(columns: Collection[str]) -> Published | None:
    """The dataset of whose label columns most are here."""
    return next((each for each in all_published() if 2 * len(each.labels_in(columns)) > len(each.layout.labels)), None)


def holds_features(file: str) -> bool:
    """TonguExpert's download has wide tables of measurements beside its labels."""
    return bool(_FEATURE_TABLE.search(file))
