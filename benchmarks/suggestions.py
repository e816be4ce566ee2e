"""Suggested labels against random ones, in a simulation: `python -m benchmarks.suggestions STUDY`.

STUDY is finished and fully labelled. Each seed sets a third of its fit photos aside for scoring, and starts from 250
of the others. The learner is a logistic regression on colour statistics and on the features of the backbone before
fine-tuning, since the real one would have to train fifteen times.
"""

from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import typer
from sklearn.decomposition import PCA
from sklearn.preprocessing import scale

from mirnet_core.evaluation.active_learning import pick, worth
from mirnet_core.evaluation.baselines import colour_alone
from mirnet_core.evaluation.metrics import Outcome, label_f1, macro
from mirnet_core.labels.schema import Schema
from mirnet_core.labels.table import LabelTable, Truth, prevalence
from stages.support import paths

START, MORE, SEEDS, COMPONENTS = 250, 250, 5, 40


def simulate(truth: Truth, features: np.ndarray, schema: Schema, seed: int) -> dict[str, float]:
    order = np.random.default_rng(seed).permutation(len(truth))
    scored, start, pool = np.split(order, [len(order) // 3, len(order) // 3 + START])

    def answers(learned: np.ndarray, asked: np.ndarray) -> Outcome:
        return colour_alone(truth[learned], features[learned], features[asked], np.ones(len(asked), bool), schema)

    def score(more: np.ndarray) -> float:
        return float(macro(label_f1(truth[scored], answers(np.r_[start, more], scored).decisions)))

    worths = worth(answers(start, pool).probabilities, prevalence(truth[start]))
    suggested = pool[pick(worths, features[pool], pool, MORE)]
    return {"start": score(pool[:0]), "random": score(pool[:MORE]), "suggested": score(suggested)}


def main(study: Path) -> None:
    with chdir(study):
        schema, rows = Schema.load(paths.FIT_SCHEMA), np.load(paths.USABLE)
        truth = LabelTable.load(paths.FIT_LABELS).values[rows]
        network = np.load(next(Path(".dvc/tmp/suspects").glob("*/features.npy")))[rows]
        components = PCA(COMPONENTS, svd_solver="full").fit_transform(scale(network.astype(np.float64)))
        features = np.hstack([np.load(paths.COLOUR_STATISTICS)[rows], components])
    scores = pd.DataFrame(simulate(truth, features, schema, seed) for seed in range(SEEDS))
    scores["lead"] = scores["suggested"] - scores["random"]
    print(pd.concat([scores, scores.agg(["mean", "sem"])]).round(3).to_string())


if __name__ == "__main__":
    typer.run(main)
