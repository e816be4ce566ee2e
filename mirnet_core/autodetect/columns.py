"""The layout's keys for tables, their columns and their labels."""

from collections import Counter, defaultdict
from collections.abc import Hashable
from dataclasses import replace
from pathlib import Path
from typing import Any

from mirnet_core.autodetect import kinds, subjects, words
from mirnet_core.autodetect.classes import ShapeClasses
from mirnet_core.autodetect.folders import read_folders
from mirnet_core.autodetect.kinds import BY_NAME, PERSONAL, Cells, fact_in, fact_of, label_kind, split_words
from mirnet_core.autodetect.labels import NOT_IN_SCHEMA, Labelling
from mirnet_core.autodetect.legends import class_names
from mirnet_core.autodetect.places import copy_marks
from mirnet_core.autodetect.published import Published
from mirnet_core.autodetect.raters import MAJORITY, rater_column
from mirnet_core.autodetect.splits import fold_columns
from mirnet_core.autodetect.survey import YES_CODES, ColumnKeys, Doubt, Hints, Survey, listed, quoted
from mirnet_core.autodetect.tables import Found, cells_in
from mirnet_core.autodetect.task_data import is_flat_studio, task_data_in
from mirnet_core.autodetect.wide import exclusive_groups
from mirnet_core.datasets.cells import YES_NO, checkbox_in, identifier, is_date, items, plain
from mirnet_core.datasets.export_rows import SHAPES
from mirnet_core.datasets.label_cells import spellings
from mirnet_core.datasets.layout import LabelColumn
from mirnet_core.errors import MirnetError
from mirnet_core.labels.table import YES

_TASK_DATA = "it came with the tasks, and is no annotator's answer"


def draft_columns(
    tables: list[Found],
    photos: dict[Path, str],
    classes: ShapeClasses,
    published: Published | None,
    labelling: Labelling,
    survey: Survey,
) -> dict[str, Any]:
    """The layout's keys for tables, folders, facts and labels."""
    columns = _gather(tables)
    folds, repeats = fold_columns(columns, tables, survey)
    labelling.skipped |= dict.fromkeys(repeats, "one of several splits")
    columns = {name: counts for name, counts in columns.items() if name not in (*folds, *repeats)}
    keys = ColumnKeys({}, fold_columns=folds)
    for name in columns:
        if (fact := fact_of(name, columns, tables)) not in ("", "subject"):
            keys.columns.setdefault(fact, name)
    if subject := subjects.subject_column(columns, tables, survey):
        keys.columns["subject"] = subject
    by_name = {fact: name for fact, name in keys.columns.items() if fact_in("", columns.get(name, Cells())) != fact}
    if by_name and not published:
        taken = listed(f'"{name}" as the {fact}' for fact, name in by_name.items())
        survey.guess(f"By their names, columns are taken to describe the photos: {taken}.")
    if rater := rater_column(tables):
        keys.columns["rater"] = rater
        keys.consensus = next(filter(words.CONSENSUS.within, columns[rater]), "")
        final = f' The rows of "{keys.consensus}" overrule it.' if keys.consensus else ""
        survey.guess(f'Column "{rater}" names several raters of a photo. {MAJORITY}{final}')
    if published:
        own = {plain(name): fact for fact, name in published.layout.columns if name}
        keys.columns |= {own[plain(name)]: name for name in columns if plain(name) in own}
        labelling.add_published(published, columns)
    if any(found.has_shapes for found in tables):
        _add_shapes(columns.pop(SHAPES), classes, labelling, survey)
    columns |= _tasks_in_rows(tables, keys, survey)
    candidates = _label_candidates(columns, tables, keys, labelling, survey)
    _add_labels(candidates, tables, keys, labelling, survey)
    _note_choice_of_labels(columns, tables, labelling, survey)
    if "split" in keys.columns:
        keys.splits = split_words(keys.columns["split"], columns[keys.columns["split"]])
        if codes := [f"{cell} as {side}" for cell, side in keys.splits.items() if plain(cell).isdigit()]:
            survey.guess(f"The split is in codes, taken so: {listed(codes)}.", "split")
    read_folders(photos, columns, keys, labelling, survey)
    names, subject = list(photos.values()), keys.columns.get("subject", "")
    marks, ids = copy_marks(names, survey), columns.get(subject)
    subjects.note_spellings(ids or (), survey)
    in_name = subjects.subject_in_name(names, marks, ids, survey) if ids or not subject else ""
    if not (in_name or subject):
        in_name = subjects.first_visits(names, marks, survey)
    _note_doubts({} if published else columns, labelling, survey)

    photo = Counter(found.file.photo for found in tables).most_common(1)[0][0] if tables else ""
    files = [(found.with_keys(photo="") if plain(found.file.photo) == plain(photo) else found).file for found in tables]
    return vars(replace(keys, columns=keys.columns | {"photo": photo})) | {
        "copy_marks": marks,
        "subject_in_name": in_name,
        "tables": files,
        "unknown": _placeholders(columns, labelling),
        "labels": labelling.labels,
        "covariates": _covariates(columns, tables, keys, labelling, survey),
    }


def _gather(tables: list[Found]) -> dict[str, Cells]:
    """Every column but the photos', with its cells from all tables, under its first spelling."""
    first: dict[str, str] = {}
    columns: dict[str, Cells] = {}
    for found in tables:
        for at, name in enumerate(found.table.header):
            if name != found.file.photo:
                counts = columns.setdefault(first.setdefault(plain(name), name), Counter())
                counts.update(row[at] for _, row in found.table.rows)
    return columns


def _add_shapes(counts: Cells, classes: ShapeClasses, labelling: Labelling, survey: Survey) -> None:
    if not classes.signs:
        labelling.skipped[SHAPES] = "none of its classes is a sign"
        return
    signs = set(map(plain, classes.signs))
    others = {plain(item): item for cell in counts for item in items(cell) if plain(item) not in signs}
    spec = LabelColumn(column=SHAPES, values={"[]": None} if classes.bare_is_unknown else {})
    labelling.add_list("signs", spec, classes.signs, sorted(others.values()))
    if classes.bare_is_unknown and counts["[]"]:
        bare = f"Nothing at all is drawn on {counts['[]']:,} of the photos"
        survey.guess(f"{bare}, so they count as not annotated, and their signs are unknown.", "not_drawn")


def _label_candidates(
    columns: dict[str, Cells], tables: list[Found], keys: ColumnKeys, labelling: Labelling, survey: Survey
) -> dict[str, Cells]:
    """The columns that may hold labels. Any other that the layout does not name gets the reason why it holds none."""
    facts = set(map(plain, keys.columns.values()))
    ids = columns.get(keys.columns.get("subject", ""), Cells())
    taken = {plain(spec.column) for spec in labelling.labels.values()}
    task_data = {name for found in tables for name in task_data_in(found, survey) if not survey.asks_for(name)}
    for name, counts in columns.items():
        if plain(name) in facts or plain(name) in taken:
            continue
        if fact := fact_in(name, counts):
            labelling.skipped[name] = f"a second {fact} column"
        elif not words.CLASS_COLUMN.within(name) and subjects.names_each_subject(counts, ids):
            labelling.skipped[name] = PERSONAL
        elif name in task_data and not (words.BACKGROUND.within(name) or labelling.knows(name)):
            labelling.skipped[name] = _TASK_DATA
    return {name: columns[name] for name in columns if plain(name) not in facts and name not in labelling.skipped}


def _add_labels(
    candidates: dict[str, Cells], tables: list[Found], keys: ColumnKeys, labelling: Labelling, survey: Survey
) -> None:
    """Give each column its label or group, or the reason why it has none."""
    taken = {plain(spec.column) for spec in labelling.labels.values()}
    codes = _codes(candidates, survey)
    free = {name: _decoded(counts, codes[name]) for name, counts in candidates.items() if plain(name) not in taken}
    for name, meanings in _ones_and_twos(free, labelling, survey).items():
        codes[name] |= meanings
    answers = {name: _decoded(candidates[name], codes[name]) for name in free}
    forms = {name: label_kind(name, counts).form for name, counts in answers.items()}
    varying = [name for name in answers if forms[name] != "no label" and survey.has_several(_rows(name, tables, keys))]
    boxes = any(words.COORDINATE.are(name) for found in tables for name in found.table.header)
    for prefix, family in exclusive_groups(tables, [name for name in answers if forms[name] == "yes/no"]).items():
        if labelling.add_exclusive(prefix, family):
            survey.guess(f"Exactly one of {listed(family)} is yes in each row, so they are one exclusive group.")
            answers = {name: counts for name, counts in answers.items() if name not in family}
    for name, counts in answers.items():
        rows = _rows(name, tables, keys) if varying == [name] else []
        # Two raters who are not named repeat each other's answers, as a list of a photo's labels never does.
        combine = bool(rows) and (boxes or len(set(rows)) >= 0.9 * len(rows) or "signs" in survey.hints.read_as)
        names = class_names(counts, survey) if words.CLASS_COLUMN.are(name) else {}
        labelling.add_column(name, counts, combine=combine, names=names)
    _write_codes(codes, labelling, survey)


def _note_choice_of_labels(
    columns: dict[str, Cells], tables: list[Found], labelling: Labelling, survey: Survey
) -> None:
    """Print the guesses that decided which columns are labels."""
    if by_name := [name for name in columns if labelling.skipped.get(name) == BY_NAME]:
        survey.guess(f"Only by their names, these columns are taken as no labels: {quoted(by_name)}.", "label")
    given = [name for name in columns if labelling.skipped.get(name) == _TASK_DATA]
    if given := [name for name in given if label_kind(name, columns[name]).form != "no label"]:
        survey.guess(f"No annotator answered {quoted(given)}, so they are taken as no labels.", "task_data")
    flat = {name for found in filter(is_flat_studio, tables) for name in found.table.header} - {SHAPES}
    fed = dict.fromkeys(spec.column for spec in labelling.labels.values())
    if unsure := [name for name in fed if name in flat and not words.LIST_COLUMN.are(name)]:
        survey.guess(f"Label Studio's columns {quoted(unsure)} are taken as the annotators' answers.", "answers")
    is_odd = kinds.NESTED in labelling.skipped.values() or any(found.file.export == "json" for found in tables)
    if is_odd and not labelling.labels:
        survey.guess("No table gives a label. If one should, save it as CSV, with a column for each label.")
    for name in dict.fromkeys(spec.column for spec in labelling.labels.values() if spec.combine):
        survey.guess(f'Column "{name}" has a row for each label of a photo. A photo lacks the labels without a row.')


def _covariates(
    columns: dict[str, Cells], tables: list[Found], keys: ColumnKeys, labelling: Labelling, survey: Survey
) -> list[str]:
    kept = []
    for name, counts in columns.items():
        reason = None if name in keys.folder_columns else labelling.skipped.get(name)
        is_withheld = reason in (None, _TASK_DATA) or (reason == PERSONAL and not any(map(is_date, counts)))
        fits = not is_withheld and kinds.is_covariate(name, counts, survey.hints.dates)
        if fits and not survey.has_several((photo, plain(cell)) for photo, cell in cells_in(tables, name)):
            kept.append(name)
    if unknown := [name for name in kept if labelling.skipped[name] == NOT_IN_SCHEMA]:
        survey.guess(f"These columns are kept as covariates, since {NOT_IN_SCHEMA}: {quoted(unknown)}.")
    return kept


def _rows(name: str, tables: list[Found], keys: ColumnKeys) -> list[tuple[Hashable, str]]:
    """A column's filled cells, each with its table, photo and rater."""
    rows: list[tuple[Hashable, str]] = []
    for found in tables:
        raters = [rater for _, rater in found.cells(keys.columns.get("rater", ""))] or [""] * len(found.photos)
        for (photo, cell), rater in zip(found.cells(name), raters, strict=False):
            rows += [((found.title, photo, rater or found.file.rater), plain(cell))] if cell else []
    return rows


def _tasks_in_rows(tables: list[Found], keys: ColumnKeys, survey: Survey) -> dict[str, Cells]:
    """The columns of a long table, whose rows give a photo, a task such as crack, and its answer."""
    tasks: dict[str, Cells] = defaultdict(Counter)
    for found in tables:
        header = [name for name in found.table.header if name not in keys.columns.values() or tasks]
        task = keys.columns.get("task") or next(filter(words.TASK_COLUMN.within, header), "")
        answer = keys.columns.get("answer") or next((n for n in header if n != task and words.ANSWER_COLUMN.are(n)), "")
        if {task, answer} <= set(header) and survey.has_several(_rows(task, [found], keys)):
            answers = Counter(cell for _, cell in found.cells(answer))
            if tasks or label_kind("class", answers).form != "no label":
                keys.columns |= {"task": task, "answer": answer}
                for (_, name), (_, cell) in zip(found.cells(task), found.cells(answer), strict=True):
                    tasks[name][cell] += 1
    if tasks:
        survey.guess(f'Column "{keys.columns["task"]}" names what each row is about, and "{answer}" gives the answer.')
    return {name: counts for name, counts in tasks.items() if name}


def _codes(columns: dict[str, Cells], survey: Survey) -> dict[str, dict[str, str | None]]:
    """Each column's codes for unknown. -1 means the same in all: no if it only stands beside 1, or else unknown."""
    given = set(map(plain, survey.hints.unknown))
    codes: dict[str, dict[str, str | None]] = {
        name: dict.fromkeys([*kinds.unknown_codes(counts), *(cell for cell in counts if plain(cell) in given)])
        for name, counts in columns.items()
    }
    beside = [
        {plain(cell) for cell in _decoded(counts, codes[name]) if identifier(cell)}
        for name, counts in columns.items()
        if "-1" in map(plain, codes[name]) and label_kind(name, _decoded(counts, codes[name])).form != "no label"
    ]
    if beside and all(others == {"1"} for others in beside) and "-1" not in given:
        for own in codes.values():
            own |= {cell: "no" for cell in own if plain(cell) == "-1"}
    return codes


def _ones_and_twos(columns: dict[str, Cells], labelling: Labelling, survey: Survey) -> dict[str, dict[str, str | None]]:
    """What 1 and 2 mean in the columns that answer yes or no with them. Both orders are common, so none is guessed."""
    given = [reading for reading in YES_CODES if reading in survey.hints.read_as]
    if len(given) > 1:
        raise MirnetError(f"--read-as {' and '.join(given)} contradict each other. Give one.")
    coded = {}
    for name, counts in columns.items():
        cells = {cell: plain(cell) for cell in counts if identifier(cell)}
        is_class = words.CLASS_COLUMN.within(name) or words.COLOUR.within(name) or labelling.has_group(name)
        if cells and set(cells.values()) <= {"1", "2"} and labelling.wants(name) and not is_class:
            coded[name] = cells
    if given:
        yes = YES_CODES[given[0]]
        return {name: {cell: "yes" if code == yes else "no" for cell, code in coded[name].items()} for name in coded}
    # A single 2 among many 1s is a slip, which the reader refuses with its row.
    doubtful = [name for name in coded if label_kind(name, columns[name]).form == "one of"]
    if doubtful and "classes" not in survey.hints.read_as:
        names = quoted(doubtful)
        flags = " or ".join(f"--read-as {reading}" for reading in YES_CODES)
        if any(words.QUESTION.are(name) or labelling.existing_label(name) for name in doubtful):
            advice = f"Give {flags}. If they are two classes, give --read-as classes."
            message = f"{names}: the cells are 1 and 2, and either could mean yes. {advice}"
            raise Doubt(message, "'2': no", Hints(read_as=("1-is-yes",)))
        survey.guess(f"1 and 2 are taken as two classes in {names}. If they mean yes and no, give {flags}.")
    return {}


def _decoded(counts: Cells, codes: dict[str, str | None]) -> Cells:
    decoded: Cells = Counter()
    for cell, count in counts.items():
        decoded[{"yes": "1", "no": "0", None: ""}[codes[cell]] if cell in codes else cell] += count
    return decoded


def _write_codes(codes: dict[str, dict[str, str | None]], labelling: Labelling, survey: Survey) -> None:
    by_column, columns_of = {plain(name): own for name, own in codes.items()}, defaultdict[Any, list[str]](list)
    for target, spec in labelling.labels.items():
        own = {plain(cell): meaning for cell, meaning in by_column.get(plain(spec.column), {}).items()}
        own = {cell: meaning for cell, meaning in own.items() if cell not in map(plain, spec.values)}
        labelling.labels[target] = spec.model_copy(update={"values": spec.values | own})
        for cell, meaning in own.items():
            if cell not in YES_CODES.values() or not meaning:  # the user herself has settled 1 and 2
                columns_of[cell, meaning].append(spec.column)
    for (cell, meaning), names in columns_of.items():
        survey.guess(f"{cell} is taken as {meaning or 'unknown'} in {quoted(dict.fromkeys(names))}.", "values")


def _placeholders(columns: dict[str, Cells], labelling: Labelling) -> list[str]:
    """Cells such as NA in the label columns, unless the layout gives them another meaning."""
    by_name = {plain(name): counts for name, counts in columns.items()}
    found = {
        plain(cell): cell
        for spec in labelling.labels.values()
        for cell in by_name.get(plain(spec.column), ())
        if cell and not identifier(cell) and plain(cell) not in map(plain, spec.values)
    }
    return sorted(found.values())


def _note_doubts(columns: dict[str, Cells], labelling: Labelling, survey: Survey) -> None:
    """Guesses about single columns, which only the user can confirm."""
    groups = labelling.schema().groups
    for target, spec in labelling.labels.items():
        counts, where = columns.get(spec.column, Cells()), f'Column "{spec.column}"'
        answers = {YES_NO.get(plain(cell)) for cell in counts if identifier(cell)}
        is_list = bool(spec.item) or (target in groups and not groups[target].exclusive)
        if target in groups and (unclear := [cell for cell in counts if cell and not identifier(cell)]):
            survey.guess(f'{where}: "{unclear[0]}" is taken as unknown, and not as absent.', "values")
        classes = spellings(groups[target]) if target in groups else {}
        for rare, common in kinds.misspellings(counts).items() if classes else ():
            if plain(rare) in classes and classes[plain(rare)] != classes.get(plain(common)):
                survey.guess(f'{where}: "{rare}" is taken as a class of its own. If it means "{common}", correct it.')
        remarks = [cell for cell in counts if counts[cell] == 1 and len(cell) > kinds.LONGEST]
        for remark in (cell for cell in remarks if plain(cell) in classes):
            survey.guess(f'{where}: "{remark}" is taken as a class of its own. If it is a remark, empty that cell.')
        if counts and (checkbox := checkbox_in(spec.column)):
            survey.guess(f'An unchecked box of "{checkbox[0]}" is no, unless its form is empty and incomplete.')
        elif counts[""] and "" not in spec.values and (is_list or (target not in groups and answers == {YES})):
            holds = "lists" if is_list else "only yes"
            survey.guess(f"{where}: has {holds} and empty cells, which are taken as unknown.", "empty")
    for column, values in labelling.left_unknown.items():
        survey.guess(f'Column "{column}": the schema lacks {listed(values)}, which gives no label.')
