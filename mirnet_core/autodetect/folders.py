"""What each level of folders stands for: a split, a fold, a subject, a task, a class or a sign."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median
from typing import Literal

from mirnet_core.autodetect import words
from mirnet_core.autodetect.kinds import Cells, are_people
from mirnet_core.autodetect.labels import Labelling
from mirnet_core.autodetect.subjects import count_subjects
from mirnet_core.autodetect.survey import SEVERAL, ColumnKeys, Survey, listed
from mirnet_core.autodetect.words import split_in
from mirnet_core.datasets.cells import SPLITS, YES_NO, identifier, plain
from mirnet_core.datasets.export_rows import SHAPES
from mirnet_core.datasets.listing import first_identical

Kind = Literal["split", "fold", "subject", "class", "folder"]

_MANY = 30  # more folders than this, with few photos each, are people
_FEW_PHOTOS = 5
_CLASSES = "are classes, of which each photo has one."
_SIGNS = "share identical photos, so each folder is a sign. A photo lacks the signs whose folders do not hold it."
_LONG_NUMBER = r"(?<!\d)(0\d\d|\d{4})\d*$"


@dataclass(frozen=True)
class _Level:
    """One level of the folders between the photo folder and the photos, and what it stands for."""

    kind: Kind
    cells: dict[int, str]  # the folder of each photo that lies so deep


def read_folders(
    photos: dict[Path, str], columns: dict[str, Cells], keys: ColumnKeys, labelling: Labelling, survey: Survey
) -> None:
    """Name each level of folders as a column. Folders are classes only where no table gives labels."""
    levels, facts = _folder_levels(list(photos.values())), keys.columns
    asked = survey.asks_for("class") and "class" not in columns
    has_labels = any(spec.column != SHAPES for spec in labelling.labels.values())
    if not asked and "classes" not in survey.hints.read_as:
        answers = {plain(cell) for spec in labelling.labels.values() for cell in columns.get(spec.column, ())}
        levels = [replace(level, kind="subject") if _holds_people(level, answers) else level for level in levels]
    classes = [level for level in levels if level.kind == "class"]
    if classes and not asked and has_labels:
        survey.guess(f"The folders {listed(sorted(set(classes[0].cells.values())))} give no label, since a table does.")
        classes = []
    same = first_identical(list(photos)) if classes else []
    tasks = _tasks_in_folders(classes[0], classes[1], same) if len(classes) > 1 else {}
    result, used = [], 0
    for depth, level in enumerate(levels, 1):
        counts = Counter(level.cells.values())
        name = level.kind if level.kind not in map(plain, columns) else f"{level.kind}_folder_{depth}"
        if tasks and level in classes[:2]:
            name = "task" if level is classes[0] else "answer"
            facts[name] = name
        elif level in classes:
            combine = survey.has_several((same[photo], cell) for photo, cell in level.cells.items())
            labelling.add_column(name, counts, is_folder=True, combine=combine)
            keys.merge_identical |= combine
            survey.guess(f"The folders {listed(sorted(counts))} {_SIGNS if combine else _CLASSES}")
        elif level.kind == "split":
            name = facts.setdefault("split", name)
            keys.splits |= {cell: split_in(cell) for cell in counts if plain(cell) not in SPLITS}
        elif level.kind == "fold" and "fold" not in facts:
            facts["fold"] = name
        elif level.kind == "subject" and ("subject" not in facts or _joins_more(counts, columns.get(facts["subject"]))):
            facts["subject"] = name
            survey.guess(f"Each of the folders {listed(sorted(counts))} is taken as one person's.", "classes")
        else:
            result.append(f"folder_{depth}")
            continue
        columns.setdefault(name, counts)
        result.append(name if name not in result else f"folder_{depth}")
        used = depth
    keys.folder_columns = result[:used]
    by_kind = {level.kind: level for level in levels}
    if {"fold", "split"} <= by_kind.keys():
        _join_folds(by_kind["fold"], by_kind["split"], first_identical(list(photos)), keys, survey)
    for task, rows in tasks.items():
        counts = columns.setdefault(task, Counter(cell for _, cell in rows))
        is_yes_no = set(map(plain, counts)) <= YES_NO.keys()
        labelling.add_column(task, counts, is_folder=not is_yes_no, combine=survey.has_several(rows))
    if tasks:
        keys.merge_identical = True
        survey.guess(f"The folders {listed(tasks)} are tasks, each with its own classes. Identical photos count once.")


def _holds_people(level: _Level, answers: set[str]) -> bool:
    """Whether folders are people's, by their names or sizes. Taken for classes, people's names would reach git.

    `answers` are the cells of the tables' labels. Where a table gives the labels, larger folders are people's too.
    """
    names = set(level.cells.values())
    traits = words.SIGN, words.TONGUE, words.SHADE, words.CLASS_COLUMN
    described = [name for name in names if plain(name) in YES_NO or any(each.within(name) for each in traits)]
    if level.kind in ("class", "folder") and are_people(names):
        return not any(map(_is_batch, names))
    if level.kind != "class" or 2 * len(described) > len(names):
        return False
    are_answers = 2 * sum(plain(name) in answers for name in names) > len(names)
    most_photos = 2 * _FEW_PHOTOS if are_answers else _MANY if answers else _FEW_PHOTOS
    return len(names) >= _FEW_PHOTOS and len(level.cells) < len(names) * min(len(names), most_photos)


def _joins_more(folders: Cells, column: Cells | None) -> bool:
    return column is not None and folders.total() - len(folders) > column.total() - count_subjects(column)


def _join_folds(folds: _Level, splits: _Level, same: list[int], keys: ColumnKeys, survey: Survey) -> None:
    """Merge the copies where each fold has its own of every photo, as in fold1/train and fold1/test."""
    if len(set(same)) > 0.6 * len(same):
        return
    keys.merge_identical = True
    sides = {(same[photo], split_in(cell)) for photo, cell in splits.cells.items()}
    if any((photo, "train") in sides for photo, side in sides if side == "test"):  # the test folders take turns
        turned = {"test": "validation", "validation": "train"}
        keys.splits |= {cell: turned[split_in(cell)] for cell in splits.cells.values() if split_in(cell) in turned}
    count = len(set(folds.cells.values()))
    survey.guess(f"The folders are {count} folds of the same photos. Set split.folds to {count} to use them.")


def _tasks_in_folders(outer: _Level, inner: _Level, same: list[int]) -> dict[str, list[tuple[int, str]]]:
    """Each task's photos and answers, as in colour/pale and coating/thick. Empty for pale/thick and red/thick."""
    tasks = defaultdict(list)
    for photo, cell in inner.cells.items():
        tasks[outer.cells[photo]].append((same[photo], cell))
    answers = [{plain(cell) for _, cell in rows} for rows in tasks.values()]
    photos = [{photo for photo, _ in rows} for rows in tasks.values()]
    own_answers = min(map(len, answers)) > 1 and sum(map(len, answers)) == len(set().union(*answers))
    share_photos = sum(map(len, photos)) > (1 + SEVERAL) * len(set().union(*photos))
    return tasks if own_answers or share_photos or set().union(*answers) <= YES_NO.keys() else {}


def _folder_levels(names: list[str]) -> list[_Level]:
    paths, levels = [name.split("/") for name in names], []
    one_name = len({parts[-1] for parts in paths}) == 1  # as in LabelMe's a_json/img.png
    for depth in range(max(map(len, paths)) - 1):
        cells = {photo: parts[depth] for photo, parts in enumerate(paths) if depth < len(parts) - 1}
        sizes = Counter(cells.values())
        kind = _kind(sizes)
        one_each = len(sizes) == len(cells) and (one_name or len(sizes) > _FEW_PHOTOS)
        levels.append(_Level("folder" if kind == "class" and one_each else kind, cells))
    return levels


def _kind(sizes: Counter[str]) -> Kind:
    names = [name for name in sizes if identifier(name)]
    most = len(names) / 2
    if len(words.splits_among(names)) > most:
        return "split"
    if sum(words.fold_in(name) is not None for name in names) > most:
        return "fold"
    if len(names) < 2 or sum(map(_is_batch, names)) >= most:
        return "folder"
    numbered = [name for name in names if re.search(r"\d", name)]
    if sum(words.CLASS_COLUMN.within(name) for name in names) > most:
        return "class"
    ids = [name for name in numbered if words.SUBJECT_FOLDER.within(name) or re.search(_LONG_NUMBER, name)]
    if len(ids) > most:
        return "subject"
    few_each = median(sizes.values()) <= _FEW_PHOTOS
    return "subject" if few_each and (len(names) > _MANY or len(numbered) > 10) else "class"


def _is_batch(name: str) -> bool:
    """Whether a name is a date, a range of numbers, a camera's own folder, or a word such as "batch"."""
    dated = re.match(r"(19|20)\d\d([-_.年]?[01]?\d\D*([0-3]?\d\D*)?)?$|\d{3,}[-_]\d{3,}$|\d{3}[A-Z_]{5}$", name)
    bare = re.sub(r"[\W\d_]+[A-Za-z]?$", "", name)
    return bool(dated) or words.BATCH.are(bare) or words.PHOTO.are(bare) or words.STAGE.are(bare) or "批" in name
