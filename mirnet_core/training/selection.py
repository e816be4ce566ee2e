"""Ensemble selection: how much say each specialist and colour vote gets, as judged on a run's choosing rows."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from mirnet_core.datasets.folds import Run
from mirnet_core.evaluation.baselines import colour_regression, questions
from mirnet_core.evaluation.metrics import Outcome, label_f1, macro
from mirnet_core.evaluation.postprocess import DecideSettings, PostProcessor, calibrated, fit_platt
from mirnet_core.files import read_json
from mirnet_core.labels.schema import Schema
from mirnet_core.labels.table import UNKNOWN, YES, Truth
from mirnet_core.networks.devices import on_device
from mirnet_core.networks.ensemble import ColourVote, Ensemble, EnsembleSpec, RunModel, decide_outcome, predict_outcome
from mirnet_core.networks.mirnet import MIRNet
from mirnet_core.training.config import TrainingData
from mirnet_core.training.specialist_settings import ASSIGNMENTS, Assignment, SpecialistSettings

COLOUR_STATISTICS = "colour statistics"
# The first of each is used, unless the choosing rows show another to be better.
SHARES = (0.5, 0.0, 1.0)  # of a specialist in a group's logits
VOTE_WEIGHTS = (1, 0, 0.5, 2)  # against the networks' 1
CROSS_FITS = 5


@dataclass(frozen=True)
class Answers:
    """What the networks say of some photos, beside these photos' colour statistics and labels."""

    base: Float[Tensor, "photo label"]
    specialists: Float[Tensor, "specialist photo label"]
    colours: Float[Tensor, "photo statistic"]
    truth: Truth

    def __getitem__(self, rows: np.ndarray) -> Self:
        return type(self)(self.base[rows], self.specialists[:, rows], self.colours[rows], self.truth[rows])

    def logits(self, spec: EnsembleSpec, members: Sequence[int]) -> Float[np.ndarray, "photo label"]:
        return spec.combine(self.base, [self.specialists[number] for number in members], self.colours).numpy()


@dataclass(frozen=True)
class Lineup:
    """An ensemble's spec, and which of the trained specialists are in it."""

    spec: EnsembleSpec
    members: tuple[int, ...] = ()

    def with_specialist(self, number: int, columns: tuple[int, ...], share: float) -> Self:
        """The last member may gain further columns, each with its own share."""
        if not share:
            return self
        members, specialists, shares = [*self.members], [*self.spec.specialists], [*self.spec.shares]
        if number not in members:
            members, specialists, shares = [*members, number], [*specialists, ()], [*shares, ()]
        specialists[-1] += columns
        shares[-1] += (share,) * len(columns)
        spec = self.spec.model_copy(update={"specialists": tuple(specialists), "shares": tuple(shares)})
        return replace(self, spec=spec, members=tuple(members))

    def with_vote(self, vote: ColourVote, weight: float) -> Self:
        if not weight:
            return self
        return replace(self, spec=self.spec.model_copy(update={"votes": (*self.spec.votes, vote.times(weight))}))


class Selection:
    """A greedy selection on one set of photos. `best` is the ensemble so far."""

    def __init__(self, answers: Answers, alone: EnsembleSpec, schema: Schema, decide: DecideSettings) -> None:
        self._answers, self._schema, self._decide = answers, schema, decide
        self._exclusive = [columns for key, columns in schema.columns.items() if schema.groups[key].exclusive]
        self._alone = self.best = Lineup(alone)
        self._steps: list[tuple[str, tuple[int, ...], Lineup, Lineup, bool]] = []

    def try_specialist(self, number: int, assignment: Assignment, force: bool) -> None:
        """It is judged group by group. A forced one replaces the base model, and an averaged one has no share."""
        if force or self.best.spec.averaged:
            joined = self.best.with_specialist(number, assignment.answers, 1.0)
            self._settle(assignment.name, assignment.answers, [joined] if force else [joined, self.best])
            return
        for group in self._schema.columns.values():
            if columns := tuple(column for column in group if column in assignment.answers):
                options = [self.best.with_specialist(number, columns, share) for share in SHARES]
                self._settle(assignment.name, columns, options)

    def try_votes(self, votes: Iterable[ColourVote]) -> None:
        """At a weight of 1, a vote counts as much as the networks do once they are calibrated."""
        slopes, _ = fit_platt(self._logits(self.best), self._answers.truth, self._exclusive)
        for vote in votes:
            scaled = vote.model_copy(update={"strengths": tuple(1 / slopes[list(vote.columns)])})
            self._settle(COLOUR_STATISTICS, vote.columns, [self.best.with_vote(scaled, each) for each in VOTE_WEIGHTS])

    def model(self, base: MIRNet, specialists: Sequence[MIRNet]) -> RunModel:
        ensemble = Ensemble(base, [specialists[number] for number in self.best.members], self.best.spec)
        return RunModel(ensemble, self._postprocessor(self.best), self._postprocessor(self._alone))

    def choices(self) -> Iterator[dict[str, Any]]:
        """Each candidate, with its labels' F1 before and with it, for the report."""
        for name, columns, before, tried, used in self._steps:
            yield {
                "name": name,
                "labels": [self._schema.ids[column] for column in columns],
                "base_f1": self._f1(before, columns),
                "specialist_f1": self._f1(tried, columns),
                "used": used,
            }

    def _settle(self, name: str, columns: tuple[int, ...], options: Sequence[Lineup]) -> None:
        """The first option stands unless another's Brier score is lower by over a standard error.

        That score ranks two models far more steadily than F1 does, and the margin keeps a few photos from deciding.
        """
        errors = np.array([self._squared_errors(option, columns) for option in options])
        gains = errors[0] - errors
        clear = gains.sum(1) > np.sqrt((gains**2).sum(1))
        chosen = options[int(np.argmax(gains.sum(1) * clear))]
        used = chosen is not self.best
        self._steps.append((name, columns, self.best, chosen if used else options[0], used))
        self.best = chosen

    def _squared_errors(self, lineup: Lineup, columns: tuple[int, ...]) -> Float[np.ndarray, " photo"]:
        """Of the calibrated probabilities of these labels, and of their rivals in an exclusive group."""
        groups = [group for group in self._exclusive if set(group) & set(columns)]
        judged = sorted({*columns}.union(*groups))
        rivals = [[judged.index(column) for column in group] for group in groups]
        logits, truth = self._logits(lineup)[:, judged], self._answers.truth[:, judged]
        probabilities = calibrated(logits, *fit_platt(logits, truth, rivals), rivals)
        return (((truth == YES) - probabilities) ** 2 * (truth != UNKNOWN)).sum(1)

    def _f1(self, lineup: Lineup, columns: tuple[int, ...]) -> float:
        postprocessor = self._postprocessor(lineup)
        decisions = postprocessor.decide(postprocessor.probabilities(self._logits(lineup)), self._schema)
        return float(macro(label_f1(self._answers.truth, decisions)[list(columns)]))

    def _postprocessor(self, lineup: Lineup) -> PostProcessor:
        return PostProcessor.fit(self._logits(lineup), self._answers.truth, self._schema, self._decide)

    def _logits(self, lineup: Lineup) -> Float[np.ndarray, "photo label"]:
        return self._answers.logits(lineup.spec, lineup.members)


class Candidates:
    """A run's base model, specialists and colour votes. Each network predicts the choosing rows once."""

    def __init__(
        self,
        base: MIRNet,
        specialists: Iterable[tuple[Assignment, MIRNet]],
        data: TrainingData,
        run: Run,
        settings: SpecialistSettings,
        decide: DecideSettings,
        views: int = 1,
    ) -> None:
        self._base, self._data, self._fold, self._force, self._decide = base, data, run.fold, settings.force, decide
        trained, schema = list(specialists), data.schema
        self._assignments, self._specialists = [each[0] for each in trained], [each[1] for each in trained]
        colours = [column for key, group in schema.groups.items() if group.colour for column in schema.columns[key]]
        self._alone = EnsembleSpec(averaged=settings.by == "average", views=views, colour_columns=colours)
        train, choose = run.fold.train, run.fold.choose
        self._votes = list(colour_votes(data.truth[train], data.colours[train], schema)) if settings.colour else []
        logits = torch.stack([self._logits(model) for model in (base, *self._specialists)])
        self._answers = Answers(logits[0], logits[1:], torch.tensor(data.colours[choose]), data.truth[choose])

    @cached_property
    def selection(self) -> Selection:
        return self._select(self._answers)

    @cached_property
    def model(self) -> RunModel:
        return self.selection.model(self._base, self._specialists)

    def outcome(self, subjects: np.ndarray) -> Outcome:
        """The answers for the fold's scoring rows. `subjects` has a number for each row of the fit pack.

        With one fold, those are the choosing rows. They are then cross-fitted: each part of their subjects is
        answered by the weights, calibration and thresholds that the other parts chose.
        """
        schema, rows = self._data.schema, self._fold.score
        answered = self._data.usable[rows]
        if not np.array_equal(rows[answered], self._fold.choose):
            return predict_outcome([self.model], schema, self._data.packed(), rows, answered)[0]
        parts = np.unique(subjects[rows], return_inverse=True)[1] % CROSS_FITS
        outcomes = []
        for part in np.unique(parts):
            inside = parts == part
            selection, own = self._select(self._answers[~inside[answered]]), self._answers[inside[answered]]
            model = selection.model(self._base, self._specialists)
            logits = own.logits(selection.best.spec, selection.best.members)
            probabilities = model.probabilities(own.base.numpy(), logits)
            outcomes.append(decide_outcome([model], schema, probabilities, rows[inside], answered[inside]))
        arrays = (np.concatenate([vars(each)[name] for each in outcomes]) for name in vars(outcomes[0]))
        original_order = np.argsort(np.argsort(parts, kind="stable"))
        return Outcome(*(array[original_order] for array in arrays))

    def _select(self, answers: Answers) -> Selection:
        selection = Selection(answers, self._alone, self._data.schema, self._decide)
        for number, assignment in enumerate(self._assignments):
            selection.try_specialist(number, assignment, self._force)
        selection.try_votes(self._votes)
        return selection

    def _logits(self, model: MIRNet) -> Tensor:
        member = model if model.backbone else MIRNet.of(self._base.backbone, model.head)
        return torch.from_numpy(Ensemble(member, [], self._alone).predict(self._data.packed(), self._fold.choose)[0][0])


def load_specialists(folder: Path) -> Iterator[tuple[Assignment, MIRNet]]:
    """What the specialists stage trained for one run."""
    for number, values in enumerate(read_json(folder / ASSIGNMENTS)):
        yield Assignment.parse(values, folder / ASSIGNMENTS), on_device(MIRNet.load(folder / str(number)))


def colour_votes(truth: Truth, colours: Float[np.ndarray, "photo statistic"], schema: Schema) -> Iterator[ColourVote]:
    """A logistic regression on colour statistics for each question, whose errors differ from a network's."""
    for answers in questions(truth, schema):
        known = answers != UNKNOWN
        if len(classes := np.unique(answers[known])) < 2:
            continue
        weights, biases = colour_regression(colours[known], answers[known])
        columns = classes[classes < truth.shape[1]].tolist()
        yield ColourVote(
            columns=columns, weights=weights.tolist(), biases=biases.tolist(), strengths=[1] * len(columns)
        )
