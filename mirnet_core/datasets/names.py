"""Finding the file that a table's cell, or a mask's name, refers to."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from mirnet_core.datasets.cells import plain
from mirnet_core.imaging.reading import PHOTO_SUFFIXES


@dataclass(frozen=True)
class Name:
    folders: tuple[str, ...]
    stem: str
    suffix: str

    @classmethod
    def parse(cls, text: str) -> Self:
        parts = re.split(r"[\\/]", unicodedata.normalize("NFKC", text).casefold())
        *folders, file = [part.strip() for part in parts if part not in ("", ".")] or [""]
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
            found or self._best(text, name, [p for p in self._by_loose_stem.get(plain(name.stem), []) if p not in taken])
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
