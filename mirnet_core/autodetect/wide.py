"""Columns that belong together: several photos of a row, the places of one list, or the classes of one group."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import replace

from mirnet_core.autodetect import words
from mirnet_core.autodetect.survey import Survey, listed
from mirnet_core.autodetect.tables import Found
from mirnet_core.datasets.cells import YES_NO, checkbox_in, identifier, plain

_AFTER_PREFIX = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z\d])|(?<=[^\x00-\x7f]{2})")


def with_own_sides(found: Found, survey: Survey) -> list[Found]:
    """In a row with several photos, left_crack describes left_photo alone, and every other column describes all."""
    if not found.photo_columns:
        return [found]
    survey.guess(f"Each row of {found.title} is taken as one person's, with photos in {listed(found.photo_columns)}.")
    shared, sided = set.intersection(*(set(_words(name)) for name in found.photo_columns)), {}
    others = [name for name in found.table.header if name not in found.photo_columns]
    for photo in found.photo_columns:  # as pandas renames them, photo and crack go together, and photo.1 and crack.1
        side = set(_words(photo)) - shared
        for name in (name for name in others if side < set(_words(name)) and (side or name not in sided)):
            rest = [word for word in _words(name) if word not in side]
            sided[name] = photo, ("_" if name.isascii() else "").join(rest)
    repeats = Counter(rest for _, rest in sided.values())
    sided = {name: each for name, each in sided.items() if repeats[each[1]] > 1}
    own = {rest: name for name, (photo, rest) in sided.items() if photo == found.file.photo}
    for_all = found.without([*sided, *set(found.photo_columns) - {found.file.photo}])
    if not repeats.keys().isdisjoint(sided):  # `crack` itself is one side's, so the others must not read it
        for_all = for_all.with_keys(columns={name: name for name in found.table.header if name not in sided})
    return [for_all, replace(found, photo_columns=()).renamed(own)] if own else [for_all]


def with_slots(found: Found, survey: Survey) -> list[Found]:
    """Columns such as label1 and label2, which list a photo's labels, become a table each with the column "labels"."""
    slots = [name for name in found.table.header if words.LIST_COLUMN.are(re.sub(r"[\W_]*\d$", "", name))]
    slots = [name for name in slots if name[-1].isdigit()]
    if len(slots) < 2 or found.file.columns:
        return [found]
    cells = [[plain(identifier(cell)) for _, cell in found.cells(name)] for name in slots]
    rows = [list(filter(None, row)) for row in zip(*cells, strict=True)]
    shared = set(cells[0]) & set(cells[1]) - {"", *YES_NO}
    if not shared or any(len(set(row)) < len(row) for row in rows):  # several tasks, or several opinions
        return [found]
    survey.guess(f"The columns {listed(slots)} of {found.title} are taken together, as one list of labels.")
    raters = {name: name for name in found.table.header if words.RATER_COLUMN.are(name)}
    return [found.without(slots), *(found.renamed(raters | {"labels": name}) for name in slots)]


def exclusive_groups(tables: list[Found], columns: Collection[str]) -> dict[str, dict[str, str]]:
    """The prefixes among yes/no `columns` under which each row has exactly one yes, with each column's own part."""
    families, answers = defaultdict[str, dict[str, str]](dict), defaultdict[tuple[int, int], dict[str, int]](dict)
    for name in (name for name in columns if not checkbox_in(name)):  # of REDCap's boxes, any may be checked
        for gap in _AFTER_PREFIX.finditer(name):
            if gap.start() and name[gap.end() :]:
                families[name[: gap.start()]].setdefault(name, name[gap.end() :])
        for at, found in enumerate(tables):
            for row, (_, cell) in enumerate(found.cells(name)):
                if plain(cell) in YES_NO:
                    answers[at, row][name] = YES_NO[plain(cell)]
    groups: dict[str, dict[str, str]] = {}
    for prefix in sorted(families, key=len, reverse=True):
        family = families[prefix]
        chosen = [[name for name in family if row[name]] for row in answers.values() if family.keys() <= row.keys()]
        is_free = all(family.keys().isdisjoint(other) for other in groups.values())
        if is_free and all(len(names) == 1 for names in chosen) and len(set(map(tuple, chosen))) > 1:
            groups[prefix] = family
    return groups


def _words(name: str) -> list[str]:
    return re.findall(r"[a-z]+|\d+|[^\W_]", words.spaced(name))
