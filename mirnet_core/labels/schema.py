"""A schema: the label groups, their display names, and the rules between labels."""

from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from mirnet_core.errors import suggest
from mirnet_core.files import read_json
from mirnet_core.labels.logic import MAX_CASES, Logic, Plan, Rule, can_be_true, culprits, members
from mirnet_core.settings import Strict, Versioned, read_yaml

BUILT_IN = Path(__file__).parent / "schemas"
MAX_LABELS = 500
MAX_RULES = 5_000  # of each kind

Pair = tuple[str, str]

_RULES_SHOWN = 20
_SENTENCES = {"excludes": "{} excludes {}", "together": "{} goes together with {}", "implies": "{} implies {}"}


class Label(Strict):
    """A label's display names, in English and Chinese."""

    name: str = ""
    zh: str = ""


class Group(Strict):
    """Labels that describe one trait."""

    name: str = ""
    zh: str = ""
    exclusive: bool = False  # exactly one label of the group is true
    ordered: bool = False  # the labels are severities, mildest first
    colour: bool = False  # the labels describe a colour
    labels: dict[str, Label] = Field(min_length=1)

    @field_validator("labels", mode="before")
    @classmethod
    def _accept_short_labels(cls, labels: Any) -> Any:
        """A label may be a bare key, or a key and its name."""
        return {
            key: body if isinstance(body, Mapping | Label | list) else {"name": "" if body is None else _text(body)}
            for key, body in _keyed(labels, "label").items()
        }


class Rules(Strict):
    """Pairs of label ids, by kind of rule."""

    excludes: tuple[Pair, ...] = ()  # never both
    together: tuple[Pair, ...] = ()  # both or neither
    implies: tuple[Pair, ...] = ()  # the first needs the second
    related: tuple[Pair, ...] = ()  # strengthens the graph's edge, and is never enforced

    @field_validator("*", mode="before")
    @classmethod
    def _check_pairs(cls, pairs: Any) -> Any:
        pairs = [] if pairs is None else pairs
        listed = pairs if isinstance(pairs, list | tuple) else [pairs]
        if len(listed) > MAX_RULES:
            raise ValueError(f"{len(listed):,} rules are over the limit of {MAX_RULES:,}. Use exclusive groups.")
        for pair in listed:
            if not isinstance(pair, list | tuple) or len(pair) != 2 or pair[0] == pair[1]:
                raise ValueError(f"found {pair!r}. A rule is a line with two different labels: - [group.a, group.b]")
            if any(isinstance(label, float) for label in pair):
                raise ValueError(f"{pair!r} was read as decimals, so 1.10 would become 1.1. Put the labels in quotes.")
        return pairs

    @field_validator("*")
    @classmethod
    def _drop_repeats(cls, pairs: tuple[Pair, ...], info: ValidationInfo) -> tuple[Pair, ...]:
        """A repeated rule would count twice in the loss and among violations."""
        first: dict[object, Pair] = {}
        for pair in pairs:
            first.setdefault(pair if info.field_name == "implies" else frozenset(pair), pair)
        return tuple(first.values())


class Schema(Versioned):
    """The content of a schema's YAML file, checked for contradictions."""

    name: str = ""
    groups: dict[str, Group] = Field(default_factory=dict)
    rules: Rules = Rules()

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls.parse(read_json(path) if path.suffix == ".json" else read_yaml(path), path)

    @cached_property
    def ids(self) -> tuple[str, ...]:
        """Every `group.label`, in the order of all label arrays."""
        return tuple(f"{key}.{label}" for key, group in self.groups.items() for label in group.labels)

    @cached_property
    def columns(self) -> dict[str, list[int]]:
        """Each group's positions in `ids`."""
        return {key: [self.ids.index(f"{key}.{label}") for label in group.labels] for key, group in self.groups.items()}

    @cached_property
    def exclusive_columns(self) -> list[list[int]]:
        """The positions of each exclusive group."""
        return [columns for key, columns in self.columns.items() if self.groups[key].exclusive]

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

    @cached_property
    def enforced(self) -> list[Rule]:
        """All that a label set must satisfy: the exclusive groups, and every rule but `related`."""
        groups = [Rule("one_of", tuple(self.columns[key])) for key, group in self.groups.items() if group.exclusive]
        return groups + [Rule(kind, pair) for kind in _SENTENCES for pair in self.positions(getattr(self.rules, kind))]

    @cached_property
    def plans(self) -> list[Plan]:
        """What the decoder searches, for each set of labels that rules connect."""
        logic = Logic(len(self.ids), self.enforced)
        plans = []
        for labels in logic.split(logic.everything):
            if (plan := logic.plan(labels)) is None:
                raise ValueError(
                    f"the rules that connect {self.ids[next(members(labels))]} with {labels.bit_count() - 1} other "
                    f"labels need over {MAX_CASES:,} cases to decode, which is the limit. "
                    "Remove some, or move them to `related`."
                )
            plans.append(plan)
        return plans

    def describe(self, rule: Rule) -> str:
        """A rule in words."""
        ids = [self.ids[label] for label in rule.labels]
        if rule.kind == "one_of":
            return f"{ids[0].partition('.')[0]} has exactly one true label"
        return _SENTENCES[rule.kind].format(*ids)

    def only(self, ids: Collection[str]) -> Self:
        """The schema of just these labels, with the rules among them."""
        groups = {}
        for key, group in self.groups.items():
            if labels := {label: names for label, names in group.labels.items() if f"{key}.{label}" in ids}:
                groups[key] = group.model_copy(update={"labels": labels})
        rules = {kind: [(a, b) for a, b in pairs if a in ids and b in ids] for kind, pairs in self.rules}
        return self.model_copy(update={"groups": groups, "rules": rules})

    def without_names(self) -> Self:
        """The schema without display names, so that renaming a label retrains nothing."""
        groups = {
            key: group.model_copy(update={"name": "", "zh": "", "labels": dict.fromkeys(group.labels, Label())})
            for key, group in self.groups.items()
        }
        return type(self)(groups=groups, rules=self.rules)

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        """Validate the copy: pydantic's own would keep what was cached from the old groups and rules."""
        return self.model_validate(self.model_dump() | dict(update or {}))

    @field_validator("groups", mode="before")
    @classmethod
    def _accept_short_groups(cls, groups: Any) -> Any:
        """A group may be just the list of its labels."""
        keyed = _keyed(groups, "group")
        return {key: {"labels": body} if isinstance(body, list) else body for key, body in keyed.items()}

    @field_validator("rules", mode="before")
    @classmethod
    def _accept_empty_rules(cls, rules: Any) -> Any:
        return rules or {}

    @model_validator(mode="after")
    def _check(self) -> Self:
        _check_size(len(self.ids), "label")
        known = set(self.ids)
        for kind, pairs in self.rules:
            for pair in pairs:
                if unknown := [label for label in pair if label not in known]:
                    raise ValueError(f'rules.{kind} names an unknown label, "{unknown[0]}". {self._hint(unknown[0])}')
        self._refuse_contradictions()
        excluded = set(self.exclusions) if self.rules.related else set()
        for a, b in self.positions(self.rules.related):
            if (min(a, b), max(a, b)) in excluded:
                raise ValueError(f"{self.ids[a]} and {self.ids[b]} are related, yet exclude each other. Drop one rule.")
        return self

    def _hint(self, unknown: str) -> str:
        """A label written without its group is the commonest slip."""
        if meant := [label for label in self.ids if label.partition(".")[2] == unknown]:
            return f"Write it with its group: {' or '.join(meant)}."
        return suggest(unknown, self.ids)

    def _refuse_contradictions(self) -> None:
        for plan in self.plans:
            labels = max(plan)
            if (impossible := next(members(labels & ~can_be_true(plan)), None)) is None:
                continue
            yes = 1 << impossible if plan[labels] else 0
            outcome = f"{self.ids[impossible]} can never be true" if yes else "no set of labels satisfies them"
            guilty = culprits(len(self.ids), self.enforced, labels, yes)
            rules = "; ".join(map(self.describe, guilty[:_RULES_SHOWN]))
            if len(guilty) > _RULES_SHOWN:
                rules += f"; and {len(guilty) - _RULES_SHOWN} more"
            raise ValueError(f"these rules contradict each other, so {outcome}: {rules}. Change or remove one.")


def _keyed(entries: Any, noun: str) -> dict[str, Any]:
    """A mapping, or a list of keys and one-line mappings, as a dict whose keys are fit for ids."""
    if not isinstance(entries, Mapping | list | tuple | None):
        raise ValueError(f"found {entries!r}. Write one {noun} a line, or a list in square brackets.")
    listed: Iterable[Any] = [entries] if isinstance(entries, Mapping) else entries or []
    items = [item for entry in listed for item in (entry.items() if isinstance(entry, Mapping) else [(entry, None)])]
    _check_size(len(items), noun)
    keyed = {}
    for written, body in items:
        key = "" if isinstance(written, list | tuple | None) else _text(written)
        if not key:
            raise ValueError(f"a {noun} needs a word as its key, and has none. Put a key such as null in quotes.")
        if "." in key:
            raise ValueError(f'the key "{key}" has a dot, which separates group from label. Use "_" in its place.')
        if key in keyed:
            raise ValueError(f'the {noun} "{key}" is listed twice. Remove one.')
        keyed[key] = body
    return keyed


def _text(value: Any) -> str:
    """YAML reads `true` and `2` as a boolean and a number, though here they are words."""
    return str(value).lower() if isinstance(value, bool) else str(value).strip()


def _check_size(count: int, noun: str) -> None:
    if count > MAX_LABELS:
        raise ValueError(f"{count:,} {noun}s are over the limit of {MAX_LABELS}. Merge or drop the rarest.")
