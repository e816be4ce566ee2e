"""Figures with a panel for each label group, drawn from the held-out photos."""

from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from mirnet_core.evaluation.metrics import confusion, precision_recall, ratio
from mirnet_core.evaluation.reliability import bin_totals
from mirnet_core.labels.table import YES
from mirnet_core.report.drawing import GREY, heat_map, panels
from mirnet_core.report.study import Study

FEWEST_IN_BIN = 5
LEGEND_LINE = 0.17  # inches
MOST_CONFUSED = 30  # a larger group's matrix would be unreadable


def pr_curves(figure: Figure, study: Study) -> None:
    truth, probabilities = study.held_out.truth, study.held_out.outcome.probabilities

    def draw(plot: Axes, label: int) -> Line2D:
        precision, recall = precision_recall(truth[:, label], probabilities[:, label], np.ones(len(truth)))
        return plot.plot(np.r_[0, recall], np.r_[precision[0], precision], drawstyle="steps-pre")[0]

    _curves(figure, study, draw, ("recall", "precision"))


def reliability(figure: Figure, study: Study) -> None:
    answered = study.held_out.where(study.held_out.outcome.answered)
    photos, expected, true = bin_totals(answered.truth, answered.outcome.probabilities)

    def draw(plot: Axes, label: int) -> Line2D:
        shown = label, photos[label] >= FEWEST_IN_BIN
        given, found = expected[shown] / photos[shown], true[shown] / photos[shown]
        (line,) = plot.plot(given, found, "o-", linewidth=0.5, markersize=2)
        areas = 110 * photos[shown] / max(len(answered), 1)
        plot.scatter(given, found, 5 + areas, line.get_color(), alpha=0.7, linewidths=0, clip_on=False)
        return line

    for plot in _curves(figure, study, draw, ("probability given", "share that is true")):
        plot.plot([0, 1], [0, 1], ":", color=GREY, zorder=0)


def confusable(study: Study) -> list[str]:
    return [key for key, group in study.schema.groups.items() if group.exclusive and len(group.labels) <= MOST_CONFUSED]


def confusions(figure: Figure, study: Study) -> None:
    groups = confusable(study)
    side = max(1.3, 0.36 * (1 + max(len(study.schema.columns[key]) for key in groups)))
    room = 0.075 * max(len(study.label_names[label]) for key in groups for label in study.schema.columns[key])
    plots = panels(figure, [study.group_names[key] for key in groups], side, (room + 0.5, 0.6 * room + 0.85))
    for plot, key in zip(plots, groups, strict=True):
        columns = study.schema.columns[key]
        names = [study.label_names[label] for label in columns]
        counts = confusion(study.held_out.truth[:, columns], study.held_out.outcome.decisions[:, columns])
        if not counts[:, -1].any():
            counts = counts[:, :-1]
        heat_map(plot, ratio(counts, counts.sum(1, keepdims=True)), counts.astype(str).tolist())
        said = [*names, "no single answer"][: counts.shape[1]]
        plot.set_xticks(range(len(said)), said, rotation=35, ha="right", rotation_mode="anchor", size=7)
        plot.set_yticks(range(len(names)), names, size=7)
        plot.set(xlabel="model's answer", ylabel="label table")


def _curves(figure: Figure, study: Study, draw: Callable[[Axes, int], Line2D], axes: tuple[str, str]) -> list[Axes]:
    """A line for each label that has a positive, in its group's panel, above a legend."""
    positive = (study.held_out.truth == YES).any(0)
    groups = {key: [label for label in columns if positive[label]] for key, columns in study.schema.columns.items()}
    groups = {key: labels for key, labels in groups.items() if labels}
    gap = 0.7, 0.85 + LEGEND_LINE * max(map(len, groups.values()))
    plots = panels(figure, [study.group_names[key] for key in groups], 1.6, gap, across=4)
    for plot, labels in zip(plots, groups.values(), strict=True):
        lines = [draw(plot, label) for label in labels]
        plot.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03), xticks=[0, 0.5, 1], yticks=[0, 0.5, 1])
        plot.set(xlabel=axes[0], ylabel=axes[1])
        names = [study.label_names[label] for label in labels]
        plot.legend(lines, names, loc="upper left", bbox_to_anchor=(-0.1, -0.24))
    return plots
