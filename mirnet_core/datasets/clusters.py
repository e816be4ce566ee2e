"""Photos that must stay on one side of every split: those of one subject, and duplicates."""

import numpy as np
import pandas as pd
from jaxtyping import Int

from mirnet_core.datasets.cells import plain
from mirnet_core.datasets.duplicates import Pairs, connected, duplicate_pairs, first_equal


def subject_pairs(records: pd.DataFrame) -> Pairs:
    """Sources share their subject ids, since batches from one clinic do. An external source's ids are its own."""
    keys = [
        f"{source if role == 'external' else ''}/{plain(subject)}" if subject else ""
        for source, role, subject in zip(records["source"], records["role"], records["subject"], strict=True)
    ]
    return np.column_stack([first_equal(keys), np.arange(len(keys))])


def cluster_numbers(records: pd.DataFrame, signatures: np.ndarray) -> Int[np.ndarray, " photo"]:
    copies = duplicate_pairs(records["digest"].tolist(), signatures)
    return connected(len(records), np.concatenate([copies, subject_pairs(records)]))
