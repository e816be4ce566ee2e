"""Figures with a panel for each label group, drawn from the held-out photos."""

from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mirnet_core.evaluation.metrics import confusion, precision_recall, ratio
from mirnet_core.evaluation.reliability import bin_totals
from mirnet_core.labels.table import YES
from mirnet_core.report.drawing import GREY, heat_map, panels
from mirnet_core.report.study import Study

FEWEST_IN_BIN = 5
LEGEND_LINE = 0.15  # inches


def pr_curves(figure: Figure, study: Study) -> None:
    truth, probabilities = study.held_out.truth, study.held_out.outcome.probabilities

    def curve(label: int) -> tuple[np.ndarray, np.ndarray]:
        precision, recall = precision_recall(truth[:, label], probabilities[:, label], np.ones(len(truth)))
        return np.r_[0, recall], np.r_[precision[0], precision]

    _curves(figure, study, curve, ("recall", "precision"), drawstyle="steps-pre")


def reliability(figure: Figure, study: Study) -> None:
    answered = study.held_out.where(study.held_out.outcome.answered)
    photos, expected, true = bin_totals(answered.truth, answered.outcome.probabilities)

    def curve(label: int) -> tuple[np.ndarray, np.ndarray]:
        shown = label, photos[label] >= FEWEST_IN_BIN
        return expected[shown] / photos[shown], true[shown] / photos[shown]

    for plot in _curves(figure, study, curve, ("probability given", "share that is true"), marker="o"):
        plot.plot([0, 1], [0, 1], ":", color=GREY, zorder=0)


def confusions(figure: Figure, study: Study) -> None:
    groups = [key for key, group in study.schema.groups.items() if group.exclusive]
    side = max(1.3, 0.36 * (1 + max(len(study.schema.columns[key]) for key in groups)))
    room = 0.075 * max(len(study.label_names[label]) for key in groups for label in study.schema.columns[key])
    plots = panels(figure, [study.group_names[key] for key in groups], side, (room + 0.3, 0.6 * room + 0.7))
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


def _curves(
    figure: Figure,
    study: Study,
    curve: Callable[[int], tuple[np.ndarray, np.ndarray]],
    axes: tuple[str, str],
    **look: str,
) -> list[Axes]:
    """A line for each label that has a positive, in its group's panel, above a legend."""
    positive = (study.held_out.truth == YES).any(0)
    groups = {key: [label for label in columns if positive[label]] for key, columns in study.schema.columns.items()}
    groups = {key: labels for key, labels in groups.items() if labels}
    gap = 0.7, 0.85 + LEGEND_LINE * max(map(len, groups.values()))
    plots = panels(figure, [study.group_names[key] for key in groups], 1.6, gap, across=4)
    for plot, labels in zip(plots, groups.values(), strict=True):
        lines = [plot.plot(*curve(label), **look)[0] for label in labels]
        plot.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03), xticks=[0, 0.5, 1], yticks=[0, 0.5, 1])
        plot.set(xlabel=axes[0], ylabel=axes[1])
        names = [study.label_names[label] for label in labels]
        plot.legend(lines, names, loc="upper left", bbox_to_anchor=(-0.1, -0.24))
    return plots
