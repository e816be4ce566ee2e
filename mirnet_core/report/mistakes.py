"""Each label's mistakes, weakest label first. Where the model is sure, it is often the label table that is wrong."""

from dataclasses import dataclass

import numpy as np

from mirnet_core.evaluation.clinical import four_cells
from mirnet_core.evaluation.cohort import Scored
from mirnet_core.evaluation.metrics import label_f1
from mirnet_core.labels.schema import Schema
from mirnet_core.labels.table import YES

MOST_PER_LABEL, MOST_IN_ALL = 6, 240  # that a page shows


@dataclass(frozen=True)
class Mistake:
    row: int  # of the scored photos
    kind: str  # missed, false alarm, or refused
    probability: float
    instead: str | None  # in an exclusive group: the true label for a false alarm, and the answer for a miss


@dataclass(frozen=True)
class Mistakes:
    """All of one label's mistakes, surest first, with refusals last."""

    column: int
    f1: float
    found: list[Mistake]
    shown: list[Mistake]  # as many misses as false alarms, if there are


def mistakes_by_label(scored: Scored, schema: Schema) -> list[Mistakes]:
    """The mistakes of each label that has any. A label that is never true has no F1, and comes last."""
    outcome, f1 = scored.outcome, label_f1(scored.truth, scored.outcome.decisions)
    cells = four_cells(scored.truth, outcome.decisions)
    most = min(MOST_PER_LABEL, MOST_IN_ALL // len(f1)) or 1
    rivals = {at: own for key, own in schema.columns.items() if schema.groups[key].exclusive for at in own}

    def mistake(row: int, label: int) -> Mistake:
        said_yes = outcome.decisions[row, label]
        other = scored.truth[row] == YES if said_yes else outcome.decisions[row]
        instead = next((schema.ids[at] for at in rivals.get(label, []) if other[at]), None)
        kind = "false alarm" if said_yes else "missed" if outcome.answered[row] else "refused"
        return Mistake(row, kind, float(outcome.probabilities[row, label]), instead)

    def doubt(each: Mistake) -> tuple[bool, float]:
        return each.kind == "refused", 1 - each.probability if each.kind == "false alarm" else each.probability

    result = []
    for label in np.argsort(f1, kind="stable").tolist():
        rows = np.flatnonzero(cells["fp"][:, label] | cells["fn"][:, label]).tolist()
        if found := sorted((mistake(row, label) for row in rows), key=doubt):
            kinds = [[each for each in found if each.kind == kind] for kind in ("missed", "false alarm", "refused")]
            turns = {each: (each.kind == "refused", turn) for own in kinds for turn, each in enumerate(own)}
            shown = sorted(sorted(found, key=turns.__getitem__)[:most], key=doubt)
            result.append(Mistakes(label, float(f1[label]), found, shown))
    return result


def constant_answers(scored: Scored, schema: Schema) -> dict[str, str]:
    """The labels that get one answer on every answered photo, with that answer. A no that is right is left out."""
    answered = scored.where(scored.outcome.answered)
    decisions, cells = answered.outcome.decisions, four_cells(answered.truth, answered.outcome.decisions)
    always = {"yes": decisions.all(0) & (len(answered) > 1), "no": ~decisions.any(0) & cells["fn"].any(0)}
    return {schema.ids[label]: answer for answer, labels in always.items() for label in np.flatnonzero(labels)}
