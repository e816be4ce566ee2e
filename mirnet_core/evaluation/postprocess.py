"""Post-processing: from logits to calibrated probabilities, thresholded labels and marks of uncertainty."""

from collections.abc import Sequence
from typing import Annotated, Literal, Self

import numpy as np
from jaxtyping import Bool, Float
from pydantic import Field, model_validator

from mirnet_core.evaluation.metrics import Decisions, PerLabel, Scores, ratio
from mirnet_core.labels.rules import decode
from mirnet_core.labels.schema import Schema
from mirnet_core.labels.table import UNKNOWN, YES, Truth
from mirnet_core.settings import Settings, Strict

# Platt scaling's prior is centred on changing nothing. Two sd reach the slope of 4 that the asymmetric
# loss can need, and the intercept of -5 that undoes a class weight of 150.
LOG_SLOPE_SD = 0.7
INTERCEPT_SD = 2.5
RIVAL_SLOPE_SD = 0.2  # of log slopes within an exclusive group, so that its rare label borrows from the others
MAX_LOGIT = 30.0

STUDY_GRID = np.arange(35, 56) / 100  # the thresholds that the ablation study tries
WIDE_GRID = np.arange(10, 91) / 100  # any lower, and a rare label with no signal would be given to every photo
BLUR = 0.15  # in log odds: a photo near a threshold counts on both sides, which steadies the choice
SWEEPS = 2
TIE = 1e-4  # in F1. Where no photo lies near a threshold, a smaller gain would push it to an end of the grid

NEVER = 2.0  # a cutoff that no confidence reaches


class DecideSettings(Settings):
    """From a classifier's scores to probabilities and labels, fitted on validation photos."""

    section = "decide"

    calibrate: bool = Field(True, description="make probabilities mean what they say")
    thresholds: Literal["expected", "search", "half"] = Field(
        "expected", description="expected (best expected F1), search (best F1 seen in .35-.55) or half"
    )
    rules: bool = Field(True, description="decode to the best label set that keeps every rule")
    error_rate: float = Field(
        0.05, gt=0, le=1, description="mark a group uncertain until only this share of its other answers is wrong"
    )


class PostProcessor(Strict):
    """One run's calibration (Platt scaling), thresholds and marks of uncertainty.

    It takes logits shaped (photo, label), and holds a value per label in the schema's order.
    """

    slopes: tuple[Annotated[float, Field(gt=0)], ...]
    intercepts: tuple[float, ...]
    sum_to_one: tuple[tuple[int, ...], ...]  # the columns of each calibrated exclusive group
    thresholds: tuple[Annotated[float, Field(gt=0, lt=1)], ...]
    rules: bool
    error_rate: float = Field(gt=0, le=1)
    cutoffs: tuple[float, ...]  # for each group, the confidence below which it is uncertain

    @model_validator(mode="after")
    def _check_sizes(self) -> Self:
        labels = range(len(self.thresholds))
        columns = [column for group in self.sum_to_one for column in group]
        if not len(self.slopes) == len(self.intercepts) == len(labels) or not set(columns) <= set(labels):
            raise ValueError("the calibration and the thresholds describe different labels.")
        return self

    @classmethod
    def fit(cls, logits: Scores, truth: Truth, schema: Schema, settings: DecideSettings) -> Self:
        exclusive = schema.exclusive_columns
        slopes, intercepts = fit_platt(logits, truth, exclusive)
        beliefs = calibrated(logits, slopes, intercepts, exclusive)
        if not settings.calibrate:
            slopes, intercepts = np.ones_like(slopes), np.zeros_like(intercepts)
        sum_to_one = exclusive if settings.calibrate else []
        probabilities = calibrated(logits, slopes, intercepts, sum_to_one)

        rivals = exclusive if settings.rules else []
        thresholds = {
            "expected": lambda: expected_thresholds(probabilities, beliefs, rivals),
            "search": lambda: searched_thresholds(probabilities, truth, rivals),
            "half": lambda: np.full(len(slopes), 0.5),
        }[settings.thresholds]()
        postprocessor = cls(
            slopes=slopes.tolist(),
            intercepts=intercepts.tolist(),
            sum_to_one=sum_to_one,
            thresholds=thresholds.tolist(),
            rules=settings.rules,
            error_rate=settings.error_rate,
            cutoffs=(),
        )

        decisions = postprocessor.decide(probabilities, schema)
        chances, (checked, wrong) = confidence(probabilities, decisions, schema), marked(truth, decisions, schema)
        cutoffs = tuple(
            lowest_cutoff(chances[rows, group], wrong[rows, group], settings.error_rate)
            for group, rows in enumerate(checked.T)
        )
        return postprocessor.model_copy(update={"cutoffs": cutoffs})

    @classmethod
    def merged(cls, postprocessors: Sequence[Self]) -> Self:
        """Decides on the mean of the runs' probabilities, which are calibrated already."""
        first = postprocessors[0]
        return cls(
            slopes=[1] * len(first.slopes),
            intercepts=[0] * len(first.slopes),
            sum_to_one=(),
            thresholds=np.mean([postprocessor.thresholds for postprocessor in postprocessors], 0).tolist(),
            rules=first.rules,
            error_rate=first.error_rate,
            cutoffs=np.median(
                [postprocessor.cutoffs for postprocessor in postprocessors], 0
            ).tolist(),  # one run's may be out of reach
        )

    def probabilities(self, logits: Scores) -> Scores:
        return calibrated(logits, np.array(self.slopes), np.array(self.intercepts), self.sum_to_one)

    def above_threshold(self, probabilities: Scores) -> Decisions:
        return probabilities > np.array(self.thresholds)

    def decide(self, probabilities: Scores, schema: Schema) -> Decisions:
        if not self.rules:
            return self.above_threshold(probabilities)
        return decode(log_odds(probabilities) - log_odds(np.array(self.thresholds)), schema)

    def uncertain(self, probabilities: Scores, schema: Schema) -> Bool[np.ndarray, "photo group"]:
        """The groups, in the schema's order, whose answer is too doubtful for the error rate."""
        return confidence(probabilities, self.decide(probabilities, schema), schema) < np.array(self.cutoffs)


def fit_platt(logits: Scores, truth: Truth, sum_to_one: Sequence[Sequence[int]] = ()) -> tuple[PerLabel, PerLabel]:
    """Platt scaling: each label's most probable slope and intercept, under a prior for labels with few positives.

    Slopes are positive, so photos keep their order.
    """
    from scipy.optimize import minimize  # slow to import, and prediction does not need it

    logits = _bounded(logits)
    prior_sd = np.repeat([LOG_SLOPE_SD, INTERCEPT_SD], logits.shape[1])

    def loss_and_gradient(flat: Float[np.ndarray, " parameter"]) -> tuple[float, np.ndarray]:
        log_slopes, intercepts = flat.reshape(2, -1)
        scaled = np.exp(log_slopes) * logits
        loss, gradient = _log_loss(scaled + intercepts, truth, sum_to_one)
        apart = np.zeros_like(log_slopes)
        for columns in map(list, sum_to_one):
            apart[columns] = (log_slopes[columns] - log_slopes[columns].mean()) / RIVAL_SLOPE_SD
        loss += (((flat / prior_sd) ** 2).sum() + (apart**2).sum()) / 2
        by_slope = (gradient * scaled).sum(0) + apart / RIVAL_SLOPE_SD
        return loss, np.concatenate([by_slope, gradient.sum(0)]) + flat / prior_sd**2

    bounds = [(-8 * sd, 8 * sd) for sd in prior_sd]
    best = minimize(loss_and_gradient, np.zeros_like(prior_sd), jac=True, method="L-BFGS-B", bounds=bounds)
    log_slopes, intercepts = best.x.reshape(2, -1)
    return np.exp(log_slopes), intercepts


def calibrated(logits: Scores, slopes: PerLabel, intercepts: PerLabel, sum_to_one: Sequence[Sequence[int]]) -> Scores:
    """sigmoid(slope · logit + intercept), with each group of columns in `sum_to_one` then scaled to sum to 1."""
    probabilities = _sigmoid(slopes * _bounded(logits) + intercepts)
    for columns in sum_to_one:
        probabilities[:, columns] /= probabilities[:, columns].sum(1, keepdims=True)
    return probabilities


def expected_thresholds(probabilities: Scores, beliefs: Scores, rivals: Sequence[list[int]]) -> PerLabel:
    """The thresholds with the best expected macro F1.

    They are scored against calibrated `beliefs`, so that a few lucky positives cannot move them. In a group of
    `rivals`, the label furthest above its threshold wins.
    """
    return _ascend(log_odds(probabilities), beliefs, np.ones(beliefs.shape, bool), rivals, WIDE_GRID, BLUR)


def searched_thresholds(probabilities: Scores, truth: Truth, rivals: Sequence[list[int]]) -> PerLabel:
    """The ablation study's search: score each threshold against the labels themselves."""
    return _ascend(log_odds(probabilities), 1.0 * (truth == YES), truth != UNKNOWN, rivals, STUDY_GRID, 1e-6)


def confidence(probabilities: Scores, decisions: Decisions, schema: Schema) -> Float[np.ndarray, "photo group"]:
    """The chance that each group's answer is right. Outside exclusive groups, labels are taken as independent."""
    agreeing = np.where(decisions, probabilities, 1 - probabilities)
    chances = np.empty((len(decisions), len(schema.groups)))
    for number, (key, columns) in enumerate(schema.columns.items()):
        if schema.groups[key].exclusive:
            said = decisions[:, columns]
            chances[:, number] = (said * probabilities[:, columns]).sum(1) * (said.sum(1) == 1)
        else:
            chances[:, number] = agreeing[:, columns].prod(1)
    return chances


def marked(truth: Truth, decisions: Decisions, schema: Schema) -> Bool[np.ndarray, "2 photo group"]:
    """Whether each group's answer can be checked, and whether it is wrong, as it is if any known label is."""
    known = truth != UNKNOWN
    cells = np.stack([known, known & (decisions != (truth == YES))])
    return np.stack([cells[..., columns].any(-1) for columns in schema.columns.values()], -1)


def lowest_cutoff(chances: Float[np.ndarray, " photo"], wrong: Bool[np.ndarray, " photo"], error_rate: float) -> float:
    """The lowest confidence from which answers keep to `error_rate`, even if one more photo were to come out wrong.

    That photo offsets the luck of picking the best of many cutoffs, and stops a handful of photos from earning trust.
    """
    order = np.argsort(-chances, kind="stable")
    descending = chances[order]
    rates = (wrong[order].cumsum() + 1) / (np.arange(1, len(order) + 1) + 1)
    last_of_its_value = np.diff(descending, append=-1) < 0
    return float(descending[last_of_its_value & (rates <= error_rate)].min(initial=NEVER))


def log_odds(probabilities: np.ndarray) -> np.ndarray:
    bounded = np.clip(probabilities.astype(np.float64), 1e-12, 1 - 1e-12)
    return np.log(bounded) - np.log1p(-bounded)


def _log_loss(z: Scores, truth: Truth, sum_to_one: Sequence[Sequence[int]]) -> tuple[float, Scores]:
    """The loss of what `calibrated` returns, and its gradient.

    A group is scored after its scaling to 1. Fitted label by label, it would come out too timid.
    """
    known, yes = truth != UNKNOWN, truth == YES
    losses, gradient = known * (np.logaddexp(0, z) - yes * z), known * (_sigmoid(z) - yes)
    for columns in sum_to_one:
        possible = np.where(yes[:, columns].any(1, keepdims=True), yes[:, columns], ~known[:, columns])
        possible |= ~possible.any(1, keepdims=True)  # a row of noes breaks the rule, and teaches nothing
        p = _sigmoid(z[:, columns])
        total, right = p.sum(1, keepdims=True), (p * possible).sum(1, keepdims=True)
        losses[:, columns] = (np.log(total) - np.log(right)) / len(columns)
        gradient[:, columns] = p * (1 - p) * (1 / total - possible / right)
    return losses.sum(), gradient


def _ascend(
    scores: Scores, target: Scores, known: np.ndarray, rivals: Sequence[list[int]], grid: np.ndarray, blur: float
) -> PerLabel:
    """Move one threshold at a time, the rarest label's first. A tie goes to the value nearest to one half.

    Only differences matter among rivals. The first sweep treats each label alone, so that thresholds stay of use alone.
    """
    grid = grid[np.argsort(np.abs(grid - 0.5), kind="stable")]
    thresholds = np.full(scores.shape[1], 0.5)
    rarest_first = np.argsort(target.sum(0), kind="stable").tolist()
    group_of = {label: group for group in rivals for label in group}
    steps = [(label, [label]) for label in rarest_first]
    steps += SWEEPS * [(label, group_of[label]) for label in rarest_first if label in group_of]
    for label, columns in steps:
        margins = (scores[:, columns] - log_odds(thresholds[columns])) / blur
        others = np.not_equal(columns, label)
        # The label competes with its best rival, or with "no". The rivals share the photos that it loses.
        to_beat = np.logaddexp.reduce(margins[:, others], axis=1) if others.any() else np.zeros(len(scores))
        shares = np.exp(np.where(others, margins, -np.inf) - to_beat[:, None])
        wins = (1 + np.tanh(((scores[:, label] - log_odds(grid)[:, None]) / blur - to_beat) / 2)) / 2  # [trial, photo]
        hits, said = (
            wins @ (counted * ~others) + (1 - wins) @ (counted * shares)
            for counted in (target[:, columns], known[:, columns])
        )
        f1 = np.nansum(ratio(2 * hits, said + target[:, columns].sum(0)), 1)
        thresholds[label] = grid[np.argmax(f1 >= f1.max() - TIE)]
    return thresholds


def _bounded(logits: Scores) -> Scores:
    return np.clip(logits.astype(np.float64), -MAX_LOGIT, MAX_LOGIT)


def _sigmoid(z: np.ndarray) -> np.ndarray:
    """Never exactly 0, so that a group's probabilities can always be scaled to sum to 1."""
    return 1 / (1 + np.exp(-np.maximum(z, -500)))
