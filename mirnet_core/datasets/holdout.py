"""Which photos are fitted on, and which are held out for testing."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Bool

from mirnet_core.datasets.audit import duplicate_problems, label_problems, leak_problems
from mirnet_core.datasets.catalogue import PACK, Catalogue, Problem, save_records
from mirnet_core.datasets.cells import plain
from mirnet_core.datasets.duplicates import Pairs, cluster_numbers, connected, duplicate_pairs, subject_pairs
from mirnet_core.datasets.pack import PhotoPack, write_pack
from mirnet_core.datasets.settings import HoldoutSettings
from mirnet_core.errors import MirnetError
from mirnet_core.labels.table import UNKNOWN, LabelTable

Rows = Bool[np.ndarray, " photo"]


@dataclass(frozen=True)
class Sides:
    fit: Rows
    test: Rows  # a photo on neither side is left out
    problems: list[tuple[int, Problem]]  # each with its photo's row


def hold_out(records: pd.DataFrame, copies: Pairs, settings: HoldoutSettings) -> Sides:
    """Labels have no say, so that correcting one moves no photo."""
    trains = (records["role"] == "train").to_numpy()
    if not trains.any():
        raise MirnetError("params.yaml, sources: none has the role train. Add one with `mirnet add NAME PATH`.")
    subjects = connected(len(records), subject_pairs(records))
    test = trains & (records["split"] == "test").to_numpy()
    # A source with a test set of its own gives no more. In any other, only its validation rows stay where they are.
    placed = records["source"].isin(records["source"][test]) | (records["split"] == "validation")
    free = trains & ~test & ~np.isin(subjects, subjects[trains & ~test & placed.to_numpy()])
    draws = np.array(
        [
            _draw(plain(subject) or key, settings.seed)
            for subject, key in zip(records["subject"], records["key"], strict=True)
        ]
    )
    test |= free & ((draws < settings.test_share) | np.isin(subjects, subjects[test]))

    problems = []
    if not test.any() and free.any():
        test = free & (draws == draws[free].min())
        message = "So few subjects drew no test photo, so the nearest is held out. It may leave as the data grows."
        problems.append((int(test.argmax()), Problem("small_test_set", message)))
    test |= (records["role"] == "external").to_numpy()

    fit = ~test
    for groups, relation in ((connected(len(records), copies), "a duplicate of"), (subjects, "of the same subject as")):
        held = dict(zip(groups[test][::-1], np.flatnonzero(test)[::-1], strict=True))
        for row in np.flatnonzero(fit & np.isin(groups, groups[test])):
            fit[row] = False
            twin = records.iloc[held[groups[row]]]
            message = (
                f"{records['name'].iloc[row]}: {relation} the test photo {twin['name']} ({twin['source']}), "
                "so it is left out of fitting."
            )
            problems.append((int(row), Problem("left_out", message)))
    if not (fit & trains).any():
        raise MirnetError(
            "Every photo is held out, or duplicates a test photo, so none is left to train on. Add subjects."
        )
    return Sides(fit, test, problems)


def fingerprint(digests: pd.Series) -> str:
    """The same for the same photos, whatever their names and order."""
    return hashlib.sha256("".join(sorted(digests)).encode()).hexdigest()[:16]


def _draw(key: str, seed: int) -> float:
    """A number from 0 to 1 that depends on nothing else, so that new data moves no subject."""
    return int.from_bytes(hashlib.sha256(f"{seed}/{key}".encode()).digest()[:8]) / 2**64


# ~ All ingested sources as one list of photos, from which the fit and test sets are written.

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
