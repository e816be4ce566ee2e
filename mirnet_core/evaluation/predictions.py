"""Another system's answers, read from a table so that they can be scored like a model's."""

import re
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from jaxtyping import Bool, Float

from mirnet_core.autodetect.labels import Labelling
from mirnet_core.autodetect.survey import listed
from mirnet_core.autodetect.tables import Found, first_reading
from mirnet_core.autodetect.words import CLASS_COLUMN
from mirnet_core.datasets.cells import PLACEHOLDERS, identifier, items, plain
from mirnet_core.datasets.label_cells import LabelReader, completed
from mirnet_core.datasets.names import Name, PhotoFinder
from mirnet_core.errors import MirnetError
from mirnet_core.evaluation.metrics import Outcome
from mirnet_core.labels.schema import Schema
from mirnet_core.labels.table import UNKNOWN, YES, Truth

THRESHOLD = 0.5
_PROBABILITY = re.compile(r"(?i)[._ ](?:p|prob|proba|probability|score|conf|confidence)$|^(?:p|prob|proba|score)[_ ]")
_PREDICTED = re.compile(r"(?i)(?:^|[._ ])(?:y_)?(?:pred|predicted|predictions?)(?:[_ ]|$)|预测")
_TRUE = re.compile(r"(?i)(?:^|[._ ])(?:true|truth|gt|actual|reference)(?:[_ ]|$)|真实|真值")
_FRACTION = re.compile(r"-?\d*[.,]\d*[1-9]\d*|[\d.,]+(e-\d+| ?%)", re.IGNORECASE)
_REFUSED = ("no_tongue", "unreadable", "no_answer")  # the statuses that `predict` and `evaluate` write

Rows = dict[int, tuple[str, list[str]]]  # by photo: its row's place, and its cells


@dataclass(frozen=True)
class Predictions:
    outcome: Outcome
    covered: Bool[np.ndarray, " label"]  # the table has a column for the label
    has_probabilities: bool  # for every such label
    remarks: list[str]  # what was guessed or left out


def read_predictions(path: Path, names: list[str], schema: Schema, truth: Truth) -> Predictions:
    """The table that `predict` writes, or one with a column of answers or probabilities for each label or group.

    `truth` only serves to notice a column of true labels, which would be scored as perfect answers.
    """
    if not path.is_file():
        raise MirnetError(f"--predictions {path}: no such file.")
    tables = [found for found in first_reading(path.parent, path.name, PhotoFinder(names)) if found.photos]
    if len(tables) != 1:
        fault = "several sheets name" if tables else "no column names"
        raise MirnetError(f"{path}: {fault} the photos, such as {names[0]}. Give one table, with a row for each.")
    header, rows = tables[0].table.header, _rows(tables[0], names)
    counts = {name: Counter(row[at] for _, row in rows.values()) for at, name in enumerate(header)}
    del counts[tables[0].file.photo]

    readers, chances = _match_columns(counts, schema)
    if not readers and not chances:
        raise MirnetError(f"{path}: no column is named after a label or group, such as {schema.ids[0]}. Rename them.")
    said = completed(_answers(readers, header, rows, (len(names), len(schema.ids))), schema)
    probabilities = _probabilities(chances, header, rows, said.shape)
    is_own = "status" in header and all(column.endswith(".p") for column in chances.values())
    doubtful = {} if is_own else _maybe_true_labels(readers, chances, said, probabilities, schema)
    for column, labels in doubtful.items():
        both = (said[:, labels] != UNKNOWN) & (truth[:, labels] != UNKNOWN)
        if both.any() and (said[:, labels] == truth[:, labels])[both].all():
            raise MirnetError(
                f'{path}: the column "{column}" equals the true labels, and differs from what the probabilities in '
                f'"{chances[labels[0]]}" say, so it seems to hold the truth. Remove it, or call it "{column}_true". '
                f'If it does hold the answers, call it "{column}_pred".'
            )
    derived = (said == UNKNOWN) & ~np.isnan(probabilities)
    said = np.where(derived, _decide(probabilities, schema), said)

    answered = (said != UNKNOWN).any(1)
    if (status := tables[0].table.position("status")) is not None:
        answered[[photo for photo, (_, row) in rows.items() if plain(row[status]) in _REFUSED]] = False
    covered, decisions = (said != UNKNOWN).any(0), (said == YES) & answered[:, None]
    read = [*(column for column, _ in readers), *chances.values()]
    unread = [name for name in counts if name not in (*read, "status")]
    absent = [label for label, has_column in zip(schema.ids, covered, strict=True) if not has_column]
    missed = [name for name, has_answer in zip(names, answered, strict=True) if not has_answer]
    empty = (said[answered][:, covered] == UNKNOWN).sum()
    remarks = {
        f"these columns are not read: {listed(unread)}": unread,
        f"these columns are scored as its answers, though its probabilities say otherwise: {listed(doubtful)}. "
        "If they hold true labels, remove them": doubtful,
        f"it has no answer for {listed(absent)}, and is not scored there": absent,
        f"it has no answer for {len(missed):,} of the photos, whose labels count as missed: {listed(missed)}": missed,
        f"its empty cells count as no, and there are {empty:,}": empty,
        f"a probability without an answer is yes from {THRESHOLD}, or if it leads an exclusive group": derived.any(),
    }
    has_probabilities = bool((~np.isnan(probabilities[answered][:, covered])).all())
    scores = np.where(np.isnan(probabilities), decisions, probabilities) * answered[:, None]
    unmarked = np.zeros((len(names), len(schema.groups)), bool)
    outcome = Outcome(np.arange(len(names)), answered, scores, decisions, decisions, decisions, unmarked)
    said_of_file = [f"{path.name}: {remark}." for remark, applies in remarks.items() if applies]
    return Predictions(outcome, covered, has_probabilities, said_of_file)


def _rows(found: Found, names: list[str]) -> Rows:
    """Each photo's row. `predict` answers for masks too, so of a.jpg and a.png the photo's own extension wins."""
    rows: Rows = {}
    at = found.table.header.index(found.file.photo)

    def fits(photo: int, row: list[str]) -> bool:
        return Name.parse(row[at]).suffix == Name.parse(names[photo]).suffix

    for photos, (number, row) in zip(found.photos, found.table.rows, strict=True):
        where = f"{found.table.origin}, row {number}"
        if len(photos) > 1 and found.file.match == "name":
            raise MirnetError(f'{where}: "{row[at]}" fits {names[photos[0]]} and {names[photos[1]]}. Write its folder.')
        for photo in photos:
            first, earlier = rows.setdefault(photo, (where, row))
            if earlier != row and fits(photo, earlier) == fits(photo, row):
                raise MirnetError(f"{where}: answers for {names[photo]} again, after {first}. Keep one row.")
            if fits(photo, row):
                rows[photo] = where, row
    return rows


def _match_columns(
    counts: dict[str, Counter[str]], schema: Schema
) -> tuple[list[tuple[str, LabelReader]], dict[int, str]]:
    """The columns of answers with their readers, and each label's column of probabilities."""
    labelling, columns, chances = Labelling(schema, extend=False), dict[str, str](), dict[int, str]()
    # A table may hold the true labels too, so a column that is called a prediction comes first.
    for column in sorted(counts, key=lambda name: not _PREDICTED.search(name)):
        if _TRUE.search(column) and not labelling.existing_label(_PROBABILITY.sub("", _PREDICTED.sub("", column))):
            continue
        name = _PREDICTED.sub("", column.lstrip("'")) or "class"
        bare = name if labelling.existing_label(name) else _PROBABILITY.sub("", name)
        label = labelling.existing_label(bare)
        if label and (bare != name or any(map(_FRACTION.fullmatch, counts[column]))):
            chances.setdefault(schema.ids.index(label), column)
            columns.setdefault(name, column)
        elif name == column and CLASS_COLUMN.are(name) and _has_predicted_class(columns):
            continue
        elif columns.setdefault(name, column) == column:
            first, *others = counts[column]  # a poor system gives every photo the same class
            is_one_class = not others and CLASS_COLUMN.are(name) and len(items(first)) == 1
            labelling.add_column(name, counts[column], is_folder=is_one_class)
    specs = labelling.labels.items()
    return [(columns[spec.column], LabelReader(key, spec, tuple(PLACEHOLDERS), schema)) for key, spec in specs], chances


def _maybe_true_labels(
    readers: list[tuple[str, LabelReader]],
    chances: dict[int, str],
    said: Truth,
    probabilities: Float[np.ndarray, "photo label"],
    schema: Schema,
) -> dict[str, list[int]]:
    """The columns, with their labels, that are not called predictions and contradict the probabilities beside them."""
    differs = (said != UNKNOWN) & ~np.isnan(probabilities) & ((said == YES) != _decide(probabilities, schema))
    labels_of = defaultdict[str, list[int]](list)
    for column, reader in readers:
        if not _PREDICTED.search(column):
            labels_of[column] += [label for label in reader.positions if label in chances]
    return {column: labels for column, labels in labels_of.items() if differs[:, labels].any()}


def _has_predicted_class(columns: dict[str, str]) -> bool:
    """Whether there is a column such as predicted_label. A column called label then holds the truth."""
    return any(CLASS_COLUMN.are(name) and _PREDICTED.search(column) for name, column in columns.items())


def _answers(readers: list[tuple[str, LabelReader]], header: list[str], rows: Rows, shape: tuple[int, int]) -> Truth:
    said = np.full(shape, UNKNOWN, np.int8)
    for column, reader in readers:
        at = header.index(column)
        for photo, (where, row) in rows.items():
            try:
                values = reader.read(row[at])
            except ValueError as advice:
                raise MirnetError(f'{where}, column "{column}": found "{row[at][:80]}". {advice}') from None
            said[photo, list(values)] = list(values.values())
    return said


def _probabilities(
    columns: dict[int, str], header: list[str], rows: Rows, shape: tuple[int, ...]
) -> Float[np.ndarray, "photo label"]:
    """Each photo's probability of each label, or NaN where the table gives none."""
    probabilities = np.full(shape, np.nan)
    for label, column in columns.items():
        at = header.index(column)
        for photo, (where, row) in rows.items():
            if identifier(row[at]):
                with suppress(ValueError):
                    probabilities[photo, label] = float(row[at].replace(",", ".").removesuffix("%"))
                    probabilities[photo, label] /= 100 if row[at].endswith("%") else 1
                if not 0 <= probabilities[photo, label] <= 1:
                    raise MirnetError(f'{where}, column "{column}": found "{row[at][:80]}". Use a number from 0 to 1.')
    return probabilities


def _decide(probabilities: Float[np.ndarray, "photo label"], schema: Schema) -> Bool[np.ndarray, "photo label"]:
    decisions = probabilities >= THRESHOLD
    for key, columns in schema.columns.items():
        if schema.groups[key].exclusive:
            own = probabilities[:, columns]
            likeliest = np.arange(len(columns)) == own.argmax(1)[:, None]
            decisions[:, columns] = np.where(np.isnan(own).any(1, keepdims=True), decisions[:, columns], likeliest)
    return decisions
