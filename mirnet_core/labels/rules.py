"""Which rows of a label table break which rules."""

import numpy as np
from jaxtyping import Bool, Int

from mirnet_core.labels.logic import Rule
from mirnet_core.labels.schema import Schema
from mirnet_core.labels.table import NO, YES, Truth


def broken_rules(schema: Schema, truth: Truth) -> list[list[str]]:
    """For each row, a sentence per rule that its known values break. An unknown value breaks nothing."""
    sentences: list[list[str]] = [[] for _ in truth]
    yes, no = truth == YES, truth == NO
    for rule in schema.enforced:
        for row in np.flatnonzero(_breaks(rule, yes, no)):
            found = " and ".join(schema.ids[label] for label in rule.labels if yes[row, label])
            if rule.kind == "excludes":
                found = "both"
            elif rule.kind != "one_of":
                found = f"only {found}"
            sentences[row].append(f"{schema.describe(rule)}, but the row has {found or 'none'}.")
    return sentences


def count_violations(schema: Schema, decisions: Bool[np.ndarray, "photo label"]) -> Int[np.ndarray, " photo"]:
    """How many rules each row breaks. An exclusive group is one rule."""
    yes = decisions.astype(bool)
    no = ~yes
    return sum((_breaks(rule, yes, no) for rule in schema.enforced), np.zeros(len(yes), dtype=np.int64))


def _breaks(
    rule: Rule, yes: Bool[np.ndarray, "photo label"], no: Bool[np.ndarray, "photo label"]
) -> Bool[np.ndarray, " photo"]:
    yes, no = yes[:, rule.labels], no[:, rule.labels]
    if rule.kind == "one_of":
        return np.asarray((yes.sum(1) > 1) | no.all(1))
    (a, b), (not_a, not_b) = yes.T, no.T
    return {"excludes": a & b, "implies": a & not_b, "together": (a & not_b) | (b & not_a)}[rule.kind]
