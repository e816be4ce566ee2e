"""The figures of a paper's page. Each draws the values of one table, with all models side by side."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from mirnet_core.report.style import GREY, METRICS, PALETTE, forest, heat_map, single
from mirnet_core.report.tables import show

COLOURS = (GREY, *PALETTE[::-1])  # the last models, which are the paper's own, get the strongest
MARKERS = "v^<>DPso"  # for print without colour
FIRST_LABELS = "Macro F1 of the first labels"
LEGEND = {"loc": "center left", "bbox_to_anchor": (1.02, 0.5)}


def radar(metrics: Sequence[str], values: pd.DataFrame, figure: Figure) -> None:
    plot = single(figure, 3.4, 3.4, polar=True)
    angles = np.linspace(0, 2 * np.pi, len(metrics) + 1)  # the first spoke comes again, to close each line
    plot.set(theta_offset=np.pi / 2, theta_direction=-1, ylim=(0, 1), yticks=[0.25, 0.5, 0.75, 1])
    plot.set_xticks(angles[:-1], [METRICS[key][0] for key in metrics])
    for text, sideways in zip(plot.get_xticklabels(), np.sin(angles), strict=False):
        text.set_horizontalalignment("center" if abs(sideways) < 0.1 else "left" if sideways > 0 else "right")
    plot.tick_params(axis="y", labelsize=6, labelcolor="#555555")
    plot.grid(alpha=0.4)
    for row, colour, marker in zip(values.to_dict("records"), COLOURS, MARKERS, strict=False):
        scores = [row[key] for key in (*metrics, metrics[0])]
        plot.plot(angles, scores, f"{marker}-", color=colour, label=row["model"], clip_on=False)
    plot.legend(loc="center left", bbox_to_anchor=(1.25, 0.5))


def bars(columns: Mapping[str, str], unit: str, values: pd.DataFrame, figure: Figure) -> None:
    """`columns` gives each cluster of bars its column and its name."""
    plot, step = single(figure, 4.2, len(columns) * (0.12 * len(values) + 0.15)), 0.85 / len(values)
    for rank, (row, colour) in enumerate(zip(values.to_dict("records"), COLOURS, strict=False)):
        means, sds = (np.array([row[key + end] for key in columns], float) for end in ("", "_sd"))
        places = np.arange(len(columns)) + step * (rank - (len(values) - 1) / 2)
        plot.barh(places, means, 0.9 * step, color=colour, label=row["model"])
        plot.hlines(places, means - sds, means + sds, "#444444", linewidth=0.7)
    plot.set_yticks(range(len(columns)), columns.values())
    plot.set(ylim=(len(columns) - 0.5, -0.5), xlim=(0, None), xlabel=f"{unit}, mean ± sd")
    plot.legend(**LEGEND)


def heat(models: list[str], values: pd.DataFrame, figure: Figure) -> None:
    scores = values[models].to_numpy(float)
    plot = single(figure, 0.55 * len(models), 0.22 * len(values))
    heat_map(plot, scores, [[show("{:.2f}", score) or "–" for score in row] for row in scores])
    plot.xaxis.tick_top()
    plot.set_xticks(range(len(models)), models, rotation=35, ha="left", rotation_mode="anchor")
    plot.set_yticks(range(len(values)), values["name"])
    plot.tick_params(length=0)


def differences(names: str, unit: str, values: pd.DataFrame, figure: Figure) -> None:
    """Each row's difference with its interval. `names` is the column that names the rows."""
    values = values[values["difference"].notna()]
    plot = single(figure, 3.6, 0.2 + 0.26 * len(values))
    forest(plot, values, names)
    plot.locator_params(axis="x", nbins=5)
    plot.set_xlabel(f"{unit}, with its 95% interval")


def curve(values: pd.DataFrame, figure: Figure) -> None:
    """The scores against the first column."""
    plot, counts = single(figure, 3.6, 2.4), values.iloc[:, 0]
    names = {key: METRICS[key][0] for key in ("weighted_f1", "macro_f1")} | {"first_f1": FIRST_LABELS}
    for key, colour, marker in zip(names, PALETTE, "os^", strict=False):
        if key in values:
            plot.plot(counts, values[key], f"{marker}-", color=colour, label=names[key])
            plot.vlines(counts, values[key] - values[f"{key}_sd"], values[key] + values[f"{key}_sd"], colour)
    plot.set(xticks=counts, xlabel=str(counts.name).replace("_", " "), ylabel="mean ± sd", ylim=(0, 1))
    plot.grid(alpha=0.3)
    plot.legend(**LEGEND)
