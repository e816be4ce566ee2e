"""Problems that show only in a dataset as a whole."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from mirnet_core.datasets.catalogue import Problem
from mirnet_core.datasets.duplicates import Pairs, clusters, connected
from mirnet_core.labels.table import NO, YES, LabelTable

FEW_POSITIVES = 50
NEARLY_CONSTANT = 0.95


def label_problems(labels: LabelTable) -> Iterator[Problem]:
    """Labels too rare or too common to learn, or to score with confidence."""
    counts = zip(labels.ids, (labels.values == YES).sum(0), (labels.values == NO).sum(0), strict=True)
    for label, yes, no in counts:
        known = yes + no
        if yes < FEW_POSITIVES:
            advice = f"Under {FEW_POSITIVES} positives, scores are unsteady."
            yield Problem("rare_label", f"{label}: {yes} of {known} known values are yes. {advice}")
        if known and max(yes, no) >= NEARLY_CONSTANT * known and yes >= min(no, FEW_POSITIVES):
            advice = "Compare its score with the baseline's."
            yield Problem("constant_label", f"{label}: nearly constant, with {yes / known:.1%} yes. {advice}")


def duplicate_problems(records: pd.DataFrame, labels: LabelTable, copies: Pairs) -> Iterator[tuple[int, Problem]]:
    """A problem for each later copy of a photo, with its row."""
    digests, names = records["digest"].tolist(), _names(records)
    pictures = connected(len(records), copies)
    for row, first in enumerate(np.unique(pictures, return_index=True)[1][pictures]):
        if row != first:
            exact = digests[row] == digests[first]
            message = f"{names[row]}: {'an exact' if exact else 'a near'} duplicate of {names[first]}."
            differing = np.flatnonzero(labels.values[row] + labels.values[first] == YES + NO)
            if len(differing):
                message += f" Their labels differ: {', '.join(labels.ids[label] for label in differing)}."
            yield row, Problem("duplicate" if exact else "near_duplicate", message)


def leak_problems(records: pd.DataFrame, copies: Pairs) -> Iterator[tuple[int, Problem]]:
    """A problem for each cluster that the user's own split or folds put on two sides."""
    if not any(records["split"]) and not any(records["fold"]):
        return
    sides = records["split"].where((records["fold"] == "") | (records["split"] == "test"), "fold " + records["fold"])
    placed = pd.DataFrame({"cluster": clusters(records, copies), "side": sides, "name": _names(records)})
    placed = placed[(sides != "") & (records["role"] == "train")].drop_duplicates(["cluster", "side"])
    for _, members in placed[placed.duplicated("cluster", keep=False)].groupby("cluster"):
        listed = " and ".join(members["name"] + " (" + members["side"] + ")")
        message = f"Your split leaks: {listed} are duplicates or of one subject. Only one side will have them."
        yield int(members.index[0]), Problem("split_leak", message)


def _names(records: pd.DataFrame) -> list[str]:
    several = records["source"].nunique() > 1
    return list(records["source"] + "/" + records["name"] if several else records["name"])
