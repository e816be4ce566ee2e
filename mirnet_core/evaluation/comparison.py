"""Models that were each trained several times: their figures run by run, and their paired differences."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from sklearn.metrics import auc, precision_recall_curve

from mirnet_core.evaluation.bootstrap import resample
from mirnet_core.evaluation.cohort import Scored
from mirnet_core.evaluation.metrics import ConfusionCounts, Scores, Weights, by_group, headline, label_f1, macro
from mirnet_core.labels.schema import Schema
from mirnet_core.labels.table import UNKNOWN, YES, Truth
from mirnet_core.settings import Strict

CLEAR_GAIN = 0.005  # in PR-AUC


@dataclass(frozen=True)
class Difference:
    """The mean difference between two models on the same photos, with its 95% interval and p-values."""

    mean: float = np.nan
    low: float = np.nan
    high: float = np.nan
    p_plain: float = np.nan  # of the paired t-test over folds, if there are folds
    p_corrected: float = np.nan  # the one that goes with the interval


class RunFacts(Strict):
    """What is known of a run beside its answers."""

    parameters: int  # of every network that answers
    photos: int  # that it trained on
    specialists: int  # that it uses
    seconds: float  # of the stages that had to run for it
    still_improving: bool = False  # at the last epoch of one of its networks


@dataclass(frozen=True)
class Result:
    """A model's runs, in the order of their seeds or folds. Each frame has a row per run."""

    schema: Schema
    runs: Sequence[Scored]
    facts: Sequence[RunFacts]

    @cached_property
    def figures(self) -> pd.DataFrame:
        """The figures of test.json, the paper's PR-AUC, and the facts of each run."""
        return pd.DataFrame(
            run.figures(self.schema)
            | {"trapezoid_pr_auc": trapezoid_pr_auc(run.truth, run.outcome.probabilities)}
            | facts.model_dump()
            for run, facts in zip(self.runs, self.facts, strict=True)
        )

    @property
    def still_improving(self) -> bool:
        """Whether at least half of the runs ended too early to say what the model can do."""
        return 2 * sum(facts.still_improving for facts in self.facts) >= len(self.facts)

    @cached_property
    def labels(self) -> pd.DataFrame:
        return pd.DataFrame([label_f1(run.truth, run.outcome.decisions) for run in self.runs], columns=self.schema.ids)

    def groups(self, figure: str) -> pd.DataFrame:
        cards = (by_group(run.truth, run.outcome, self.schema) for run in self.runs)
        return pd.DataFrame({key: group[figure] for key, group in card.items()} for card in cards)


def is_still_improving(scores: Sequence[float]) -> bool:
    """Whether a training's validation scores, one for each epoch, were rising when it ended.

    They were if the last is the best. Noise can hide that, so a clear gain in the last quarter counts too.
    """
    if len(scores) < 2:
        return True
    late = math.ceil(len(scores) / 4)
    return scores[-1] > max(scores[:-1]) or max(scores[-late:]) > max(scores[:-late]) + CLEAR_GAIN


def trapezoid_pr_auc(truth: Truth, scores: Scores) -> float:
    """The macro PR-AUC as the MIRNet paper's code takes it, which joins the curve's points by straight lines."""
    areas = []
    for label in np.flatnonzero((truth == YES).any(0)):
        known = truth[:, label] != UNKNOWN
        precision, recall, _ = precision_recall_curve(truth[known, label], scores[known, label])
        areas.append(auc(recall, precision))
    return float(macro(np.array(areas)))


def paired_lead(model: Sequence[Scored], rival: Sequence[Scored], metric: str = "macro_f1") -> Difference:
    """A model's lead over a rival, where every seed of both answered for the same photos.

    Each draw of the bootstrap resamples both the subjects and the seeds, since either could have been otherwise.
    """
    subjects = model[0].subjects

    def scores(seeds: Sequence[Scored], weights: Weights) -> np.ndarray:
        """Shaped (draw, seed)."""
        if metric == "macro_f1":  # far quicker than all the headline figures
            return np.stack([macro(ConfusionCounts.count(s.truth, s.outcome.decisions, weights).f1) for s in seeds], 1)
        return np.stack([headline(seed.truth, seed.outcome, weights)[metric] for seed in seeds], 1)

    def draws(seeds: Sequence[Scored]) -> np.ndarray:
        by_seed = np.concatenate([scores(seeds, weights) for weights in resample(subjects)])
        # One seed fewer than there are (Rao and Wu, 1988), or two seeds would show only half of their variance.
        chosen = np.random.default_rng(0).integers(len(seeds), size=(len(by_seed), max(1, len(seeds) - 1)))
        return np.take_along_axis(by_seed, chosen, 1).mean(1)

    everyone = np.ones((1, len(subjects)))
    lead = float(scores(model, everyone).mean() - scores(rival, everyone).mean())
    leads = pd.Series(draws(model) - draws(rival)).dropna()
    low, high = leads.quantile([0.025, 0.975])
    # At least one draw counts against the lead, since a finite number of draws cannot show a p of 0.
    against = max(1, min((leads <= 0).sum(), (leads >= 0).sum()))
    p = min(1.0, 2 * against / len(leads)) if len(leads) else np.nan
    return Difference(lead, low, high, p_corrected=p)
