"""Drafting a mask from a photo alone: a detector's box places points for SAM, and checks say whether to trust it."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from mirnet_core.evaluation.segmentation import dice
from mirnet_core.imaging.arrays import Box, Mask, Photo
from mirnet_core.segmentation.foundation import Detector, Sam, tidied
from mirnet_core.segmentation.segmenter import Segmentation, Segmenter
from mirnet_core.segmentation.settings import AutomaskSettings
from mirnet_core.segmentation.windows import outline_of, solidity

# SAM's three prompts. Each point is across and down from the box's centre, as shares of its sides.
# Given the box itself, SAM often takes the lips and teeth too.
POINTS = (((0, 0.1), (0, 0.3)), ((-0.17, 0.08), (0.17, 0.08)), ((-0.15, 0), (0.15, 0), (0, 0.25)))
REACH = 0.8  # of SAM's window from the box's centre, as a share of the box's longer side
MIN_DETECTION = 0.03
GLANCE_AREA, GLANCE_SCORE = 0.1, 0.1  # the least share of the photo, and score, at which a glance is trusted
MIN_SIDE = 16  # pixels
MIN_SAM_SCORE = 0.85
MIN_SOLIDITY = 0.9  # the mask's share of its convex hull
MIN_FILL = 0.3  # the mask's share of the box
MIN_INSIDE = 0.85  # the share of the mask that lies in the box
MAX_SHADOW = 0.15  # a larger dark share of the mask is a dark coating, and stays


@dataclass(frozen=True)
class Draft:
    """A model-made mask, with its verdict."""

    mask: Mask  # at the photo's size; all false if nothing was detected
    agreement: float  # the lowest Dice between the mask and SAM's answer to any one prompt
    fault: str = ""  # the first check that the draft fails


@dataclass(frozen=True)
class AutoSegmenter(Segmenter):
    """OWL-ViT and SAM 2.1 as a segmenter that needs no training. It takes two to four CPU seconds a photo."""

    detector: Detector
    sam: Sam
    settings: AutomaskSettings

    @classmethod
    def load(cls, settings: AutomaskSettings) -> Self:
        """Load the two models, which are downloaded on first use."""
        return cls(Detector(settings.detector, settings.prompts, settings.lookalikes), Sam(settings.sam), settings)

    def segment_one(self, photo: Photo) -> Segmentation:
        """A draft that fails a check is still the best guess. It is returned with half its certainty."""
        draft = self.draft(photo)
        return Segmentation(draft.mask, draft.agreement / 2 if draft.fault else draft.agreement)

    def draft(self, photo: Photo, box: Box | None = None) -> Draft:
        """The majority of SAM's answers to three prompts. A given `box` takes the detector's place."""
        box = box or self._box(photo)
        if box is None or min(box.height, box.width) < MIN_SIDE:
            return Draft(np.zeros(photo.shape[:2], bool), 0.0, "nothing found")

        x, y = (box.left + box.right) / 2, (box.top + box.bottom) / 2
        reach = REACH * max(box.height, box.width)
        window = Box(round(y - reach), round(x - reach), round(y + reach), round(x + reach)).within(photo.shape[:2])
        embedding = self.sam.embed(photo, window)
        answers = [
            self.sam.outline(embedding, [(x + across * box.width, y + down * box.height) for across, down in points])
            for points in POINTS
        ]
        mask = tidied(np.mean([answer.mask for answer in answers], axis=0) > 0.5)
        if not mask.any():
            return Draft(mask, 0.0, "prompts disagree")
        agreement = min(dice(mask, answer.mask) for answer in answers)
        passed = {
            "prompts disagree": agreement >= self.settings.min_agreement,
            "SAM is unsure": np.mean([answer.score for answer in answers]) >= MIN_SAM_SCORE,
            "ragged outline": solidity(outline_of(mask)) >= MIN_SOLIDITY,
            "does not fit its box": mask[box.slices].sum() >= max(MIN_FILL * box.area, MIN_INSIDE * mask.sum()),
        }
        fault = next((check for check, good in passed.items() if not good), "")
        return Draft(_without_shadow(photo, mask, self.settings.shadow), agreement, fault)

    def _box(self, photo: Photo) -> Box | None:
        """The detector's box, unless it is faint or a lookalike. A glance is enough for something large and clear."""
        found = self.detector.detect(photo, glance=True)
        is_large = found.box.area >= GLANCE_AREA * photo.shape[0] * photo.shape[1]
        if not is_large or found.score < max(GLANCE_SCORE, found.lookalike_score):
            found = self.detector.detect(photo)
        # The score alone is no test: a smile can outscore a tongue that is cut out.
        return found.box if found.score >= max(MIN_DETECTION, found.lookalike_score) else None


def _without_shadow(photo: Photo, mask: Mask, shadow: float) -> Mask:
    """SAM includes the dark mouth behind the tongue's root. Dark spots inside the outline stay, being holes."""
    value = cv2.GaussianBlur(photo.max(2), (0, 0), np.sqrt(mask.sum()) / 200)
    trimmed = tidied(mask & (value >= shadow * np.median(value[mask])))
    return trimmed if trimmed.sum() >= (1 - MAX_SHADOW) * mask.sum() else mask
