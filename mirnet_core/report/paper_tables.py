"""The kinds of table that the two papers print, each with its figure."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from mirnet_core.evaluation.ablation import paired_difference
from mirnet_core.evaluation.comparison import Result, paired_lead
from mirnet_core.labels.schema import Schema
from mirnet_core.report import paper_figures as draw
from mirnet_core.report.style import METRICS
from mirnet_core.report.tables import show, show_p
from mirnet_core.settings import Strict

MIRNET_METRICS = ("example_f1", "micro_f1", "macro_f1", "macro_precision", "macro_recall", "macro_pr_auc")
RAW = "As in the paper, raw sigmoids are cut at 0.5."
MARK = "(still improving)"
OURS = "Ours calibrates, fits thresholds on validation photos, and decodes by the rules, for every row alike."


class TableSpec(Strict):
    """A table as a paper's file describes it."""

    kind: str
    title: str
    rows: tuple[str, ...] = ()
    pairs: dict[str, tuple[str, str]] = {}  # by claim: the row that should lead, and its rival

    @property
    def named(self) -> list[str]:
        return [*self.rows, *(name for pair in self.pairs.values() for name in pair)]


@dataclass(frozen=True)
class Findings:
    """The rows of a paper whose runs have all finished, by name."""

    schema: Schema  # with its display names
    results: Mapping[str, Result]
    by_our_protocol: Mapping[str, Result]
    folds: int
    published: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    starts: Mapping[str, str] = field(default_factory=dict)  # the weights that each row started from
    teachers: Mapping[str, Result] = field(default_factory=dict)  # by distilled row, and like it run fold by fold

    def among(self, names: Sequence[str]) -> dict[str, Result]:
        return {name: self.results[name] for name in names if name in self.results}

    def has_head_start(self, model: str, rival: str) -> bool:
        """Whether the model began from pretrained weights, and its rival from random ones."""
        own, theirs = (self.starts.get(name, "").startswith("random") for name in (model, rival))
        return theirs and not own

    @property
    def group_names(self) -> dict[str, str]:
        return {key: group.name or key for key, group in self.schema.groups.items()}


class Cell(NamedTuple):
    """What a reader sees, and the plain values behind it, by their columns in the CSV file."""

    heading: str
    text: str
    values: dict[str, Any]


@dataclass(frozen=True)
class PaperTable:
    """Rows of cells, the method that they need to be read, and what draws them."""

    rows: list[list[Cell]]
    method: str
    figure: Callable[[pd.DataFrame, Figure], None] | None = None

    @property
    def cells(self) -> list[list[str]]:
        """The header, then the rows. A column that is blank throughout, such as one run's p, is left out."""
        columns = [column for column in zip(*self.rows, strict=True) if any(cell.text for cell in column)]
        texts = ([column[0].heading, *(cell.text for cell in column)] for column in columns)
        return [list(row) for row in zip(*texts, strict=True)]

    @property
    def values(self) -> pd.DataFrame:
        return pd.DataFrame({key: value for cell in row for key, value in cell.values.items()} for row in self.rows)


def metrics_table(spec: TableSpec, findings: Findings) -> PaperTable:
    results = findings.among(spec.rows)
    rows = [[*_mirnet_cells(name, findings), _parameters(result)] for name, result in results.items()]
    return PaperTable(rows, f"{RAW} PR-AUC is by the trapezoid.", partial(draw.radar, MIRNET_METRICS))


def protocols_table(spec: TableSpec, findings: Findings) -> PaperTable:
    rows = []
    for name, result in findings.among(spec.rows).items():
        raw, ours = result.figures, findings.by_our_protocol[name].figures
        rows.append(
            [
                _name(name, result),
                _spread("Macro F1, the paper's way", "macro_f1", raw["macro_f1"]),
                _spread("Macro F1, ours", "our_macro_f1", ours["macro_f1"]),
                _spread("PR-AUC by trapezoid", "macro_pr_auc", raw["trapezoid_pr_auc"]),
                _spread("Average precision, ours", "our_macro_pr_auc", ours["macro_pr_auc"]),
                _spread("Rules broken, the paper's way", "rule_violations", raw["rule_violations"], digits=0),
                _spread("Rules broken, ours", "our_rule_violations", ours["rule_violations"], digits=0),
            ]
        )
    return PaperTable(rows, f"The same networks, scored both ways. {RAW} {OURS}")


def ablation_table(spec: TableSpec, findings: Findings) -> PaperTable:
    rows, first = [], findings.results.get(spec.rows[0])
    reference = first.figures["macro_f1"].mean() if first else 0
    for name, result in findings.among(spec.rows).items():
        published, change = findings.published.get(name, {}), np.nan
        if reference and result is not first:
            change = result.figures["macro_f1"].mean() / reference - 1
        cell = Cell("Change in macro F1", show("{:+.1%}", change), {"relative_change": change})
        rows.append([*_mirnet_cells(name, findings), _beside(cell, published, "{:+.1%}")])
    return PaperTable(rows, f"{RAW} PR-AUC is by the trapezoid. Changes are relative to {spec.rows[0]}.")


def claims_table(spec: TableSpec, findings: Findings) -> PaperTable:
    def cells(heading: str, prefix: str, results: Mapping[str, Result], pair: tuple[str, str]) -> Iterator[Cell]:
        model, rival = (results[name] for name in pair)
        lead = paired_lead(model.runs, rival.runs)
        if model.still_improving or rival.still_improving or findings.has_head_start(*pair):
            verdict = "no verdict"
        else:
            verdict = "holds" if lead.low > 0 else "the opposite" if lead.high < 0 else "not shown"
        values = {f"{prefix}difference": lead.mean, f"{prefix}low": lead.low, f"{prefix}high": lead.high}
        yield Cell(f"Lead, {heading}", _interval(*values.values()), values)
        yield Cell(f"Verdict, {heading}", verdict, {f"{prefix}verdict": verdict})

    rows = [
        [
            Cell("Claim", claim, {"claim": claim, "model": pair[0], "rival": pair[1]}),
            *cells("the paper's way", "", findings.results, pair),
            *cells("ours", "our_", findings.by_our_protocol, pair),
        ]
        for claim, pair in spec.pairs.items()
        if len(findings.among(pair)) == 2
    ]
    one_seed = any(len(result.runs) == 1 for result in findings.results.values())
    resampled = "subjects alone, so a verdict is of this one seed" if one_seed else "both subjects and seeds"
    method = (
        f"The lead is in macro F1. Its 95% interval resamples {resampled}. It is not adjusted for the number of "
        "claims. A claim holds if the whole interval is above zero. A pretrained model gets no verdict against one "
        f"that starts from random weights. {RAW} {OURS}"
    )
    return PaperTable(rows, method, partial(draw.differences, "claim", "lead in macro F1, by the paper's protocol"))


def groups_table(spec: TableSpec, findings: Findings) -> PaperTable:
    rows = [[_name(name, result), *_by_group(result, findings)] for name, result in findings.among(spec.rows).items()]
    figure = partial(draw.bars, {f"{key}.macro_f1": name for key, name in findings.group_names.items()}, "macro F1")
    return PaperTable(rows, f"The mean F1 of each group's labels. {RAW}", figure)


def missed_table(spec: TableSpec, findings: Findings) -> PaperTable:
    rows = [
        [_name(name, result), *_by_group(result, findings, "missed_detections", digits=1)]
        for name, result in findings.among(spec.rows).items()
    ]
    columns = {f"{key}.missed_detections": name for key, name in findings.group_names.items()}
    method = f"The number of photos that have a true label in a group where the model predicts none. {RAW}"
    return PaperTable(rows, method, partial(draw.bars, columns, "photos with nothing found"))


def labels_table(spec: TableSpec, findings: Findings) -> PaperTable:
    results, rows = findings.among(spec.rows), []
    for key, group in findings.schema.groups.items() if results else ():
        for label, names in group.labels.items():
            title, label = f"{group.name or key}: {names.name or label}", f"{key}.{label}"
            cells = (
                _spread(_marked(name, result), name, result.labels[label], digits=2) for name, result in results.items()
            )
            rows.append([Cell("Label", title, {"label": label, "name": title}), *cells])
    return PaperTable(rows, f"A label that no scored photo has is left blank. {RAW}", partial(draw.heat, list(results)))


def variants_table(spec: TableSpec, findings: Findings) -> PaperTable:
    rows, first = [], findings.results.get(spec.rows[0])
    for name, result in findings.among(spec.rows).items():
        published, scores = findings.published.get(name, {}), result.figures["weighted_f1"].to_numpy()
        rival = findings.teachers.get(name, first)
        base = rival.figures["weighted_f1"].to_numpy() if rival and result is not rival else scores * np.nan
        test = paired_difference(scores, base, findings.folds)
        lead = {"difference": float(np.mean(scores - base)), "low": test.low, "high": test.high}
        rows.append(
            [
                _name(name, result),
                _start(name, findings),
                *(_metric(result, key, published) for key in ("weighted_f1", "macro_f1")),
                _beside(Cell("Difference (95%)", _interval(*lead.values()), lead), published, "{:+.3f}"),
                Cell("p, plain", show_p(test.p_plain), {"p_plain": test.p_plain}),
                Cell("p, corrected", show_p(test.p_corrected), {"p_corrected": test.p_corrected}),
                *_by_group(result, findings, digits=2),
                _parameters(result),
            ]
        )
    method = (
        f"Differences are in weighted F1, from {spec.rows[0]}. The plain p is the paper's paired t-test. The interval "
        "and the other p are corrected for overlapping folds (Nadeau and Bengio). A group's F1 is its labels' mean."
    )
    if findings.teachers.keys() & set(spec.rows):
        method += " A distilled row is set against its teacher, with each fold of both calibrated on its own photos."
    return PaperTable(rows, method, partial(draw.differences, "model", f"weighted F1, minus that of {spec.rows[0]}"))


def training_size_table(spec: TableSpec, findings: Findings) -> PaperTable:
    points = {round(result.figures["photos"].mean()): result for result in findings.among(spec.rows).values()}
    rows = [_point("Training photos", count, result) for count, result in points.items()]
    method = "Each set of training subjects holds the smaller ones. At the full budget, all have as many epochs."
    return PaperTable(rows, method, draw.curve)


def label_count_table(spec: TableSpec, findings: Findings) -> PaperTable:
    points = {len(result.schema.ids): result for result in findings.among(spec.rows).values()}
    first = list(points[min(points)].schema.ids) if points else []
    rows = [
        [*_point("Labels", count, result), _spread(draw.FIRST_LABELS, "first_f1", result.labels[first].mean(axis=1))]
        for count, result in points.items()
    ]
    method = (
        "The labels with the most positives come first, and an exclusive group stays whole. Each model is scored on "
        "its own labels, and on those of the first row, which shows whether further labels harm them."
    )
    return PaperTable(rows, method, draw.curve)


TABLES: dict[str, Callable[[TableSpec, Findings], PaperTable]] = {
    "metrics": metrics_table,
    "protocols": protocols_table,
    "ablation": ablation_table,
    "claims": claims_table,
    "groups": groups_table,
    "labels": labels_table,
    "missed": missed_table,
    "variants": variants_table,
    "training size": training_size_table,
    "label count": label_count_table,
}


def _marked(name: str, result: Result) -> str:
    return f"{name} {MARK}" if result.still_improving else name


def _name(name: str, result: Result) -> Cell:
    return Cell("Model", _marked(name, result), {"model": name, "still_improving": result.still_improving})


def _start(name: str, findings: Findings) -> Cell:
    start = findings.starts.get(name, "")
    return Cell("Start", start, {"start": start})


def _spread(heading: str, key: str, runs: pd.Series, digits: int = 3) -> Cell:
    form = f"{{:.{digits}f}}"
    text = show(form, runs.mean()) + show(f" ± {form}", runs.std())
    return Cell(heading, text, {key: runs.mean(), f"{key}_sd": runs.std()})


def _interval(mean: float, low: float, high: float) -> str:
    return show("{:+.3f}", mean) + show(" ({:+.3f}, {:+.3f})", low, high)


def _beside(cell: Cell, published: Mapping[str, float], form: str = "{:.3f}") -> Cell:
    """The cell with the paper's own figure in square brackets, if the paper printed one for its first value."""
    key = next(iter(cell.values))
    if key not in published:
        return cell
    text = f"{cell.text} [{show(form, published[key])}]"
    return Cell(cell.heading, text, cell.values | {f"published_{key}": published[key]})


def _metric(result: Result, key: str, published: Mapping[str, float], column: str | None = None) -> Cell:
    return _beside(_spread(METRICS[key][0], key, result.figures[column or key]), published)


def _mirnet_cells(name: str, findings: Findings) -> list[Cell]:
    """A model's name, its starting weights, and the six metrics of the MIRNet paper."""
    result, published = findings.results[name], findings.published.get(name, {})
    columns = {"macro_pr_auc": "trapezoid_pr_auc"}
    metrics = [_metric(result, key, published, columns.get(key)) for key in MIRNET_METRICS]
    return [_name(name, result), _start(name, findings), *metrics]


def _by_group(result: Result, findings: Findings, figure: str = "macro_f1", digits: int = 3) -> list[Cell]:
    runs = result.groups(figure)
    return [_spread(name, f"{key}.{figure}", runs[key], digits) for key, name in findings.group_names.items()]


def _parameters(result: Result) -> Cell:
    means = result.figures[["parameters", "seconds"]].mean()
    values = {"parameters": str(round(means["parameters"])), "seconds": means["seconds"], "runs": len(result.runs)}
    return Cell("Parameters, millions", f"{means['parameters'] / 1e6:.2f}", values)


def _point(heading: str, count: int, result: Result) -> list[Cell]:
    scores = (_metric(result, key, {}) for key in ("weighted_f1", "macro_f1"))
    return [Cell(heading, f"{count:,}", {heading.lower().replace(" ", "_"): count}), *scores]
