"""A TonguExpert study's agreement with the authors' manual labels: `python -m benchmarks.agreement STUDY DATA`.

The manual table cannot be an external source, since its photos are the training source's own. So this scores the
study's stored answers on its held-out photos a second time.
"""

from contextlib import chdir
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import typer

from mirnet_core.datasets.annotations import Annotations
from mirnet_core.datasets.catalogue import load_records
from mirnet_core.datasets.layout import BUILT_IN, Layout
from mirnet_core.evaluation.baselines import trivial_outcomes
from mirnet_core.evaluation.cohort import Cohort
from mirnet_core.evaluation.metrics import Outcome
from mirnet_core.evaluation.scorecard import coverage, with_intervals
from mirnet_core.imaging.colour_statistics import colour_statistics
from mirnet_core.labels.schema import Schema
from mirnet_core.labels.table import UNKNOWN, YES, LabelTable
from stages.support import paths


def agreement(study: Path, data: Path) -> pd.DataFrame:
    """A row for the model, each baseline, and the table that the model learned from; a column per figure."""
    with chdir(study):
        schema, model = Schema.load(paths.FIT_SCHEMA), Outcome.load(paths.OUTCOMES / "test.npz")
        fit_truth, table = (LabelTable.load(path).values for path in (paths.FIT_LABELS, paths.TEST_LABELS))
        fit = Cohort(
            fit_truth, load_records(paths.FIT_RECORDS), np.load(paths.COLOUR_STATISTICS), np.load(paths.USABLE)
        )
        records, colour = load_records(paths.TEST_RECORDS), colour_statistics(np.load(paths.OUTCOMES / "crops.npy"))
    manual = Annotations(data, records["name"].tolist(), Layout.load(BUILT_IN / "tonguexpert-manual.yaml"), schema)
    if (manual.truth == UNKNOWN).all():
        raise SystemExit(f"{data}: found no manual label of a test photo. Give the folder that holds Phenotypes/.")
    test = Cohort(manual.truth, records, colour, model.answered)

    outcomes = {"model": model} | trivial_outcomes(schema, fit, np.arange(len(fit_truth)), test, model.rows)
    outcomes["predicted table"] = replace(model, answered=np.ones(len(table), bool), decisions=table == YES)
    rows = {}
    for name, outcome in outcomes.items():
        scored = test.score(outcome).internal()
        scored = scored.where((scored.truth != UNKNOWN).any(1))
        card = with_intervals(scored, schema)
        rows[name] = (
            {"photos": card["photos"], "macro_f1": card["figures"]["macro_f1"]}
            | card["intervals"]["macro_f1"]
            | {key: 1 - group["error_of_all"] for key, group in coverage(scored, schema).items()}
        )
    return pd.DataFrame.from_dict(rows, orient="index").dropna(axis=1, how="all")


def main(study: Path, data: Path) -> None:
    print("Macro F1 with its 95% interval, then the share of answers that agree in each group.")
    print(agreement(study, data).round(3).to_string())


if __name__ == "__main__":
    typer.run(main)
