"""95% intervals. They count or resample subjects, since photos of one person are not independent evidence."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import TypeAlias

import numpy as np
from jaxtyping import Bool, Shaped

from mirnet_core.evaluation.metrics import ConfusionCounts, Decisions, Outcome, Weights, headline, macro
from mirnet_core.labels.schema import Schema
from mirnet_core.labels.table import NO, YES, Truth

Subjects: TypeAlias = Shaped[np.ndarray, " photo"]  # the same value for all photos of a subject
Interval: TypeAlias = dict[str, float]  # `low` and `high`

DRAWS = 1000
WEIGHTS_AT_ONCE = 100_000  # draws times photos, which bounds the memory


def bootstrap(statistics: Callable[[Weights], Mapping[str, np.ndarray]], subjects: Subjects) -> dict[str, Interval]:
    """The percentile interval of each of the named `statistics`, which are computed for a batch of draws at once."""
    batches = [statistics(weights) for weights in resample(subjects)]
    return {name: middle_95(np.concatenate([batch[name] for batch in batches])) for name in batches[0]}


def intervals(truth: Truth, outcome: Outcome, schema: Schema, subjects: Subjects) -> dict[str, Interval]:
    """The interval of each headline metric, by name, and of each label's F1, by id."""
    spans = bootstrap(partial(headline, truth, outcome), subjects)
    for label, true, said in zip(schema.ids, truth.T, outcome.decisions.T, strict=True):
        # F1 is 2J / (1 + J), where J is the share of hits among the hits, misses and false alarms.
        counted = ((true == YES) | ((true == NO) & said)) & (true == YES).any()
        overlap = share_interval(((true == YES) & said)[counted], subjects[counted])
        spans[label] = {end: 2 * share / (1 + share) for end, share in overlap.items()}
    return spans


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


def share_interval(right: Bool[np.ndarray, " photo"], subjects: Subjects) -> Interval:
    """The exact interval of the share of photos that are `right`, for their effective number (Korn and Graubard, 1998).

    Few mistakes say little of whether a subject's photos go wrong together. So the design effect also counts one
    imagined subject, whose photos do.
    """
    if not len(right):
        return {"low": np.nan, "high": np.nan}
    photos, share = len(right), right.mean()
    subject_of = np.unique(subjects, return_inverse=True)[1]
    size = (np.bincount(subject_of) ** 2).sum() / photos  # of the average photo's subject
    clustered = (np.bincount(subject_of, right - share) ** 2).sum()
    design_effect = (clustered + size**2) / (photos * share * (1 - share) + size)
    return exact_interval(share, photos / np.clip(design_effect, 1, size))


def exact_interval(share: float, count: float) -> Interval:
    """Clopper and Pearson's interval for a share of `count` independent photos."""
    from scipy.special import betaincinv  # slow to import, and most who import this module do not need it

    right, wrong = share * count, (1 - share) * count
    low = betaincinv(right, wrong + 1, 0.025) if right > 0 else 0
    high = betaincinv(right + 1, wrong, 0.975) if wrong > 0 else 1
    return {"low": float(low), "high": float(high)}


def resample(subjects: Subjects) -> Iterator[Weights]:
    """How often each photo is drawn. The seed is fixed, so a model and its baselines meet the same draws."""
    distinct, subject_of = np.unique(subjects, return_inverse=True)
    generator, count = np.random.default_rng(0), max(len(distinct), 1)
    at_once = max(1, WEIGHTS_AT_ONCE // max(1, len(subjects)))
    for done in range(0, DRAWS, at_once):
        draws = generator.multinomial(count, np.full(count, 1 / count), min(at_once, DRAWS - done))
        yield draws[:, subject_of].astype(float)


def middle_95(draws: np.ndarray) -> Interval:
    defined = draws[np.isfinite(draws)]
    low, high = np.percentile(defined, [2.5, 97.5]) if len(defined) else (np.nan, np.nan)
    return {"low": float(low), "high": float(high)}
