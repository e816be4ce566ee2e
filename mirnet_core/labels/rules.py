"""Applying the schema's rules: the decoder that keeps them, and the rows of a table that break them."""

import numpy as np
from jaxtyping import Bool, Float, Int

from mirnet_core.labels.logic import Bits, Plan, Rule
from mirnet_core.labels.schema import Schema
from mirnet_core.labels.table import NO, YES, Truth

CERTAIN = 1e6  # stands in for an infinite score, since inf - inf has no order


def decode(scores: Float[np.ndarray, "photo label"], schema: Schema) -> Bool[np.ndarray, "photo label"]:
    """The rule-keeping label set with the highest sum of scores, exactly. On its own, a score above 0 means yes."""
    by_label = np.nan_to_num(np.array(scores.T, dtype=np.float64, order="C"), posinf=CERTAIN, neginf=-CERTAIN)
    decisions = np.zeros(by_label.shape, dtype=bool)
    for plan in schema.plans:
        winners = _best_cases(plan, by_label)
        # From the whole set down to its parts, each photo follows the cases that won for it.
        following = {max(plan): np.ones(len(scores), dtype=bool)}
        for undecided in reversed(plan):
            if undecided not in following:
                continue
            for number, case in enumerate(plan[undecided]):
                photos = following[undecided] & (winners[undecided] == number)
                for label in case.yes:
                    decisions[label] |= photos
                for part in case.parts:
                    following[part] = following.get(part, False) | photos
    return np.ascontiguousarray(decisions.T)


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


def _best_cases(plan: Plan, scores: Float[np.ndarray, "label photo"]) -> dict[Bits, np.ndarray]:
    """For each open set of labels, the number of the case with which each photo scores highest."""
    best: dict[Bits, np.ndarray] = {}
    winners = {}
    for undecided, cases in plan.items():
        best[undecided] = np.full(scores.shape[1], -np.inf)
        winners[undecided] = np.zeros(scores.shape[1], dtype=np.int16)
        for number, case in enumerate(cases):
            total = sum(scores[label] for label in case.yes) + sum(best[part] for part in case.parts)
            winners[undecided] = np.where(total > best[undecided], number, winners[undecided])
            best[undecided] = np.maximum(best[undecided], total)
    return winners


def _breaks(
    rule: Rule, yes: Bool[np.ndarray, "photo label"], no: Bool[np.ndarray, "photo label"]
) -> Bool[np.ndarray, " photo"]:
    yes, no = yes[:, rule.labels], no[:, rule.labels]
    if rule.kind == "one_of":
        return np.asarray((yes.sum(1) > 1) | no.all(1))
    (a, b), (not_a, not_b) = yes.T, no.T
    return {"excludes": a & b, "implies": a & not_b, "together": (a & not_b) | (b & not_a)}[rule.kind]
