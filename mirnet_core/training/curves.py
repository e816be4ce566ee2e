"""Training curves, as the CSV files that `dvc plots` draws."""

import csv
from collections.abc import Mapping
from pathlib import Path

from mirnet_core.files import replacing

Curve = list[dict[str, float]]  # a row of figures per epoch

COLUMNS = ("model", "epoch", "loss", "learning_rate", "validation")


def write_curves(path: Path, curves: Mapping[str, Curve]) -> None:
    """Write each named model's curve. A stage that trained nothing gets one empty row, since DVC cannot plot none."""
    rows = [{"model": name, **point} for name, curve in curves.items() for point in curve]
    with replacing(path) as partial, partial.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, COLUMNS, lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows or [{"model": "off", "epoch": 0}])
