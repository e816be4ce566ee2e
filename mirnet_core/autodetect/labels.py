"""What kind of label each column holds, and its place in a schema, which grows if the source trains."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Any, Literal

from mirnet_core.autodetect import words
from mirnet_core.autodetect.published import (
    Labels,
    Published,
    as_grades,
    as_signs,
    has_signs,
    is_graded,
    published_columns,
    without_grades,
)
from mirnet_core.autodetect.tables import Cells, fact_in
from mirnet_core.datasets.annotations import spellings
from mirnet_core.datasets.cells import YES_NO, bracketed, identifier, items, plain, unpunctuated
from mirnet_core.datasets.layout import LabelColumn
from mirnet_core.datasets.listing import Name
from mirnet_core.labels.schema import Schema
from mirnet_core.labels.table import YES

MOST_WORDS = 20  # in a group, unless the column is called "class" or the like
MOST_CODES = 10
_SAMPLE = 500  # different cells that tell lists from classes
_LONGEST = 40  # characters of a label; more are free text
_NUMBER = re.compile(r"-?[\d.,]+(e[+_]?\d+)?%?")
_DATE = re.compile(r"\d+[-/:年]\d+[-/:月]\d+.*|\d+\.\d\d?\.\d+.*")
_PERSONAL_CELL = re.compile(r"\w@\w|^wxid_|(?<![\d.,])\d{5}|\d{3}[ )_-]+\d{3,4}[ _-]\d{4}")
_MARKS = " ?？*＊~()（）[]\"'“”‘’`"

YES_NO_GROUP = "labels"
PERSONAL = "it could identify a person"
NOT_IN_SCHEMA = "the study has no such label"


@dataclass(frozen=True)
class ColumnKind:
    """What kind of label a column holds, judged by its cells."""

    form: Literal["yes/no", "one of", "any of", "no label"]
    values: tuple[str, ...] = ()  # a group's, as first written
    reason: str = ""  # why it is no label
    separator: str = ""  # of a list's items, if it is not a usual one


class Labelling:
    """Gives each label column its place in a schema, which grows if `extend` is true."""

    def __init__(self, existing: Schema | None, extend: bool) -> None:
        self.labels: dict[str, LabelColumn] = {}
        self.skipped: dict[str, str] = {}  # each column that is no label, with the reason
        self.left_unknown: dict[str, list[str]] = {}  # each column's values that the schema lacks
        self.grades_became_signs = False
        self._existing, self._extend = existing or Schema(), extend
        self._schema = self._existing.model_dump(mode="json")

    def schema(self) -> Schema:
        return Schema.parse(self._schema, "The drafted schema")

    def add_published(self, published: Published, columns: dict[str, Cells]) -> None:
        labels, own, existing = published.labels_in(columns), published.schema, self._existing
        if is_graded(own) and has_signs(existing):
            labels = as_signs(labels)
        elif has_signs(own) and is_graded(existing) and not self._extend:
            labels = as_grades(labels)
        elif self._extend:
            if has_signs(own) and is_graded(existing):
                self._existing, self.grades_became_signs = without_grades(existing), True
                self._schema = self._existing.model_dump(mode="json")
            labels = self._join(own, labels)
        schema = self.schema()
        self.labels |= {target: spec for target, spec in labels.items() if target in (*schema.groups, *schema.ids)}

    def add_column(
        self,
        name: str,
        counts: Cells,
        only_yes_no: bool = False,
        is_folder: bool = False,
        combine: bool = False,
        names: Mapping[str, str] | None = None,
    ) -> None:
        """Make a column a label or a group, or note why it is none.

        With `combine`, a photo has a row or a folder for each of its labels. `names` says what its codes stand for.
        """
        kind = ColumnKind("one of", tuple(sorted(_known_values(counts)))) if is_folder else label_kind(name, counts)
        kind = ColumnKind("one of", tuple(names)) if names and kind.form == "yes/no" else kind
        kind = kind if is_folder else replace(kind, values=_without_marked(kind.values))
        called = {value: (names or {}).get(value, value) for value in kind.values}
        kind = replace(kind, form="any of") if combine and kind.form == "one of" else kind
        spec = LabelColumn(column=name, separator=kind.separator, combine=combine and kind.form == "any of")
        yes_no = LabelColumn(column=name, values=dict(_own_yes_no(name, counts)))
        group = self._existing_group(name, counts, replace(kind, values=tuple(called.values())))
        if group and names and set(map(plain, names.values())) <= spellings(self._existing.groups[group]).keys():
            self.labels[group] = spec.model_copy(update={"values": called})
        elif group and group not in self.labels:
            self._add_to_group(group, spec, counts, is_folder)
        elif (label := self.existing_label(name)) and not kind.values and label not in self.labels:
            self.labels[label] = yes_no
        elif kind.form == "no label" or (only_yes_no and kind.form != "yes/no"):
            self.skipped[name] = kind.reason or "no label of this dataset"
        elif kind.form == "any of":
            blank = [value for value in kind.values if words.NO_SIGN.are(value) or (is_folder and _holds_all(value))]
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
        if known and (all(known.values()) or (any(known.values()) and _is_generic(group))):
            for item, label in known.items():
                if label or self._extend:
                    self.labels.setdefault(
                        label or self._new_label(names[item]), spec.model_copy(update={"item": item})
                    )
                else:
                    self.left_unknown.setdefault(spec.column, []).append(names[item])
        elif self._extend:
            self._add_group(group, spec.model_copy(update={"values": dict.fromkeys(blank, "no")}), names, False)
        else:
            self.skipped[spec.column] = NOT_IN_SCHEMA

    def _add_group(self, name: str, spec: LabelColumn, names: dict[str, str], exclusive: bool) -> None:
        key = _new_key(name, self._schema["groups"])
        traits = {"exclusive": exclusive, "ordered": _is_ordered(tuple(names)), "colour": words.COLOUR.within(name)}
        self._schema["groups"][key] = {"name": name if name != key else "", **traits, "labels": {}}
        labels = {cell: self._add_label(key, label) for cell, label in names.items()}
        renamed = {cell: label for cell, label in labels.items() if cell != names[cell]}
        self.labels[key] = spec.model_copy(update={"values": renamed | spec.values})

    def _join(self, own: Schema, labels: Labels) -> Labels:
        """Add a published schema. A label that the study knows under another id keeps that id."""
        groups, ids = self._schema["groups"], {}
        self._schema["name"] = "" if groups and self._existing.name != own.name else own.name
        for key, group in own.groups.items():
            new = group.model_dump(mode="json")
            clashes = (
                key in groups
                and (groups[key]["exclusive"] or group.exclusive)
                and groups[key]["labels"].keys() != new["labels"].keys()
            )
            ids[key] = _new_key(key, groups) if clashes else key
            for label, body in new["labels"].items():
                target = f"{key}.{label}"
                known = (
                    target in labels and target not in self._existing.ids and self.existing_label(labels[target].column)
                )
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
            if plain(name) in map(plain, filter(None, (key, group.name, group.zh))):
                if kind.form != "yes/no" or set(map(plain, _known_values(counts))) <= spellings(group).keys():
                    return key
            elif words.CLASS_COLUMN.within(name) or words.COLOUR.within(name) == group.colour is True:
                telling = not all(value.isdigit() or value in YES_NO or value in words.SEVERITIES for value in values)
                by_words += [key] if telling and shared == values else []
        return by_words[0] if len(by_words) == 1 else None

    def wants(self, name: str) -> bool:
        """Whether a yes/no column of this name would feed a label."""
        return self._extend or bool(self.existing_label(name))

    def has_group(self, name: str) -> bool:
        groups = self._existing.groups.items()
        return any(plain(name) in map(plain, filter(None, (key, group.name, group.zh))) for key, group in groups)

    def existing_label(self, name: str) -> str | None:
        """The label that a yes/no column names by its id, its display name or its published column."""
        exact, loose = set(), set()
        heading, bare = _group_and_label(name)
        for key, group in self._existing.groups.items():
            # coating.thin is not shape.thin, but signs.crack is labels.crack.
            fits = _is_generic(heading) or _is_generic(key) or plain(heading) in map(plain, (key, group.name, group.zh))
            own = {plain(name), plain(bare)} if fits else {plain(name)}
            for label, body in group.labels.items():
                target = f"{key}.{label}"
                if plain(target) in (plain(name), f"{_key(heading)}.{_key(bare)}"):
                    exact.add(target)
                elif own & set(map(plain, filter(None, (label, body.name, body.zh, *published_columns(target))))):
                    loose.add(target)
        found = exact or loose
        return found.pop() if len(found) == 1 else None

    def _add_to_group(self, key: str, spec: LabelColumn, counts: Cells, is_folder: bool) -> None:
        """Feed a known group. A value seen once, or spelt nearly like a label, is left for the reader to refuse."""
        group = self._existing.groups[key]
        known, values = spellings(group), dict[str, str | None]()
        if not group.exclusive or any(bracketed(cell) is not None for cell in counts):
            counts = _items(counts, spec.separator)
        for value, count in _known_values(counts).items():
            is_like = plain(value.strip(_MARKS)) in known or get_close_matches(plain(value), known, cutoff=0.85)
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


def label_kind(name: str, counts: Cells) -> ColumnKind:
    if words.checkbox_in(name):
        return ColumnKind("yes/no")
    if words.BOOKKEEPING.are(name):
        return ColumnKind("no label", reason="the annotation tool's own record")
    if not (values := _known_values(counts)):
        return ColumnKind("no label", reason="empty in the rows that name a photo")
    whole_names = words.ROW_NUMBER, words.BACKGROUND_ALONE, words.COORDINATE, words.RATER_COLUMN
    if words.BACKGROUND.within(name) or any(each.are(name) for each in whole_names):
        return ColumnKind("no label", reason="no label, by its name")
    if _is_yes_no(values) or _own_yes_no(name, counts):
        return ColumnKind("yes/no")
    if _is_personal(name, values) and not words.CLASS_COLUMN.within(name):
        return ColumnKind("no label", reason=PERSONAL)
    separator, lengths = _separator(name, values), {len(items(value)) for value in values}
    in_brackets = any(bracketed(value) is not None for value in values)
    is_list = separator is not None or (in_brackets and lengths != {1})
    cells, values = values, _known_values(_items(values, separator or "")) if is_list or in_brackets else values
    if any(Name.parse(value).suffix or _DATE.fullmatch(value) or len(value) > _LONGEST for value in values):
        return ColumnKind("no label", reason="files, dates or free text")
    numeric = all(_NUMBER.fullmatch(plain(value)) for value in values)
    if numeric and not all(re.fullmatch(r"-?\d+", plain(value)) for value in values):
        return ColumnKind("no label", reason="measurements")
    if is_list and set(values) <= {"0", "1"} and len({len(items(cell, separator or "")) for cell in cells}) == 1:
        return ColumnKind("no label", reason="a row of 0 and 1 without names. Give each label a column")
    if len(cells) == 1 or not values:
        return ColumnKind("no label", reason="one value throughout")
    if numeric and len(values) == values.total() > MOST_CODES:
        return ColumnKind("no label", reason="another number in every row")
    if not words.CLASS_COLUMN.within(name):
        codes = numeric and all(abs(int(plain(value))) <= MOST_CODES for value in values)
        few = len(values) <= (MOST_CODES + 1 if codes else 3 if numeric else MOST_WORDS)
        if not few or len(values) > max(0.75 * values.total(), 2):
            return ColumnKind("no label", reason="too many different values")
    return ColumnKind("any of" if is_list else "one of", tuple(sorted(values, key=_order)), separator=separator or "")


def is_covariate(name: str, counts: Cells) -> bool:
    """Whether a column that is no label holds measurements or categories, which could identify nobody."""
    values = _known_values(counts)
    not_about_photo = words.BOOKKEEPING, words.ROW_NUMBER, words.COORDINATE, words.RATER_COLUMN
    if not values or any(each.are(name) for each in not_about_photo) or words.NOTES.within(name):
        return False
    if fact_in(name, counts) in ("subject", "split", "fold") or _is_personal(name, values):
        return False
    if any(Name.parse(value).suffix or _DATE.fullmatch(value) or len(value) > _LONGEST for value in values):
        return False
    numbers = sum(bool(_NUMBER.fullmatch(plain(value))) for value in values)
    if 2 * numbers > len(values) and not words.IDENTIFYING.within(name):
        return True
    # A person's few photos share her name too, so a category needs a name that says what it is, or many photos.
    is_known = words.BACKGROUND.within(name) or words.BACKGROUND_ALONE.are(name) or words.HISTORY.within(name)
    return 2 * len(values) <= values.total() and (is_known or len(values) ** 2 <= 2 * values.total())


def _is_personal(name: str, values: Cells) -> bool:
    """Whether a column could identify a person, by its name or by cells with names, e-mail or long numbers."""
    personal = sum(bool(_PERSONAL_CELL.search(value)) for value in values)
    are_names = not words.BACKGROUND.within(name) and words.are_people(values)  # a hospital may be in Zhangzhou
    return words.PERSONAL.within(name) or 2 * personal > len(values) or are_names


def unknown_codes(counts: Cells) -> list[str]:
    """Cells such as -1, 99 or "not sure", which stand apart from a column's answers."""
    cells = {cell: plain(cell) for cell in counts if identifier(cell)}
    codes = [cell for cell, word in cells.items() if re.fullmatch(r"-1|-?9+|-?(77|88)[78]*", word)]
    numbers = [int(word) for cell, word in cells.items() if cell not in codes and re.fullmatch(r"-?\d+", word)]
    low, high = min(numbers, default=0), max(numbers, default=0)
    apart = [cell for cell in codes if low >= 0 and not 0 < int(cells[cell]) <= 1.5 * high + 1]
    return apart + list(filter(words.NOT_ASSESSED.are, cells))


def misspellings(counts: Cells) -> dict[str, str]:
    """Each rare value that is spelt nearly like a common one, with that one. "grade 3" is no slip for "grade 2"."""
    values, found = _known_values(counts), {}
    for value, count in values.items():
        if len(values) <= _SAMPLE and count <= 2 and not any(map(str.isdigit, value)):
            common = {plain(other): other for other in values if values[other] >= 3 * count}
            if near := get_close_matches(plain(value), common, n=1, cutoff=0.75):
                found[value] = common[near[0]]
    return found


def _without_marked(values: tuple[str, ...]) -> tuple[str, ...]:
    """The values without such as "pale?" or "(pale)" beside "pale". The reader refuses those, with their rows."""
    known = set(map(plain, values))
    bare = {value: plain(value.strip(_MARKS)) for value in values}
    return tuple(value for value in values if bare[value] == plain(value) or bare[value] not in known)


def _group_and_label(name: str) -> tuple[str, str]:
    """Split a header such as coating.thick, or a checkbox of REDCap. Any other is in the group `labels`."""
    dotted = re.fullmatch(r"([^\W\d][\w ]*)\.([^\W\d][\w ]*)", name)
    return words.checkbox_in(name) or ((dotted[1], dotted[2]) if dotted else (YES_NO_GROUP, name))


def _is_generic(group: str) -> bool:
    return words.LIST_COLUMN.within(group) or words.CLASS_COLUMN.within(group)


def _own_yes_no(name: str, counts: Cells) -> dict[str, str]:
    """The layout's `values` for a column of + and -, or for a checkbox whose cells repeat its choice."""
    found = set(map(plain, counts)) - {""}
    if "+" in found and found <= {"+", plain("-")}:
        return {"+": "yes", "-": "no"}
    checkbox = words.checkbox_in(name)
    repeats = checkbox and found <= {plain(checkbox[1])} and not found & YES_NO.keys()
    return {checkbox[1]: "yes", "": "no"} if checkbox and repeats else {}


def _separator(name: str, values: Cells) -> str | None:
    """What separates the items if the cells are lists: empty for the usual marks. None if they are no lists.

    In a list, an item turns up in several different cells. In "red, dry" as a class's name it does not.
    """
    values = Cells(dict(values.most_common(_SAMPLE)))
    are_codes = all(re.fullmatch(r"\d{1,4}( \d{1,4})*", value) for value in values)
    named = words.LIST_COLUMN.within(name) or are_codes
    if all(_NUMBER.fullmatch(plain(value)) for value in values) and not (
        named or any(v.count(",") > 1 for v in values)
    ):
        return None  # a decimal comma
    for separator in ("", "+", "/", "&", *" " * named):
        lists = [set(map(plain, items(value, separator))) for value in values]
        counts = Counter(item for each in lists for item in each)
        alone = {item for each in lists if len(each) == 1 for item in each}
        joined = [each for each in lists if len(each) > 1]
        # "light red" and "red" are two classes, so with an unusual mark most items must also stand alone.
        credible = not separator or (3 * len(alone) >= 2 * len(counts) and (len(joined) > 1 or separator != " "))
        if joined and ((all(map(str.isdigit, counts)) and named) or (max(counts.values()) > 1 and credible)):
            return separator
    return None


def _items(counts: Cells, separator: str) -> Cells:
    found: Cells = Counter()
    for cell, count in counts.items():
        found.update(dict.fromkeys(items(cell, separator), count))
    return found


def _holds_all(folder: str) -> bool:
    return words.PHOTO.are(folder) or plain(folder) in ("all", "全部")


def _known_values(counts: Cells) -> Cells:
    """The counts without blanks and placeholders, each value under its commonest spelling."""
    spellings: dict[str, str] = {}
    values: Cells = Counter()
    for cell, count in counts.most_common():
        if identifier(cell) and identifier(word := unpunctuated(cell)):
            values[spellings.setdefault(plain(word), plain(word) if _NUMBER.fullmatch(word) else word)] += count
    return values


def _is_ordered(values: tuple[str, ...]) -> bool:
    return len(values) > 2 and all(plain(value) in words.SEVERITIES for value in values)


def _is_yes_no(values: Cells) -> bool:
    """Whether all but a few strays say yes or no. Each stray is then reported with its row, and is no class."""
    strays = {value: count for value, count in values.items() if plain(value) not in YES_NO}
    answers = {YES_NO[plain(value)] == YES for value in values if value not in strays}
    count, total = sum(strays.values()), values.total()
    if not strays or 2 * count >= total:
        return not strays
    if all(value.isdigit() for value in strays):  # a third grade, or a slip
        return (count == 1 and total >= 6) or count * 100 <= total or min(map(int, strays)) > 2 + len(strays)
    in_digits = all(value.isdigit() for value in values if value not in strays)
    return in_digits or (len(answers) == 2 and not set(map(plain, strays)) <= set(words.SEVERITIES))


def _order(value: str) -> tuple[int, list[str]]:
    """A key that sorts the mildest first, and 2 before 10."""
    word = plain(value)
    rank = words.SEVERITIES.index(word) if word in words.SEVERITIES else len(words.SEVERITIES)
    return rank, [part.zfill(12) if part.isdigit() else part for part in re.split(r"(\d+)", word)]


def _key(name: str) -> str:
    """The name in letters, digits and _ only, since ids become column and file names."""
    word = re.sub(r"^-(?=\d)", "minus_", plain(name)).replace("+", "_plus")
    return re.sub(r"[\W_]+", "_", word).strip("_")[:60] or "other"


def _new_key(name: str, taken: Collection[str]) -> str:
    key = _key(name)
    return next(each for each in (key, *(f"{key}_{n}" for n in range(2, len(taken) + 3))) if each not in taken)
