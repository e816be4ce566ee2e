"""Which columns give a photo's subject, split, fold, sex and age."""

from collections import Counter
from collections.abc import Mapping

from mirnet_core.datasets import cells
from mirnet_core.datasets.drafting import words
from mirnet_core.datasets.drafting.finding_tables import Found

Cells = Counter[str]  # how often each text stands in a column


def find_facts(columns: Mapping[str, Cells], tables: list[Found]) -> dict[str, str]:
    """The first column of each kind. Any other of that kind is no label either."""
    facts: dict[str, str] = {}
    for name, counts in columns.items():
        if fact := fact_in(name, counts):
            facts.setdefault(fact, name)
    repeating = (name for name in columns if words.ID_COLUMN.are(name) and _repeats_among_photos(name, tables))
    shared = (found.file.photo for found in tables if found.file.match != "name")
    if subject := next(shared, "") or facts.get("subject") or next(repeating, ""):
        facts["subject"] = subject
    return facts


def fact_in(name: str, counts: Cells) -> str:
    values = {cells.plain(cell) for cell in counts if cells.identifier(cell)}
    if not values:
        return ""
    if all(words.split_in(value) for value in values) or (_is_flag(name) and values <= cells.YES_NO.keys()):
        return "split"
    if words.FOLD_COLUMN.are(name) or (words.SPLIT_COLUMN.are(name) and all(value.isdigit() for value in values)):
        return "fold"
    if words.SPLIT_COLUMN.are(name) or 2 * sum(value in cells.SPLITS for value in values) > len(values):
        return "split"
    if words.SEX_COLUMN.are(name) or set(map(cells.sex, values)) == {"female", "male"}:
        return "sex"
    if words.AGE_COLUMN.are(name):
        return "age"
    return "subject" if words.SUBJECT_COLUMN.are(name) and not values <= cells.YES_NO.keys() else ""


def split_words(name: str, counts: Cells) -> dict[str, str]:
    """The layout's `splits`, for cells such as train_set, or the 1 and 0 of a column called is_test."""
    if _is_flag(name) and set(map(cells.plain, filter(None, counts))) <= cells.YES_NO.keys():
        named = words.split_in(name)
        sides = ("test", "train") if named == "train" else ("train", named)
        return {cell: sides[cells.YES_NO[cells.plain(cell)]] for cell in counts if cell}
    own = [cell for cell in counts if cell and cells.plain(cell) not in cells.SPLITS]
    return {cell: words.split_in(cell) for cell in own if words.split_in(cell) or not cells.identifier(cell)}


def _is_flag(name: str) -> bool:
    return cells.plain(name).removeprefix("is_").removeprefix("in_").removesuffix("_set") in cells.SPLITS


def _repeats_among_photos(name: str, tables: list[Found]) -> bool:
    """An id that several photos share is their subject's. One that never repeats may only number the rows."""
    for found in tables:
        if name in found.table.header:
            at = found.table.header.index(name)
            pairs = {
                (row[at], tuple(photos))
                for (_, row), photos in zip(found.table.rows, found.photos, strict=True)
                if row[at]
            }
            if 1 < len({cell for cell, _ in pairs}) < len(pairs):
                return True
    return False
