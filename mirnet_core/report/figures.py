"""The report's figures: a panel of test results for each label group, and what was learnt in training."""

from collections.abc import Callable
from functools import partial
from unicodedata import east_asian_width

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from mirnet_core.evaluation.clinical import roc_curve
from mirnet_core.evaluation.metrics import bin_totals, confusion, precision_recall, ratio
from mirnet_core.labels.table import NO, YES
from mirnet_core.report.participants import draw_flow
from mirnet_core.report.study import Batch, Study
from mirnet_core.report.style import GREY, PALETTE, STAGES, heat_map, panels, render, run_name, single

FEWEST_IN_BIN = 5
LEGEND_LINE = 0.17  # inches
MOST_CONFUSED = 30  # a larger group's matrix would be unreadable
MOST_NAMED = 4  # training curves in a panel

Drawings = dict[str, tuple[Callable[..., None], object]]  # by file stem: how to draw it, and whether it has any data


def draw_figures(study: Study) -> dict[str, str]:
    """Each figure's SVG text, by file stem. A figure with nothing to show is left out."""
    drawings: Drawings = {
        "flow": (draw_flow, True),
        "label_graph": (_label_graph, "graph.percentile" in study.settings and study.graph.edges.any()),
        "training": (_training_curves, study.curves),
    }
    return _draw(study, drawings, bool(study.synthetic_sources))


def draw_batch_figures(batch: Batch) -> dict[str, str]:
    return _draw(batch, {}, batch.card["synthetic"])


def _draw(study: Study | Batch, further: Drawings, synthetic: bool) -> dict[str, str]:
    """Draw the figures that need nothing but answers and labels, and the `further` ones."""
    scored = (study.held_out.truth == YES).any()
    drawings = further | {
        "roc": (_roc_curves, study.ranked and _two_sided(study).any()),
        "precision_recall": (_pr_curves, study.ranked and scored),
        "reliability": (_reliability, study.ranked and scored),
        "confusion": (_confusions, scored and _confusable(study)),
    }
    caveats = ["Synthetic data: no evidence of accuracy."] if synthetic else []
    return {name: render(partial(draw, study=study), caveats) for name, (draw, wanted) in drawings.items() if wanted}


def _pr_curves(figure: Figure, study: Study | Batch) -> None:
    truth, probabilities = study.held_out.truth, study.held_out.outcome.probabilities

    def draw(plot: Axes, label: int) -> Line2D:
        precision, recall = precision_recall(truth[:, label], probabilities[:, label], np.ones(len(truth)))
        return plot.plot(np.r_[0, recall], np.r_[precision[0], precision], drawstyle="steps-pre")[0]

    _curves(figure, study, draw, ("recall", "precision"))


def _roc_curves(figure: Figure, study: Study | Batch) -> None:
    truth, outcome = study.held_out.truth, study.held_out.outcome

    def draw(plot: Axes, label: int) -> Line2D:
        (line,) = plot.plot(*roc_curve(truth[:, label], outcome.probabilities[:, label], np.ones(len(truth))))
        point = [outcome.decisions[truth[:, label] == side, label].mean() for side in (NO, YES)]
        plot.plot(*point, "o", color=line.get_color(), markeredgecolor="white", markersize=5, zorder=3)
        return line

    for plot in _curves(figure, study, draw, ("1 − specificity", "sensitivity"), _two_sided(study)):
        plot.plot([0, 1], [0, 1], ":", color=GREY, zorder=0)


def _two_sided(study: Study | Batch) -> np.ndarray:
    """The labels that have both a positive and a negative."""
    return np.asarray((study.held_out.truth == YES).any(0) & (study.held_out.truth == NO).any(0))


def _reliability(figure: Figure, study: Study | Batch) -> None:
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


def _confusions(figure: Figure, study: Study | Batch) -> None:
    groups = _confusable(study)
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


def _label_graph(figure: Figure, study: Study) -> None:
    """Labels on a circle, a colour to a group. A node's area is its prevalence; an edge's width, its count."""
    graph, groups = study.graph, study.schema.columns.values()
    angles = np.pi / 2 - 2 * np.pi * (np.arange(len(study.schema.ids)) + 0.5) / len(study.schema.ids)
    places = np.stack([np.cos(angles), np.sin(angles)], 1)
    side = max(3.4, 0.1 * len(places))
    plot = single(figure, side, side)
    plot.set(xlim=(-1.1, 1.1), ylim=(-1.1, 1.1))
    plot.set_axis_off()

    pairs = np.argwhere(np.triu(graph.edges))
    yes = (study.fit_truth[study.folds[0].train] == YES).astype(int)
    counts = (yes.T @ yes)[*pairs.T]  # the graph's own counts give each related pair the highest
    strength = counts / counts.max(initial=1)
    related = study.schema.positions(study.schema.rules.related) if study.settings.get("graph.edits") else []
    dashes = ["--" if (a, b) in related or (b, a) in related else "-" for a, b in pairs.tolist()]
    lines = LineCollection(list(places[pairs]), linewidths=0.3 + 3 * strength, colors="#3d444d", linestyles=dashes)
    lines.set_alpha(np.where(np.array(dashes) == "--", 0.8, 0.08 + 0.6 * strength).tolist())
    plot.add_collection(lines)
    colours = [PALETTE[number % len(PALETTE)] for number, columns in enumerate(groups) for _ in columns]
    plot.scatter(places[:, 0], places[:, 1], 20 + 200 * graph.prevalence, c=colours, edgecolors="white", zorder=3)
    for name, (x, y), angle in zip(study.full_names.values(), 1.1 * places, np.degrees(angles), strict=True):
        # Halfway between level and radial: neighbours at the poles stay apart, and the figure stays low.
        turn, side_of_text = (angle / 2, "left") if x >= 0 else ((angle + 180) / 2, "right")
        plot.text(x, y, name, rotation=turn, rotation_mode="anchor", ha=side_of_text, va="center", size=7)


def _training_curves(figure: Figure, study: Study) -> None:
    shown = [
        (title, study.curves[stage], column)
        for stage, title in STAGES.items()
        if stage in study.curves
        for column in ("loss", "validation")
        if study.curves[stage][column].notna().any()
    ]
    plots = panels(figure, [title for title, _, _ in shown], 1.5, (0.8, 0.8), across=4)
    for plot, (_, curves, column) in zip(plots, shown, strict=True):
        models = curves.dropna(subset=column).groupby("model", sort=False)
        lines = {name: plot.plot(curve["epoch"], curve[column], marker=".")[0] for name, curve in models}
        if 1 < len(lines) <= MOST_NAMED:
            plot.legend(lines.values(), [run_name(str(name)) for name in lines], fontsize=5.5, handlelength=1)
        plot.set(xlabel="epoch", ylabel="training loss" if column == "loss" else "validation score")
        plot.xaxis.set_major_locator(MaxNLocator(3, integer=True, min_n_ticks=1))
        plot.yaxis.set_major_locator(MaxNLocator(3))


def _inches(name: str) -> float:
    """About how wide a legend draws the name. A Chinese character takes the room of two letters."""
    return 0.064 * sum(1 + (east_asian_width(character) == "W") for character in name)


def _confusable(study: Study | Batch) -> list[str]:
    return [key for key, group in study.schema.groups.items() if group.exclusive and len(group.labels) <= MOST_CONFUSED]


def _curves(
    figure: Figure,
    study: Study | Batch,
    draw: Callable[[Axes, int], Line2D],
    axes: tuple[str, str],
    shown: np.ndarray | None = None,
) -> list[Axes]:
    """A line for each label that is `shown`, or else has a positive, in its group's panel, above a legend."""
    shown = (study.held_out.truth == YES).any(0) if shown is None else shown
    groups = {key: [label for label in columns if shown[label]] for key, columns in study.schema.columns.items()}
    groups = {key: labels for key, labels in groups.items() if labels}
    longest = max(_inches(study.label_names[label]) for labels in groups.values() for label in labels)
    gap = max(0.7, longest - 1), 0.85 + LEGEND_LINE * max(map(len, groups.values()))
    plots = panels(figure, [study.group_names[key] for key in groups], 1.6, gap, across=4)
    for plot, labels in zip(plots, groups.values(), strict=True):
        lines = [draw(plot, label) for label in labels]
        plot.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03), xticks=[0, 0.5, 1], yticks=[0, 0.5, 1])
        plot.set(xlabel=axes[0], ylabel=axes[1])
        names = [study.label_names[label] for label in labels]
        plot.legend(lines, names, loc="upper left", bbox_to_anchor=(-0.1, -0.24))
    return plots
