"""Nested parts of the training photos and of the labels, for curves of score against their number."""

import numpy as np
from jaxtyping import Int

from mirnet_core.labels.schema import Schema
from mirnet_core.labels.table import YES, Truth


def some_rows(rows: np.ndarray, clusters: Int[np.ndarray, " photo"], count: int) -> np.ndarray:
    """`count` of the rows, taken subject by subject in a fixed random order, so that a larger count holds a smaller."""
    distinct, cluster_of = np.unique(clusters[rows], return_inverse=True)
    places = np.random.default_rng(0).permutation(len(distinct))[cluster_of]
    return np.sort(rows[np.argsort(places, kind="stable")[:count]])


def commonest_labels(schema: Schema, truth: Truth, share: float) -> Schema:
    """The schema of about this share of the labels. An exclusive group stays whole, and counts as its rarest label."""
    positives, units = (truth == YES).sum(0), []
    for key, columns in schema.columns.items():
        units += [columns] if schema.groups[key].exclusive else [[column] for column in columns]
    units.sort(key=lambda columns: -positives[columns].min())
    totals = np.cumsum([len(columns) for columns in units])
    count = np.abs(totals - share * len(schema.ids)).argmin() + 1
    return schema.only({schema.ids[column] for columns in units[:count] for column in columns})
