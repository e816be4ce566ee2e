"""What the user's sheet says of each photo, for the rows that `predict` and `measure` write."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TypeAlias

from mirnet_core.errors import MirnetError
from mirnet_core.imaging.io import find_files
from mirnet_core.inference.outputs import as_text
from mirnet_core.inference.predictor import DISCLAIMER
from mirnet_core.progress import warn

SHEETS = {".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".ods"}
HEAD = 1 << 20  # bytes, which hold the first row of any table of ours

Facts: TypeAlias = dict[Path, dict[str, str]]  # each photo's cells by their headings


def read_facts(paths: Sequence[Path], label_ending: str = "") -> Facts:
    """The subject, sex, age, covariates and labels of the photos in each of the folders that holds a sheet.

    A label's column keeps its heading, with `label_ending` added.
    """
    facts: Facts = {}
    for folder in filter(Path.is_dir, paths):
        tables = [file for file in find_files(folder) if file.suffix.lower() in SHEETS and file.is_file()]
        ours = [file.relative_to(folder).as_posix() for file in tables if _is_result(file)]
        if len(ours) < len(tables):
            try:
                facts |= _read_folder(folder, ours, label_ending)
            except MirnetError as error:
                warn(f"The rows get nothing from the sheet in {folder}, since it is not understood. {error}")
    return facts


def as_cells(facts: Facts, taken: Collection[str]) -> tuple[list[str], Facts]:
    """The headings and cells for a CSV file. As in a study's tables, a heading that is `taken` gains `_covariate`."""
    names = dict.fromkeys(name for cells in facts.values() for name in cells)
    headings = {name: f"{name}_covariate" if name in taken else _inert(name) for name in names}
    rows = {photo: {headings[name]: _inert(cell) for name, cell in cells.items()} for photo, cells in facts.items()}
    return list(headings.values()), rows


def _read_folder(folder: Path, ignored: Sequence[str], label_ending: str) -> Facts:
    # These import pandas, which a folder without a sheet does not need.
    from mirnet_core.autodetect.draft import OWN_LAYOUT, recognise
    from mirnet_core.autodetect.survey import Hints
    from mirnet_core.datasets.catalogue import summarise
    from mirnet_core.datasets.source import Listing

    hints = None if (folder / OWN_LAYOUT).is_file() else Hints(ignore=tuple(ignored), dates=True)
    draft = recognise(folder.resolve(), None, hints=hints)
    labels = [label.column for label in draft.layout.labels.values()]
    # Read as covariates, the labels keep the user's own words.
    covariates = tuple(dict.fromkeys([*draft.layout.covariates, *labels]))
    layout = draft.layout.model_copy(update={"labels": {}, "covariates": covariates})
    listing = Listing(folder.resolve(), layout, draft.schema)
    notes = listing.annotations
    for line in summarise(notes.problems, shown=3):
        warn(line)

    columns = {fact: notes.facts[fact] for fact in ("subject", "sex", "age")}
    columns |= {name + label_ending if name in labels else name: cells for name, cells in notes.covariates.items()}
    columns = {name: cells for name, cells in columns.items() if any(cells)}
    print(f"From the sheet in {folder}, the rows get: {', '.join(columns) or 'nothing'}.")
    photos = [folder / file.path.relative_to(listing.folder) for file in listing.files]
    return {photo: {name: cells[row] for name, cells in columns.items()} for row, photo in enumerate(photos)}


def _is_result(table: Path) -> bool:
    """Whether `predict` or `measure` wrote the table."""
    with table.open("rb") as file:
        return DISCLAIMER.encode() in file.read(HEAD)


def _inert(cell: str) -> str:
    """The cell as a spreadsheet will not run it. A negative number stays a number."""
    return cell if re.fullmatch(r"-\d*\.?\d+", cell) else as_text(cell, "'")
