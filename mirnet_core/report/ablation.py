"""An ablation's table as Markdown, CSV and LaTeX, and its plot."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from mirnet_core.evaluation.ablation import BASE
from mirnet_core.files import replacing
from mirnet_core.report.style import GREY, METRICS, PALETTE, render

METHOD = (
    "Out-of-fold photos; mean ± sd over folds. Intervals and p are corrected for overlapping folds (Nadeau and "
    "Bengio); Holm's adjustment is over the variants. Baselines pool the folds. Time counts the stages that had to run."
)
LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "±": r"$\pm$", "−": "$-$"}
LATEX |= {sign: f"\\{sign}" for sign in "&%$#_{}"} | {sign: f"${sign}$" for sign in "<>|"}


def write_ablation(results: pd.DataFrame, caveats: Sequence[str], folder: Path) -> str:
    """Returns the Markdown."""
    tables = [_cells(str(metric), rows) for metric, rows in results.groupby("metric", sort=False)]
    note = " ".join([METHOD, *caveats])
    markdown = "\n".join([*map(_markdown, tables), _plain_markdown(note), ""])
    # A spreadsheet would run a cell that starts like a formula.
    safe = results.assign(note=" ".join(caveats)).replace(r"^(?=[=+\-@])", "'", regex=True)
    files = {
        "table.md": markdown,
        "table.csv": "\ufeff" + safe.to_csv(index=False, float_format="%.6g", lineterminator="\n"),
        "table.tex": "\n".join(_latex(table, note) for table in tables),
        "plot.svg": render(partial(_plot, results), ["Corrected 95% intervals over folds.", *caveats]),
    }
    for name, text in files.items():
        with replacing(folder / name) as path:
            path.write_text(text, encoding="utf-8", newline="\n")
    return markdown


def _cells(metric: str, rows: pd.DataFrame) -> list[list[str]]:
    def show(form: str, *values: float) -> str:
        return form.format(*values).replace("-", "−") if np.isfinite(values).all() else ""

    header = ["Variant", METRICS[metric][0], "Difference [95%]", "p, plain", "p, corrected", "p, Holm"]
    return [[*header, "Rules broken", "Minutes"]] + [
        [
            row["variant"],
            show("{:.3f}", row["mean"]) + show(" ± {:.3f}", row["sd"]),
            show("{:+.3f} [{:+.3f}, {:+.3f}]", row["difference"], row["low"], row["high"]),
            *("<0.001" if row[p] < 0.001 else show("{:.3f}", row[p]) for p in ("p_plain", "p_corrected", "p_holm")),
            show("{:.0f}", row["rule_violations"]),
            show("{:.1f}", row["seconds"] / 60),
        ]
        for row in rows.to_dict("records")
    ]


def _markdown(table: list[list[str]]) -> str:
    header, *rows = [[_plain_markdown(name), *cells] for name, *cells in table]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in [header, ["---"] * len(header), *rows])


def _plain_markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&]", r"\\\g<0>", text)


def _latex(table: list[list[str]], note: str) -> str:
    escapes = str.maketrans(LATEX)
    # In braces, or a name that starts with [ or * would be read as part of the line break before it.
    header, *rows = (" & ".join(f"{{{cell.translate(escapes)}}}" for cell in cells) + r" \\" for cells in table)
    lines = [r"\begin{table}", r"\centering\small", rf"\begin{{tabular}}{{l{'r' * (len(table[0]) - 1)}}}", r"\hline"]
    lines += [header, r"\hline", *rows, r"\hline", r"\end{tabular}", rf"\caption{{{note.translate(escapes)}}}"]
    return "\n".join([*lines, r"\end{table}", ""])


def _plot(results: pd.DataFrame, figure: Figure) -> None:
    variants = results[results["experiment"].notna() & (results["variant"] != BASE)]
    parts = list(variants.groupby("metric", sort=False))
    figure.set_size_inches(3.2 * len(parts), 0.5 + 0.3 * len(parts[0][1]))
    for plot, (metric, rows) in zip(figure.subplots(1, len(parts), sharey=True, squeeze=False)[0], parts, strict=True):
        places = -np.arange(len(rows))
        plot.axvline(0, color=GREY, linewidth=0.8)
        plot.errorbar(rows["difference"], places, xerr=rows["high"] - rows["difference"], fmt="o", color=PALETTE[0])
        plot.set_yticks(places, rows["variant"])
        plot.set_ylim(places[-1] - 0.6, 0.6)
        plot.set_xlabel(f"{METRICS[str(metric)][0]}, minus the base's")
