"""Every figure of a study, as the JSON files in metrics/."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from mirnet_core.evaluation.baselines import trivial_outcomes
from mirnet_core.evaluation.cohort import Cohort, Scored, pooled
from mirnet_core.evaluation.metrics import summarise
from mirnet_core.evaluation.outcome import Outcome
from mirnet_core.evaluation.scorecard import (
    Figures,
    against,
    calibration,
    coverage,
    diagnostics,
    mean_of,
    scorecard,
    spread,
    with_intervals,
)
from mirnet_core.files import write_json
from mirnet_core.labels.schema import Schema


def write_metrics(
    folder: Path,
    schema: Schema,
    *,
    fit: Cohort,
    test: Cohort,
    bundle: Outcome,
    test_runs: Mapping[str, Outcome],
    validation_runs: Mapping[str, Outcome],
    summary: Figures,
) -> None:
    """Write test.json, validation.json and detail/.

    `bundle` and `test_runs` are outcomes on the test pack, `validation_runs` on each run's `score` rows of the fit
    pack. Runs are named like `fold0-seed0`. `summary` gives the test set's `photos`, `fingerprint` and `synthetic`.
    """
    detail = _test_detail(schema, fit, test, bundle) | {"validation": _validation_detail(schema, fit, validation_runs)}
    detail["runs"] = {"test": _runs(schema, test, test_runs), "validation": _runs(schema, fit, validation_runs)}
    synthetic = {"synthetic": summary["synthetic"]}
    write_json(folder / "test.json", detail["test"]["figures"] | summary)
    write_json(folder / "validation.json", detail["validation"]["figures"] | synthetic)
    for name in ("test", "validation", "runs"):
        detail[name] = synthetic | detail[name]
    for name, content in detail.items():
        write_json(folder / "detail" / f"{name}.json", content)


def _test_detail(schema: Schema, fit: Cohort, test: Cohort, bundle: Outcome) -> dict[str, Figures]:
    everything = test.score(bundle)
    guesses = trivial_outcomes(schema, fit, np.arange(len(fit.truth)), test, bundle.rows)
    baselines = {name: test.score(outcome) for name, outcome in guesses.items()}
    internal = everything.internal()

    def beside_baselines(trait: str, whole: Scored, rivals: dict[str, Scored]) -> Figures:
        parts = {name: rival.by(trait) for name, rival in rivals.items()}
        return {
            value: with_intervals(part, schema)
            | {"calibration": calibration(part, schema), "coverage": coverage(part, schema)}
            | {"baselines": {name: _figures(parts[name][value], schema) for name in rivals}}
            for value, part in whole.by(trait).items()
        }

    internal_baselines = {name: scored.internal() for name, scored in baselines.items()}
    return {
        "test": with_intervals(internal, schema)
        | diagnostics(internal, schema)
        | {"baselines": {name: against(internal, scored, schema) for name, scored in internal_baselines.items()}},
        "sources": beside_baselines("source", everything, baselines),
        "subgroups": {trait: beside_baselines(trait, internal, internal_baselines) for trait in ("sex", "age")},
    }


def _validation_detail(schema: Schema, fit: Cohort, runs: Mapping[str, Outcome]) -> Figures:
    """Pool each seed's folds, then average over seeds."""
    seeds: dict[str, list[Outcome]] = {}
    for name, outcome in runs.items():
        seeds.setdefault(name.partition("-")[2], []).append(outcome)
    out_of_fold = [fit.score(pooled(folds)) for folds in seeds.values()]
    cards = [scorecard(scored, schema) | diagnostics(scored, schema) for scored in out_of_fold]

    rows = np.arange(len(fit.truth))
    folds = [
        trivial_outcomes(schema, fit, np.setdiff1d(rows, fold.rows), fit, fold.rows)
        for fold in next(iter(seeds.values()))
    ]
    baselines = {name: scorecard(fit.score(pooled([fold[name] for fold in folds])), schema) for name in folds[0]}
    return mean_of(cards) | {"baselines": baselines}


def _runs(schema: Schema, cohort: Cohort, runs: Mapping[str, Outcome]) -> Figures:
    return spread({name: _figures(cohort.score(outcome).internal(), schema) for name, outcome in runs.items()})


def _figures(scored: Scored, schema: Schema) -> dict[str, float]:
    return summarise(scored.truth, scored.outcome, schema)
