"""Ensemble selection: how much say each specialist and colour vote gets, as judged on held-out photos."""

import shutil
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
from mirnet_core.files import read_json, write_json
from mirnet_core.labels.schema import Schema
from mirnet_core.labels.table import UNKNOWN, YES, Truth
from mirnet_core.networks.devices import on_device
from mirnet_core.networks.ensemble import ColourVote, Ensemble, EnsembleSpec, RunSpec, decide_outcome
from mirnet_core.networks.mirnet import MIRNet
from mirnet_core.training.config import TrainingData
from mirnet_core.training.specialist_settings import ASSIGNMENTS, Assignment, SpecialistSettings

COLOUR_STATISTICS = "colour statistics"
# The first of each is used, unless the photos show another to be better.
SHARES = (0.5, 0.0, 1.0)  # of a specialist in a group's logits
VOTE_WEIGHTS = (1, 0, 0.5, 2)  # against the networks' 1
CROSS_FITS = 5


@dataclass(frozen=True)
class MemberLogits:
    """What the members of an ensemble say of photos that they did not train on, and these photos' labels."""

    base: Float[Tensor, "photo label"]
    specialists: Float[Tensor, "photo specialist label"]
    votes: Float[Tensor, "photo label"]  # the colour regressions' log odds
    truth: Truth

    def __getitem__(self, rows: np.ndarray) -> Self:
        return type(self)(self.base[rows], self.specialists[rows], self.votes[rows], self.truth[rows])

    def __add__(self, other: Self) -> Self:
        pairs = (self.base, other.base), (self.specialists, other.specialists), (self.votes, other.votes)
        base, specialists, votes = map(torch.cat, pairs)
        return type(self)(base, specialists, votes, np.concatenate([self.truth, other.truth]))

    def logits(self, lineup: "Lineup") -> Float[np.ndarray, "photo label"]:
        strengths = torch.zeros(self.base.shape[1])
        for vote in lineup.spec.votes:
            strengths[list(vote.columns)] = torch.tensor(vote.strengths, dtype=strengths.dtype)
        networks = lineup.spec.blend(self.base, [self.specialists[:, number] for number in lineup.members])
        return (networks + strengths * self.votes).numpy()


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

    def __init__(self, answers: MemberLogits, alone: EnsembleSpec, schema: Schema, decide: DecideSettings) -> None:
        self._answers, self._schema, self._decide = answers, schema, decide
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
        slopes, _ = fit_platt(self._answers.logits(self.best), self._answers.truth, self._schema.exclusive_columns)
        for vote in votes:
            scaled = vote.model_copy(update={"strengths": tuple(1 / slopes[list(vote.columns)])})
            self._settle(COLOUR_STATISTICS, vote.columns, [self.best.with_vote(scaled, each) for each in VOTE_WEIGHTS])

    @cached_property
    def spec(self) -> RunSpec:
        """The chosen ensemble with its post-processing, once every candidate has been tried."""
        whole, alone = self._postprocessor(self.best), self._postprocessor(self._alone)
        return RunSpec(lineup=self.best.spec, decider=whole, base_decider=alone)

    def outcome(self, answers: MemberLogits, rows: np.ndarray, answered: np.ndarray) -> Outcome:
        """The chosen ensemble's decisions for other photos. `answers` are for those of `rows` that are `answered`."""
        probabilities = self.spec.probabilities(answers.base.numpy(), answers.logits(self.best))
        return decide_outcome([self.spec], self._schema, probabilities, rows, answered)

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
        groups = [group for group in self._schema.exclusive_columns if set(group) & set(columns)]
        judged = sorted({*columns}.union(*groups))
        rivals = [[judged.index(column) for column in group] for group in groups]
        logits, truth = self._answers.logits(lineup)[:, judged], self._answers.truth[:, judged]
        probabilities = calibrated(logits, *fit_platt(logits, truth, rivals), rivals)
        return (((truth == YES) - probabilities) ** 2 * (truth != UNKNOWN)).sum(1)

    def _f1(self, lineup: Lineup, columns: tuple[int, ...]) -> float:
        postprocessor = self._postprocessor(lineup)
        decisions = postprocessor.decide(postprocessor.probabilities(self._answers.logits(lineup)), self._schema)
        return float(macro(label_f1(self._answers.truth, decisions)[list(columns)]))

    def _postprocessor(self, lineup: Lineup) -> PostProcessor:
        return PostProcessor.fit(self._answers.logits(lineup), self._answers.truth, self._schema, self._decide)


class Candidates:
    """A run's base model, specialists and colour votes, by what they say of its choosing and scoring rows."""

    def __init__(
        self,
        base: MIRNet,
        specialists: Iterable[tuple[Assignment, MIRNet]],
        data: TrainingData,
        run: Run,
        settings: SpecialistSettings,
        views: int = 1,
    ) -> None:
        self.run, self._data, self._force = run, data, settings.force
        schema, fold, trained = data.schema, run.fold, list(specialists)
        colours = [column for key, group in schema.groups.items() if group.colour for column in schema.columns[key]]
        self._alone = EnsembleSpec(averaged=settings.by == "average", views=views, colour_columns=colours)
        self._assignments = [assignment for assignment, _ in trained]
        learned_from = data.truth[fold.train], data.colours[fold.train]
        self._votes = list(colour_votes(*learned_from, schema)) if settings.colour else []

        self._rows = np.union1d(fold.choose, fold.score[data.usable[fold.score]])
        # A specialist without a backbone of its own reads the base model's.
        models = [base, *(each if each.backbone else MIRNet.of(base.backbone, each.head) for _, each in trained)]
        logits = [Ensemble(model, [], self._alone).predict(data.packed(), self._rows)[0][0] for model in models]
        networks, statistics = torch.tensor(np.stack(logits, 1)), torch.tensor(data.colours[self._rows])
        votes = sum((vote.log_odds(statistics, len(schema.ids)) for vote in self._votes), 0 * networks[:, 0])
        self._answers = MemberLogits(networks[:, 0], networks[:, 1:], votes, data.truth[self._rows])

    def select(self, runs: Sequence[Self], decide: DecideSettings) -> Selection:
        """Choose on this run's choosing rows, and on what the other folds of its seed say of their scoring rows.

        A small study's choosing rows alone are too few to calibrate on.
        """
        answers = self._of(self.run.fold.choose)
        for other in runs:
            if other is not self and other.run.seed == self.run.seed:
                answers += other._standing_in(
                    self._assignments, np.setdiff1d(other.run.fold.score, self.run.fold.choose)
                )
        return self._select(answers, decide)

    def outcome(self, selection: Selection, decide: DecideSettings) -> Outcome:
        """The answers for the fold's scoring rows.

        With one fold, those are the rows that made the `selection`. They are then cross-fitted: each part of their
        subjects is answered by the weights, calibration and thresholds that the other parts choose.
        """
        rows, usable = self.run.fold.score, self._data.usable
        if not np.isin(rows, self.run.fold.choose).any():
            return selection.outcome(self._of(rows), rows, usable[rows])
        parts = np.unique(self._data.clusters[rows], return_inverse=True)[1] % CROSS_FITS
        outcomes = []
        for part in np.unique(parts):
            own, others = rows[parts == part], rows[parts != part]
            outcomes.append(self._select(self._of(others), decide).outcome(self._of(own), own, usable[own]))
        arrays = (np.concatenate([vars(each)[name] for each in outcomes]) for name in vars(outcomes[0]))
        original_order = np.argsort(np.argsort(parts, kind="stable"))
        return Outcome(*(array[original_order] for array in arrays))

    def _of(self, rows: np.ndarray) -> MemberLogits:
        """Photos without a tongue are left out."""
        return self._answers[np.searchsorted(self._rows, rows[self._data.usable[rows]])]

    def _standing_in(self, assignments: Sequence[Assignment], rows: np.ndarray) -> MemberLogits:
        """This run's answers, with specialists in the places of another run's, which may be for other groups."""
        answers = self._of(rows)
        if assignments == self._assignments:
            return answers
        best = answers.base.clone()
        for number, assignment in enumerate(self._assignments):
            best[:, assignment.answers] = answers.specialists[:, number, assignment.answers]
        return replace(answers, specialists=best[:, None].expand(-1, len(assignments), -1))

    def _select(self, answers: MemberLogits, decide: DecideSettings) -> Selection:
        selection = Selection(answers, self._alone, self._data.schema, decide)
        for number, assignment in enumerate(self._assignments):
            selection.try_specialist(number, assignment, self._force)
        selection.try_votes(self._votes)
        return selection


def load_specialists(folder: Path) -> Iterator[tuple[Assignment, MIRNet]]:
    """What the specialists stage trained for one run."""
    for number, values in enumerate(read_json(folder / ASSIGNMENTS)):
        yield Assignment.parse(values, folder / ASSIGNMENTS), on_device(MIRNet.load(folder / str(number)))


def save_selection(selection: Selection, trained: Path, folder: Path) -> None:
    """Write what `RunModel.load` reads beside the base model, with the chosen specialists from the `trained` folder."""
    write_json(folder / "run.json", selection.spec.model_dump(mode="json"))
    write_json(folder / "choice.json", {"specialists": list(selection.choices())})
    for place, number in enumerate(selection.best.members):
        shutil.copytree(trained / str(number), folder / f"specialist{place}", copy_function=shutil.copyfile)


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
