"""Which photo a table's cell or a mask's name refers to, however a person or a tool has spelt it."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import islice
from typing import Self
from urllib.parse import unquote

from mirnet_core.datasets.cells import plain
from mirnet_core.imaging.io import PHOTO_SUFFIXES

_FEW = 8  # files of one name, which are compared one by one
ROBOFLOW_MARK = r"(_[a-z]{3,4})?\.rf\.[0-9a-z]+$"
_UPLOAD_MARK = r"^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}[-_]|^[0-9a-f]{8}(-|__)"  # as Label Studio prefixes names


@dataclass(frozen=True)
class Name:
    """A file's path, split into parts and normalised for comparison."""

    folders: tuple[str, ...]
    stem: str
    suffix: str

    @classmethod
    @lru_cache(maxsize=65536)
    def parse(cls, text: str) -> Self:
        parts = re.split(r"[\\/]", unicodedata.normalize("NFKC", text).casefold())
        *folders, file = [part.strip() for part in parts if part not in ("", ".", "..")] or [""]
        stem, dot, suffix = file.rpartition(".")
        if dot + suffix not in PHOTO_SUFFIXES:
            stem, suffix = file, ""
        return cls(tuple(folders), stem.strip(), suffix)


class NameIndex:
    """Finds the file that a table's cell, or a mask's name, refers to.

    Case, the kind of slash, a missing extension, and extra or missing folders do not prevent a match. Nor does what
    a tool did to one of the two names: a prefix, a suffix or URL encoding.
    """

    def __init__(self, names: Sequence[str]) -> None:
        self._texts = names
        self._names = [Name.parse(name) for name in names]
        self._by_path = defaultdict(list)
        self._by_stem = defaultdict(list)
        self._by_loose_stem = defaultdict(list)
        self._namesakes: dict[int, _Namesakes] = {}
        for position, name in enumerate(self._names):
            self._by_path[name.folders, name.stem].append(position)
            self._by_stem[name.stem].append(position)
            self._by_loose_stem[plain(name.stem)].append(position)

    def match(self, texts: Sequence[str]) -> list[list[int]]:
        """For each text, the positions of the names that fit it best: none, one, or several if it is ambiguous.

        Spreadsheets turn 007 into 7, so that fits too, unless another text spells the name in full.
        """
        names = {text: Name.parse(text) for text in texts}
        exact = {
            text: self._best(text, name, self._by_path.get((name.folders, name.stem)) or self._by_stem.get(name.stem))
            for text, name in names.items()
        }
        taken = {position for found in exact.values() for position in found}
        matches = {
            text: exact[text]
            or self._best(text, name, self._by_loose_stem.get(plain(name.stem)), taken)
            or self._without_tool_marks(text, taken)
            for text, name in names.items()
        }
        return [matches[text] for text in texts]

    def _without_tool_marks(self, text: str, taken: set[int]) -> list[int]:
        """Match after removing what a tool added to one name. Not to both: 20240301-a and 20240302-a are two photos."""
        decoded = unquote(text.rpartition("?d=")[2].partition("?")[0] if "/" in text else text)
        name, (as_written, unmarked) = Name.parse(decoded), self._by_safe_stem
        bare = _unmarked(name.stem)
        found = unmarked.get(_safe(name.stem), [])
        if is_marked := decoded != text or bare != name.stem or "://" in text:
            found = as_written.get(_safe(name.stem)) or found or as_written.get(_safe(bare), [])
        if (best := self._best(text, name, found, taken)) or not is_marked:
            return best
        return list(islice((each for each in found if each not in taken), _FEW))  # a tool has folders of its own

    @cached_property
    def _by_safe_stem(self) -> tuple[dict[str, list[int]], dict[str, list[int]]]:
        as_written, unmarked = defaultdict(list), defaultdict(list)
        for position, name in enumerate(self._names):
            as_written[_safe(name.stem)].append(position)
            if (bare := _unmarked(unquote(name.stem))) != name.stem:
                unmarked[_safe(bare)].append(position)
        return as_written, unmarked

    def _best(self, text: str, wanted: Name, candidates: list[int] | None, taken: Collection[int] = ()) -> list[int]:
        """The candidates whose folders and extension fit best. `candidates` must be one of this index's own lists."""
        if candidates and len(candidates) > _FEW and wanted.folders:
            if id(candidates) not in self._namesakes:
                self._namesakes[id(candidates)] = _Namesakes({each: self._names[each].folders for each in candidates})
            candidates = self._namesakes[id(candidates)].near(wanted.folders)
        fits = {}
        for position in (each for each in candidates or () if each not in taken):
            name = self._names[position]
            shorter, longer = sorted((name.folders, wanted.folders), key=len)
            remaining = iter(longer)
            if all(folder in remaining for folder in shorter):
                fits[position] = (len(shorter), name.suffix == wanted.suffix, self._texts[position] == text)
        best = max(fits.values(), default=None)
        return [position for position, fit in fits.items() if fit == best]


class _Namesakes:
    """Many files of one name, such as each subject's tongue.jpg, by their folders."""

    def __init__(self, folders: dict[int, tuple[str, ...]]) -> None:
        self._in, self._in_rarest = defaultdict[str, list[int]](list), defaultdict[str, list[int]](list)
        for position, own in folders.items():
            for folder in set(own):
                self._in[folder].append(position)
        for position, own in folders.items():
            self._in_rarest[self._rarest(own)].append(position)

    def near(self, folders: tuple[str, ...]) -> list[int]:
        """A short list that has every file whose folders include these, or are among these."""
        lists = [self._in[self._rarest(folders)], *(self._in_rarest[folder] for folder in (*folders, ""))]
        return sorted({position for each in lists for position in each})

    def _rarest(self, folders: tuple[str, ...]) -> str:
        return min(folders, key=lambda folder: len(self._in[folder]), default="")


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
        """Each cell's photos. By `name`, several are an ambiguity. By `folder` or `prefix`, they are one subject's."""
        if match == "name":
            return self._index.match(cells)
        return [self._sharing[match].get(plain(cell), []) for cell in cells]


def original_names(names: Sequence[str], marks: Sequence[str]) -> list[str]:
    """For each photo, the name that it shares with its augmented copies."""
    parsed, pattern = [Name.parse(name) for name in names], re.compile("|".join(marks), re.IGNORECASE)
    bases = [pattern.sub("", name.stem) or name.stem for name in parsed]
    originals = Counter(name.stem for name in parsed)
    # Where each folder numbers its photos anew, a copy belongs to the original beside it.
    return [
        "/".join([*name.folders, base]) if originals[base] > 1 else base
        for name, base in zip(parsed, bases, strict=True)
    ]


def subjects_in_names(stems: Sequence[str], pattern: str) -> list[str]:
    """What the pattern's first brackets hold of each name. Empty for a name that it does not fit."""
    matches = (re.search(pattern, stem, re.IGNORECASE) for stem in stems)
    return [match[1] or "" if match else "" for match in matches]


def _unmarked(stem: str) -> str:
    return re.sub(f"{_UPLOAD_MARK}|{ROBOFLOW_MARK}", "", stem)


def _safe(stem: str) -> str:
    """The name without punctuation, which uploading drops or turns into hyphens."""
    return re.sub(r"[\W_]+", "_", stem).strip("_")
