"""What a model says about one photo."""

from dataclasses import dataclass, field
from typing import Literal

from mirnet_core.imaging.arrays import Mask, Photo

DISCLAIMER = "For research only. This is not a diagnosis."


@dataclass(frozen=True, kw_only=True, eq=False)
class Prediction:
    """Unless `status` is "ok", there are no labels, probabilities or crop."""

    status: Literal["ok", "no_tongue", "unreadable"]
    labels: dict[str, bool] = field(default_factory=dict)  # by id, `group.label`
    probabilities: dict[str, float] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()  # of the photo's quality, or why it is unreadable
    mask: Mask | None = field(default=None, repr=False)  # over the upright photo, shrunk to the bundle's working size
    crop: Photo | None = field(default=None, repr=False)  # the corrected tongue, as the classifier saw it
