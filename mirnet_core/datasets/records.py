"""What is known of each photo of a pack besides its pixels and labels."""

import csv
from pathlib import Path

import pandas as pd

from mirnet_core.files import replacing

_NUMBERS = {"cluster": "int64", "age": "float64"}


def save_records(records: pd.DataFrame, path: Path) -> None:
    with replacing(path) as partial:
        records.to_csv(partial, index=False, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)


def load_records(path: Path) -> pd.DataFrame:
    """Row i describes photo i.

    `source`, `name` and `role` are the entry's. Photos of one subject and duplicates share a `cluster` number. `sex` is
    "female", "male" or as written. `split` and `fold` are the user's own. Unknown text is empty; an unknown age is NaN.
    """
    records = pd.read_csv(path, dtype=str, keep_default_na=False)
    for column in _NUMBERS.keys() & set(records):
        records[column] = pd.to_numeric(records[column], errors="coerce").astype(_NUMBERS[column])
    return records
