"""The test photos on which the model is surest and the label table disagrees. Often the table is wrong."""

from dataclasses import dataclass

import numpy as np

from mirnet_core.evaluation.cohort import Scored
from mirnet_core.labels.schema import Schema
from mirnet_core.labels.table import NO, YES


@dataclass(frozen=True)
class Mistake:
    row: int  # of the scored photos
    label: str
    said_yes: bool
    probability: float
    instead: str | None  # in an exclusive group, the label that the table gives


def surest_mistakes(scored: Scored, schema: Schema, count: int) -> list[Mistake]:
    """The worst of each photo, surest first. In an exclusive group, a mistake is named by what the model chose."""
    truth, outcome = scored.truth, scored.outcome
    rivals = {
        label: columns for key, columns in schema.columns.items() if schema.groups[key].exclusive for label in columns
    }
    alone = ~np.isin(np.arange(len(schema.ids)), list(rivals))
    false_alarms = (truth == NO) & outcome.decisions
    misses = (truth == YES) & ~outcome.decisions & alone & outcome.answered[:, None]
    sureness = np.select([false_alarms, misses], [outcome.probabilities, 1 - outcome.probabilities], -1)

    mistakes = []
    for row in np.argsort(-sureness.max(1), kind="stable")[:count].tolist():
        label = int(sureness[row].argmax())
        if sureness[row, label] >= 0:
            instead = next((schema.ids[rival] for rival in rivals.get(label, []) if truth[row, rival] == YES), None)
            said_yes, probability = bool(outcome.decisions[row, label]), float(outcome.probabilities[row, label])
            mistakes.append(Mistake(row, schema.ids[label], said_yes, probability, instead))
    return mistakes
