"""Figures of what was learnt from the training photos."""

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from mirnet_core.report.drawing import PALETTE, panels, single
from mirnet_core.report.study import Study
from mirnet_core.report.terms import STAGES

MOST_NAMED = 4  # lines in a panel


def label_graph(figure: Figure, study: Study) -> None:
    """Labels on a circle, a colour to a group. A node's area is its prevalence; an edge's width, its count."""
    graph, groups = study.graph, study.schema.columns.values()
    angles = np.pi / 2 - 2 * np.pi * (np.arange(len(study.schema.ids)) + 0.5) / len(study.schema.ids)
    places = np.stack([np.cos(angles), np.sin(angles)], 1)
    side = max(3.4, 0.1 * len(places))
    plot = single(figure, side, side)
    plot.set(xlim=(-1.1, 1.1), ylim=(-1.1, 1.1))
    plot.set_axis_off()

    pairs = np.argwhere(np.triu(graph.edges))
    strength = graph.confidence[*pairs.T]
    lines = LineCollection(list(places[pairs]), linewidths=0.3 + 3 * strength, colors="#3d444d")
    lines.set_alpha(0.08 + 0.6 * strength)
    plot.add_collection(lines)
    colours = [PALETTE[number % len(PALETTE)] for number, columns in enumerate(groups) for _ in columns]
    plot.scatter(places[:, 0], places[:, 1], 20 + 200 * graph.prevalence, c=colours, edgecolors="white", zorder=3)
    for name, (x, y), angle in zip(study.full_names.values(), 1.1 * places, np.degrees(angles), strict=True):
        # Halfway between level and radial: neighbours at the poles stay apart, and the figure stays low.
        turn, side_of_text = (angle / 2, "left") if x >= 0 else ((angle + 180) / 2, "right")
        plot.text(x, y, name, rotation=turn, rotation_mode="anchor", ha=side_of_text, va="center", size=7)


def training_curves(figure: Figure, study: Study) -> None:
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
            plot.legend(lines.values(), lines, fontsize=5.5, handlelength=1)
        plot.set(xlabel="epoch", ylabel="training loss" if column == "loss" else "validation score")
        plot.xaxis.set_major_locator(MaxNLocator(3, integer=True, min_n_ticks=1))
        plot.yaxis.set_major_locator(MaxNLocator(3))
