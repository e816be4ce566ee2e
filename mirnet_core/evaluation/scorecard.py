"""The figures of a model on a set of photos, and the files in metrics/ that hold them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from mirnet_core.datasets.catalogue import save_table
from mirnet_core.evaluation.baselines import trivial_outcomes
from mirnet_core.evaluation.bootstrap import f1_intervals, intervals, macro_f1_gain
from mirnet_core.evaluation.clinical import accuracy_by_label
from mirnet_core.evaluation.cohort import Cohort, Scored, subgroups
from mirnet_core.evaluation.metrics import (
    Outcome,
    by_group,
    by_label,
    calibration_error,
    calibration_floor,
    macro,
    ratio,
)
from mirnet_core.evaluation.postprocess import marked
from mirnet_core.evaluation.validation import Validation
from mirnet_core.files import write_json
from mirnet_core.labels.schema import Schema
from mirnet_core.labels.table import UNKNOWN

Figures: TypeAlias = dict[str, Any]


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
    bundled: Sequence[str],
) -> None:
    """Write test.json, detail/ and predictions/.

    `bundle` and `test_runs` are outcomes on the test pack, `validation_runs` on each run's `score` rows of the fit
    pack. Runs are named like `fold0-seed0`. `summary` gives the test set's `photos`, `fingerprint` and `synthetic`,
    and `bundled` names the runs that the bundle holds.
    """
    # The same bands divide every set of photos, and no external source has a say in them.
    own = pd.concat([fit.records, test.records], keys=["fit", "test"]).query("role == 'train'")
    bands = subgroups(own.reset_index(drop=True)).set_axis(own.index)
    detail = _test_detail(schema, fit, test, bundle, bands.drop("fit", level=0).droplevel(0))
    detail |= _validation_detail(Validation(schema, fit, validation_runs), bands.loc["fit"])
    detail["runs"] = {"test": _runs(schema, test, test_runs), "validation": _runs(schema, fit, validation_runs)}
    write_json(folder / "test.json", detail["test"]["figures"] | summary)
    for name in ("test", "validation", "runs"):
        detail[name] = {"synthetic": summary["synthetic"]} | detail[name]
    for name, content in detail.items():
        write_json(folder / "detail" / f"{name}.json", content)

    tested, run = test.score(bundle), " + ".join(bundled)
    tables = {
        "test": tested.internal().table(schema, run),
        "external": tested.where(tested.records["role"] == "external").table(schema, run),
        "validation": pd.concat([fit.score(each).table(schema, name) for name, each in validation_runs.items()]),
    }
    for name, table in tables.items():
        if len(table) or name != "external":
            save_table(table, folder / "predictions" / f"{name}.csv")


def scorecard(scored: Scored, schema: Schema) -> Figures:
    """The figures of one model on one set of photos: overall, by group and by label."""
    truth, outcome = scored.truth, scored.outcome
    return {
        "photos": len(truth),
        "subjects": scored.records["cluster"].nunique(),
        "labelled": (truth != UNKNOWN).any(1).sum(),
        "refused": (~outcome.answered).sum(),
        "figures": scored.figures(schema),
        "groups": by_group(truth, outcome, schema),
        "labels": by_label(truth, outcome, schema),
    }


def with_intervals(scored: Scored, schema: Schema) -> Figures:
    return scorecard(scored, schema) | {"intervals": intervals(scored.truth, scored.outcome, schema, scored.subjects)}


def _baseline_card(scored: Scored, baseline: Scored, schema: Schema) -> Figures:
    """A baseline's scorecard, with the model's gain over it on the same photos."""
    gain = macro_f1_gain(scored.truth, scored.outcome.decisions, baseline.outcome.decisions, scored.subjects)
    return with_intervals(baseline, schema) | {"macro_f1_gain": gain}


def by_subgroup(seeds: Sequence[Scored], rivals: Mapping[str, Scored], bands: pd.DataFrame, schema: Schema) -> Figures:
    """By trait and value: the mean scorecard of `seeds`, which answer the same photos, beside each baseline's figures.

    `bands` holds the `subgroups` of those photos. Only macro and weighted F1 have intervals, which cost little.
    """
    cards: Figures = {}
    for trait, values in bands.items():
        own = [seed.by(values) for seed in seeds]
        theirs = {name: rival.by(values) for name, rival in rivals.items()}
        cards[trait] = {}
        for value, first in own[0].items():
            decisions = [each[value].outcome.decisions for each in own]
            cards[trait][value] = _mean_of([scorecard(each[value], schema) for each in own]) | {
                "intervals": f1_intervals(first.truth, decisions, first.subjects),
                "baselines": {name: parts[value].figures(schema) for name, parts in theirs.items()},
            }
    return cards


def calibration(scored: Scored, schema: Schema) -> Figures:
    """Each label's calibration error, over answered photos only: a refusal gives the user no probability."""
    truth, probabilities = scored.truth[scored.outcome.answered], scored.outcome.probabilities[scored.outcome.answered]
    errors = calibration_error(truth, probabilities)
    return {
        "mean_error": float(macro(errors)),
        "floor": calibration_floor(truth, probabilities),
        "labels": dict(zip(schema.ids, errors.tolist(), strict=True)),
    }


def coverage(scored: Scored, schema: Schema) -> Figures:
    """For each group: the share of all photos answered and not marked uncertain, and how often answers are wrong."""
    answered, uncertain = scored.outcome.answered[:, None], scored.outcome.uncertain
    checked, wrong = marked(scored.truth, scored.outcome.decisions, schema)
    trusted = answered & ~uncertain

    def error(chosen: np.ndarray) -> np.ndarray:
        return ratio((wrong & chosen).sum(0), (checked & chosen).sum(0))

    columns = {
        "coverage": macro(trusted.T),
        "trusted_and_labelled": (trusted & checked).sum(0),
        "error_if_trusted": error(trusted),
        "uncertain_and_labelled": (answered & uncertain & checked).sum(0),
        "error_if_uncertain": error(answered & uncertain),
        "error_of_all": error(answered),
    }
    return {key: {name: values[i].item() for name, values in columns.items()} for i, key in enumerate(schema.groups)}


def effects(scored: Scored, schema: Schema) -> Figures:
    """The figures with the rules, or the specialists, taken away, and how many photos' labels that changes."""
    outcome = scored.outcome

    def effect(decisions: np.ndarray) -> Figures:
        variant = replace(scored, outcome=replace(outcome, decisions=decisions))
        return {
            "photos_changed": (decisions != outcome.decisions).any(1).sum(),
            # Only the decisions are known for a variant, and PR-AUC needs its probabilities.
            "figures": variant.figures(schema) | {"macro_pr_auc": np.nan},
            "difference": macro_f1_gain(scored.truth, decisions, outcome.decisions, scored.subjects),
        }

    return {"without_rules": effect(outcome.without_rules), "without_specialists": effect(outcome.without_specialists)}


def _diagnostics(scored: Scored, schema: Schema) -> Figures:
    parts = {"calibration": calibration, "coverage": coverage, "effects": effects}
    return {name: part(scored, schema) for name, part in parts.items()}


def _mean_of(cards: Sequence[Any]) -> Any:
    """The mean of equally shaped figures, key by key. A value that they share stays as it is, so counts stay whole."""
    if isinstance(cards[0], dict):
        return {key: _mean_of([card[key] for card in cards]) for key in cards[0]}
    return cards[0] if len(set(cards)) == 1 else float(macro(np.array(cards, float)))


def _test_detail(schema: Schema, fit: Cohort, test: Cohort, bundle: Outcome, bands: pd.DataFrame) -> dict[str, Figures]:
    everything = test.score(bundle)
    guesses = trivial_outcomes(schema, fit, np.arange(len(fit.truth)), test, bundle.rows)
    baselines = {name: test.score(outcome) for name, outcome in guesses.items()}
    internal = everything.internal()

    sources, external = {}, {}
    for source, part in everything.by(everything.records["source"]).items():
        rivals = {name: scored.where(everything.records["source"] == source) for name, scored in baselines.items()}
        sources[source] = with_intervals(part, schema) | {
            "calibration": calibration(part, schema),
            "coverage": coverage(part, schema),
            "baselines": {name: rival.figures(schema) for name, rival in rivals.items()},
        }
        if (part.records["role"] == "external").all():
            external[source] = {
                "accuracy": accuracy_by_label(part, schema),
                "subgroups": by_subgroup([part], rivals, subgroups(part.records), schema),
            }
    internal_baselines = {name: scored.internal() for name, scored in baselines.items()}
    return {
        "test": with_intervals(internal, schema)
        | _diagnostics(internal, schema)
        | {"accuracy": accuracy_by_label(internal, schema)}
        | {"baselines": {name: _baseline_card(internal, each, schema) for name, each in internal_baselines.items()}},
        "sources": sources,
        "external": external,
        "subgroups": by_subgroup([internal], internal_baselines, bands.loc[internal.outcome.rows], schema),
    }


def _validation_detail(validation: Validation, bands: pd.DataFrame) -> dict[str, Figures]:
    """Pool each seed's folds, then average over seeds."""
    schema, out_of_fold, rivals = validation.schema, validation.seeds, validation.baselines
    cards = [scorecard(scored, schema) | _diagnostics(scored, schema) for scored in out_of_fold]
    return {
        "validation": _mean_of(cards) | {"baselines": {name: scorecard(each, schema) for name, each in rivals.items()}},
        "validation_subgroups": by_subgroup(out_of_fold, rivals, bands.loc[out_of_fold[0].outcome.rows], schema),
    }


def _runs(schema: Schema, cohort: Cohort, runs: Mapping[str, Outcome]) -> Figures:
    """Each run's figures, their mean and their sample standard deviation, which one run does not have."""
    figures = {name: cohort.score(outcome).internal().figures(schema) for name, outcome in runs.items()}
    return {"mean": _mean_of(list(figures.values())), "sd": pd.DataFrame(figures).T.std().to_dict(), "runs": figures}
