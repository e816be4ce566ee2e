"""Where a group's answer should not be trusted. An answer is wrong if any known label of its group is."""

import numpy as np
from jaxtyping import Bool, Float

from mirnet_core.evaluation.metrics import Decisions, Scores
from mirnet_core.labels.schema import Schema
from mirnet_core.labels.table import UNKNOWN, YES, Truth

NEVER = 2.0  # a cutoff that no confidence reaches


def confidence(probabilities: Scores, decisions: Decisions, schema: Schema) -> Float[np.ndarray, "photo group"]:
    """The chance that each group's answer is right. Outside exclusive groups, labels are taken as independent."""
    agreeing = np.where(decisions, probabilities, 1 - probabilities)
    chances = np.empty((len(decisions), len(schema.groups)))
    for number, (key, columns) in enumerate(schema.columns.items()):
        if schema.groups[key].exclusive:
            said = decisions[:, columns]
            chances[:, number] = (said * probabilities[:, columns]).sum(1) * (said.sum(1) == 1)
        else:
            chances[:, number] = agreeing[:, columns].prod(1)
    return chances


def marked(truth: Truth, decisions: Decisions, schema: Schema) -> Bool[np.ndarray, "2 photo group"]:
    """Whether each answer can be checked, and whether it is wrong."""
    known = truth != UNKNOWN
    cells = np.stack([known, known & (decisions != (truth == YES))])
    return np.stack([cells[..., columns].any(-1) for columns in schema.columns.values()], -1)


def lowest_cutoff(chances: Float[np.ndarray, " photo"], wrong: Bool[np.ndarray, " photo"], error_rate: float) -> float:
    """The lowest confidence from which answers keep to `error_rate`, even if one more photo were to come out wrong.

    That photo offsets the luck of picking the best of many cutoffs, and stops a handful of photos from earning trust.
    """
    order = np.argsort(-chances, kind="stable")
    descending = chances[order]
    rates = (wrong[order].cumsum() + 1) / (np.arange(1, len(order) + 1) + 1)
    last_of_its_value = np.diff(descending, append=-1) < 0
    return float(descending[last_of_its_value & (rates <= error_rate)].min(initial=NEVER))
