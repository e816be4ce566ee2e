"""What the user has settled about a folder, and what autodetection has guessed or left out so far."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from mirnet_core.autodetect.words import ADVICE
from mirnet_core.datasets.accounting import Reasons
from mirnet_core.datasets.catalogue import Problem
from mirnet_core.datasets.cells import items, plain
from mirnet_core.datasets.listing import relative
from mirnet_core.errors import MirnetError

# Kinds of problem. An unknown form is an error if nothing else gives labels or shapes.
GUESS, UNREAD_FILE, UNKNOWN_FORM = "assumption", "unread_file", "unknown_form"
SEVERAL = 0.05  # where fewer photos have two labels, those are slips
YES_CODES = {"1-is-yes": "1", "2-is-yes": "2"}  # by --read-as, where the other of 1 and 2 is no
_SHOWN = 12


@dataclass(frozen=True)
class Hints:
    """The flags that choose between two readings of a folder."""

    ignore: tuple[str, ...] = ()  # files and folders
    tongue: tuple[str, ...] = ()  # classes of shapes or masks
    unknown: tuple[str, ...] = ()  # cells
    read_as: tuple[str, ...] = ()  # raters, classes, signs, or one of YES_CODES
    labels: tuple[str, ...] = field(default=(), compare=False)  # to predict; they also narrow a written layout
    encoding: str = ""  # of the text files that are not in UTF-8 or UTF-16
    dates: bool = field(default=False, compare=False)  # are kept as covariates, for a table that is not shared


class Doubt(MirnetError):
    """Two readings are likely. `best` gives the likelier one, and the pattern `key` finds its lines in a layout."""

    def __init__(self, message: str, key: str, best: Hints) -> None:
        super().__init__(message)
        self.key, self.best = key, best


@dataclass
class ColumnKeys:
    """The layout's keys that say what columns mean, as they are drafted."""

    columns: dict[str, str]
    splits: dict[str, str] = field(default_factory=dict)
    fold_columns: dict[str, str] = field(default_factory=dict)
    folder_columns: list[str] = field(default_factory=list)
    merge_identical: bool = False
    consensus: str = ""


@dataclass
class Survey:
    """One folder under autodetection."""

    folder: Path
    hints: Hints
    files: list[Path] = field(default_factory=list)  # but for those that the user leaves out
    problems: list[Problem] = field(default_factory=list)
    reasons: Reasons = field(default_factory=Reasons)
    heeded: set[str] = field(default_factory=set)  # the flags that have had an effect, such as "--tongue"

    def name(self, path: Path) -> str:
        return relative(path, self.folder)

    def asks_for(self, column: str) -> bool:
        """Whether --labels names this column."""
        return plain(column) in (plain(word) for text in self.hints.labels for word in items(text))

    def has_several(self, rows: Iterable[tuple[Hashable, str]]) -> bool:
        """Whether so many photos have two values that it is no slip. A row is a photo and a value."""
        values = Counter(photo for photo, _ in set(rows))
        several = sum(count > 1 for count in values.values())
        return several >= (1 if "signs" in self.hints.read_as else max(2, SEVERAL * len(values)))

    def guess(self, message: str, about: str = "") -> None:
        """Record a guess, to be printed. `about` chooses the advice in words.toml that follows it."""
        self.problems.append(Problem(GUESS, f"{message} {ADVICE[about]}" if about else message))

    def leave(self, paths: Iterable[Path], reason: str) -> None:
        self.reasons.files |= dict.fromkeys(paths, reason)

    def warn_of(self, paths: Sequence[Path], reason: str, kind: str = UNREAD_FILE) -> None:
        """Leave out files that may well hold photos, masks or labels."""
        self.leave(paths, reason)
        more = f" and {len(paths) - 1:,} more {paths[0].suffix} files" if len(paths) > 1 else ""
        message = f"{self.name(paths[0])}{more}: not read. {reason[0].upper()}{reason[1:].removesuffix('.')}."
        self.problems.append(Problem(kind, message))


def quoted(names: Iterable[str]) -> str:
    return listed(f'"{name}"' for name in names)


def listed(items: Iterable[str]) -> str:
    items = list(items)
    return ", ".join(items[:_SHOWN]) + (f" and {len(items) - _SHOWN:,} more" if len(items) > _SHOWN else "")
