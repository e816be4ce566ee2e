"""An ablation's table as Markdown, CSV and LaTeX, and its plot. And the difference between two revisions."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from mirnet_core.datasets.catalogue import as_csv
from mirnet_core.evaluation.ablation import BASE
from mirnet_core.report.style import METRICS, forest, render
from mirnet_core.report.tables import as_latex, as_markdown, plain_markdown, show, show_p

OVER_FOLDS = (
    "Out-of-fold photos; mean ± sd over folds. Intervals and p are corrected for overlapping folds (Nadeau and Bengio)."
)
OVER_SUBJECTS = (
    "Validation photos of one fold. Intervals and p are of a paired bootstrap of subjects and seeds, so with one seed "
    "they leave out the luck of training."
)
METHOD = "Holm's adjustment is over the variants. Baselines pool the folds. Time counts the stages that had to run."
FILES = "table.md", "table.csv", "table.tex", "plot.svg"


def ablation_files(results: pd.DataFrame, caveats: Sequence[str]) -> dict[str, str]:
    """The text of each of `FILES`: the table and the plot of what `evaluation.ablation.compare` gives."""
    has_folds = bool(results["sd"].notna().any())
    tables = [_cells(str(metric), rows, has_folds) for metric, rows in results.groupby("metric", sort=False)]
    note = " ".join([OVER_FOLDS if has_folds else OVER_SUBJECTS, METHOD, *caveats])
    intervals = "Corrected 95% intervals over folds." if has_folds else "Paired 95% intervals over subjects."
    return {
        "table.md": "\n".join([*map(as_markdown, tables), plain_markdown(note), ""]),
        "table.csv": as_csv(results.assign(note=" ".join(caveats))),
        "table.tex": "\n".join(as_latex(table, note) for table in tables),
        "plot.svg": render(partial(_plot, results), [intervals, *caveats]),
    }


def difference_text(card: dict[str, Any]) -> str:
    """What `mirnet compare` prints of `paired_validation`."""
    rows = {
        METRICS[name][0]: {
            "A": show("{:.3f}", each["a"]),
            "B": show("{:.3f}", each["b"]),
            "B minus A": show("{:+.3f}", each["difference"]),
            "paired 95% interval": show("{:+.3f} to {:+.3f}", each["low"], each["high"]),
        }
        for name, each in card["figures"].items()
    }
    photos, labels, main = card["photos"], card["labels"], card["figures"]["macro_f1"]
    lines = [pd.DataFrame(rows).T.to_string(), ""]
    lines.append(f"This is on the {photos['shared']:,} validation photos and {labels['shared']} labels that both have.")
    if card["relabelled"]:
        lines.append(f"{card['relabelled']:,} of these photos have been relabelled. Both are judged by B's labels.")
    verdict = "higher than" if main["low"] > 0 else "lower than" if main["high"] < 0 else "not clearly apart from"
    return "\n".join([*lines, f"B's macro F1 is {verdict} A's on these photos. Another seed may train another model."])


def _cells(metric: str, rows: pd.DataFrame, has_folds: bool) -> list[list[str]]:
    tests = {"p_plain": "p, plain", "p_corrected": "p, corrected"} if has_folds else {"p_corrected": "p"}
    header = ["Variant", METRICS[metric][0], "Difference [95%]", *tests.values(), "p, Holm"]
    return [[*header, "Rules broken", "Minutes"]] + [
        [
            row["variant"],
            show("{:.3f}", row["mean"]) + show(" ± {:.3f}", row["sd"]),
            show("{:+.3f} [{:+.3f}, {:+.3f}]", row["difference"], row["low"], row["high"]),
            *(show_p(row[p]) for p in (*tests, "p_holm")),
            show("{:.0f}", row["rule_violations"]),
            show("{:.1f}", row["seconds"] / 60),
        ]
        for row in rows.to_dict("records")
    ]


def _plot(results: pd.DataFrame, figure: Figure) -> None:
    variants = results[results["experiment"].notna() & (results["variant"] != BASE)]
    parts = list(variants.groupby("metric", sort=False))
    figure.set_size_inches(3.2 * len(parts), 0.5 + 0.3 * len(parts[0][1]))
    for plot, (metric, rows) in zip(figure.subplots(1, len(parts), sharey=True, squeeze=False)[0], parts, strict=True):
        forest(plot, rows, "variant")
        plot.set_xlabel(f"{METRICS[str(metric)][0]}, minus the base's")
