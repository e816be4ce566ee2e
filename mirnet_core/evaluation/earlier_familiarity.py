"""Format 1 of familiarity.json, with which stored bundles give their earlier answers.

It has a Gaussian each of colour, framing and features, and one threshold, beyond which every group is marked.
"""

from pathlib import Path
from typing import Self

import cv2
import numpy as np
from jaxtyping import Float
from pydantic import PositiveFloat

from mirnet_core.evaluation.familiarity import FILE_NAME, Features, Verdict
from mirnet_core.evaluation.gaussians import Gaussian
from mirnet_core.files import read_json
from mirnet_core.imaging.arrays import Box, Mask, Photo
from mirnet_core.imaging.drift import LAB, traits_of
from mirnet_core.settings import Versioned

COLOURS = 12  # an appearance begins with these values


class EarlierFamiliarity(Versioned):
    gaussians: dict[str, Gaussian]
    spreads: dict[str, tuple[float, PositiveFloat]]  # the mean and sd of the validation photos' distances
    threshold: float

    @classmethod
    def load(cls, folder: Path) -> Self | None:
        """Read the folder's file, or give None if it is of another format or has no Gaussians."""
        path = folder / FILE_NAME
        stored = read_json(path) if path.exists() else {}
        return cls.parse(stored, path) if stored.get("format") == 1 and stored.get("gaussians") else None

    def judge(
        self, appearances: Float[np.ndarray, "photo value"], features: Features, before: object = None
    ) -> list[Verdict]:
        """A verdict for each photo alone: the photos `before` it play no part."""
        rows = {"colour": appearances[:, :COLOURS], "framing": appearances[:, COLOURS:], "features": features}
        scores = [(self.gaussians[name].distance(rows[name]) - mean) / sd for name, (mean, sd) in self.spreads.items()]
        return [Verdict({"unknown": ()} if score > self.threshold else {}) for score in np.max(scores, 0)]


def appearance(photo: Photo, mask: Mask, crop: Photo) -> Float[np.ndarray, " value"]:
    """A photo's colour, then its framing."""
    traits, box = traits_of(photo, mask), Box.around(mask)
    as_taken = [traits[f"{place} {name}"] for place in ("tongue's", "surroundings'") for name in LAB]
    lab = cv2.cvtColor(crop[::2, ::2].astype(np.float32) / 255, cv2.COLOR_RGB2Lab)
    inside = crop[::2, ::2].any(2)
    tongue = lab[inside] if inside.any() else lab[0]
    framing = (
        traits["tongue's share of the frame"],
        min(traits["tongue's size in pixels"], len(crop)),
        traits["sharpness"] + 0.05,
        box.width / box.height,
    )
    return np.concatenate([as_taken, np.percentile(tongue, (15, 85), 0).ravel(), np.log(framing)])
