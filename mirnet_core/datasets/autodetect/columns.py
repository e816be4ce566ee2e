"""The layout's keys for tables, levels of folders, and labels."""

import re
from collections import Counter
from dataclasses import dataclass
from statistics import median
from typing import Any, Literal

from mirnet_core.datasets.autodetect import words
from mirnet_core.datasets.autodetect.labels import Labelling
from mirnet_core.datasets.autodetect.published import Published, all_published
from mirnet_core.datasets.autodetect.tables import Cells, Found, fact_in, find_facts, split_words
from mirnet_core.datasets.autodetect.words import split_in
from mirnet_core.datasets.cells import identifier, plain

Kind = Literal["split", "fold", "subject", "class", "folder"]

_MANY = 30  # more folders than this, with few photos each, are people
_FEW_PHOTOS = 5


def draft_columns(
    tables: list[Found], names: list[str], published: Published | None, labelling: Labelling
) -> dict[str, Any]:
    """The layout's keys for tables, folders, facts and labels."""
    columns = gather(tables)
    facts = find_facts(columns, tables)
    if published:
        facts |= {
            fact: name
            for name in columns
            for fact, own in published.layout.columns
            if own and plain(own) == plain(name)
        }
        labelling.add_published(published, columns)
    taken = {plain(name) for name in [*facts.values(), *(spec.column for spec in labelling.labels.values())]}
    for name, counts in columns.items():
        if plain(name) in taken:
            continue
        if fact := fact_in(name, counts):
            labelling.skipped[name] = f"a second {fact} column"
        else:
            labelling.add_column(name, counts, only_yes_no=published is not None)
    splits = split_words(facts["split"], columns[facts["split"]]) if "split" in facts else {}
    folder_columns = _read_folders(names, columns, facts, splits, labelling)

    photo = Counter(found.file.photo for found in tables).most_common(1)[0][0] if tables else ""
    files = [
        found.file.model_copy(update={"photo": ""}) if plain(found.file.photo) == plain(photo) else found.file
        for found in tables
    ]
    return {
        "tables": files,
        "folder_columns": folder_columns,
        "columns": facts | {"photo": photo},
        "splits": splits,
        "unknown": _placeholders(columns, labelling),
        "labels": labelling.labels,
    }


def gather(tables: list[Found]) -> dict[str, Cells]:
    """Every column but the photos', with its cells from all tables, under its first spelling."""
    spellings: dict[str, str] = {}
    columns: dict[str, Cells] = {}
    for found in tables:
        for at, name in enumerate(found.table.header):
            if name != found.file.photo:
                counts = columns.setdefault(spellings.setdefault(plain(name), name), Counter())
                counts.update(row[at] for _, row in found.table.rows)
    return columns


def without_rivals(tables: list[Found], published: Published) -> list[Found]:
    """Leave out a second labelling of the same photos, as TonguExpert's manual table is beside its full one."""
    rivals = [each for each in all_published() if each is not published and each.schema == published.schema]
    return [
        found
        for found in tables
        if published.labels_in(found.table.header) or not any(each.labels_in(found.table.header) for each in rivals)
    ]


@dataclass(frozen=True)
class _Level:
    """One level of the folders between the photo folder and the photos, and what it stands for."""

    kind: Kind
    cells: list[str]  # the folder of each photo that lies so deep


def _read_folders(
    names: list[str], columns: dict[str, Cells], facts: dict[str, str], splits: dict[str, str], labelling: Labelling
) -> list[str]:
    """Name each level of folders as a column. Folders are classes only where no table gives labels."""
    has_labels = bool(labelling.labels)
    result, used = [], 0
    for depth, level in enumerate(_folder_levels(names), 1):
        counts = Counter(level.cells)
        name = level.kind if level.kind not in map(plain, columns) else f"{level.kind}_folder_{depth}"
        if level.kind == "class" and not has_labels:
            labelling.add_column(name, counts, is_folder=True)
        elif level.kind == "split":
            name = facts.setdefault("split", name)
            splits |= {cell: split_in(cell) for cell in counts if not split_in(cell)} | split_words("", counts)
        elif level.kind in ("fold", "subject") and level.kind not in facts:
            facts[level.kind] = name
        else:
            result.append(f"folder_{depth}")
            continue
        columns.setdefault(name, counts)
        result.append(name if name not in result else f"folder_{depth}")
        used = depth
    return result[:used]


def _folder_levels(names: list[str]) -> list[_Level]:
    paths = [name.split("/")[:-1] for name in names]
    levels = []
    for depth in range(max(map(len, paths))):
        cells = [folders[depth] for folders in paths if depth < len(folders)]
        levels.append(_Level(_kind(Counter(cells)), cells))
    return levels


def _kind(sizes: Counter[str]) -> Kind:
    names = [name for name in sizes if identifier(name)]
    most = len(names) / 2
    if sum(map(bool, map(words.split_in, names))) > most:
        return "split"
    if sum(words.fold_in(name) is not None for name in names) > most:
        return "fold"
    if len(names) < 2 or sum(map(_is_batch, names)) >= most:
        return "folder"
    numbered = [name for name in names if re.search(r"\d", name)]
    if sum(words.CLASS_COLUMN.within(name) for name in names) > most:
        return "class"
    if (
        sum(
            words.SUBJECT_FOLDER.within(name) or bool(re.search(r"(?<!\d)(0\d\d|\d{4})\d*$", name)) for name in numbered
        )
        > most
    ):
        return "subject"
    few_each = median(sizes.values()) <= _FEW_PHOTOS
    return "subject" if few_each and (len(names) > _MANY or len(numbered) > 10) else "class"


def _is_batch(name: str) -> bool:
    """A date, a range of numbers, a camera's own folder, or a word such as "batch"."""
    dated = re.match(r"(19|20)\d\d([-_.年]?[01]?\d\D*([0-3]?\d\D*)?)?$|\d{3,}[-_]\d{3,}$|\d{3}[A-Z_]{5}$", name)
    bare = re.sub(r"[\W\d_]+[A-Za-z]?$", "", name)
    return bool(dated) or words.BATCH.are(bare) or words.PHOTO.are(bare) or "批" in name


def _placeholders(columns: dict[str, Cells], labelling: Labelling) -> list[str]:
    """Cells such as NA in the label columns, unless the layout gives them another meaning."""
    by_name = {plain(name): counts for name, counts in columns.items()}
    found = {
        plain(cell): cell
        for spec in labelling.labels.values()
        for cell in by_name[plain(spec.column)]
        if cell and not identifier(cell) and plain(cell) not in map(plain, spec.values)
    }
    return sorted(found.values())
