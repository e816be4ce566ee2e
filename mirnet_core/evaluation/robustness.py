"""Scores of the same photos under each camera change, beside their scores as taken."""

from collections.abc import Mapping
from typing import Any

from pydantic import Field

from mirnet_core.evaluation.bootstrap import macro_f1_gain
from mirnet_core.evaluation.cohort import Scored
from mirnet_core.evaluation.metrics import ConfusionCounts, Outcome, macro, ratio
from mirnet_core.evaluation.postprocess import marked
from mirnet_core.imaging.camera import CAMERA_CHANGES
from mirnet_core.labels.schema import Schema
from mirnet_core.settings import Settings


class RobustnessSettings(Settings):
    """The report's table of scores under six simulated camera changes."""

    section = "robustness"

    photos: int = Field(150, ge=0, description="change at most this many test photos; 0 makes no table")


def robustness(taken: Scored, changed: Mapping[str, Outcome], schema: Schema) -> dict[str, Any]:
    """`changed` holds the outcome on the photos of `taken` under each change, by its name."""

    def figures(outcome: Outcome) -> dict[str, Any]:
        f1 = ConfusionCounts.count(taken.truth, outcome.decisions).f1
        usable = outcome.answered[:, None] & ~outcome.uncertain
        checked, wrong = marked(taken.truth, outcome.decisions, schema)
        return {
            "macro_f1": float(macro(f1)),
            "groups": {key: float(macro(f1[columns])) for key, columns in schema.columns.items()},
            "usable": float(usable.mean()),
            "wrong_if_usable": float(ratio((wrong & usable).sum(), (checked & usable).sum())),
        }

    changes = {
        name: figures(outcome)
        | {
            "description": CAMERA_CHANGES[name].description,
            "difference": macro_f1_gain(taken.truth, outcome.decisions, taken.outcome.decisions, taken.subjects),
        }
        for name, outcome in changed.items()
    }
    return {"photos": len(taken), "as_taken": figures(taken.outcome), "changes": changes}
