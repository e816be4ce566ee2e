"""A schema: the label groups, their display names, and the rules between labels."""

from functools import cached_property
from pathlib import Path
from typing import Literal, Self

from pydantic import Field

from mirnet_core.settings import Strict, read_yaml

BUILT_IN = Path(__file__).parent / "schemas"

Pair = tuple[str, str]


class Label(Strict):
    name: str = ""
    zh: str = ""


class Group(Strict):
    name: str = ""
    zh: str = ""
    exclusive: bool = False  # exactly one label of the group is true
    ordered: bool = False  # the labels are severities, mildest first
    colour: bool = False  # the labels describe a colour
    labels: dict[str, Label] = Field(min_length=1)


class Rules(Strict):
    excludes: tuple[Pair, ...] = ()  # never both
    together: tuple[Pair, ...] = ()  # both or neither
    implies: tuple[Pair, ...] = ()  # the first needs the second
    related: tuple[Pair, ...] = ()  # strengthens the graph's edge, and is never enforced


class Schema(Strict):
    format: Literal[1] = 1
    name: str = ""
    groups: dict[str, Group] = {}
    rules: Rules = Rules()

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls.parse(read_yaml(path), path)

    @cached_property
    def ids(self) -> tuple[str, ...]:
        """Every `group.label`, in the order of all label arrays."""
        return tuple(f"{key}.{label}" for key, group in self.groups.items() for label in group.labels)

    @cached_property
    def columns(self) -> dict[str, list[int]]:
        """Each group's positions in `ids`."""
        return {
            key: [self.ids.index(f"{key}.{label}") for label in group.labels] for key, group in self.groups.items()
        }

    def positions(self, pairs: tuple[Pair, ...]) -> list[tuple[int, int]]:
        return [(self.ids.index(a), self.ids.index(b)) for a, b in pairs]

    @cached_property
    def exclusions(self) -> list[tuple[int, int]]:
        """Every pair that cannot both be true, by rule or within an exclusive group, once each."""
        pairs = {(min(pair), max(pair)) for pair in self.positions(self.rules.excludes)}
        for key, columns in self.columns.items():
            if self.groups[key].exclusive:
                pairs |= {(a, b) for a in columns for b in columns if a < b}
        return sorted(pairs)

    def without_names(self) -> Self:
        """All that fitting depends on, so that renaming a label retrains nothing."""
        groups = {
            key: group.model_copy(update={"name": "", "zh": "", "labels": dict.fromkeys(group.labels, Label())})
            for key, group in self.groups.items()
        }
        return type(self)(groups=groups, rules=self.rules)
