"""The report's names for things, the style that its figures share, and their rendering as SVG."""

import re
import textwrap
import warnings
from collections.abc import Callable, Sequence
from io import StringIO
from math import ceil

import numpy as np
import pandas as pd
from cycler import cycler
from jaxtyping import Float
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure

METRICS = {
    "macro_f1": ("Macro F1", "F1 averaged over labels: a rare sign counts as much as a common one"),
    "weighted_f1": ("Weighted F1", "F1 averaged over labels, weighted by how often each is true"),
    "micro_f1": ("Micro F1", "F1 of all findings taken together"),
    "example_f1": ("Example F1", "F1 of each photo's findings, averaged over photos"),
    "macro_precision": ("Macro precision", "the share of reported signs that are true, averaged over labels"),
    "macro_recall": ("Macro recall", "the share of true signs that are reported, averaged over labels"),
    "macro_pr_auc": ("Macro PR-AUC", "how well photos are ranked, whatever the threshold"),
}
COUNTS = {"tp": "True positives", "fp": "False positives", "fn": "False negatives", "tn": "True negatives"}
ACCURACY = {
    "roc_auc": "ROC-AUC",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "ppv": "PPV",
    "npv": "NPV",
    "kappa": "Kappa",
}
COLOUR_VOTE = "colour statistics"  # its name among a run's specialists
BASELINES = {"colour": "Colour alone", "commonest": "Commonest labels"}
EFFECTS = {"without_specialists": "Without specialists", "without_rules": "Without rules"}
STAGES = {"segmenter": "Segmenter", "pretrain": "Pretraining", "train": "Classifier", "specialists": "Specialists"}
MASK_METRICS = {
    "photos": "Photos",
    "refused": "Refused",
    "dice": "Dice",
    "dice_p5": "Dice, 5th percentile",
    "iou": "IoU",
    "hd95": "HD95",
    "tongue_lost": "Left outside the mask",
    "tongue_outside_box": "Left outside its box",
}

# Okabe and Ito's palette, which colour-blind readers can tell apart.
PALETTE = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]
GREY = "#8a8f98"

STYLE = {
    "svg.fonttype": "none",  # text stays text, so the reader's fonts draw the Chinese
    "svg.hashsalt": "mirnet",  # the same ids on every run
    "text.parse_math": False,  # a label's name may hold dollar signs
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Noto Sans CJK SC", "PingFang SC", "Microsoft YaHei"],
    "font.size": 8,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": cycler(linestyle=["-", "--", ":"]) * cycler(color=PALETTE),
    "lines.linewidth": 1.3,
    "lines.markersize": 3.5,
    "legend.frameon": False,
    "legend.fontsize": 8,
}


def run_name(run: str) -> str:
    return re.sub(r"fold(\d+)-seed(\S+)", r"Fold \1, seed \2", run)


def trait_name(trait: str) -> str:
    return trait.capitalize() if trait in ("sex", "age") else trait


def render(draw: Callable[[Figure], None], caveats: Sequence[str]) -> str:
    """Draw a figure as SVG. It carries its caveats, since it will be pasted elsewhere."""
    with style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")  # the font here only measures the text
        figure = Figure(dpi=72)
        FigureCanvasSVG(figure)  # or the text would be measured for a bitmap too
        draw(figure)
        box = figure.get_tightbbox()
        if caveats:
            lines = [line for caveat in caveats for line in textwrap.wrap(caveat, int(16 * box.width))]
            x, y = np.array([box.x0, box.y0 - 0.08]) / figure.get_size_inches()
            note = figure.text(x, y, "\n".join(lines), va="top", size=7, color="#9a3412")
            box = box.union([box, note.get_window_extent().transformed(figure.dpi_scale_trans.inverted())])
        svg = StringIO()
        figure.savefig(svg, format="svg", bbox_inches=box.padded(0.1), metadata={"Date": None})
    return svg.getvalue()


def single(figure: Figure, width: float, height: float, polar: bool = False) -> Axes:
    """One plot of this size in inches. Its labels go around it."""
    figure.set_size_inches(width, height)
    return figure.add_axes((0, 0, 1, 1), polar=polar)


def panels(figure: Figure, titles: Sequence[str], side: float, gap: tuple[float, float], across: int = 3) -> list[Axes]:
    """A square plot for each title, `gap` inches apart."""
    figure.set_size_inches(side, side)
    step = 1 + np.array(gap) / side
    across = ceil(len(titles) / ceil(len(titles) / across))
    plots = [figure.add_axes((n % across * step[0], -(n // across) * step[1], 1, 1)) for n in range(len(titles))]
    for plot, title in zip(plots, titles, strict=True):
        plot.set_title(title, y=1)  # a given height saves a search for it
    return plots


def forest(plot: Axes, rows: pd.DataFrame, names: str) -> None:
    """A forest plot of each row's `difference`, from `low` to `high`. `names` is the column that names the rows."""
    places = np.arange(len(rows))
    plot.axvline(0, color=GREY, linewidth=0.8)
    plot.hlines(places, rows["low"], rows["high"], PALETTE[0])
    plot.plot(rows["difference"], places, "o", color=PALETTE[0])
    plot.set_yticks(places, rows[names])
    plot.set_ylim(len(rows) - 0.4, -0.6)


def heat_map(plot: Axes, shades: Float[np.ndarray, "row column"], cells: Sequence[Sequence[str]]) -> None:
    """Shade cells from 0 to 1 and write in each. The first row is on top, and cell centres are whole numbers."""
    rows, columns = shades.shape
    edges = np.arange(columns + 1) - 0.5, np.arange(rows + 1) - 0.5
    plot.pcolormesh(*edges, shades, cmap="Blues", vmin=0, vmax=1.1, edgecolors="white", linewidth=1)
    for (row, column), shade in np.ndenumerate(shades):
        colour = "white" if shade > 0.65 else "black"
        plot.text(column, row, cells[row][column], ha="center", va="center", color=colour, in_layout=False)
    plot.invert_yaxis()
    plot.spines[:].set_visible(False)
    plot.tick_params(length=0)
