"""Predictions as CSV or JSON Lines, written a row at a time."""

import csv
import json
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from mirnet_core.inference.prediction import Prediction

Rows = Iterable[tuple[Path, Prediction]]

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", " ")


def write_csv(path: Path, labels: Sequence[str], rows: Rows, note: str) -> None:
    # Excel reads UTF-8 only after a byte-order mark.
    with path.open("w", newline="", encoding="utf-8-sig", errors="backslashreplace") as file:
        writer = csv.writer(file)
        columns = [name for label in labels for name in (label, f"{label}.p")]
        header = ["photo", "status", *columns, "uncertain", "warnings", "note"]
        writer.writerow(_as_text(name, "'") for name in header)
        for photo, result in rows:
            cells = [cell for label in labels for cell in _cells(result, label)]
            remarks = [_as_text("; ".join(items), "'") for items in (result.uncertain, result.warnings)]
            writer.writerow([_as_text(str(photo), "./"), result.status, *cells, *remarks, note])


def write_json_lines(path: Path, labels: Sequence[str], rows: Rows, note: str) -> None:
    with path.open("w", newline="\n", encoding="utf-8", errors="backslashreplace") as file:
        for photo, result in rows:
            record = {
                "photo": str(photo),
                "status": result.status,
                "labels": {label: int(value) for label, value in result.labels.items()},
                "probabilities": {label: round(value, 6) for label, value in result.probabilities.items()},
                "uncertain": result.uncertain,
                "warnings": result.warnings,
                "note": note,
            }
            print(json.dumps(record, ensure_ascii=False), file=file)


WRITERS: dict[str, Callable[[Path, Sequence[str], Rows, str], None]] = {".csv": write_csv, ".jsonl": write_json_lines}


def _cells(result: Prediction, label: str) -> tuple[int | str, str]:
    return (int(result.labels[label]), f"{result.probabilities[label]:.6f}") if result.labels else ("", "")


def _as_text(cell: str, guard: str) -> str:
    """Keep a spreadsheet from running the cell as a formula."""
    return guard + cell if cell.startswith(FORMULA_STARTS) else cell
