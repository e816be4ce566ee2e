"""A study's out-of-fold answers: their figures, and the paired difference between two versions of the study."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from mirnet_core.datasets.catalogue import were_seen
from mirnet_core.datasets.holdout import fingerprint
from mirnet_core.errors import MirnetError
from mirnet_core.evaluation.baselines import trivial_outcomes
from mirnet_core.evaluation.bootstrap import bootstrap
from mirnet_core.evaluation.cohort import Cohort, Scored, pooled
from mirnet_core.evaluation.metrics import Outcome, Weights, headline
from mirnet_core.labels.schema import Schema
from mirnet_core.labels.table import UNKNOWN


@dataclass(frozen=True)
class Validation:
    """What each run, named like `fold0-seed0`, said of the fit photos that its fold scores."""

    schema: Schema
    fit: Cohort
    runs: Mapping[str, Outcome]

    @cached_property
    def folds_by_seed(self) -> list[list[Outcome]]:
        seeds: dict[str, list[Outcome]] = {}
        for name, outcome in self.runs.items():
            seeds.setdefault(name.partition("-")[2], []).append(outcome)
        return list(seeds.values())

    @cached_property
    def seeds(self) -> list[Scored]:
        """Each seed's folds, pooled. All seeds answer for the same photos."""
        return [self.fit.score(pooled(folds)) for folds in self.folds_by_seed]

    @cached_property
    def baselines(self) -> dict[str, Scored]:
        """Each baseline's answers for the same photos. For each fold, it is fitted on all photos outside that fold."""
        rows = np.arange(len(self.fit.truth))
        folds = [
            trivial_outcomes(self.schema, self.fit, np.setdiff1d(rows, fold.rows), self.fit, fold.rows)
            for fold in self.folds_by_seed[0]
        ]
        return {name: self.fit.score(pooled([fold[name] for fold in folds])) for name in folds[0]}

    @property
    def photos(self) -> dict[str, Any]:
        """The validation photos' count and fingerprint. The first release's records have names but no digests."""
        records = self.seeds[0].records
        records = records[~were_seen(records)]
        return {"photos": len(records), "fingerprint": fingerprint(records.get("digest", records["name"]))}

    def summary(self) -> dict[str, Any]:
        """The figures of validation.json: the mean over seeds, and which photos they are of."""
        means = pd.DataFrame(seed.figures(self.schema) for seed in self.seeds).mean().to_dict()
        broken = means["rule_violations"]
        return means | {"rule_violations": int(broken) if broken.is_integer() else broken} | self.photos


def paired_validation(first: Validation, second: Validation) -> dict[str, Any]:
    """The figures of both on the photos and labels that they share, and the second's minus the first's.

    Both are judged by the second's labels. Seeds are averaged, and the interval is of a bootstrap of subjects.
    A photo is left out if either imported a bundle that was fitted on it.
    """
    labels = [label for label in second.schema.ids if label in first.schema.ids]
    shared = set(first.fit.records) & set(second.fit.records)
    column = next(each for each in ("digest", "key", "name") if each in shared)
    names = [_identities(each.seeds[0].records, column) for each in (first, second)]
    unseen = [own[~were_seen(each.seeds[0].records)] for own, each in zip(names, (first, second), strict=True)]
    photos = unseen[1].intersection(unseen[0])
    if not (labels and len(photos)):
        raise MirnetError(f"These two share no {'validation photo' if labels else 'label'}, so cannot be compared.")
    earlier = _narrowed(first, names[0].get_indexer(photos), labels)
    later = _narrowed(second, names[1].get_indexer(photos), labels)
    truth = later[0].truth

    def mean(seeds: list[Scored], weights: Weights) -> pd.DataFrame:
        return sum(pd.DataFrame(headline(truth, seed.outcome, weights)) for seed in seeds) / len(seeds)

    a, b = (mean(seeds, np.ones((1, len(truth)))).iloc[0] for seeds in (earlier, later))
    spans = bootstrap(lambda weights: mean(later, weights) - mean(earlier, weights), later[0].subjects)
    return {
        "photos": {"a": len(names[0]), "b": len(names[1]), "shared": len(photos)},
        "labels": {"a": len(first.schema.ids), "b": len(second.schema.ids), "shared": len(labels)},
        "relabelled": int(((earlier[0].truth != truth) & (truth != UNKNOWN)).any(1).sum()),
        "figures": {key: {"a": a[key], "b": b[key], "difference": b[key] - a[key]} | spans[key] for key in spans},
    }


def _identities(records: pd.DataFrame, column: str) -> pd.MultiIndex:
    """Each photo's value in `column`, with a number that tells exact copies apart by the order of their names."""
    number = records.sort_values(["source", "name"]).groupby(column).cumcount().sort_index()
    return pd.MultiIndex.from_arrays([records[column], number])


def _narrowed(validation: Validation, rows: np.ndarray, labels: list[str]) -> list[Scored]:
    """Each seed's answers for these photos and labels alone."""
    grid = np.ix_(rows, np.array([validation.schema.ids.index(label) for label in labels]))
    seeds = []
    for seed in validation.seeds:
        own = seed.outcome
        by_label = own.probabilities[grid], own.decisions[grid], own.without_rules[grid], own.without_specialists[grid]
        outcome = Outcome(own.rows[rows], own.answered[rows], *by_label, own.uncertain[rows])
        seeds.append(Scored(seed.truth[grid], seed.records.iloc[rows], outcome))
    return seeds
