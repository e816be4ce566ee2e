"""A paper's page, and the Markdown, CSV, LaTeX and SVG files of its tables."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from mirnet_core.datasets.catalogue import as_csv
from mirnet_core.report.page import environment
from mirnet_core.report.paper_tables import TABLES, Findings, TableSpec
from mirnet_core.report.style import render
from mirnet_core.report.tables import as_latex, as_markdown, plain_markdown


@dataclass(frozen=True)
class About:
    """What a reader must know of every table."""

    title: str
    source: str
    command: str
    caveats: Sequence[str]  # under every table and figure: the photos, the budget, and limits of the data
    setting: Sequence[str]  # on the page alone
    published: str  # what the published figures are
    remarks: Mapping[str, str]  # by row: why it is missing, or how it differs from what its name says
    failed: Sequence[str]


def file_names(tables: Iterable[str]) -> list[str]:
    """Every file that a paper with these tables can have."""
    return ["index.html", *(f"{name}.{suffix}" for name in tables for suffix in ("csv", "md", "tex", "svg"))]


def paper_files(specs: Mapping[str, TableSpec], findings: Findings, about: About) -> dict[str, str]:
    """Each file's text, by its name. A table with no finished row has no files."""
    files, shown = {}, {}
    for name, spec in specs.items():
        table = TABLES[spec.kind](spec, findings)
        remarks = [f"{row}: {remark}" for row, remark in about.remarks.items() if row in spec.named]
        early = ", ".join(row for row, result in findings.among(spec.named).items() if result.still_improving)
        too_early = [f"Still improving at the last epoch, and so no ground for a verdict: {early}."] if early else []
        remarks += too_early
        section: dict[str, object] = {"title": spec.title, "note": " ".join(remarks), "cells": [], "figure": None}
        if table.rows:
            values, cells = table.values, table.cells
            published = [about.published] * any(key.startswith("published_") for key in values)
            note = " ".join([*about.caveats, table.method, *published, *remarks, f"Made by: {about.command}"])
            files[f"{name}.csv"] = as_csv(values.assign(note=note))
            files[f"{name}.md"] = f"**{plain_markdown(spec.title)}**\n\n{as_markdown(cells)}\n{plain_markdown(note)}\n"
            files[f"{name}.tex"] = as_latex(cells, f"{spec.title}. {note}")
            section |= {"cells": cells, "note": note}
            if table.figure:
                files[f"{name}.svg"] = render(partial(table.figure, values), [*about.caveats, *too_early])
                section["figure"] = files[f"{name}.svg"].encode()
        shown[name] = section
    return files | {"index.html": environment().get_template("paper.html").render(about=about, tables=shown)}
