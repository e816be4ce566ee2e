"""The user's own split and folds, from the names of tables such as train.csv, val_fold2.txt or a sheet called Test."""

import re
from collections import Counter

from mirnet_core.autodetect import words
from mirnet_core.autodetect.kinds import Cells, fact_in
from mirnet_core.autodetect.survey import Doubt, Hints, Survey, listed
from mirnet_core.autodetect.tables import Found, cells_in
from mirnet_core.datasets.cells import YES_NO, plain

_OVERLAP = 1.1  # folds may share a few photos, which the audit reports


def with_splits(tables: list[Found], survey: Survey) -> list[Found]:
    """Give each table the split or fold that its name says. Held-out lists that take turns are folds."""
    splits, folds = [_split(found) for found in tables], [_fold(found) for found in tables]
    photos = [frozenset(found.reached) for found in tables]
    for at, found in enumerate(tables):
        if splits[at] and len(set(splits) - {""}) == 1 and not any(map(words.is_split, found.names)):
            is_all = photos[at] == frozenset().union(*photos)  # as "blood test.csv" may be
            meaning = "no split, since it lists every photo" if is_all else f"your {splits[at]} split, by its name"
            survey.guess(f"{found.title} is taken as {meaning}. The layout says so in the table's `split`.")
            splits[at] = "" if is_all and folds[at] is None else splits[at]
    of = {side: [at for at, split in enumerate(splits) if split == side] for side in ("train", "validation", "test")}
    trained = frozenset().union(*(photos[at] for at in of["train"]))

    for side in ("test", "validation"):
        parts = list(dict.fromkeys(photos[at] for at in of[side]))
        named = all(folds[at] is not None for at in of[side])
        held_out = frozenset().union(*parts)
        # In cross-validation, what one list holds out trains in the others, and no list trains on it all.
        take_turns = all(2 * len(part & trained) >= len(part) for part in parts)
        if len(parts) < 2 or not (named or (take_turns and not any(held_out <= photos[at] for at in of["train"]))):
            continue
        titles = listed(tables[at].title for at in of[side])
        if sum(map(len, parts)) > _OVERLAP * len(held_out):
            numbers = [re.findall(r"\d+", found.title) for found in tables]
            kept = numbers[of[side][0]]
            others = [each.file.file for at, each in enumerate(tables) if splits[at] and numbers[at] != kept]
            raise Doubt(
                f"{titles}: these share photos, so they are several splits and not the folds of one. Keep one split, "
                "and leave out the others' files with --ignore FILE.",
                "ignore:",
                Hints(ignore=tuple(others)),
            )
        for at in of[side]:
            splits[at], folds[at] = "validation", folds[at] if named else parts.index(photos[at])
        inner = of["validation"] if side == "test" else []
        for at in inner:
            splits[at], folds[at] = "train", None
        trained_too = f" The photos of {listed(tables[at].title for at in inner)} train." if inner else ""
        survey.guess(
            f"{titles} are {len(parts)} folds of cross-validation. Set split.folds to {len(parts)}.{trained_too}"
        )
        break

    held = [at for at, split in enumerate(splits) if split in ("validation", "test") and folds[at] is None]
    for at in of["train"]:
        if inside := [tables[other].title for other in held if photos[other] and photos[other] < photos[at]]:
            splits[at] = "rest"
            survey.guess(f"{tables[at].title} contains all of {listed(inside)}, so only its other photos train.")
    return [
        found.with_keys(split=split)
        if fold is None or split in ("train", "rest", "test")
        else found.with_keys(fold=fold)
        for found, split, fold in zip(tables, splits, folds, strict=True)
    ]


def fold_columns(columns: dict[str, Cells], tables: list[Found], survey: Survey) -> tuple[dict[str, str], list[str]]:
    """The layout's `fold_columns`, from such as fold0 and fold1. Or else those columns, if they are no folds."""
    turns = [
        name
        for name, counts in columns.items()
        if (words.fold_in(name) is not None or words.SPLIT_COLUMN.are(re.sub(r"[\W_]*\d+$", "", name)))
        and re.search(r"\d", name)
        and (fact_in(name, counts) == "split" or set(map(plain, filter(None, counts))) <= YES_NO.keys())
    ]
    if len(turns) < 2:
        return {}, []
    cells = {(name, photo, plain(cell)) for name in turns for photo, cell in cells_in(tables, name)}
    marks = {mark for *_, mark in cells if words.split_in(mark) != "train"}
    for mark in sorted(marks, key=lambda mark: (words.split_in(mark) != "test", -YES_NO.get(mark, 0), mark)):
        held = [(name, photo) for name, photo, cell in cells if cell == mark]
        if {name for name, _ in held} == set(turns) and max(Counter(photo for _, photo in held).values()) == 1:
            survey.guess(
                f'In {listed(turns)}, "{mark}" marks the photos of each fold. Set split.folds to {len(turns)}.'
            )
            return dict.fromkeys(turns, mark), []
    survey.guess(f"{listed(turns)} hold out some of the same photos, so they are no folds and are not read.", "split")
    return {}, turns


def _split(found: Found) -> str:
    splits = ("train" if words.TRAIN_AND_VALIDATION.within(name) else words.split_in(name) for name in found.names)
    return next(filter(None, splits), "")


def _fold(found: Found) -> int | None:
    return next((fold for fold in map(words.fold_in, found.names) if fold is not None), None)
