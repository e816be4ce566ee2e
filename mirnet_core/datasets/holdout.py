"""Which photos are fitted on, and which are held out for testing."""

import hashlib
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Bool

from mirnet_core.datasets.audit import duplicate_problems, label_problems, leak_problems
from mirnet_core.datasets.catalogue import COVARIATE, PACK, Catalogue, Problem, covariates, save_records, were_seen
from mirnet_core.datasets.duplicates import (
    Hashes,
    Pairs,
    among,
    clusters,
    connected,
    duplicate_pairs,
    photo_hashes,
    stored_hashes,
    subject_pairs,
)
from mirnet_core.datasets.pack import Entry, PhotoPack, write_pack
from mirnet_core.datasets.settings import HoldoutSettings
from mirnet_core.datasets.splitting import Numbers, draw, subject_names
from mirnet_core.errors import MirnetError
from mirnet_core.files import write_all
from mirnet_core.labels.ratings import Ratings
from mirnet_core.labels.table import UNKNOWN, LabelTable

Rows = Bool[np.ndarray, " photo"]

SUGGESTED = Path("suggested.txt")  # in a study: the digests of the photos that a model picked for labelling
_COLUMNS = ["source", "name", "key", "role", "subject", "cluster", "sex", "age", "split", "fold", "digest", "seen"]


@dataclass(frozen=True)
class Sides:
    """Which photos are fitted on and which are tested, with the reasons for leaving any out."""

    fit: Rows
    test: Rows  # a photo on neither side is left out
    repeated: Rows  # unlabelled copies of labelled photos, which are on neither side and are not counted
    problems: list[tuple[int, Problem]]  # each with its photo's row


def note_suggested(study: Path, digests: Iterable[str]) -> None:
    """Keep these photos, their subjects and their copies out of the study's test set, once they are labelled."""
    lines = dict.fromkeys([*_suggested_lines(study), *digests])
    write_all({study / SUGGESTED: "".join(f"{line}\n" for line in lines).encode()})


def read_suggested(study: Path) -> set[str]:
    return {line.partition("#")[0].strip() for line in _suggested_lines(study)} - {""}


def _suggested_lines(study: Path) -> list[str]:
    path = study / SUGGESTED
    return path.read_text(encoding="utf-8-sig").splitlines() if path.exists() else []


def hold_out(
    records: pd.DataFrame,
    copies: Pairs,
    settings: HoldoutSettings,
    labelled: Rows | bool = True,
    suggested: Collection[str] = (),
) -> Sides:
    """Choose the test photos, and keep every photo that is linked to one out of fitting.

    Only `labelled` photos are tested, unless the study has none: then its test photos score the masks. What a label
    says has no part in the choice, so correcting it moves no photo. `copies` holds the pairs of rows that are
    duplicates, and `suggested` the digests of photos that are never tested.
    """
    trains, external = (records["role"].eq(role).to_numpy() for role in ("train", "external"))
    if not trains.any():
        raise MirnetError("params.yaml, sources: none has the role train. Add one with `mirnet add NAME PATH`.")
    teaching = trains & labelled
    eligible = teaching if teaching.any() else trains
    subjects, pictures = connected(len(records), subject_pairs(records)), connected(len(records), copies)
    linked = clusters(records, copies)
    repeated = ~external & ~teaching & _sharing(pictures, teaching)
    picked = _sharing(pictures, _suggested_rows(records, suggested))
    near_picked = _sharing(linked, picked)

    set_aside = trains & (records["split"] == "test").to_numpy()
    test = set_aside & eligible & ~picked
    # A source with a test set of its own gives no more. In any other, only its validation rows stay where they are.
    placed = records["source"].isin(records["source"][test]) | (records["split"] == "validation")
    free = eligible & ~set_aside & ~near_picked & ~_sharing(subjects, trains & ~set_aside & placed.to_numpy())
    draws = np.array([draw(name, settings.seed) for name in subject_names(records)])
    test |= free & ((draws < settings.test_share) | _sharing(subjects, test))

    problems = []
    if not test.any() and free.any():
        test = free & (draws == draws[free].min())
        message = "So few subjects drew no test photo, so the nearest is held out. It may leave as the data grows."
        problems.append((int(test.argmax()), Problem("small_test_set", message)))
    if not test.any() and picked.any():
        raise MirnetError("Every labelled photo was suggested, so none can test. Also label some, chosen at random.")
    test |= external

    fit = ~test & ~repeated
    relations = {"a duplicate of": pictures, "of the same subject as": subjects}
    reasons = _linked_to_test(records, test | set_aside, relations | {"linked by duplicates and subjects to": linked})
    for row in np.flatnonzero(set_aside & ~test).tolist():
        reasons[row] = f"in your test split, but {'a model suggested it' if picked[row] else 'without any label'}"
    for row in sorted(row for row in reasons if not repeated[row]):
        fit[row] = False
        message = f"{records['name'].iloc[row]}: {reasons[row]}, so it is left out of fitting."
        problems.append((row, Problem("left_out", message)))
    if set_aside[eligible].all():
        raise MirnetError("Your split makes every photo a test photo, so none of them can train. Add training photos.")
    if len(set(subjects[eligible])) == 1:
        photos = "photos" if eligible[trains].all() else "labelled photos"
        raise MirnetError(f"All {photos} are of one subject, who cannot be both tested and trained on. Add subjects.")
    if not (fit & eligible).any():
        raise MirnetError(
            "Every photo is held out, or linked to a test photo by duplicates and subjects, so none is left to "
            "train on. Add subjects."
        )
    return _without_seen(Sides(fit, test, repeated, problems), records, eligible)


def _without_seen(sides: Sides, records: pd.DataFrame, eligible: Rows) -> Sides:
    """Drop the test photos that an imported bundle was fitted on. They join no side, so no fitting is repeated."""
    seen, problems = were_seen(records), list(sides.problems)
    fitted = "The teacher, or the bundle that is fine-tuned, was fitted on"
    for side, rows in (("test", sides.test), ("validation", sides.fit & eligible)):
        if count := (seen & rows).sum():
            photos = "test photos" if side == "test" else "other labelled photos"
            message = f"{fitted} {count:,} of the {rows.sum():,} {photos}, or on their subjects."
            first = int((seen & rows).argmax())
            problems.append((first, Problem("seen_before", f"{message} They are kept out of the {side} scores.")))
    if (sides.test & eligible).any() and seen[sides.test & eligible].all():
        raise MirnetError(
            f"{fitted} all {(sides.test & eligible).sum():,} test photos, so none is left to score. Add photos that "
            "it has not seen, or use the `holdout` settings of the study that made it."
        )
    return replace(sides, test=sides.test & ~seen, problems=problems)


def _sharing(groups: Numbers, rows: Rows) -> Rows:
    """The photos that are in one group with any of `rows`."""
    return np.isin(groups, groups[rows])


def _suggested_rows(records: pd.DataFrame, suggested: Collection[str]) -> Rows:
    rows = records["digest"].isin(suggested).to_numpy()
    if suggested and not rows.any():
        raise MirnetError(
            f"{SUGGESTED}: no source holds any of these photos, so they cannot be kept out of the test set. "
            "If you changed ingest.max_side, change it back. If you removed the photos, empty the file."
        )
    return rows


class Pool:
    """All ingested sources as one list of photos, from which the fit and test sets are written."""

    def __init__(self, folders: dict[str, Path], inherited: Sequence[str] = ()) -> None:
        """`inherited` holds the `photo_hashes` of the bundles that the study learns from."""
        self._catalogues = {source: Catalogue.load(folders[source]) for source in sorted(folders)}
        catalogues = list(self._catalogues.values())
        packs = [PhotoPack(folders[source] / PACK) for source in self._catalogues]
        self._places = [(pack, row) for pack in packs for row in range(len(pack))]
        self._synthetic = np.array([entry.synthetic for pack in packs for entry in pack.entries])
        self._signatures = np.concatenate([each.signatures for each in catalogues])
        self.records = pd.concat([each.records for each in catalogues], ignore_index=True)
        self.labels = LabelTable(catalogues[0].labels.ids, np.concatenate([each.labels.values for each in catalogues]))
        sizes = [len(each.records) for each in catalogues]
        self._ratings = Ratings.joined([each.ratings for each in catalogues], sizes)
        self.copies = duplicate_pairs(self.records["digest"].tolist(), self._signatures)
        self._clusters = clusters(self.records, self.copies)
        self._inherited = np.vstack([stored_hashes(text) for text in ("", *inherited)])
        self.records["seen"] = np.where(_sharing(self._clusters, among(self._signatures, self._inherited)), "yes", "")
        self.labelled = (self.labels.values != UNKNOWN).any(1)
        self._trains = (self.records["role"] == "train").to_numpy()
        self._masked = {}  # by digest, an unlabelled photo with a mask, which its labelled copy takes over
        for row in np.flatnonzero(~self.labelled & (self.records["mask"] != "") & (self.records["role"] != "external")):
            self._masked[self.records["digest"].iloc[row]] = self._places[row]

    def write(self, chosen: Rows, photos: Path, labels: Path, records: Path, ratings: Path) -> None:
        write_pack(photos, map(self._packed, np.flatnonzero(chosen).tolist()))
        LabelTable(self.labels.ids, self.labels.values[chosen]).save(labels)
        self._ratings.of_photos(np.flatnonzero(chosen)).save(ratings)
        table = self.records[chosen]
        facts = table.assign(cluster=pd.factorize(self._clusters[chosen])[0])[_COLUMNS]
        save_records(facts.join(covariates(table).add_prefix(COVARIATE)), records)

    def _packed(self, row: int) -> tuple[Entry, bytes, bytes | None]:
        pack, place = self._places[row]
        entry, (photo, mask) = pack.entries[place], pack.encoded(place)
        if mask is None and self.labelled[row] and (copy := self._masked.get(self.records["digest"].iloc[row])):
            return replace(entry, has_mask=True), photo, copy[0].encoded(copy[1])[1]
        return entry, photo, mask

    def training_hashes(self, sides: Sides) -> Hashes:
        """Hashes of the labelled fit photos and of the imported bundles' photos, for the new bundle to store."""
        own = photo_hashes(self._signatures)[sides.fit & self.labelled]
        return np.unique(np.vstack([own, self._inherited]), axis=0)  # their order says nothing

    def test_summary(self, sides: Sides) -> dict[str, Any]:
        """The size and fingerprint of the test set. External sources have no part in it."""
        held = sides.test & self._trains
        digests = self.records["digest"][held]
        return {"photos": len(digests), "fingerprint": fingerprint(digests), "synthetic": self._synthetic[held].any()}

    def problems(self, sides: Sides) -> list[tuple[str, Problem]]:
        """The audit's problems, each with its source's name, which is empty for one of the whole study."""
        found = [(source, problem) for source, each in self._catalogues.items() for problem in each.problems]
        counted = self.copies[~sides.repeated[self.copies].any(1)]
        by_row = [
            *duplicate_problems(self.records, self.labels, counted),
            *leak_problems(self.records, self.copies),
            *sides.problems,
        ]
        found += [(self.records["source"].iloc[row], problem) for row, problem in by_row]
        trained_on = LabelTable(self.labels.ids, self.labels.values[self._trains])
        return found + [("", problem) for problem in label_problems(trained_on)]

    def counts(self, sides: Sides) -> dict[str, dict[str, Any]]:
        flags = {
            "photos": ~sides.repeated,
            "masks": (self.records["mask"] != "").to_numpy() & ~sides.repeated,
            "labelled": self.labelled,
            "fit": sides.fit,
            "test": sides.test,
        }
        return {
            source: {"role": self.records["role"].iloc[rows[0]]}
            | {name: flag[rows].sum() for name, flag in flags.items()}
            | {"synthetic": self._synthetic[rows].any(), "note": self._catalogues[source].note}
            for source, rows in self.records.groupby("source").indices.items()
        }


def fingerprint(digests: pd.Series) -> str:
    """A hash of a set of photos, whatever their names and order."""
    return hashlib.sha256("".join(sorted(digests)).encode()).hexdigest()[:16]


def _linked_to_test(records: pd.DataFrame, test: Rows, groupings: dict[str, Numbers]) -> dict[int, str]:
    """Why each other row is left out: the first relation in `groupings` that it has to a test photo."""
    names, reasons = (records["name"] + " (" + records["source"] + ")").to_numpy(), dict[int, str]()
    for relation, groups in groupings.items():
        tested = dict(zip(groups[test][::-1], names[test][::-1], strict=True))
        for row in np.flatnonzero(_sharing(groups, test) & ~test).tolist():
            reasons.setdefault(row, f"{relation} the test photo {tested[groups[row]]}")
    return reasons
