"""Batch effects: whether labels follow the batches of light, and what the model scores within each."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Int
from scipy.stats import chi2_contingency

from mirnet_core.evaluation.bootstrap import f1_intervals
from mirnet_core.evaluation.cohort import Scored
from mirnet_core.evaluation.metrics import macro_f1
from mirnet_core.imaging.batches import find_batches, skin_colour
from mirnet_core.imaging.camera_matching import TOE, Swatches, has_swatches
from mirnet_core.labels.schema import Schema
from mirnet_core.labels.table import NO, UNKNOWN, YES, Truth

Batches = Int[np.ndarray, " _photo"]  # numbered from 1, and 0 for a photo that is in none

NOTABLE_GAP = 0.15  # between a label's shares in two batches
MOST_P = 0.001
FEWEST_LABELLED = 10  # in a batch, for its share of a label to count


def assign_batches(records: pd.DataFrame, swatches: Swatches) -> Batches:
    """The batch of each photo of the training sources. The rows may be in any order."""
    usable = has_swatches(swatches) & (records["role"] == "train").to_numpy()
    rows = records.reset_index(drop=True)[usable].sort_values(["source", "name"]).index.to_numpy()
    batches = np.zeros(len(records), int)
    if len(rows):
        batches[rows] = 1 + find_batches(swatches[rows])
    return batches


def batch_card(
    batches: Batches, swatches: Swatches, fit_truth: Truth, subjects: np.ndarray, test: Scored, schema: Schema
) -> dict[str, Any]:
    """The content of metrics/detail/batches.json.

    The first two arrays list the fit photos, then the test photos. `subjects` has a number for each fit photo.
    """
    numbers = np.unique(batches[batches > 0])
    if len(numbers) < 2:
        return {"batches": [], "following": {}}
    of_fit, of_test = np.split(batches, [len(fit_truth)])
    cards = []
    for number in numbers:
        skin = 255 * (np.exp(np.median(skin_colour(swatches[batches == number]), axis=0)) - TOE)
        facts = {"photos": int((batches == number).sum()), "skin": skin.round().astype(int).tolist()}
        cards.append(facts | _scores(test.where(of_test == number), schema))
    pooled = _scores(test.where(of_test > 0), schema)
    scored = [card for card in cards if card["labelled"]]
    within = None
    if scored:
        weights = [card["labelled"] for card in scored]
        within = {
            "macro_f1": _mean([card["macro_f1"] for card in scored], weights),
            "groups": {group: _mean([card["groups"][group] for card in scored], weights) for group in schema.groups},
        }
    # One photo of each subject counts in a batch, since a person's further photos are no further evidence.
    labelled = np.flatnonzero((fit_truth != UNKNOWN).any(1))
    rows = labelled[np.unique(np.c_[subjects, of_fit][labelled], axis=0, return_index=True)[1]]
    following = dict(_following([fit_truth[rows[of_fit[rows] == number]] for number in numbers], schema))
    return {"batches": cards, "pooled": pooled, "within": within, "following": following}


def _following(truths: list[np.ndarray], schema: Schema) -> Iterator[tuple[str, list[float]]]:
    """The labels whose share differs between batches by much, and beyond chance, each with its share in each batch."""
    counts = np.array([[(truth == YES).sum(axis=0), (truth == NO).sum(axis=0)] for truth in truths])
    for label, table in zip(schema.ids, np.moveaxis(counts, 2, 0), strict=True):
        known = table.sum(axis=1) >= FEWEST_LABELLED
        shares = np.where(known, table[:, 0] / table.sum(axis=1).clip(min=1), np.nan)
        if known.any() and np.ptp(shares[known]) >= NOTABLE_GAP and chi2_contingency(table[known]).pvalue < MOST_P:
            yield label, shares.tolist()


def _scores(test: Scored, schema: Schema) -> dict[str, Any]:
    test = test.where((test.truth == YES).any(axis=1))
    if not len(test):
        return {"labelled": 0}
    truth, decisions = test.truth, test.outcome.decisions
    return {
        "labelled": len(test),
        "macro_f1": macro_f1(truth, decisions),
        "interval": f1_intervals(truth, [decisions], test.subjects)["macro_f1"],
        "groups": {group: macro_f1(truth[:, at], decisions[:, at]) for group, at in schema.columns.items()},
    }


def _mean(scores: list[float], weights: list[int]) -> float:
    """The weighted mean of the batches' scores. A batch with no positive has no score, and is left out."""
    known = ~np.isnan(scores)
    return float(np.average(np.array(scores)[known], weights=np.array(weights)[known])) if known.any() else np.nan
