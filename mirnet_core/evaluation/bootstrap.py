"""95% intervals by resampling subjects: photos of one person are not independent evidence."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TypeAlias

import numpy as np
from jaxtyping import Shaped

from mirnet_core.evaluation.metrics import ConfusionCounts, Decisions, Outcome, Weights, headline, macro
from mirnet_core.labels.schema import Schema
from mirnet_core.labels.table import Truth

Subjects: TypeAlias = Shaped[np.ndarray, " photo"]  # the same value for all photos of a subject
Interval: TypeAlias = dict[str, float]  # `low` and `high`

DRAWS = 1000
DRAWS_AT_ONCE = 100  # bounds the memory


def bootstrap(statistics: Callable[[Weights], Mapping[str, np.ndarray]], subjects: Subjects) -> dict[str, Interval]:
    """The percentile interval of each of the named `statistics`, which are computed for a batch of draws at once."""
    batches = [statistics(weights) for weights in resample(subjects)]
    return {name: middle_95(np.concatenate([batch[name] for batch in batches])) for name in batches[0]}


def intervals(truth: Truth, outcome: Outcome, schema: Schema, subjects: Subjects) -> dict[str, Interval]:
    """The interval of each headline metric, by name, and of each label's F1, by id."""

    def scores(weights: Weights) -> dict[str, np.ndarray]:
        f1 = ConfusionCounts.count(truth, outcome.decisions, weights).f1
        return headline(truth, outcome, weights) | dict(zip(schema.ids, f1.T, strict=True))

    return bootstrap(scores, subjects)


def f1_intervals(truth: Truth, seeds: Sequence[Decisions], subjects: Subjects) -> dict[str, Interval]:
    """The intervals of macro and weighted F1, each averaged over several seeds' decisions on the same draws."""

    def scores(weights: Weights) -> dict[str, np.ndarray]:
        counts = [ConfusionCounts.count(truth, decisions, weights) for decisions in seeds]
        macro_f1, weighted_f1 = np.mean([(macro(each.f1), each.weighted_f1) for each in counts], 0)
        return {"macro_f1": macro_f1, "weighted_f1": weighted_f1}

    return bootstrap(scores, subjects)


def macro_f1_gain(truth: Truth, decisions: Decisions, rival: Decisions, subjects: Subjects) -> dict[str, float]:
    """The lead over `rival`, with an interval from scoring both on the same draws."""

    def gain(weights: Weights | None) -> np.ndarray:
        ours, theirs = (ConfusionCounts.count(truth, each, weights).f1 for each in (decisions, rival))
        return macro(ours - theirs)

    return {"gain": float(gain(None))} | middle_95(np.concatenate([gain(weights) for weights in resample(subjects)]))


def paired_differences(truth: Truth, outcome: Outcome, rival: Outcome, subjects: Subjects) -> dict[str, Interval]:
    """Each headline metric minus `rival`'s, with an interval from scoring both on the same draws."""

    def differences(weights: Weights) -> dict[str, np.ndarray]:
        theirs = headline(truth, rival, weights)
        return {name: value - theirs[name] for name, value in headline(truth, outcome, weights).items()}

    observed, spans = differences(np.ones(len(truth))), bootstrap(differences, subjects)
    return {name: {"difference": float(value)} | spans[name] for name, value in observed.items()}


def resample(subjects: Subjects) -> Iterator[Weights]:
    """How often each photo is drawn. The seed is fixed, so a model and its baselines meet the same draws."""
    distinct, subject_of = np.unique(subjects, return_inverse=True)
    generator, count = np.random.default_rng(0), max(len(distinct), 1)
    for _ in range(DRAWS // DRAWS_AT_ONCE):
        yield generator.multinomial(count, np.full(count, 1 / count), DRAWS_AT_ONCE)[:, subject_of].astype(float)


def middle_95(draws: np.ndarray) -> Interval:
    defined = draws[np.isfinite(draws)]
    low, high = np.percentile(defined, [2.5, 97.5]) if len(defined) else (np.nan, np.nan)
    return {"low": float(low), "high": float(high)}
