"""Which photos went where: the flow diagram, and the characteristics of each set (Table 1)."""

import textwrap
from dataclasses import dataclass

import numpy as np
import pandas as pd
from jaxtyping import Bool
from matplotlib.figure import Figure

from mirnet_core.evaluation.cohort import OTHER, categories, traits
from mirnet_core.labels.table import UNKNOWN, YES, Truth
from mirnet_core.report.document import NOTHING, Cell, Table, count
from mirnet_core.report.study import Study
from mirnet_core.report.style import GREY, single, trait_name

BOX = 1.65  # inches from one box of the last row to the next


@dataclass(frozen=True)
class Split:
    """The photos of one column of Table 1."""

    name: str
    records: pd.DataFrame
    truth: Truth
    answered: Bool[np.ndarray, " photo"]


def splits(study: Study) -> list[Split]:
    """The columns of Table 1. With several folds, the training and validation photos are one set."""
    first = study.folds[0]
    parts = {"Training": first.train, "Validation": first.score}
    if len(study.folds) > 1:
        parts = {"Cross-validation": np.unique(np.concatenate([first.train, first.choose, first.score]))}
    tested = {"Test": study.held_out} | {f"External: {name}": part for name, part in study.external.items()}
    return [
        *(Split(name, study.fit_records.iloc[at], study.fit_truth[at], study.usable[at]) for name, at in parts.items()),
        *(Split(name, part.records, part.truth, part.outcome.answered) for name, part in tested.items()),
    ]


def characteristics(study: Study) -> Table:
    sets = splits(study)
    table = Table(["Characteristic", *(each.name for each in sets)])
    table.row("Photos", *(count(len(each.truth)) for each in sets))
    table.row("Subjects", *(count(each.records["cluster"].nunique()) for each in sets))
    if study.target:
        table.row(f"No {study.target} found", *(_share((~each.answered).sum(), len(each.truth)) for each in sets))

    membership = np.repeat(np.arange(len(sets)), [len(each.truth) for each in sets])
    for trait, values in traits(pd.concat([each.records for each in sets], ignore_index=True)).items():
        name, parts = trait_name(str(trait)), [values[membership == number] for number in range(len(sets))]
        if values.isna().all():
            continue
        if values.dtype != object:
            table.row(Cell(name, note="median and quartiles"), *map(_median, parts), group=True)
        else:
            table.row(name, group=True)
            levels = categories(values.mask([study.is_rare(str(trait), value) for value in values], OTHER))
            for level in levels.categories:
                cells = (_share((levels[part.index] == level).sum(), len(part)) for part in parts)
                table.row(Cell(level, f"{name}: {level}"), *cells)
            if levels.categories.empty:
                table.row(Cell("different values", f"{name}: different values"), *(count(x.nunique()) for x in parts))
        if values.isna().any():
            table.row(Cell("not given", f"{name}: not given"), *(_share(x.isna().sum(), len(x)) for x in parts))

    for key, columns in study.schema.columns.items():
        table.row(study.group_names[key], group=True)
        for at in columns:
            cells = (_share((each.truth[:, at] == YES).sum(), (each.truth[:, at] != UNKNOWN).sum()) for each in sets)
            table.row(Cell(study.label_names[at], study.full_names[study.schema.ids[at]]), *cells)
    return table


def draw_flow(figure: Figure, study: Study) -> None:
    """From the files that were found, past each exclusion, to the photos that fit and test the model."""
    sources, sets = study.audit["sources"], splits(study)
    read = sum(source["photos"] for source in sources.values())
    kept = len(study.fit_truth) + len(study.test)
    unreadable = sum(problem["kind"] == "unreadable" for problem in study.audit["problems"])
    leaves = [
        f"{each.name}\n{len(each.truth):,} photos\n{each.records['cluster'].nunique():,} subjects"
        + (f"\n{(~each.answered).sum():,} with no {study.target} found" if study.target else "")
        for each in sets
    ]
    if unlabelled := int((study.fit_truth == UNKNOWN).all(1).sum()):
        leaves.insert(0, f"Fitted without labels\n{unlabelled:,} photos")
    width = max(3, len(leaves)) * BOX
    plot, middle = single(figure, width, 3.3), width / 2
    plot.set(xlim=(0, width), ylim=(3.3, 0))
    plot.set_axis_off()

    def box(x: float, y: float, text: str, letters: int, colour: str = "#edf5fa", **place: str) -> None:
        lines = "\n".join(part for line in text.splitlines() for part in textwrap.wrap(line, letters))
        frame = {"boxstyle": "round,pad=0.5", "facecolor": colour, "edgecolor": GREY}
        plot.text(x, y, lines, {"ha": "center", "va": "center"} | place, bbox=frame, zorder=4)

    def arrow(start: tuple[float, float], end: tuple[float, float]) -> None:
        plot.annotate("", end, start, arrowprops={"arrowstyle": "-|>", "color": "#3d444d", "shrinkA": 0})

    box(middle, 0.2, f"{read + unreadable:,} photos found\nin {len(sources)} source{'s' * (len(sources) > 1)}", 40)
    arrow((middle, 0.2), (middle, 1.42))
    arrow((middle, 0.9), (middle + 0.45, 0.9))
    excluded = f"Excluded\n{unreadable:,} unreadable\n{read - kept:,} linked to a test photo"
    box(middle + 0.5, 0.9, excluded, 32, "#fdf6e3", ha="left")
    box(middle, 1.55, f"{kept:,} photos included", 40)
    places = middle + BOX * (np.arange(len(leaves)) - (len(leaves) - 1) / 2)
    plot.plot([middle, middle, places[0], places[-1]], [1.55, 2, 2, 2], color="#3d444d", linewidth=1)
    for x, text in zip(places, leaves, strict=True):
        arrow((x, 2), (x, 2.35))
        box(x, 2.4, text, 24, va="top")


def _share(photos: int, of: int) -> Cell:
    return Cell(f"{photos:,}", int(photos), f"({photos / of:.1%})", of=int(of)) if of else Cell(NOTHING, None)


def _median(values: pd.Series) -> Cell:
    if values.isna().all():
        return Cell(NOTHING, None)
    if values.dtype == float:
        low, median, high = values.quantile([0.25, 0.5, 0.75])
        shown = [np.format_float_positional(each, 4, fractional=False, trim="-") for each in (low, median, high)]
    else:
        low, median, high = shown = list(map(str, values.quantile([0.25, 0.5, 0.75], interpolation="lower")))
    return Cell(shown[1], median, f"({shown[0]} to {shown[2]})", lower_quartile=low, upper_quartile=high)
