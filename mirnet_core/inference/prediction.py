"""What a model says about one photo."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from mirnet_core.imaging.arrays import Mask, Photo

DISCLAIMER = "For research only. This is not a diagnosis."


@dataclass(frozen=True, kw_only=True, eq=False)
class Prediction:
    """Unless `status` is "ok", there are no labels, probabilities or crop."""

    status: Literal["ok", "no_tongue", "unreadable"]
    labels: dict[str, bool] = field(default_factory=dict)  # by id, `group.label`
    probabilities: dict[str, float] = field(default_factory=dict)
    uncertain: tuple[str, ...] = ()  # the groups whose labels should not be trusted
    warnings: tuple[str, ...] = ()  # of the photo's quality, or why it is unreadable
    mask: Mask | None = field(default=None, repr=False)  # over the upright photo, shrunk to the bundle's working size
    crop: Photo | None = field(default=None, repr=False)  # the corrected tongue, as the classifier saw it
    evidence: dict[str, np.ndarray] = field(default_factory=dict, repr=False)  # if asked for: 0..1 over the crop, by id


def note_for(synthetic: bool) -> str:
    return DISCLAIMER + (" The model was trained on synthetic drawings." if synthetic else "")
