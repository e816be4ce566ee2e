"""Folds that keep each cluster together, and either stay as the data grows or hold an even share of each label."""

import hashlib
from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd
from jaxtyping import Int

from mirnet_core.datasets.catalogue import were_seen
from mirnet_core.datasets.cells import plain
from mirnet_core.datasets.folds import Fold
from mirnet_core.datasets.settings import SplitSettings
from mirnet_core.errors import MirnetError
from mirnet_core.labels.table import NO, UNKNOWN, YES, Truth
from mirnet_core.progress import warn

Numbers = Int[np.ndarray, " photo"]


def make_folds(
    records: pd.DataFrame, truth: Truth, settings: SplitSettings, suggested: Collection[str] = ()
) -> list[Fold]:
    """Photos with no known label are in no fold. The user's own validation rows or folds win where they can.

    Two kinds of photo only train: those that an imported bundle was fitted on, and those whose digests are among
    the `suggested`, which are harder and rarer than most and would mislead the calibration. If too few others are
    left to make folds of, all photos are divided, and `Scored` gives the bundle's no score.
    """
    labelled, placed = (truth != UNKNOWN).any(1), (records["split"] == "validation") | (records["fold"] != "")
    picked = records["cluster"][records["digest"].isin(suggested) & ~placed]
    only_train = labelled & (were_seen(records) | records["cluster"].isin(picked).to_numpy())
    needed = 2 if settings.folds == 1 else max(3, settings.folds)
    if (count := records["cluster"][labelled].nunique()) < needed:
        raise MirnetError(
            f"params.yaml, split.folds: {settings.folds} needs {needed} labelled subjects outside the test set, "
            f"and there are {count}. Add photos, or use fewer folds."
        )
    others = labelled & ~only_train
    if records["cluster"][others].nunique() < needed:
        return _divide(records, truth, np.flatnonzero(labelled), settings)
    if settings.folds == 1:  # about as many photos validate as if all could
        share = min(0.5, settings.validation_share * (labelled.sum() / others.sum()))
        settings = settings.model_copy(update={"validation_share": share})
    folds = _divide(records, truth, np.flatnonzero(others), settings)
    return [replace(fold, train=np.union1d(fold.train, np.flatnonzero(only_train))) for fold in folds]


def _divide(records: pd.DataFrame, truth: Truth, rows: np.ndarray, settings: SplitSettings) -> list[Fold]:
    records, truth = records.iloc[rows], truth[rows]
    clusters = records["cluster"].to_numpy()
    generator = np.random.default_rng(settings.seed)
    shares = np.array([1 - settings.validation_share, settings.validation_share])
    own = _own_parts(records, settings.folds)

    def divide(some: np.ndarray, shares: np.ndarray, purpose: str, fixed: Numbers | None = None) -> Numbers:
        if settings.stable:
            return draw_parts(records.iloc[some], shares, f"{purpose}/{settings.seed}", fixed)
        return stratify(truth[some], clusters[some], shares, generator, fixed)

    if settings.folds == 1:
        validates = divide(np.arange(len(rows)), shares, "validation", own) == 1
        return [Fold(0, rows[~validates], rows[validates], rows[validates])]
    parts = divide(np.arange(len(rows)), np.ones(settings.folds), "folds", own)
    folds = []
    for number in range(settings.folds):
        rest = np.flatnonzero(parts != number)
        chooses = divide(rest, shares, "validation") == 1
        folds.append(Fold(number, rows[rest[~chooses]], rows[rest[chooses]], rows[parts == number]))
    return folds


def subject_names(records: pd.DataFrame) -> list[str]:
    """Each photo's subject, or else its own name."""
    return [plain(subject) or key for subject, key in zip(records["subject"], records["key"], strict=True)]


def draw(name: str, seed: int | str) -> float:
    """A number from 0 to 1 that depends on nothing else, so that new data moves no subject."""
    return int.from_bytes(hashlib.sha256(f"{seed}/{name}".encode()).digest()[:8]) / 2**64


def draw_parts(records: pd.DataFrame, shares: np.ndarray, seed: str, fixed: Numbers | None = None) -> Numbers:
    """Each row's part, by one draw for its cluster, in which labels have no say. `fixed` is as in `stratify`.

    A cluster goes by its shortest name, since a copy's name tends to be its original's and more.
    """
    members, names = np.unique(records["cluster"], return_inverse=True)[1], pd.Series(subject_names(records))
    shortest = names.groupby(members).agg(lambda own: min(own, key=lambda name: (len(name), name)))
    parts = np.searchsorted(shares.cumsum()[:-1] / shares.sum(), [draw(name, seed) for name in shortest])
    placed = _placed(members, fixed)
    return _without_empty(np.where(placed < 0, parts, placed), np.bincount(members), len(shares))[members]


def stratify(
    truth: Truth, clusters: Numbers, shares: np.ndarray, generator: np.random.Generator, fixed: Numbers | None = None
) -> Numbers:
    """Each row's part, by iterative stratification (Sechidis, Tsoumakas and Vlahavas, 2011) of whole clusters.

    Clusters with the rarest values go first, each to the part that lacks most of them. `fixed` places rows in advance,
    with -1 for the others; a cluster placed in several parts goes to the last.
    """
    members = np.unique(clusters, return_inverse=True)[1]
    counts = np.zeros((members.max() + 1, 2 * truth.shape[1] + 1))
    np.add.at(counts, members, np.column_stack([truth == YES, truth == NO, np.ones(len(truth))]))
    totals = np.maximum(counts.sum(0), 1)
    targets = np.outer(shares / shares.sum(), totals)
    parts = _placed(members, fixed)
    held = np.array([counts[parts == part].sum(0) for part in range(len(shares))])

    rarest = np.where(counts > 0, totals, np.inf).min(1)
    for cluster in np.lexsort((generator.random(len(counts)), rarest, -counts[:, -1])):
        if parts[cluster] < 0:
            lacking = 1 - (held + counts[cluster] / 2) / targets
            parts[cluster] = np.argmax(lacking @ (counts[cluster] / totals))
            held[parts[cluster]] += counts[cluster]
    return _without_empty(parts, counts[:, -1], len(shares))[members]


def _placed(members: Numbers, fixed: Numbers | None) -> Int[np.ndarray, " cluster"]:
    parts = np.full(members.max() + 1, -1)
    if fixed is not None:
        np.maximum.at(parts, members, fixed)
    return parts


def _without_empty(parts: np.ndarray, sizes: np.ndarray, count: int) -> Int[np.ndarray, " cluster"]:
    """In a tiny set, a part that got no cluster takes the smallest of the fullest part."""
    for empty in np.setdiff1d(np.arange(count), parts):
        donors = np.flatnonzero(parts == np.bincount(parts).argmax())
        parts[donors[sizes[donors].argmin()]] = empty
    return parts


def _own_parts(records: pd.DataFrame, folds: int) -> Numbers:
    """The part in which the user put each row, or -1."""
    names = sorted(set(records["fold"]) - {""}, key=lambda name: (len(name), name))
    own = np.array([names.index(name) if name else -1 for name in records["fold"]])
    validates = (records["split"] == "validation").to_numpy()
    if folds == 1:
        validates = validates if validates.any() else own == 0
        placed = validates.any() & ((records["split"] != "").to_numpy() | (own >= 0))
        return np.where(placed, validates, -1)
    if len(names) == folds:
        return own
    if names or validates.any():
        yours = f"{len(names)} folds" if names else "validation rows"
        warn(f"split.folds is {folds}, so your own {yours} are not used. Set it to {len(names) or 1} to use them.")
    return np.full(len(records), -1)
