"""How well raters agree with each other, and how a model compares with each of them."""

from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Int

from mirnet_core.datasets.catalogue import were_seen
from mirnet_core.evaluation.bootstrap import Subjects, bootstrap, macro_f1_gain
from mirnet_core.evaluation.metrics import Decisions, Weights, macro, macro_f1, ratio
from mirnet_core.labels.ratings import Ratings
from mirnet_core.labels.schema import Schema
from mirnet_core.labels.table import NO, UNKNOWN, YES


def fleiss_kappa(votes: Int[np.ndarray, "photo category"], weights: Weights) -> np.ndarray:
    """Fleiss' kappa (1971), from the number of raters who put each photo in each category.

    Photos may have different numbers of raters, and each counts alike. Those with fewer than two are left out.
    It is NaN where all answers are the same.
    """
    raters = votes.sum(1)
    weights = weights * (raters >= 2)
    total = weights.sum(-1)
    agreeing_pairs = (votes * (votes - 1)).sum(1) / np.maximum(raters * (raters - 1), 1)
    observed = ratio(weights @ agreeing_pairs, total)
    by_chance = (ratio(weights @ (votes / np.maximum(raters, 1)[:, None]), np.expand_dims(total, -1)) ** 2).sum(-1)
    return np.asarray(ratio(observed - by_chance, 1 - by_chance))


def agreement(ratings: Ratings, schema: Schema, subjects: Subjects) -> dict[str, Any] | None:
    """Kappa with its interval for each group and label. None unless some photo has two raters.

    An exclusive group is one question. Any other has one for each label, and its kappa is the mean of theirs.
    """
    photos = np.flatnonzero(np.bincount(ratings.photos, minlength=len(subjects)) >= 2)
    if not len(photos):
        return None
    yes, no = (ratings.votes(len(subjects), value)[photos] for value in (YES, NO))
    binary = np.stack([yes, no], -1)

    def kappas(weights: Weights) -> dict[str, np.ndarray]:
        labels = np.stack([fleiss_kappa(binary[:, label], weights) for label in range(len(schema.ids))], -1)
        return dict(zip(schema.ids, labels.T, strict=True)) | {
            key: fleiss_kappa(yes[:, columns], weights) if schema.groups[key].exclusive else macro(labels[..., columns])
            for key, columns in schema.columns.items()
        }

    point, spans = kappas(np.ones((1, len(photos)))), bootstrap(kappas, subjects[photos])
    compared, tied = yes + no >= 2, ratings.majority(len(subjects), schema)[photos] == UNKNOWN

    def figures(key: str, columns: list[int]) -> dict[str, Any]:
        rated, ties = (int(cells[:, columns].any(1).sum()) for cells in (compared, compared & tied))
        return {"kappa": point[key].item(), **spans[key], "photos": rated, "ties": ties}

    groups = {key: figures(key, columns) for key, columns in schema.columns.items()}
    labels = {label: figures(label, [column]) for column, label in enumerate(schema.ids)}
    return {
        "raters": np.unique(ratings.raters).tolist(),
        "photos": len(photos),
        "groups": {key: each for key, each in groups.items() if each["photos"]},
        "labels": {key: each for key, each in labels.items() if each["photos"]},
    }


def beside_each_rater(ratings: Ratings, decisions: Decisions, schema: Schema, subjects: Subjects) -> dict[str, Any]:
    """Each rater's macro F1 and the model's, both against the majority of the other raters, on the same answers.

    Against a majority that includes them, raters would score their own votes.
    """
    cards = {}
    for rater in np.unique(ratings.raters).tolist():
        own = ratings.where(ratings.raters == rater)
        others = ratings.where(ratings.raters != rater).majority(len(subjects), schema)[own.photos]
        truth = np.where(own.values == UNKNOWN, UNKNOWN, others).astype(np.int8)
        if (scored := (truth != UNKNOWN).any(1)).any():
            truth, photos, said = truth[scored], own.photos[scored], own.values[scored] == YES
            cards[rater] = {
                "photos": len(photos),
                "rater_macro_f1": macro_f1(truth, said),
                "model_macro_f1": macro_f1(truth, decisions[photos]),
                "macro_f1_gain": macro_f1_gain(truth, decisions[photos], said, subjects[photos]),
            }
    return cards


def study_raters(
    fit: tuple[Ratings, pd.DataFrame], test: tuple[Ratings, pd.DataFrame], decisions: Decisions, schema: Schema
) -> dict[str, Any]:
    """For each source with several raters: their agreement on all its photos, and the model on its test photos.

    The model is not scored on a photo that an imported bundle was fitted on.
    """
    (fit_ratings, fit_records), (test_ratings, test_records) = fit, test
    everything = Ratings.joined([fit_ratings, test_ratings], [len(fit_records), len(test_records)])
    subjects = np.concatenate([fit_records["cluster"], -1 - test_records["cluster"]])  # each side numbers its own
    sources = np.concatenate([fit_records["source"], test_records["source"]])[everything.photos]
    cards = {}
    for source in dict.fromkeys(sources):
        if card := agreement(everything.where(sources == source), schema, subjects):
            scored = (test_records["source"] == source).to_numpy() & ~were_seen(test_records)
            tested = test_ratings.where(scored[test_ratings.photos])
            cards[source] = card | {"model": beside_each_rater(tested, decisions, schema, subjects[len(fit_records) :])}
    return cards
