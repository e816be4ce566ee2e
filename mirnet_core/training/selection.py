"""Trying further members for a run's team on its choosing rows, and keeping those that help."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from jaxtyping import Float
from sklearn.linear_model import LogisticRegression
from torch import Tensor

from mirnet_core.evaluation.baselines import questions
from mirnet_core.evaluation.metrics import label_f1
from mirnet_core.evaluation.postprocess import DecideSettings, PostProcessor
from mirnet_core.labels.schema import Schema
from mirnet_core.labels.table import UNKNOWN, YES, Truth
from mirnet_core.networks.classifier import Classifier
from mirnet_core.networks.ensemble import ColourVote, Ensemble, EnsembleSpec, RunModel, combine
from mirnet_core.training.config import TrainingData
from mirnet_core.training.weakness import Assignment, mean_f1

COLOUR_STATISTICS = "colour statistics"
VOTE_WEIGHTS = (1, 0.5, 2)  # against the classifier's 1


@dataclass(frozen=True)
class Verdict:
    """How a lineup does on the choosing rows."""

    lineup: EnsembleSpec
    specialists: dict[Classifier, Tensor]  # with their logits
    decider: PostProcessor
    f1: np.ndarray  # by label
    brier: np.ndarray  # by label, summed over photos


class Selection:
    """`best` is the team so far, and `choices` tells what each candidate scored and whether it is used."""

    def __init__(
        self, base: Classifier, alone: EnsembleSpec, examples: TrainingData, rows: np.ndarray, decide: DecideSettings
    ) -> None:
        self._base, self._alone, self._rows, self._decide = base, alone, rows, decide
        self._schema, self._data = examples.schema, examples.packed()
        self._truth, self._colours = examples.truth[rows], torch.tensor(examples.colours[rows])
        self._base_logits = self._answer(base)
        self._first = self.best = self._judge(alone, {})
        self.choices: list[dict[str, Any]] = []

    def try_specialist(self, classifier: Classifier, assignment: Assignment, force: bool) -> None:
        best, columns = self.best, assignment.answers
        lineup = best.lineup.model_copy(update={"specialists": (*best.lineup.specialists, columns)})
        trial = self._judge(lineup, best.specialists | {classifier: self._answer(classifier)})
        self._settle(assignment.name, columns, trial, force or mean_f1(trial.f1, columns) > mean_f1(best.f1, columns))

    def try_vote(self, vote: ColourVote) -> None:
        """Judged by the Brier score, which on a few hundred photos ranks two models far more steadily than F1."""
        best, columns = self.best, list(vote.columns)
        lineups = (best.lineup.model_copy(update={"votes": (*best.lineup.votes, vote.times(n))}) for n in VOTE_WEIGHTS)
        trials = (self._judge(lineup, best.specialists) for lineup in lineups)
        trial = min(trials, key=lambda each: each.brier[columns].sum())
        self._settle(COLOUR_STATISTICS, vote.columns, trial, trial.brier[columns].sum() < best.brier[columns].sum())

    def model(self) -> RunModel:
        team = Ensemble(self._base, list(self.best.specialists), self.best.lineup)
        return RunModel(team, self.best.decider, self._first.decider)

    def _answer(self, classifier: Classifier) -> Tensor:
        member = classifier if classifier.backbone else Classifier(self._base.backbone, classifier.head)
        return torch.from_numpy(Ensemble(member, [], self._alone).logits(self._data, self._rows)[0])

    def _judge(self, lineup: EnsembleSpec, specialists: dict[Classifier, Tensor]) -> Verdict:
        logits, truth = combine(self._base_logits, [*specialists.values()], self._colours, lineup).numpy(), self._truth
        decider = PostProcessor.fit(logits, truth, self._schema, self._decide)
        probabilities = decider.probabilities(logits)
        f1 = label_f1(truth, decider.decide(probabilities, self._schema))
        brier = (((truth == YES) - probabilities) ** 2 * (truth != UNKNOWN)).sum(0)
        return Verdict(lineup, specialists, decider, f1, brier)

    def _settle(self, name: str, columns: tuple[int, ...], trial: Verdict, keep: bool) -> None:
        scores = {"base_f1": mean_f1(self.best.f1, columns), "specialist_f1": mean_f1(trial.f1, columns)}
        labels = [self._schema.ids[column] for column in columns]
        self.choices.append({"name": name, "labels": labels, **scores, "used": bool(keep)})
        if keep:
            self.best = trial


# ~ Logistic regression on colour statistics, as a second opinion whose errors differ from a network's.

INVERSE_PENALTY = 0.3
LEAST_SD = 0.005  # or a statistic that hardly varies in training could outvote all else on an unusual photo


def colour_votes(
    truth: Truth, colours: Float[np.ndarray, "photo statistic"], schema: Schema, slopes: Sequence[float]
) -> Iterator[ColourVote]:
    """Each counts as much as the classifier does once `slopes` have calibrated it."""
    for answers in questions(truth, schema):
        known = answers != UNKNOWN
        if len(classes := np.unique(answers[known])) < 2:
            continue
        rows = colours[known].astype(np.float64)
        mean, scale = rows.mean(0), np.hypot(rows.std(0), LEAST_SD)
        model = LogisticRegression(C=INVERSE_PENALTY, solver="newton-cholesky")
        weights = model.fit((rows - mean) / scale, answers[known]).coef_ / scale
        biases = model.intercept_ - weights @ mean
        if len(classes) == 2:  # scikit-learn leaves out the first class's row of zeros
            weights, biases = np.vstack([0 * weights, weights]), np.append(0, biases)
        columns = classes[classes < truth.shape[1]].tolist()
        strengths = [1 / slopes[column] for column in columns]
        yield ColourVote(columns=columns, weights=weights.tolist(), biases=biases.tolist(), strengths=strengths)
