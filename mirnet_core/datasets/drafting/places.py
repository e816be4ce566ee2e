"""The layout's keys for where photos and masks lie, and how their names pair."""

import re
from collections import Counter
from itertools import product
from pathlib import Path, PurePosixPath
from typing import Any

from mirnet_core.datasets.cells import plain
from mirnet_core.datasets.drafting import words
from mirnet_core.datasets.drafting.sorting import Sorted
from mirnet_core.datasets.listing import files_in
from mirnet_core.datasets.names import Name, starred
from mirnet_core.imaging.reading import PHOTO_SUFFIXES

_ENDINGS = (r"[_. -]?[^\W\d_]+$", r"[_. -][^_. -]+$")
_BEGINNING = r"^[^\W\d_]+[_. -]?"

Parts = tuple[str, ...]


def draft_places(folder: Path, found: Sorted) -> dict[str, Any]:
    photo_folders = {path.parent for path in found.photos}
    photos = _photo_place([each.relative_to(folder).parts for each in photo_folders])
    listed = files_in(folder, photos, PHOTO_SUFFIXES)
    named = {part for path in found.photos for part in PurePosixPath(listed[path]).parts[:-1]}
    # Where folders hold several kinds of mask, the images come first.
    masks = dict.fromkeys(
        photos if each in photo_folders else _mask_place(each.relative_to(folder).parts, named)
        for each in dict.fromkeys(path.parent for path in found.masks)
    )
    keys: dict[str, Any] = {"photos": photos, "masks": list(masks), "ignore": _ignored(folder, found)}
    if masks:
        keys["photo_name"], keys["mask_name"] = _name_patterns(found)
    return keys


def _photo_place(folders: list[Parts]) -> str:
    """train/images and test/images give */images. Levels that differ at the end stay in the photos' names."""
    levels = []
    even = len(set(map(len, folders))) == 1
    for names in map(set, zip(*folders, strict=False)):
        starred_names = set(map(_starred_split, names))
        level = names.pop() if len(names) == 1 else starred_names.pop() if len(starred_names) == 1 else "*"
        if level == "*" and not even:
            break
        levels.append(level)
    return _joined(levels)


def _mask_place(parts: Parts, named: set[str]) -> str:
    """A * takes each level that also tells the photos apart."""
    last = max((at for at, part in enumerate(parts) if words.MASK.within(part)), default=len(parts))
    return _joined(
        [
            "*" if part in named else _starred_split(part) if words.split_word(part) in named else part
            for part in parts[: last + 1]
        ]
    )


def _starred_split(name: str) -> str:
    word = words.split_word(name)
    return name.replace(word, "*", 1) if word else name


def _joined(levels: list[str]) -> str:
    while levels[-1:] == ["*"]:
        levels.pop()
    return "/".join(levels) or "."


def _ignored(folder: Path, found: Sorted) -> list[str]:
    """Each other picture, or the highest folder above it that holds no photo or mask."""
    used = {
        each for parent in {path.parent for path in found.photos + found.masks} for each in (parent, *parent.parents)
    }
    highest = ([each for each in (path, *path.parents) if each not in used][-1] for path in found.others)
    return [each.relative_to(folder).as_posix() for each in dict.fromkeys(highest)]


def _name_patterns(found: Sorted) -> tuple[str, str]:
    """The `photo_name` and `mask_name` under which most masks find a photo."""
    photos, masks = [path.stem for path in found.photos], [Name.parse(path.stem).stem for path in found.masks]
    known = set(map(plain, photos))

    def paired(patterns: tuple[str, str]) -> int:
        shared = ((starred(patterns[1], stem), stem) for stem in masks)
        return sum(plain(stem if core is None else patterns[0].replace("*", core)) in known for core, stem in shared)

    mask_names = _affixes(masks) if found.mask_name == "*" else [found.mask_name]
    choices = list(product(_affixes(photos), mask_names))
    best = max(choices, key=paired)
    return best if paired(best) > 1.2 * paired(choices[0]) else choices[0]


def _affixes(stems: list[str]) -> list[str]:
    counts = Counter(f"*{found[0]}" for stem in stems for ending in _ENDINGS if (found := re.search(ending, stem)))
    counts.update(f"{found[0]}*" for stem in stems if (found := re.search(_BEGINNING, stem)))
    return ["*", *(affix for affix, count in counts.most_common(3) if 2 * count > len(stems) and affix.count("*") == 1)]
