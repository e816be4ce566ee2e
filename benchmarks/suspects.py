"""How many labels that were flipped on purpose the top of the sheet holds: `python -m benchmarks.suspects STUDY`.

The study's own classifier has seen the labels unflipped, so only the regressions rank here.
"""

from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import typer

from mirnet_core.datasets.catalogue import load_records
from mirnet_core.evaluation.suspects import cross_validated, rank_labels
from mirnet_core.labels.schema import Schema
from mirnet_core.labels.table import YES, LabelTable, Truth
from stages.support import paths

SHARE, SEEDS = 0.05, 3


def flipped(truth: Truth, schema: Schema, seed: int) -> tuple[Truth, set[tuple[int, str]]]:
    """In each exclusive group, SHARE of the photos get another of its labels, drawn evenly."""
    random, changed, flips = np.random.default_rng(seed), truth.copy(), set()
    for key, columns in schema.columns.items():
        known = np.flatnonzero((truth[:, columns] == YES).any(1) & schema.groups[key].exclusive)
        for row in random.choice(known, round(SHARE * len(known)), replace=False):
            changed[row, columns] = np.roll(truth[row, columns], random.integers(1, len(columns)))
            flips.add((int(row), key))
    return changed, flips


def found(truth: Truth, features: list[np.ndarray], clusters: np.ndarray, schema: Schema, seed: int) -> pd.Series:
    changed, flips = flipped(truth, schema, seed)
    sheet = rank_labels(changed, cross_validated(changed, features, clusters, schema), schema)
    top = set(zip(*(sheet[column][: len(flips)] for column in ("row", "group")), strict=True))
    hits = pd.Series([flip in top for flip in flips], [key for _, key in flips])
    return pd.concat([pd.Series({"all": hits.mean()}), hits.groupby(level=0).mean()])


def main(study: Path) -> None:
    with chdir(study):
        schema, rows = Schema.load(paths.FIT_SCHEMA), np.load(paths.USABLE)
        truth, clusters = LabelTable.load(paths.FIT_LABELS).values, load_records(paths.FIT_RECORDS)["cluster"]
        kept = next(Path(".dvc/tmp/suspects").glob("*/features.npy"))
        features = [np.load(path)[rows] for path in (kept, paths.COLOUR_STATISTICS)]
    shares = [found(truth[rows], features, clusters.to_numpy()[rows], schema, seed) for seed in range(SEEDS)]
    print(pd.DataFrame(shares).round(3).to_string())


if __name__ == "__main__":
    typer.run(main)
