"""The record of what was done to each photo, as a CSV file."""

import csv
from collections.abc import Iterable
from dataclasses import astuple, fields
from pathlib import Path

from mirnet_core.files import replacing
from mirnet_core.imaging.correction import Correction

FILE_NAME = "corrections.csv"
COLUMNS = [field.name for field in fields(Correction)]


def save_corrections(folder: Path, names: Iterable[str], corrections: Iterable[Correction]) -> None:
    with replacing(folder / FILE_NAME) as partial, partial.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["photo", *COLUMNS])
        for name, correction in zip(names, corrections, strict=True):
            # A spreadsheet would run a name that starts like a formula.
            writer.writerow([f"'{name}" if name.startswith(tuple("=+-@\t\r")) else name, *astuple(correction)])


def load_corrections(folder: Path) -> list[Correction]:
    with (folder / FILE_NAME).open(encoding="utf-8-sig", newline="") as file:
        return [Correction(*(float(row[column]) for column in COLUMNS)) for row in csv.DictReader(file)]
