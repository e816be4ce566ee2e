"""An ablation's results: each variant against the base, on the same photos."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd
from jaxtyping import Float
from scipy import stats

from mirnet_core.evaluation.cohort import Scored
from mirnet_core.evaluation.comparison import Difference, paired_lead
from mirnet_core.evaluation.validation import Validation

BASE = "base"


@dataclass
class VariantScores:
    """One variant's figures on its validation photos."""

    experiment: str
    seconds: float
    runs: dict[str, dict[str, float]]  # by names like fold0-seed0
    seeds: Sequence[Scored] = ()  # the answers behind them
    baselines: dict[str, dict[str, float]] = field(default_factory=dict)  # over all folds together

    @classmethod
    def of(cls, validation: Validation, experiment: str, seconds: float) -> Self:
        runs = {name: validation.fit.score(run).figures(validation.schema) for name, run in validation.runs.items()}
        return cls(experiment, seconds, runs, validation.seeds)

    def add_baselines(self, validation: Validation) -> None:
        self.baselines = {name: scored.figures(validation.schema) for name, scored in validation.baselines.items()}

    def by_fold(self, metric: str) -> np.ndarray:
        """A score for each fold. Seeds are averaged, since they share a fold's photos."""
        scores = pd.Series({name: run[metric] for name, run in self.runs.items()}, dtype=float)
        return scores.groupby(lambda name: name.partition("-")[0]).mean().to_numpy()

    def minus(self, base: Self, metric: str) -> Difference:
        """The paired difference: fold by fold or, with one fold, subject by subject."""
        if len(self.by_fold(metric)) == 1:
            return paired_lead(self.seeds, base.seeds, metric)
        return paired_difference(self.by_fold(metric), base.by_fold(metric))


def compare(variants: Mapping[str, VariantScores], metrics: Sequence[str]) -> pd.DataFrame:
    """A row for each metric and variant, and for each trivial baseline. Holm's family is one metric's variants."""
    tables = [pd.DataFrame(_rows(variants, metric)) for metric in metrics]
    for table in tables:
        table.insert(len(table.columns) - 3, "p_holm", holm(table["p_corrected"].to_numpy()))
    return pd.concat(tables, ignore_index=True)


def paired_difference(
    variant: Float[np.ndarray, " fold"], base: Float[np.ndarray, " fold"], folds: int | None = None
) -> Difference:
    """The corrected resampled t-test (Nadeau and Bengio, 2003), beside the plain paired one.

    Folds share training rows, so the plain test is too eager. The correction widens its variance factor 1/k by the
    ratio of scored to training rows, 1/(k − 1). `folds` is that k, where only some of the folds were run.
    """
    differences = (variant - base)[np.isfinite(variant - base)]
    k = len(differences)
    if k < 2:
        return Difference()
    mean, variance = float(differences.mean()), differences.var(ddof=1)
    plain, corrected = np.sqrt(variance / k), np.sqrt(variance * (1 / k + 1 / ((folds or len(base)) - 1)))

    def p_value(error: float) -> float:
        return float(2 * stats.t.sf(abs(mean) / error, k - 1)) if error else float(mean == 0)

    reach = float(stats.t.ppf(0.975, k - 1) * corrected)
    return Difference(mean, mean - reach, mean + reach, p_value(plain), p_value(corrected))


def holm(p_values: Float[np.ndarray, " test"]) -> Float[np.ndarray, " test"]:
    """Holm's step-down adjustment for making several comparisons. An undefined p stays undefined."""
    order = np.argsort(p_values)[: np.isfinite(p_values).sum()]
    adjusted = np.full(len(p_values), np.nan)
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return adjusted


def _rows(variants: Mapping[str, VariantScores], metric: str) -> Iterator[dict[str, Any]]:
    base = variants[BASE]
    for name, variant in variants.items():
        scores = pd.Series(variant.by_fold(metric))
        difference = asdict(Difference() if name == BASE else variant.minus(base, metric))
        yield {
            "metric": metric,
            "variant": name,
            "mean": scores.mean(),
            "sd": scores.std(),
            "difference": difference.pop("mean"),
            **difference,
            "rule_violations": variant.by_fold("rule_violations").sum(),
            "seconds": variant.seconds,
            "experiment": variant.experiment,
        }
    for name, figures in base.baselines.items():
        yield {"metric": metric, "variant": f"{name} (baseline)", "mean": figures[metric]}
