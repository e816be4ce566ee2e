"""Which of a bundle's labels are the user's own: by a label map that she writes, by id, or by name."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

from pydantic import field_validator, model_validator

from mirnet_core.autodetect import words
from mirnet_core.autodetect.draft import OWN_LAYOUT, Draft, recognise
from mirnet_core.autodetect.labels import YES_NO_GROUP, is_generic, is_telling, spelt
from mirnet_core.autodetect.published import published_columns
from mirnet_core.autodetect.survey import Hints, listed
from mirnet_core.datasets.cells import plain
from mirnet_core.errors import MirnetError, suggest
from mirnet_core.labels.schema import Schema
from mirnet_core.settings import Versioned, read_yaml

NEAR = 0.75  # difflib's ratio, which is 0.8 for 裂纹 and 裂纹舌, and 0.67 for thin and thick


class LabelMap(Versioned):
    """For labels or groups of the user's, the bundle's that mean the same. None keeps one from matching."""

    labels: dict[str, str | None] = {}

    @model_validator(mode="before")
    @classmethod
    def _accept_bare_lines(cls, values: Any) -> Any:
        if isinstance(values, Mapping) and values.keys() & cls.model_fields.keys():
            return values
        return {"labels": values}

    @field_validator("labels", mode="before")
    @classmethod
    def _check_lines(cls, labels: Any) -> Any:
        if not isinstance(labels, Mapping | None):
            raise ValueError(f"found {labels!r}. Write lines like `yours: the bundle's`, with a colon and a space.")
        return labels or {}


@dataclass(frozen=True)
class Matches:
    """How the user's labels, by id, relate to a bundle's."""

    pairs: dict[str, str]
    near: dict[str, str]  # the near misses among labels and groups that have no match
    left: list[str]  # the labels without a match

    def describe(self, map_name: object) -> list[str]:
        lines = [f"{len(self.pairs)} of {len(self.pairs) + len(self.left)} labels match the bundle's."]
        lines += [f"{own} is the bundle's {other}." for own, other in self.pairs.items() if own != other]
        return lines + [f"Without a match: {listed(self.left)}."] * bool(self.left) + self.suggestions(map_name)

    def suggestions(self, map_name: object) -> list[str]:
        return [
            f"Is {own} the bundle's {other}? If so, write `{own}: {other}` in {map_name}."
            for own, other in self.near.items()
        ]


def match_labels(own: Schema, other: Schema, map_file: Path | None = None) -> Matches:
    """Pair the user's labels with a bundle's. A name that could mean two labels matches neither.

    A name counts within groups that go together, and anywhere if it names a sign: coating.thin is not shape.thin.
    """
    ours, theirs = _Names(own), _Names(other)
    mapped = _read_map(map_file, ours, theirs) if map_file else {}
    pairs = {key: value for key, value in mapped.items() if key in ours.labels and value}
    fitting = {key: {mapped[key]} if key in mapped else ours.fitting(key, theirs) for key in ours.groups}
    free = [key for key in ours.labels if key not in mapped and mapped.get(_group(key), True)]
    shared = {(a, b): names for a in free for b in theirs.labels if (names := ours.labels[a] & theirs.labels[b])}
    within = [(a, b) for a, b in shared if _group(b) in fitting[_group(a)]]
    same_id = [(a, b) for a, b in within if plain(a) == plain(b)]
    anywhere = [(a, b) for a, b in shared if _group(a) not in mapped and _match_across_groups(a, b, shared[a, b])]
    for candidates in (same_id, within, anywhere):
        pairs |= _unrivalled([(a, b) for a, b in candidates if a not in pairs and b not in pairs.values()])

    near = _near_misses(ours.labels, theirs.labels, {*pairs, *mapped} | set(own.ids) - set(free), pairs.values())
    settled = [*mapped, *map(_group, pairs | near)]
    near |= _near_misses(ours.groups, theirs.groups, settled, map(_group, (pairs | near).values()))
    return Matches(
        {key: pairs[key] for key in own.ids if key in pairs}, near, [key for key in own.ids if key not in pairs]
    )


def recognise_for(folder: Path, schema: Schema, hints: Hints, map_file: Path | None = None) -> Draft:
    """Understand a folder in terms of a bundle's labels, which its own match as a study's would."""
    draft = recognise(folder, schema, False, hints)
    if (folder / OWN_LAYOUT).is_file():
        if map_file:
            raise MirnetError(f"--label-map has no effect, since {folder / OWN_LAYOUT} maps the labels. Edit that.")
        return draft
    try:
        own = recognise(folder, None, True, hints).schema
    except MirnetError:
        if map_file:
            raise
        return draft  # columns that the bundle has no use for may be in disorder
    matches = match_labels(own, schema, map_file)
    if (renamed := _renamed(schema, own, matches.pairs)) != schema:
        draft = recognise(folder, renamed, False, hints)
    for label, target in _read_map(map_file, _Names(own), _Names(schema)).items() if map_file else ():
        if target and not {target, _group(target)} & {*draft.layout.labels} and target in schema.ids:
            raise MirnetError(f"{map_file}: {label} cannot be read as {target}. Map it in {folder / OWN_LAYOUT}.")
        if not target and {label, _group(label)} & {*draft.layout.labels}:
            raise MirnetError(f"{map_file}: to leave {label} out of the scores, remove its column.")
    fed = {key for key in draft.layout.labels if key in schema.ids}
    near = replace(matches, near={a: b for a, b in matches.near.items() if b not in fed})
    return replace(draft, summary="\n".join([draft.summary, *near.suggestions("a file, and give it as --label-map")]))


class _Names:
    """Every way in which a schema spells each of its groups and labels."""

    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        self.groups = {key: spelt(key, group.name, group.zh) for key, group in schema.groups.items()}
        self.labels = {
            f"{key}.{label}": spelt(label, body.name, body.zh, *published_columns(f"{key}.{label}"))
            for key, group in schema.groups.items()
            for label, body in group.labels.items()
        }

    def labels_of(self, group: str) -> list[set[str]]:
        return [self.labels[self.schema.ids[column]] for column in self.schema.columns[group]]

    def fitting(self, group: str, other: "_Names") -> set[str]:
        """The other's groups of the same name, or else those that have all of this one's labels."""
        own = self.labels_of(group)
        if named := {key for key, names in other.groups.items() if names & self.groups[group]}:
            return named
        if group == YES_NO_GROUP or len(own) < 2 or not any(is_telling(name) for names in own for name in names):
            return set()
        return {key for key in other.groups if all(names & set().union(*other.labels_of(key)) for names in own)}

    def find(self, text: str, where: str, whose: str) -> str:
        """The label, or else the group, that a line of a label map names."""
        name, (head, _, tail) = plain(text), map(plain, text.partition("."))
        found = [key for key in [*self.labels, *self.groups] if plain(key) == name] or [
            *(
                key
                for key, names in self.labels.items()
                if name in names or (tail in names and head in self.groups[_group(key)])
            ),
            *(key for key, names in self.groups.items() if name in names),
        ]
        if len(found) > 1:
            raise MirnetError(f'{where}: "{text}" could be {" or ".join(found)}. Write one of those.')
        if not found:
            hint = suggest(name, sorted(set().union(*self.labels.values())), f"It has {listed(self.schema.ids)}.")
            raise MirnetError(f'{where}: {whose} has no label or group "{text}". Yours comes first on a line. {hint}')
        return found[0]


def _read_map(file: Path, ours: _Names, theirs: _Names) -> dict[str, str | None]:
    mapped: dict[str, str | None] = {}
    for own, other in LabelMap.parse(read_yaml(file), file).labels.items():
        key = ours.find(own, str(file), "your data")
        target = theirs.find(other, str(file), "the bundle") if other else None
        if target and (key in ours.labels) != (target in theirs.labels):
            raise MirnetError(f"{file}: of {key} and {target}, one is a label and one a group. Pair like with like.")
        if key in mapped or (target in theirs.labels and target in mapped.values()):
            raise MirnetError(f"{file}: {key if key in mapped else target} is on two lines. Remove one.")
        mapped[key] = target
    return mapped


def _renamed(schema: Schema, own: Schema, pairs: Mapping[str, str]) -> Schema:
    """The bundle's schema under the user's names, by which her columns and cells are recognised."""
    groups, theirs = schema.model_dump()["groups"], _Names(schema)
    for label, target in pairs.items():
        (group, key), (their_group, their_key) = label.split("."), target.split(".")
        if plain(name := own.groups[group].labels[key].name or key) not in theirs.labels[target]:
            groups[their_group]["labels"][their_key]["name"] = name
        if group != YES_NO_GROUP and plain(name := own.groups[group].name or group) not in theirs.groups[their_group]:
            groups[their_group]["name"] = name
    return schema.model_copy(update={"groups": groups})


def _near_misses(
    ours: Mapping[str, set[str]], theirs: Mapping[str, set[str]], settled: Iterable[str], taken: Iterable[str]
) -> dict[str, str]:
    """Pairs of names that are spelt nearly alike. The closest come first, and no name is in two."""
    settled, taken = set(settled), set(taken)
    likeness = [
        (-SequenceMatcher(None, own, other).ratio(), a, b)
        for a in ours.keys() - settled
        for b in theirs.keys() - taken
        for own in filter(is_telling, ours[a])
        for other in theirs[b]
    ]
    near: dict[str, str] = {}
    for ratio, a, b in sorted(likeness):
        if -ratio >= NEAR and a not in near and b not in near.values():
            near[a] = b
    return near


def _unrivalled(pairs: list[tuple[str, str]]) -> dict[str, str]:
    ours, theirs = Counter(a for a, _ in pairs), Counter(b for _, b in pairs)
    return {a: b for a, b in pairs if ours[a] == theirs[b] == 1}


def _group(label: str) -> str:
    return label.partition(".")[0]


def _match_across_groups(own: str, other: str, shared_names: set[str]) -> bool:
    """Whether two labels of unrelated groups are one: by a sign's name, or by any telling one in a generic group."""
    if is_generic(_group(own)) or is_generic(_group(other)):
        return any(map(is_telling, shared_names))
    return any(words.SIGN.within(name) or words.TONGUE.within(name) for name in shared_names)
