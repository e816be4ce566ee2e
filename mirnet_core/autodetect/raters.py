"""Labels from several raters: a rater column, a table for each rater, or columns for each."""

import re
from collections import Counter, defaultdict
from itertools import combinations

from mirnet_core.autodetect import words
from mirnet_core.autodetect.kinds import fact_in, label_kind
from mirnet_core.autodetect.survey import Doubt, Hints, Survey, listed
from mirnet_core.autodetect.tables import Found
from mirnet_core.datasets.cells import YES_NO, plain

MAJORITY = "The labels are their majority, and a tie is unknown."
_IN_HEADER = re.compile(
    rf"(?<![a-z])(?:(?:{words.RATER.pattern})[ _.-]?(?:\d+|[a-z]|[甲乙丙丁一二三四五])|r\d)(?![a-z\d])"
    r"|(?<=[a-z][ _.-])dr[ _.]+[a-z]{2,}$|(?:^|(?<=[\W_]))[^\W\d_a-z](?:医生|医师|大夫)",
    re.IGNORECASE,
)
_FINAL = re.compile(rf"(?<![a-z])(?:{words.CONSENSUS.pattern}|final|最终)(?![a-z])", re.IGNORECASE)

Answers = dict[tuple[str, int], set[object]]  # by column and photo


def with_raters(tables: list[Found], survey: Survey) -> list[Found]:
    """Give each table its rater, where tables or columns are those of different people."""
    if rater_column(tables):
        return tables
    tables = [part for found in tables for part in _by_columns(found, survey)]
    if len(tables) < 2 or any(found.file.rater for found in tables):
        return tables
    answers = {at: _answers(found) for at, found in enumerate(tables) if not words.CONSENSUS.within(found.title)}
    names = {at: _rater_in_name(tables[at]) for at in answers if answers[at]}
    names = {at: name for at, name in names.items() if name}
    if not any(names[a] != names[b] and answers[a].keys() & answers[b].keys() for a, b in combinations(names, 2)):
        names = _unnamed_raters(tables, answers, survey)
    if names:
        final = [found.title for at, found in enumerate(tables) if at not in answers and _answers(found)]
        overruled = f" Where {listed(final)} has an answer, that wins." if final else ""
        survey.guess(f"{listed(tables[at].title for at in names)} are by different raters. {MAJORITY}{overruled}")
    return [found.with_keys(rater=names.get(at, "")) for at, found in enumerate(tables)]


def rater_column(tables: list[Found]) -> str:
    """A column that is named for raters, where some photo has two of them."""
    raters: dict[tuple[str, int], set[str]] = defaultdict(set)
    for found in tables:
        for name in filter(words.RATER_COLUMN.are, found.table.header):
            for photo, cell in found.cells(name):
                raters[name, photo] |= {plain(cell)} - {""}
    return next((name for (name, _), seen in raters.items() if len(seen) > 1), "")


def _by_columns(found: Found, survey: Survey) -> list[Found]:
    """Columns such as crack_rater1 and crack_rater2 become a table for each rater, beside one of the others."""
    header, own = found.table.header, defaultdict[str, dict[str, str]](dict)
    for name in header:
        if (rater := _IN_HEADER.search(name)) and name != found.file.photo:
            own[rater[0]][_without(rater[0], name)] = name
    counts = Counter(plain(column) for columns in own.values() for column in columns)
    if max(counts.values(), default=0) < 2:
        return [found]
    final = {_without(word[0], name): name for name in header if (word := _FINAL.search(name))}
    final = {column: name for column, name in final.items() if plain(column) in counts}
    overruled = f" Where {listed(final.values())} has an answer, that wins." if final else ""
    survey.guess(f"{found.title} has columns for each of the raters {listed(own)}. {MAJORITY}{overruled}")
    parts = own | ({"": final} if final else {})
    shared = found.without([name for columns in parts.values() for name in columns.values()])
    return [shared, *(found.renamed(columns).with_keys(rater=rater) for rater, columns in parts.items())]


def _without(rater: str, column: str) -> str:
    return re.sub(r"[(（]\s*[)）]", "", column.replace(rater, "", 1)).strip(" _.-:：") or "class"


def _unnamed_raters(tables: list[Found], answers: dict[int, Answers], survey: Survey) -> dict[int, str]:
    """Tables that label the same photos differently are by several raters, or are versions of one table."""
    settled, rivals = "raters" in survey.hints.read_as, set()
    for a, b in combinations(answers, 2):
        shared = answers[a].keys() & answers[b].keys()
        alike = 2 * len(shared) > min(len(answers[a]), len(answers[b]))
        if shared and (settled or (alike and any(answers[a][key] != answers[b][key] for key in shared))):
            rivals |= {a, b}
    titles = {at: tables[at].title for at in sorted(rivals)}
    sides = {(tables[at].file.split, tables[at].file.fold) for at in rivals}
    if len(sides) > 1 and not settled:  # the parts of a split, whose faulty rows the reader names
        return {}
    if rivals and not settled and (len(rivals) == 2 or any(map(words.VERSION.within, titles.values()))):
        raise Doubt(
            f"{listed(titles.values())} label the same photos differently. If they are by different raters, add "
            "--read-as raters, or give each table a `rater` in a layout. If one is the right version, leave out the "
            "others with --ignore FILE.",
            "rater:",
            Hints(read_as=("raters",)),
        )
    short = {at: next(filter(None, tables[at].names)) for at in titles}
    return short if len(set(short.values())) == len(short) else titles


def _rater_in_name(found: Found) -> str:
    """The sheet, file or folder that is named for a rater, without a word such as train."""
    for name, below in zip(found.names, ["", *found.names], strict=False):
        if words.RATER.within(name):
            name = below if below and words.RATER.are(name) else name  # as in raters/li.csv
            return name.replace(words.split_word(name), "").strip(" _-")
    return ""


def _answers(found: Found) -> Answers:
    answers: Answers = defaultdict(set)
    for name in found.table.header:
        cells = found.cells(name)
        counts = Counter(cell for _, cell in cells)
        if name != found.file.photo and not fact_in(name, counts) and label_kind(name, counts).form != "no label":
            for photo, cell in cells:
                if cell:
                    answers[plain(name), photo].add(YES_NO.get(plain(cell), plain(cell)))
    return answers
