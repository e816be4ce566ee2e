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
from mirnet_core.evaluation.baselines import regress
from mirnet_core.evaluation.metrics import Scores, label_f1, macro
from mirnet_core.evaluation.postprocess import DecideSettings, PostProcessor, log_odds
from mirnet_core.labels.schema import Schema
from mirnet_core.labels.table import LabelTable, Truth
from stages.support import paths

START, MORE, SEEDS, FOLDS, COMPONENTS = 250, 250, 5, 5, 40


def simulate(truth: Truth, features: np.ndarray, schema: Schema, seed: int) -> dict[str, float]:
    order = np.random.default_rng(seed).permutation(len(truth))
    scored, start, pool = np.split(order, [len(order) // 3, len(order) // 3 + START])

    def logits(learned: np.ndarray, asked: np.ndarray) -> Scores:
        return log_odds(regress(truth[learned], features[np.r_[learned, asked]], schema))[len(learned) :]

    def calibration(drawn: np.ndarray, suggested: np.ndarray) -> PostProcessor:
        """Fitted out of fold on the photos that were drawn at random, as in a study."""
        folds = np.array_split(drawn, FOLDS)
        held_out = [logits(np.r_[np.setdiff1d(drawn, fold), suggested], fold) for fold in folds]
        return PostProcessor.fit(np.concatenate(held_out), truth[drawn], schema, DecideSettings())

    def score(drawn: np.ndarray, suggested: np.ndarray) -> float:
        decider = calibration(drawn, suggested)
        decisions = decider.decide(decider.probabilities(logits(np.r_[drawn, suggested], scored)), schema)
        return float(macro(label_f1(truth[scored], decisions)))

    none = pool[:0]
    worths = worth(calibration(start, none).probabilities(logits(start, pool)))
    picked = pool[pick(worths, features[pool], pool, MORE)]
    random = np.r_[start, pool[:MORE]]
    return {"start": score(start, none), "random": score(random, none), "suggested": score(start, picked)}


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
