"""What a column holds, judged by its cells: labels, a fact such as the subject or the split, or a covariate."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Literal

from mirnet_core.autodetect import words
from mirnet_core.autodetect.tables import Found
from mirnet_core.datasets.cells import (
    SPLITS,
    YES_NO,
    bracketed,
    checkbox_in,
    identifier,
    is_date,
    items,
    plain,
    sex,
    unpunctuated,
)
from mirnet_core.datasets.names import Name
from mirnet_core.labels.table import NO

MOST_WORDS = 20  # in a group, unless the column is called "class" or the like
MOST_CODES = 10
_SAMPLE = 500  # different cells that tell lists from classes
LONGEST = 40  # characters of a cell that may be a class even if no other cell repeats it
_NUMBER = re.compile(r"-?[\d.,]+(e[+_]?\d+)?%?")
_NESTED = re.compile(r"""\[\s*[\[{]|\{\s*["'](?!choices["']).*?["']\s*:""")
_PERSONAL_CELL = re.compile(r"\w@\w|^wxid_|(?<![\d.,])\d{5}|\d{3}[ )_-]+\d{3,4}[ _-]\d{4}")
MARKS = " ?？*＊~()（）[]\"'“”‘’`"

PERSONAL = "it could identify a person"
NESTED = "nested data, or coordinates. Give each label a column"
BY_NAME = "no label, by its name"

Cells = Counter[str]  # how often each text stands in a column


@dataclass(frozen=True)
class ColumnKind:
    """What kind of label a column holds, judged by its cells."""

    form: Literal["yes/no", "one of", "any of", "no label"]
    values: tuple[str, ...] = ()  # a group's, as first written
    reason: str = ""  # why it is no label
    separator: str = ""  # of a list's items, if it is not a usual one


def label_kind(name: str, counts: Cells) -> ColumnKind:
    if checkbox_in(name):
        return ColumnKind("yes/no")
    if not (values := known_values(counts)):
        return ColumnKind("no label", reason="empty in the rows that name a photo")
    kind = _kind_of_cells(name, counts, values)
    if kind.form != "no label" and _is_background(name, kind, values):
        return ColumnKind("no label", reason=BY_NAME if len(values) > 1 else "one value throughout")
    return replace(kind, values=_without_marked(kind.values))


def _is_background(name: str, kind: ColumnKind, values: Cells) -> bool:
    """Whether cells that could be labels describe the person or the photo's taking. Only the name can say so."""
    if words.BOOKKEEPING.are(name) or words.ROW_NUMBER.are(name):
        return True
    whole_names = words.BACKGROUND_ALONE, words.VISIT_COLUMN, words.COORDINATE, words.RATER_COLUMN
    if not words.BACKGROUND.within(name) and not any(each.are(name) for each in whole_names):
        return False
    is_setting, are_digits = words.SETTING.are(name) or words.VISIT_COLUMN.are(name), set(values) <= set("0123456789")
    names_sign = (words.SIGN.within(name) or words.COLOUR.within(name)) and not words.RATER.within(name)
    if kind.form == "yes/no":
        answers = {YES_NO.get(plain(each)) for each in values}  # None stands for a stray cell
        is_clear = NO in answers and not (None in answers and words.NOTES.within(name))
        return (is_setting and (are_digits or len(values) == 1)) or not (is_clear or names_sign or "+" in values)
    describe = all(words.SHADE.within(each) or plain(each) in words.SEVERITIES for each in kind.values)
    is_grade = are_digits and len(name) <= 2 and name.isascii() and not words.ID_COLUMN.are(name)  # such as DR or H
    return is_setting or words.NOTES.within(name) or not (names_sign or describe or is_grade)


def _kind_of_cells(name: str, counts: Cells, values: Cells) -> ColumnKind:
    if _is_nested(name, values):
        return ColumnKind("no label", reason=NESTED)
    if _is_yes_no(values) or own_yes_no(name, counts):
        return ColumnKind("yes/no")
    if _is_personal(name, values) and not words.CLASS_COLUMN.within(name):
        return ColumnKind("no label", reason=PERSONAL)
    separator, lengths = _separator(name, values), {len(items(value)) for value in values}
    in_brackets = any(bracketed(value) is not None for value in values)
    is_list = separator is not None or (in_brackets and lengths != {1})
    cells = values
    if is_list or in_brackets:
        values = known_values(item_counts(cells, separator or ""))
    if _is_free_text(values):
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


def fact_of(column: str, columns: Mapping[str, Cells], tables: list[Found]) -> str:
    """What a column holds, by its whole name or, in a header of two rows, by the name below its heading."""
    names = [column, *(found.lower[column] for found in tables if column in found.lower)]
    return next(filter(None, (fact_in(name, columns[column]) for name in names)), "")


def fact_in(name: str, counts: Cells) -> str:
    """Which of subject, split, fold, sex and age a column holds. Empty if none."""
    values = {plain(cell) for cell in counts if identifier(cell)}
    if not values or words.BOOKKEEPING.are(name):
        return ""
    are_answers, are_digits = values <= YES_NO.keys(), "".join(values).isdigit()
    mostly_trains = len(values) <= 4 and words.TRAINING.are(counts.most_common(1)[0][0])
    if mostly_trains or 2 * sum(map(words.is_split, values)) > len(values) or (_is_flag(name) and are_answers):
        return "split"
    if words.SEX_COLUMN.are(name) or set(map(sex, values)) == {"female", "male"}:
        return "sex"
    if are_answers and not are_digits:
        return ""
    if words.FOLD_COLUMN.are(name):
        return "fold"
    if words.SPLIT_COLUMN.are(name) or (plain(name) == "set" and _coded_splits(counts)):
        return "fold" if are_digits and len(values) != 2 and not _coded_splits(counts) else "split"
    if words.AGE_COLUMN.are(name):
        return "age"
    # PT is also the prothrombin time, and physiotherapy.
    is_measured = all(re.fullmatch(r"\d+([.,]\d+)?", value) for value in values) and not are_digits
    if words.RECORD_COLUMN.are(name) and len(values) > 1 and not (plain(name) == "pt" and (is_measured or are_answers)):
        return "subject"
    return "subject" if words.SUBJECT_COLUMN.are(name) and not are_answers else ""


def split_words(name: str, counts: Cells) -> dict[str, str]:
    """The layout's `splits`, for cells such as train_set, for codes, or for the 1 and 0 of a column called is_test."""
    if _is_flag(name) and set(map(plain, filter(None, counts))) <= YES_NO.keys():
        named = words.split_in(name)
        sides = ("test", "train") if named == "train" else ("train", named)
        return {cell: sides[YES_NO[plain(cell)]] for cell in counts if cell}
    own = words.splits_among(counts) | {cell: "" for cell in counts if cell and not identifier(cell)}
    return {cell: side for cell, side in own.items() if plain(cell) not in SPLITS} | _coded_splits(counts)


def _coded_splits(counts: Cells) -> dict[str, str]:
    """Two or three numbers of which one is much the commonest are a split, as CelebA's are. Folds are of one size."""
    codes = [cell for cell, _ in counts.most_common() if identifier(cell)]
    are_codes = len(codes) in (2, 3) and "".join(map(plain, codes)).isdigit()
    if not are_codes or counts[codes[0]] < 1.5 * counts[codes[1]]:
        return {}
    return {codes[0]: "train"} | dict(zip(sorted(codes[1:], reverse=True), ("test", "validation"), strict=False))


def _is_flag(name: str) -> bool:
    """Whether a column is named for one side of a split, as is_test is."""
    return re.sub(r"^(is|in|for)_|_(set|img|image|photo)$", "", plain(name)) in SPLITS


def is_covariate(name: str, counts: Cells, dates: bool = False) -> bool:
    """Whether a column that is no label holds measurements or categories, which could identify nobody, or `dates`."""
    values = known_values(counts)
    if not values or words.PERSONAL.within(name) or _is_nested(name, values):
        return False
    if words.VISIT_COLUMN.are(name) and not _is_personal(name, values) and not _is_free_text(values):
        return True
    not_about_photo = words.BOOKKEEPING, words.ROW_NUMBER, words.COORDINATE, words.RATER_COLUMN
    if any(each.are(name) for each in not_about_photo) or words.NOTES.within(name):
        return False
    if any(map(is_date, values)):
        return dates
    if fact_in(name, counts) in ("subject", "split", "fold") or _is_personal(name, values):
        return False
    if any(Name.parse(value).suffix or len(value) > LONGEST for value in values):
        return False
    numbers = sum(bool(_NUMBER.fullmatch(plain(value))) for value in values)
    if 2 * numbers > len(values) and not words.IDENTIFYING.within(name):
        return True
    # A person's few photos share her name too, so a category needs a name that says what it is, or many photos.
    is_known = words.BACKGROUND.within(name) or words.BACKGROUND_ALONE.are(name) or words.HISTORY.within(name)
    return 2 * len(values) <= values.total() and (is_known or len(values) ** 2 <= 2 * values.total())


def _is_nested(name: str, values: Cells) -> bool:
    """Whether cells hold objects, or lists of several numbers each under a name that does not call them labels."""
    are_numbers = all(re.fullmatch(r"\[[-\d.]+(,? +[-\d.]+|,[-\d.]+)+\]", value) for value in values)
    is_named = words.LIST_COLUMN.within(name) or words.CLASS_COLUMN.within(name)
    return any(map(_NESTED.match, values)) or (are_numbers and not is_named)


def _is_free_text(values: Cells) -> bool:
    """Whether most cells are files, dates, times, or long and each of its own. A few such cells are only slips."""
    odd = 0
    for value, count in values.items():
        is_prose = len(value) > LONGEST and count == 1
        odd += count * bool(Name.parse(value).suffix or is_date(value) or re.match(r"\d+:\d+:", value) or is_prose)
    return 2 * odd > values.total()


def are_people(names: Collection[str]) -> bool:
    """Whether a third of these folders or cells bear a common surname, as those of Chinese patients do."""
    return sum(map(words.SURNAME.within, names)) >= max(2, len(names) / 3)


def _is_personal(name: str, values: Cells) -> bool:
    """Whether a column could identify a person, by its name or by cells with names, e-mail or long numbers."""
    personal = sum(bool(_PERSONAL_CELL.search(value)) for value in values)
    are_names = not words.BACKGROUND.within(name) and are_people(values)  # a hospital may be in Zhangzhou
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
    values, found = known_values(counts), {}
    for value, count in values.items():
        if len(values) <= _SAMPLE and count <= 2 and not any(map(str.isdigit, value)):
            common = {plain(other): other for other in values if values[other] >= 3 * count}
            if near := get_close_matches(plain(value), common, n=1, cutoff=0.75):
                found[value] = common[near[0]]
    return found


def _without_marked(values: tuple[str, ...]) -> tuple[str, ...]:
    """The values without such as "pale?" or "(pale)" beside "pale". The reader refuses those, with their rows."""
    known = set(map(plain, values))
    bare = {value: plain(value.strip(MARKS)) for value in values}
    return tuple(value for value in values if bare[value] == plain(value) or bare[value] not in known)


def own_yes_no(name: str, counts: Cells) -> dict[str, str]:
    """The layout's `values` for a column of + and -, or for a checkbox whose cells repeat its choice."""
    found = set(map(plain, counts)) - {""}
    if "+" in found and found <= {"+", plain("-")}:
        return {"+": "yes", "-": "no"}
    checkbox = checkbox_in(name)
    repeats = checkbox and found <= {plain(checkbox[1])} and not found & YES_NO.keys()
    return {checkbox[1]: "yes", "": "no"} if checkbox and repeats else {}


def _separator(name: str, values: Cells) -> str | None:
    """What separates the items if the cells are lists: empty for the usual marks. None if they are no lists.

    In a list, an item turns up in several different cells. In "red, dry" as a class's name it does not.
    """
    values = Cells(dict(values.most_common(_SAMPLE)))
    are_codes = all(re.fullmatch(r"\d{1,4}( \d{1,4})*", value) for value in values)
    named = words.LIST_COLUMN.within(name) or are_codes
    if not named and all(_NUMBER.fullmatch(plain(value)) and value.count(",") < 2 for value in values):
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


def item_counts(counts: Cells, separator: str) -> Cells:
    found: Cells = Counter()
    for cell, count in counts.items():
        found.update(dict.fromkeys(items(cell, separator), count))
    return found


def known_values(counts: Cells) -> Cells:
    """The counts without blanks and placeholders, each value under its commonest spelling."""
    spellings: dict[str, str] = {}
    values: Cells = Counter()
    for cell, count in counts.most_common():
        if identifier(cell) and identifier(word := unpunctuated(cell)):
            values[spellings.setdefault(plain(word), plain(word) if _NUMBER.fullmatch(word) else word)] += count
    return values


def _is_yes_no(values: Cells) -> bool:
    """Whether all but a few strays say yes or no. Each stray is then reported with its row, and is no class."""
    strays = {plain(value): count for value, count in values.items() if plain(value) not in YES_NO}
    answers = set(map(plain, values)) - strays.keys()
    count, total = sum(strays.values()), values.total()
    if not strays or 2 * count >= total:
        return not strays
    if all(map(str.isdecimal, strays)):  # a third grade, or a slip
        return (count == 1 and total >= 6) or count * 100 <= total or min(map(int, strays)) > 2 + len(strays)
    has_both = len({YES_NO[answer] for answer in answers}) == 2
    return answers <= {"0", "1"} or (has_both and not strays.keys() <= set(words.SEVERITIES))


def _order(value: str) -> tuple[int, list[str]]:
    """A key that sorts the mildest first, and 2 before 10."""
    word = plain(value)
    rank = words.SEVERITIES.index(word) if word in words.SEVERITIES else len(words.SEVERITIES)
    return rank, [part.zfill(12) if part.isdigit() else part for part in re.split(r"(\d+)", word)]
