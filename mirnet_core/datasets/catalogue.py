"""All that is known of a set of photos but their pixels."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from mirnet_core.datasets.problems import Problem
from mirnet_core.datasets.records import load_records, save_records
from mirnet_core.files import read_json, write_json
from mirnet_core.labels.table import LabelTable

PACK = "photos.zip"  # lies beside a saved catalogue, row for row


@dataclass(frozen=True)
class Catalogue:
    records: pd.DataFrame
    labels: LabelTable
    signatures: np.ndarray
    problems: list[Problem]
    note: str = ""

    def save(self, folder: Path) -> None:
        save_records(self.records, folder / "records.csv")
        self.labels.save(folder / "labels.npz")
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
            notes["note"],
        )
