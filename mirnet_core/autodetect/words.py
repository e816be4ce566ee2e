"""What people call their folders and columns. Each list of words.toml is an attribute here, such as `PHOTO`."""

import re
import tomllib
from collections.abc import Collection
from functools import cache
from pathlib import Path

from mirnet_core.datasets.cells import SPLITS, plain

_FILE = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
_TRADITIONAL = {ord(simplified): traditional for simplified, traditional in _FILE["traditional"].split()}
_SIDE = "|".join(sorted(SPLITS, key=len, reverse=True))
_SPLIT_WITHIN = re.compile(rf"(?:^|(?<=[\W_\d]))({_SIDE})(?=$|[\W_\d]|set|data|im|mask|label)", re.IGNORECASE)
_SPLIT_ALONE = re.compile(rf"(?:(?:in|ex)ternal_?)?(?:{_SIDE})(?:_?(?:set|data|split|list|labels?|images?|\d{{4}}))*")
SEVERITIES: list[str] = _FILE["severities"].split()
ADVICE: dict[str, str] = _FILE["advice"]
UNREAD_SUFFIXES: dict[str, str] = _FILE["unread_suffixes"]


class Words:
    """Finds any of some words in a name: `Train_Masks2` and `trainMask` both hold "mask"."""

    def __init__(self, listed: str) -> None:
        every = dict.fromkeys(f"{listed} {listed.translate(_TRADITIONAL)}".split())
        expanded = [re.sub(r"\{([a-z]+)\}", lambda name: f"(?:{__getattr__(name[1]).pattern})", each) for each in every]
        self.pattern: str = "|".join(expanded)
        self._whole = re.compile(self.pattern)
        self._within = re.compile(rf"(?:(?<![a-z])|(?![a-z]))(?:{self.pattern})(?:(?![a-z])|(?<![a-z]))")

    def within(self, name: str) -> bool:
        return bool(self._within.search(spaced(name)))

    def are(self, name: str) -> bool:
        spellings = spaced(name), plain(name).replace("_", ""), re.sub(r"[\W_]", "", plain(name))
        return any(map(self._whole.fullmatch, spellings))


@cache
def _words_of(key: str) -> Words:
    return Words(_FILE["words"][key])


def __getattr__(name: str) -> Words:
    if name.lower() not in _FILE["words"]:
        raise AttributeError(name)
    return _words_of(name.lower())


def is_known_chinese(text: str) -> bool:
    """Whether a text has a Chinese word of the lists, as one that is decoded wrongly hardly does."""
    known = re.findall(r"(?<!\S)[^\x00-\x7f]+", " ".join([*_FILE["words"].values(), *SEVERITIES, "是 否 男 女"]))
    return any(word in text for word in known)


def unread_format(text: str) -> str:
    """Why a file that begins so is not read, and what to export instead. Empty if it is of no such format."""
    fitting = (name for name, form in _FILE["unread"].items() if all(re.search(mark, text) for mark in form["marks"]))
    return next((f"it is {name}. {_FILE['unread'][name]['advice']}" for name in fitting), "")


def split_word(name: str) -> str:
    """The part of a name such as `Train_images` or `val2017` that names a split, as written."""
    found = _SPLIT_WITHIN.findall(name)
    return found[0] if len({SPLITS[word.casefold()] for word in found}) == 1 else ""


def split_in(name: str) -> str:
    return SPLITS.get(split_word(name).casefold(), "")


def is_split(name: str) -> bool:
    """Whether a whole name is that of a split, as `Test set` is and `blood test` is not."""
    return bool(_SPLIT_ALONE.fullmatch(spaced(name)))


def splits_among(names: Collection[str]) -> dict[str, str]:
    """The side of each name that has one. A phrase such as `tongue_test` counts only beside another side."""
    sides = {name: split_in(name) for name in names if split_in(name)}
    return {name: side for name, side in sides.items() if is_split(name) or len(set(sides.values())) > 1}


def fold_in(name: str) -> int | None:
    found = re.search(r"(?:fold|(?<![a-z])cv)[\W_]*(\d+)|第(\d+)折", name, re.IGNORECASE)
    return int(found[1] or found[2]) if found else None


def spaced(name: str) -> str:
    return plain(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name))
