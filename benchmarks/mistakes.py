"""What kind of mistakes a study makes on its validation photos: `python -m benchmarks.mistakes STUDY`.

A ceiling is the score that is left if the mistakes of one kind are the labels' own noise, and all others are mended.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import typer

from mirnet_core.evaluation.metrics import ConfusionCounts, Outcome, macro
from mirnet_core.labels.schema import Schema
from mirnet_core.labels.table import YES, LabelTable
from stages.support import paths

NEAR, GROSS = 0.2, 0.05  # the given grade's probability


def main(study: Path) -> None:
    schema, labels = Schema.load(study / paths.FIT_SCHEMA), LabelTable.load(study / paths.FIT_LABELS).values
    outcome = Outcome.load(min((study / paths.VALIDATION).glob("*.npz")))
    truth, table = labels[outcome.rows], {}
    mended = {"near a boundary": truth == YES, "gross": truth == YES}
    for key, columns in schema.columns.items():
        given, said = (each[:, columns].argmax(1) for each in (truth, outcome.decisions))
        known = (truth[:, columns] == YES).any(1) & outcome.answered
        wrong, chance = known & (said != given), outcome.probabilities[:, columns][np.arange(len(given)), given]
        kinds = {"near a boundary": wrong & (chance >= NEAR), "gross": wrong & (chance < GROSS)}
        counted = {"photos": known, "wrong": wrong, **kinds, "two grades off": wrong & (np.abs(said - given) > 1)}
        table[key] = {name: rows.sum() for name, rows in counted.items()}
        for kind, rows in kinds.items():
            mended[kind][np.ix_(rows, columns)] = outcome.decisions[np.ix_(rows, columns)]
    print(pd.DataFrame(table).to_string())
    for kind, decisions in mended.items():
        counts = ConfusionCounts.count(truth, decisions)
        print(
            f"The ceiling, with only those {kind}: macro F1 {macro(counts.f1):.3f}, weighted {counts.weighted_f1:.3f}"
        )


if __name__ == "__main__":
    typer.run(main)
