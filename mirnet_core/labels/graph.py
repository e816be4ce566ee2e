"""The label graph: which labels appear together, edited by the schema's rules."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float, Int
from pydantic import Field

from mirnet_core.files import Arrays
from mirnet_core.labels.schema import Schema
from mirnet_core.labels.table import YES, Truth, prevalence
from mirnet_core.settings import Settings


class GraphSettings(Settings):
    """The graph of labels that appear together in the training rows."""

    section = "graph"

    percentile: float = Field(25, ge=0, le=100, description="join two labels if their count reaches this percentile")
    edits: bool = Field(True, description="join the schema's related labels, and part those that exclude each other")


@dataclass(frozen=True)
class LabelGraph(Arrays):
    """Square arrays are indexed [target, source]. Weights and confidence are zero off the edges."""

    counts: Int[np.ndarray, "label label"]  # M, after the schema's edits
    edges: Bool[np.ndarray, "label label"]  # symmetric, without self loops
    weights: Float[np.ndarray, "label label"]  # log(1 + M); a row sums to 1, or to 0 for an isolated label
    confidence: Float[np.ndarray, "label label"]  # M / max M
    prevalence: Float[np.ndarray, " label"]


def build_graph(truth: Truth, schema: Schema, settings: GraphSettings) -> LabelGraph:
    """The graph of a study's training rows, edited by its schema."""
    excludes, related = (schema.exclusions, schema.positions(schema.rules.related)) if settings.edits else ((), ())
    return count_graph(truth, settings.percentile, excludes, related)


def count_graph(
    truth: Truth, percentile: float, excludes: Sequence[Sequence[int]], related: Sequence[Sequence[int]]
) -> LabelGraph:
    """Count M = YᵀY, in which a row adds to a pair only if both labels are known and true."""
    yes = (truth == YES).astype(np.float64)
    counts = (yes.T @ yes).astype(np.int64)
    np.fill_diagonal(counts, 0)
    threshold = np.percentile(counts[counts > 0], percentile) if counts.any() else 1

    strongest = counts.max(initial=1)
    for a, b in related:
        counts[a, b] = counts[b, a] = strongest
    for a, b in excludes:
        counts[a, b] = counts[b, a] = 0

    edges = counts >= threshold
    strength = np.log1p(counts * edges)
    total = strength.sum(1, keepdims=True)
    return LabelGraph(
        counts=counts,
        edges=edges,
        weights=(strength / np.where(total > 0, total, 1)).astype(np.float32),
        confidence=(counts * edges / counts.max(initial=1)).astype(np.float32),
        prevalence=prevalence(truth).astype(np.float32),
    )
