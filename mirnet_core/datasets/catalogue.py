"""All that is known of a set of photos but their pixels: records, labels and problems."""

import csv
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from jaxtyping import Bool

from mirnet_core.datasets.cells import plain
from mirnet_core.errors import MirnetError
from mirnet_core.files import read_json, replacing, write_json
from mirnet_core.labels.ratings import Ratings
from mirnet_core.labels.table import LabelTable

_NUMBERS = {"cluster": "int64", "age": "float64"}
_FORMULA = r"^(?=[=+\-@\t\r])(?!-\d*\.?\d*$)"  # a spreadsheet would run a cell that starts so, unless it is a number

PACK = "photos.zip"  # lies beside a saved catalogue, row for row
COVARIATE = "covariate:"  # begins the name of each covariate's column in the records


@dataclass(frozen=True)
class Problem:
    """Something wrong with a dataset. Problems are gathered, so that the user sees them all in one pass."""

    kind: str
    message: str
    fatal: bool = False  # the source cannot be used until this is fixed


@dataclass(frozen=True)
class Catalogue:
    """One source as it was read. Records, labels and the signatures for finding duplicates have a row per photo."""

    records: pd.DataFrame
    labels: LabelTable
    signatures: np.ndarray
    problems: list[Problem]
    ratings: Ratings  # of which the labels are the majority; empty if the source names no raters
    note: str = ""

    def save(self, folder: Path) -> None:
        save_records(self.records, folder / "records.csv")
        self.labels.save(folder / "labels.npz")
        self.ratings.save(folder / "ratings.npz")
        np.save(folder / "signatures.npy", self.signatures)
        write_json(folder / "notes.json", {"note": self.note, "problems": [asdict(each) for each in self.problems]})

    @classmethod
    def load(cls, folder: Path) -> Self:
        notes = read_json(folder / "notes.json")
        return cls(
            load_records(folder / "records.csv"),
            LabelTable.load(folder / "labels.npz"),
            np.load(folder / "signatures.npy"),
            [Problem(**problem) for problem in notes["problems"]],
            Ratings.load(folder / "ratings.npz"),
            notes["note"],
        )


def summarise(problems: Iterable[Problem], shown: int) -> list[str]:
    """The first few messages of each kind, and how many more there are."""
    by_kind = defaultdict(list)
    for problem in problems:
        by_kind[problem.kind].append(problem.message)
    lines = []
    for kind, messages in by_kind.items():
        lines += messages[:shown]
        if len(messages) > shown:
            lines.append(f"... and {len(messages) - shown:,} more of this kind ({kind.replace('_', ' ')}).")
    return lines


def refuse_fatal(problems: Iterable[Problem]) -> None:
    if lines := summarise((problem for problem in problems if problem.fatal), shown=20):
        raise MirnetError("\n".join(lines))


def save_records(records: pd.DataFrame, path: Path) -> None:
    with replacing(path) as partial:
        records.to_csv(partial, index=False, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)


def load_records(path: Path) -> pd.DataFrame:
    """What is known of each photo of a pack besides its pixels and labels. Row i describes photo i.

    `source`, `name` and `role` are the entry's. Photos of one subject and duplicates share a `cluster` number. `sex` is
    "female", "male" or as written. `split` and `fold` are the user's own. Unknown text is empty; an unknown age is NaN.
    `digest` is a hash of the pixels. The covariates follow, as text.
    """
    records = pd.read_csv(path, dtype=str, keep_default_na=False)
    for column in _NUMBERS.keys() & set(records):
        records[column] = pd.to_numeric(records[column], errors="coerce").astype(_NUMBERS[column])
    return records


def were_seen(records: pd.DataFrame) -> Bool[np.ndarray, " photo"]:
    """The photos that a teacher, or the bundle that is fine-tuned, was fitted on, with their copies and subjects."""
    return (records["seen"] == "yes").to_numpy() if "seen" in records else np.zeros(len(records), bool)


def covariates(records: pd.DataFrame) -> pd.DataFrame:
    """The records' covariates that any photo has, under their own names. Site and SITE, of two sources, are one."""
    spellings: dict[str, str] = {}
    table = pd.DataFrame(index=records.index)
    for column in records:
        if column.startswith(COVARIATE) and (values := records[column].fillna("")).ne("").any():
            name = spellings.setdefault(plain(column), column.removeprefix(COVARIATE))
            table[name] = values.where(values != "", table.get(name, ""))
    return table


def photo_table(records: pd.DataFrame, results: pd.DataFrame) -> pd.DataFrame:
    """A row per photo: `photo`, `source`, `subject`, `sex`, `age`, the covariates, and then the columns of `results`.

    A covariate that has the name of another column gains the ending `_covariate`.
    """
    facts = records[["name", "source", "subject", "sex", "age"]].rename(columns={"name": "photo"})
    table = facts.join(covariates(records), suffixes=("", "_covariate")).reset_index(drop=True)
    return table.join(results.reset_index(drop=True), suffixes=("_covariate", ""))


def as_csv(values: pd.DataFrame, float_format: str | None = "%.6g") -> str:
    """CSV in which a spreadsheet runs no cell as a formula. Without a `float_format`, numbers keep every digit."""
    safe = values.replace(_FORMULA, "'", regex=True).rename(columns=lambda name: re.sub(_FORMULA, "'", name))
    return "\ufeff" + safe.to_csv(index=False, float_format=float_format, lineterminator="\n")


def save_table(table: pd.DataFrame, path: Path) -> None:
    """Write a table of photos with every digit, since rounding would tie probabilities that differ."""
    with replacing(path) as partial:
        partial.write_text(as_csv(table, None), encoding="utf-8", newline="\n")
