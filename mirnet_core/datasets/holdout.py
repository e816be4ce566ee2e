"""Which photos are fitted on, and which are held out for testing."""

import hashlib
from dataclasses import dataclass

import numpy as np
import pandas as pd
from jaxtyping import Bool

from mirnet_core.datasets.cells import plain
from mirnet_core.datasets.clusters import subject_pairs
from mirnet_core.datasets.duplicates import Pairs, connected
from mirnet_core.datasets.problems import Problem
from mirnet_core.datasets.settings import HoldoutSettings
from mirnet_core.errors import MirnetError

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
