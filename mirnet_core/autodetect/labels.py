"""The place of each column of labels in a schema, which grows if the source trains."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from difflib import get_close_matches
from typing import Any

from mirnet_core.autodetect import published, words
from mirnet_core.autodetect.kinds import MARKS, Cells, ColumnKind, item_counts, known_values, label_kind, own_yes_no
from mirnet_core.autodetect.published import Labels, Published, has_signs, is_graded
from mirnet_core.datasets.cells import YES_NO, bracketed, checkbox_in, plain
from mirnet_core.datasets.label_cells import spellings
from mirnet_core.datasets.layout import LabelColumn
from mirnet_core.datasets.shapes import is_tongue
from mirnet_core.labels.schema import Schema

YES_NO_GROUP = "labels"
NOT_IN_SCHEMA = "the study has no such label"


class Labelling:
    """Gives each label column its place in a schema, which grows if `extend` is true."""

    def __init__(self, existing: Schema | None, extend: bool) -> None:
        self.labels: dict[str, LabelColumn] = {}
        self.skipped: dict[str, str] = {}  # each column that is no label, with the reason
        self.left_unknown: dict[str, list[str]] = {}  # each column's values that the schema lacks
        self.grades_became_signs = self._is_published = False
        self._existing, self._extend = existing or Schema(), extend
        self._schema = self._existing.model_dump(mode="json")

    def schema(self) -> Schema:
        return Schema.parse(self._schema, "The drafted schema")

    def add_published(self, dataset: Published, columns: dict[str, Cells]) -> None:
        """Take over a published dataset's labels. Where grades meet signs, a source that trains keeps the signs."""
        self._is_published = True  # so of its other columns, only those of yes and no are labels
        labels, own, existing = dataset.labels_in(columns), dataset.schema, self._existing
        if is_graded(own) and has_signs(existing):
            labels = published.as_signs(labels)
        elif has_signs(own) and is_graded(existing) and not self._extend:
            labels = published.as_grades(labels)
        elif self._extend:
            if has_signs(own) and is_graded(existing):
                self._existing, self.grades_became_signs = published.without_grades(existing), True
                self._schema = self._existing.model_dump(mode="json")
            labels = self._join(own, labels)
        schema = self.schema()
        self.labels |= {target: spec for target, spec in labels.items() if target in (*schema.groups, *schema.ids)}

    def add_column(
        self,
        name: str,
        counts: Cells,
        is_folder: bool = False,
        combine: bool = False,
        names: Mapping[str, str] | None = None,
    ) -> None:
        """Make a column a label or a group, or note why it is none.

        With `combine`, a photo has a row or a folder for each of its labels. `names` says what its codes stand for.
        """
        kind = ColumnKind("one of", tuple(sorted(known_values(counts)))) if is_folder else label_kind(name, counts)
        kind = ColumnKind("one of", tuple(names)) if names and kind.form == "yes/no" else kind
        called = {value: (names or {}).get(value, value) for value in kind.values}
        kind = replace(kind, form="any of") if combine and kind.form == "one of" else kind
        spec = LabelColumn(column=name, separator=kind.separator, combine=combine and kind.form == "any of")
        yes_no = LabelColumn(column=name, values=dict(own_yes_no(name, counts)))
        group = self._existing_group(name, counts, replace(kind, values=tuple(called.values())))
        if group and names and set(map(plain, names.values())) <= spellings(self._existing.groups[group]).keys():
            self.labels[group] = spec.model_copy(update={"values": called})
        elif group and group not in self.labels:
            self._add_to_group(group, spec, counts, is_folder)
        elif (label := self.existing_label(name)) and not kind.values and label not in self.labels:
            self.labels[label] = yes_no
        elif kind.form == "no label" or (self._is_published and not is_folder and kind.form != "yes/no"):
            self.skipped[name] = kind.reason or "no label of this dataset"
        elif kind.form == "any of":
            blank = [value for value in kind.values if _is_no_sign(value, is_folder)]
            self.add_list(name, spec, {value: called[value] for value in called if value not in blank}, blank)
        elif not self._extend:
            self.skipped[name] = NOT_IN_SCHEMA
        elif kind.form == "yes/no":
            self.labels[self._new_label(name)] = yes_no
        else:
            self._add_group(name, spec, called, exclusive=True)

    def add_list(self, group: str, spec: LabelColumn, names: dict[str, str], blank: list[str]) -> None:
        """A column that lists labels. `names` has the label that each item gives, and `blank` the items that give none.

        Items that the study knows as labels feed those, in whatever group they are.
        """
        known = {item: self.existing_label(name) for item, name in names.items()}
        if known and (all(known.values()) or (any(known.values()) and is_generic(group))):
            for item, label in known.items():
                if label or self._extend:
                    target = label or self._new_label(names[item])
                    self.labels.setdefault(target, spec.model_copy(update={"item": item}))
                else:
                    self.left_unknown.setdefault(spec.column, []).append(names[item])
        elif self._extend:
            values = dict.fromkeys(blank, "no") | spec.values
            self._add_group(group, spec.model_copy(update={"values": values}), names, exclusive=False)
        else:
            self.skipped[spec.column] = NOT_IN_SCHEMA

    def add_exclusive(self, name: str, columns: dict[str, str]) -> bool:
        """Make a group of yes/no columns, each with its label's name, unless the study knows any of them."""
        if not self._extend or self.has_group(name) or any(map(self.existing_label, columns)):
            return False
        key = self._new_group(name, tuple(columns.values()), exclusive=True)
        self.labels |= {f"{key}.{self._add_label(key, columns[each])}": LabelColumn(column=each) for each in columns}
        return True

    def _new_group(self, name: str, labels: tuple[str, ...], exclusive: bool) -> str:
        key = _new_key(name, self._schema["groups"])
        is_ordered = len(labels) > 2 and set(map(plain, labels)) <= set(words.SEVERITIES)
        traits = {"exclusive": exclusive, "ordered": is_ordered, "colour": words.COLOUR.within(name)}
        self._schema["groups"][key] = traits | {"name": name if name != key else "", "labels": {}}
        return key

    def _add_group(self, name: str, spec: LabelColumn, names: dict[str, str], exclusive: bool) -> None:
        key = self._new_group(name, tuple(names), exclusive)
        labels, renamed = dict[str, str](), {}
        for cell, label in names.items():
            word = plain(label) if exclusive else re.sub(r"(?<=\w{3})s$", "", plain(label))  # crack and Cracks are one
            is_twin = word in labels
            labels[word] = labels.get(word) or self._add_label(key, label)
            if is_twin or cell != label:
                renamed[cell] = labels[word]
        self.labels[key] = spec.model_copy(update={"values": renamed | spec.values})

    def _join(self, own: Schema, labels: Labels) -> Labels:
        """Add a published schema. A label that the study knows under another id keeps that id."""
        groups, ids = self._schema["groups"], {}
        self._schema["name"] = "" if groups and self._existing.name != own.name else own.name
        for key, group in own.groups.items():
            new = group.model_dump(mode="json")
            old = groups.get(key, new)
            clashes = (old["exclusive"] or group.exclusive) and old["labels"].keys() != new["labels"].keys()
            ids[key] = _new_key(key, groups) if clashes else key
            for label, body in new["labels"].items():
                target = f"{key}.{label}"
                is_new = target in labels and target not in self._existing.ids
                known = is_new and self.existing_label(labels[target].column)
                ids[target] = known or f"{ids[key]}.{label}"
                if not known:
                    groups.setdefault(ids[key], new | {"labels": {}})["labels"].setdefault(label, body)
        for kind, pairs in own.rules:
            self._schema["rules"][kind] += [[ids[a], ids[b]] for a, b in pairs]
        return {ids[target]: spec for target, spec in labels.items()}

    def _existing_group(self, name: str, counts: Cells, kind: ColumnKind) -> str | None:
        """The group that has the column's name, or the only one whose labels are its words."""
        values = {plain(value) for value in kind.values}
        by_words = []
        for key, group in self._existing.groups.items():
            shared = values & spellings(group).keys()
            if plain(name) in spelt(key, group.name, group.zh):
                if kind.form != "yes/no" or set(map(plain, known_values(counts))) <= spellings(group).keys():
                    return key
            elif words.CLASS_COLUMN.within(name) or (group.colour and words.COLOUR.within(name)):
                by_words += [key] if shared == values and any(map(is_telling, values)) else []
        return by_words[0] if len(by_words) == 1 else None

    def wants(self, name: str) -> bool:
        """Whether a yes/no column of this name would feed a label."""
        return self._extend or bool(self.existing_label(name))

    def knows(self, name: str) -> bool:
        return self.has_group(name) or bool(self.existing_label(name))

    def has_group(self, name: str) -> bool:
        return any(plain(name) in spelt(key, group.name, group.zh) for key, group in self._existing.groups.items())

    def existing_label(self, name: str) -> str | None:
        """The label that a yes/no column names by its id, its display name or its published column."""
        exact, loose = set(), set()
        heading, bare = _group_and_label(name)
        for key, group in self._existing.groups.items():
            # coating.thin is not shape.thin, but signs.crack is labels.crack.
            fits = is_generic(heading) or is_generic(key) or plain(heading) in spelt(key, group.name, group.zh)
            own = {plain(name), plain(bare)} if fits else {plain(name)}
            for label, body in group.labels.items():
                target = f"{key}.{label}"
                if _key(name) in (_key(target), key + label) or plain(target) == f"{_key(heading)}.{_key(bare)}":
                    exact.add(target)
                elif own & spelt(label, body.name, body.zh, *published.published_columns(target)):
                    loose.add(target)
        found = exact or loose
        return found.pop() if len(found) == 1 else None

    def _add_to_group(self, key: str, spec: LabelColumn, counts: Cells, is_folder: bool) -> None:
        """Feed a known group. A value seen once, or spelt nearly like a label, is left for the reader to refuse."""
        group = self._existing.groups[key]
        known, values = spellings(group), dict[str, str | None]()
        if not group.exclusive or any(bracketed(cell) is not None for cell in counts):
            counts = item_counts(counts, spec.separator)
        for value, count in known_values(counts).items():
            is_like = plain(value.strip(MARKS)) in known or get_close_matches(plain(value), known, cutoff=0.85)
            is_slip = not is_folder and (count == 1 or is_like)
            if plain(value) not in known and not group.exclusive and words.NO_SIGN.are(value):
                values[value] = "no"
            elif plain(value) in known or is_slip:
                continue
            elif self._extend:
                self._add_label(key, value)
            else:
                values[value] = None if group.exclusive else "no"  # a list still says which labels it lacks
                self.left_unknown.setdefault(spec.column, []).append(value)
        self.labels[key] = spec.model_copy(update={"values": values, "combine": spec.combine and not group.exclusive})

    def _new_label(self, name: str) -> str:
        group, label = _group_and_label(name)
        group = _key(group)
        groups = self._schema["groups"]
        if groups.get(group, {}).get("exclusive") or group in self.labels:
            group = f"{group}_yes_no"
        groups.setdefault(group, {"exclusive": False, "colour": words.COLOUR.within(group), "labels": {}})
        return f"{group}.{self._add_label(group, label)}"

    def _add_label(self, group: str, name: str) -> str:
        labels: dict[str, Any] = self._schema["groups"][group]["labels"]
        key = _new_key(name, labels)
        labels[key] = {"name": name if name != key else ""}
        return key


def _group_and_label(name: str) -> tuple[str, str]:
    """Split a header such as coating.thick, or a checkbox of REDCap. Any other is in the group `labels`."""
    dotted = re.fullmatch(r"([^\W\d][\w ]*)\.([^\W\d][\w ]*)", name)
    return checkbox_in(name) or ((dotted[1], dotted[2]) if dotted else (YES_NO_GROUP, name))


def spelt(*names: str) -> set[str]:
    return {plain(name) for name in names if name}


def is_telling(name: str) -> bool:
    """Whether a name means something without its group, as a grade or a code does not."""
    return not (name.isdigit() or name in YES_NO or name in words.SEVERITIES)


def is_generic(group: str) -> bool:
    """Whether a group's name says no more than "labels" or "signs"."""
    return words.LIST_COLUMN.within(group) or words.CLASS_COLUMN.within(group)


def _is_no_sign(item: str, is_folder: bool) -> bool:
    holds_all = is_folder and (words.PHOTO.are(item) or plain(item) in ("all", "全部"))
    return holds_all or words.NO_SIGN.are(item) or is_tongue(item)


def _key(name: str) -> str:
    """The name in letters, digits and _ only, since ids become column and file names."""
    word = re.sub(r"^-(?=\d)", "minus_", plain(name)).replace("+", "_plus")
    return re.sub(r"[\W_]+", "_", word).strip("_")[:60] or "other"


def _new_key(name: str, taken: Collection[str]) -> str:
    key = _key(name)
    return next(each for each in (key, *(f"{key}_{n}" for n in range(2, len(taken) + 3))) if each not in taken)
