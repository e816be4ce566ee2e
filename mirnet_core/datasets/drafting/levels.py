"""What the folders between the photo folder and the photos stand for."""

import re
from collections import Counter
from dataclasses import dataclass
from statistics import median
from typing import Literal

from mirnet_core.datasets.cells import identifier
from mirnet_core.datasets.drafting import words

Kind = Literal["split", "fold", "subject", "class", "folder"]

_MANY = 30  # more folders than this, with few photos each, are people
_FEW_PHOTOS = 5


@dataclass(frozen=True)
class Level:
    kind: Kind
    cells: list[str]  # the folder of each photo that lies so deep


def folder_levels(names: list[str]) -> list[Level]:
    paths = [name.split("/")[:-1] for name in names]
    levels = []
    for depth in range(max(map(len, paths))):
        cells = [folders[depth] for folders in paths if depth < len(folders)]
        levels.append(Level(_kind(Counter(cells)), cells))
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
