"""Finding the file that a table's cell, or a mask's name, refers to."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from mirnet_core.datasets.cells import plain
from mirnet_core.imaging.reading import PHOTO_SUFFIXES


def starred(pattern: str, text: str) -> str | None:
    """What the * of `pattern` stands for in `text`, or None if they differ elsewhere."""
    found = re.fullmatch(re.escape(pattern).replace(r"\*", "(.*)"), text, re.IGNORECASE)
    return found[1] if found else None


@dataclass(frozen=True)
class Name:
    folders: tuple[str, ...]
    stem: str
    suffix: str

    @classmethod
    def parse(cls, text: str) -> Self:
        parts = re.split(r"[\\/]", unicodedata.normalize("NFKC", text).casefold())
        *folders, file = [part.strip() for part in parts if part not in ("", ".", "..")] or [""]
        stem, dot, suffix = file.rpartition(".")
        if dot + suffix not in PHOTO_SUFFIXES:
            stem, suffix = file, ""
        return cls(tuple(folders), stem.strip(), suffix)


class NameIndex:
    """Case, the kind of slash, a missing extension, and extra or missing folders do not prevent a match."""

    def __init__(self, names: Sequence[str]) -> None:
        self._texts = names
        self._names = [Name.parse(name) for name in names]
        self._by_path = defaultdict(list)
        self._by_stem = defaultdict(list)
        self._by_loose_stem = defaultdict(list)
        for position, name in enumerate(self._names):
            self._by_path[name.folders, name.stem].append(position)
            self._by_stem[name.stem].append(position)
            self._by_loose_stem[plain(name.stem)].append(position)

    def match(self, texts: Sequence[str]) -> list[list[int]]:
        """For each text, the positions of the names that fit it best: none, one, or several if it is ambiguous.

        Spreadsheets turn 007 into 7, so that fits too, unless another text spells the name in full.
        """
        names = [Name.parse(text) for text in texts]
        exact = [
            self._best(text, name, self._by_path.get((name.folders, name.stem)) or self._by_stem.get(name.stem, []))
            for text, name in zip(texts, names, strict=True)
        ]
        taken = {position for found in exact for position in found}
        return [
            found
            or self._best(text, name, [p for p in self._by_loose_stem.get(plain(name.stem), []) if p not in taken])
            for text, name, found in zip(texts, names, exact, strict=True)
        ]

    def _best(self, text: str, wanted: Name, candidates: list[int]) -> list[int]:
        fits = {}
        for position in candidates:
            name = self._names[position]
            shorter, longer = sorted((name.folders, wanted.folders), key=len)
            remaining = iter(longer)
            if all(folder in remaining for folder in shorter):
                fits[position] = (len(shorter), name.suffix == wanted.suffix, self._texts[position] == text)
        best = max(fits.values(), default=None)
        return [position for position, fit in fits.items() if fit == best]


class PhotoFinder:
    """The photos that each cell of a table's photo column names."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self._index = NameIndex(names)
        self._sharing: dict[str, defaultdict[str, list[int]]] = {
            "folder": defaultdict(list),
            "prefix": defaultdict(list),
        }
        for position, name in enumerate(map(Name.parse, names)):
            for folder in set(map(plain, name.folders)):
                self._sharing["folder"][folder].append(position)
            for gap in re.finditer(r"(?<=[^\s_.(-])(?:[\s_.(-]+|$)", name.stem):
                self._sharing["prefix"][plain(name.stem[: gap.start()])].append(position)

    def find(self, cells: Sequence[str], match: str = "name") -> list[list[int]]:
        """By `name`, several photos are an ambiguity. By `folder` or `prefix`, they are one subject's."""
        if match == "name":
            return self._index.match(cells)
        return [self._sharing[match].get(plain(cell), []) for cell in cells]
