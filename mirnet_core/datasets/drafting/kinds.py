"""What kind of label a column holds, judged by its cells."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Literal

from mirnet_core.datasets.cells import YES_NO, identifier, plain
from mirnet_core.datasets.drafting import words
from mirnet_core.datasets.drafting.facts import Cells
from mirnet_core.datasets.label_reader import LIST_SEPARATOR
from mirnet_core.datasets.names import Name
from mirnet_core.labels.table import YES

MOST_WORDS = 20  # in a group, unless the column is called "class" or the like
MOST_CODES = 10
_LONGEST = 40  # characters of a label; more are free text
_NUMBER = re.compile(r"-?[\d.,]+(e[+_]?\d+)?%?")
_DATE = re.compile(r"\d+[-/:年]\d+[-/:月]\d+.*")


@dataclass(frozen=True)
class Kind:
    form: Literal["yes/no", "one of", "any of", "no label"]
    values: tuple[str, ...] = ()  # a group's, as first written
    reason: str = ""  # why it is no label


def label_kind(name: str, counts: Cells) -> Kind:
    if words.ROW_NUMBER.are(name) or words.BACKGROUND.within(name) or words.BACKGROUND_ALONE.are(name):
        return Kind("no label", reason="by its name")
    values = known_values(counts)
    if not values:
        return Kind("no label", reason="empty")
    if _is_yes_no(values) or signs(counts):
        return Kind("yes/no")
    if any(Name.parse(value).suffix or _DATE.fullmatch(value) or len(value) > _LONGEST for value in values):
        return Kind("no label", reason="files, dates or free text")
    numeric = all(_NUMBER.fullmatch(plain(value)) for value in values)
    items = Counter(
        item.strip() for value in values.elements() for item in re.split(LIST_SEPARATOR, value) if item.strip()
    )
    is_list = not numeric and items.total() > values.total() and _are_reused(values)
    values = known_values(items) if is_list else values
    if numeric and not all(re.fullmatch(r"-?\d+", plain(value)) for value in values):
        return Kind("no label", reason="measurements")
    if len(values) == 1:
        return Kind("no label", reason="one value throughout")
    if not words.CLASS_COLUMN.within(name):
        codes = numeric and all(abs(int(plain(value))) <= MOST_CODES for value in values)
        few = len(values) <= (MOST_CODES + 1 if codes else 3 if numeric else MOST_WORDS)
        if not few or len(values) > max(0.75 * values.total(), 2):
            return Kind("no label", reason="too many different values")
    return Kind("any of" if is_list else "one of", tuple(sorted(values, key=_order)))


def known_values(counts: Cells) -> Cells:
    """The counts without blanks and placeholders, each value under its commonest spelling."""
    spellings: dict[str, str] = {}
    values: Cells = Counter()
    for cell, count in counts.most_common():
        if identifier(cell):
            values[spellings.setdefault(plain(cell), plain(cell) if _NUMBER.fullmatch(cell) else cell)] += count
    return values


def signs(counts: Cells) -> dict[str, str]:
    """The layout's `values` for a column of + and -, or of 1 and -1."""
    found = set(map(plain, counts)) - {""}
    if "+" in found and found <= {"+", plain("-")}:
        return {"+": "yes", "-": "no"}
    return {"-1": "no"} if found == {"1", "-1"} else {}


def is_ordered(values: tuple[str, ...]) -> bool:
    return len(values) > 2 and all(plain(value) in words.SEVERITIES for value in values)


def _is_yes_no(values: Cells) -> bool:
    """A few strays leave a column yes/no, so that each is reported with its row and does not become a class."""
    strays = {value: count for value, count in values.items() if plain(value) not in YES_NO}
    answers = {YES_NO[plain(value)] == YES for value in values if value not in strays}
    count, total = sum(strays.values()), values.total()
    if not strays or 2 * count >= total:
        return not strays
    if all(value.isdigit() for value in strays):  # a third grade, or a slip
        return (count == 1 and total >= 6) or count * 100 <= total or min(map(int, strays)) > 2 + len(strays)
    in_digits = all(value.isdigit() for value in values if value not in strays)
    return in_digits or (len(answers) == 2 and not set(map(plain, strays)) <= set(words.SEVERITIES))


def _are_reused(values: Cells) -> bool:
    """In a list, an item turns up in several different cells. In "red, dry" as a class's name it does not."""
    items = Counter(plain(item) for value in values for item in set(re.split(LIST_SEPARATOR, value)) if item.strip())
    return max(items.values()) > 1


def _order(value: str) -> tuple[int, list[str]]:
    """Mildest first, and 2 before 10."""
    word = plain(value)
    rank = words.SEVERITIES.index(word) if word in words.SEVERITIES else len(words.SEVERITIES)
    return rank, [part.zfill(12) if part.isdigit() else part for part in re.split(r"(\d+)", word)]
