"""What the templates build a page from: numbered tables and figures, their files, and cells that know their value."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self
from urllib.parse import quote

import numpy as np
import pandas as pd

from mirnet_core.datasets.catalogue import as_csv

NOTHING = "–"


class Cell(str):
    """Text as the page shows it, with a `note` in small print and a `link`.

    A CSV file gets the unrounded `value` in its place, and a further column for each of `extra`.
    """

    value: Any
    note: str
    link: str
    extra: dict[str, Any]

    def __new__(cls, text: object, value: Any = ..., note: str = "", link: str = "", **extra: Any) -> Self:
        cell = super().__new__(cls, text)
        cell.value, cell.note, cell.link, cell.extra = text if value is ... else value, note, link, extra
        return cell


@dataclass
class Table:
    """The rows that a template adds. The first cell of a row names it."""

    headings: Sequence[str]
    rows: list[list[Cell]] = field(default_factory=list)
    groups: set[int] = field(default_factory=set)  # the rows that head others

    def row(self, *cells: Any, group: bool = False) -> str:
        """Add a row, which may be short. It prints nothing, so a template can call it within the caption."""
        self.groups |= {len(self.rows)} if group else set()
        padded = [*cells, *[""] * (len(self.headings) - len(cells))]
        self.rows.append([cell if isinstance(cell, Cell) else Cell(cell) for cell in padded])
        return ""

    @property
    def is_text(self) -> list[bool]:
        return [all(isinstance(row[at].value, str) for row in self.rows) for at in range(len(self.headings))]

    def csv(self) -> str:
        columns = []
        for at, heading in enumerate(self.headings):
            cells = [row[at] for row in self.rows]
            columns.append(pd.Series([cell.value for cell in cells], name=str(heading), dtype=object))
            for key in dict.fromkeys(key for cell in cells for key in cell.extra):
                name = f"{heading}: {key.replace('_', ' ')}"
                columns.append(pd.Series([cell.extra.get(key) for cell in cells], name=name, dtype=object))
        return as_csv(pd.concat(columns, axis=1))


class Document:
    """One page while it is rendered. `files` go in `folder`, which is given as the page links to it."""

    def __init__(self, folder: str = "") -> None:
        self.files: dict[str, bytes] = {}
        self._folder, self._counts = folder, Counter[str]()

    def number(self, kind: str) -> str:
        """The next name in a series, such as "Table 3"."""
        self._counts[kind] += 1
        return f"{kind} {self._counts[kind]}"

    def attach(self, name: str, content: str | bytes) -> str:
        """Keep a file to be written with the page, and return the link to it."""
        self.files[name] = content.encode(errors="backslashreplace") if isinstance(content, str) else content
        return quote(self._folder + name, errors="surrogateescape")


def score(value: float | None, digits: int = 3, interval: Mapping[str, Any] | None = None, form: str = "") -> Cell:
    """A figure with its interval. One whose draws all agree says nothing of the uncertainty, and is not shown."""
    if value is None or np.isnan(value):
        return Cell(NOTHING, None)
    text = f"{{:{form}.{digits}f}}".format
    low, high = (np.nan if not interval or interval[end] is None else interval[end] for end in ("low", "high"))
    if not high - low > 1e-9:
        return Cell(text(value), value)
    note = f"{text(low)}{' to ' if form or low < 0 else '–'}{text(high)}"
    return Cell(text(value), value, note, low=low, high=high)


def signed(value: float | None, interval: Mapping[str, Any] | None = None) -> Cell:
    return score(value, 3, interval, "+")


def estimate(card: Mapping[str, Any], key: str) -> Cell:
    """One of a scorecard's figures, with its interval."""
    return score(card["figures"][key], 3, card["intervals"][key])


def percent(share: float | None, of: int | None = None) -> Cell:
    if share is None or np.isnan(share):
        return Cell(NOTHING, None)
    return Cell(f"{share:.1%}", share, f"of {count(of)}", of=of) if of else Cell(f"{share:.1%}", share)


def count(value: Any, of: int | None = None) -> Cell:
    """A count, or a mean of counts, with the total that it is `of`."""
    if value is None:
        return Cell(NOTHING, None)
    text = f"{value:,.1f}".removesuffix(".0")
    return Cell(text, value) if of is None else Cell(text, value, f"of {count(of)}", of=of)


FILTERS = {each.__name__: each for each in (score, signed, estimate, percent, count)}
