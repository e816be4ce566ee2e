"""All ingested sources as one list of photos, from which the fit and test sets are written."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mirnet_core.datasets.audit import duplicate_problems, label_problems, leak_problems
from mirnet_core.datasets.catalogue import PACK, Catalogue
from mirnet_core.datasets.clusters import cluster_numbers
from mirnet_core.datasets.duplicates import duplicate_pairs
from mirnet_core.datasets.holdout import Rows, Sides, fingerprint
from mirnet_core.datasets.pack import PhotoPack, write_pack
from mirnet_core.datasets.problems import Problem
from mirnet_core.datasets.records import save_records
from mirnet_core.labels.table import UNKNOWN, LabelTable

_COLUMNS = ["source", "name", "role", "subject", "cluster", "sex", "age", "split", "fold"]


class Pool:
    def __init__(self, folders: dict[str, Path]) -> None:
        self._catalogues = {source: Catalogue.load(folders[source]) for source in sorted(folders)}
        catalogues = list(self._catalogues.values())
        packs = [PhotoPack(folders[source] / PACK) for source in self._catalogues]
        self._places = [(pack, row) for pack in packs for row in range(len(pack))]
        self._synthetic = np.array([entry.synthetic for pack in packs for entry in pack.entries])
        self._signatures = np.concatenate([each.signatures for each in catalogues])
        self.records = pd.concat([each.records for each in catalogues], ignore_index=True)
        self.labels = LabelTable(catalogues[0].labels.ids, np.concatenate([each.labels.values for each in catalogues]))
        self.copies = duplicate_pairs(self.records["digest"].tolist(), self._signatures)
        self._trains = (self.records["role"] == "train").to_numpy()

    def write(self, chosen: Rows, photos: Path, labels: Path, records: Path) -> None:
        """Nothing written depends on a photo that is not chosen, so clusters are found anew."""
        places = [self._places[row] for row in np.flatnonzero(chosen)]
        write_pack(photos, ((pack.entries[row], *pack.encoded(row)) for pack, row in places))
        LabelTable(self.labels.ids, self.labels.values[chosen]).save(labels)
        table = self.records[chosen]
        save_records(table.assign(cluster=cluster_numbers(table, self._signatures[chosen]))[_COLUMNS], records)

    def test_summary(self, sides: Sides) -> dict[str, Any]:
        """Of the held-out photos alone, so that an external source does not change it."""
        held = sides.test & self._trains
        digests = self.records["digest"][held]
        return {"photos": len(digests), "fingerprint": fingerprint(digests), "synthetic": self._synthetic[held].any()}

    def problems(self, sides: Sides) -> list[tuple[str, Problem]]:
        """Each with its source's name, which is empty for a problem of the whole study."""
        found = [(source, problem) for source, each in self._catalogues.items() for problem in each.problems]
        by_row = [
            *duplicate_problems(self.records, self.labels, self.copies),
            *leak_problems(self.records, self.copies),
            *sides.problems,
        ]
        found += [(self.records["source"].iloc[row], problem) for row, problem in by_row]
        trained_on = LabelTable(self.labels.ids, self.labels.values[self._trains])
        return found + [("", problem) for problem in label_problems(trained_on)]

    def counts(self, sides: Sides) -> dict[str, dict[str, Any]]:
        flags = {
            "masks": (self.records["mask"] != "").to_numpy(),
            "labelled": (self.labels.values != UNKNOWN).any(1),
            "fit": sides.fit,
            "test": sides.test,
        }
        return {
            source: {"role": self.records["role"].iloc[rows[0]], "photos": len(rows)}
            | {name: flag[rows].sum() for name, flag in flags.items()}
            | {"synthetic": self._synthetic[rows].any(), "note": self._catalogues[source].note}
            for source, rows in self.records.groupby("source").indices.items()
        }
