"""How well predicted masks match true ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from mirnet_core.imaging.arrays import Box, Mask, Photo
from mirnet_core.imaging.sheets import contact_sheet, overlay, save_picture

COLUMNS = 6  # of the sheet of the worst masks
WORST_PER_SOURCE = 12


@dataclass(frozen=True)
class MaskScore:
    """One photo's figures. A refused photo has Dice 0, loses its whole tongue, and has no boundary distance."""

    source: str
    name: str
    refused: bool
    dice: float
    boundary_distance: float
    lost_by_mask: float  # the share of the true tongue that the crop blanks
    lost_by_box: float  # the share that lies outside the predicted mask's box


class MaskAudit:
    """Scores masks one at a time, and keeps a picture of each source's worst."""

    def __init__(self) -> None:
        self._scores: list[MaskScore] = []
        self._worst: dict[str, list[tuple[float, str, Photo]]] = {}

    def add(self, source: str, name: str, photo: Photo, truth: Mask, mask: Mask, synthetic: bool = False) -> None:
        """Score one photo's mask, which is all false if the photo was refused."""
        score = score_mask(source, name, truth, mask)
        self._scores.append(score)
        worst = self._worst.setdefault(source, [])
        if len(worst) < WORST_PER_SOURCE or score.dice < worst[-1][0]:
            verdict = "refused" if score.refused else f"{score.dice:.3f}"
            caption = f"{'synthetic ' if synthetic else ''}{source}/{name} {verdict}"
            worst.append((score.dice, caption, overlay(photo, mask, truth)))
            worst.sort(key=lambda item: item[:2])
            del worst[WORST_PER_SOURCE:]

    def summary(self) -> dict[str, dict[str, float]]:
        """The masks' figures by source. It is empty if no photo had a true mask."""
        return summarise_masks(self._scores)

    def save_sheet(self, path: Path) -> None:
        """Draw each source's masks with the lowest Dice. Missed tongue is blue, and extra mask yellow."""
        items = [item for source in sorted(self._worst) for item in self._worst[source]]
        save_picture(path, contact_sheet([item[2] for item in items], [item[1] for item in items], COLUMNS))


def score_mask(source: str, name: str, truth: Mask, mask: Mask) -> MaskScore:
    """Score a predicted mask against the true one, which must hold a tongue."""
    area, refused = np.count_nonzero(truth), not mask.any()
    return MaskScore(
        source,
        name,
        refused,
        dice(truth, mask),
        np.nan if refused else boundary_distance(truth, mask),
        float(np.count_nonzero(truth & ~mask) / area),
        float(1 - np.count_nonzero(truth[Box.around(mask).slices]) / area),
    )


def summarise_masks(scores: Sequence[MaskScore]) -> dict[str, dict[str, float]]:
    """The content of metrics/segmentation.json: a few figures for each source."""
    sources = sorted({score.source for score in scores})
    return {source: _summary([score for score in scores if score.source == source]) for source in sources}


def dice(truth: Mask, mask: Mask) -> float:
    total = np.count_nonzero(truth) + np.count_nonzero(mask)
    return float(2 * np.count_nonzero(truth & mask) / total) if total else 1.0


def boundary_distance(truth: Mask, mask: Mask) -> float:
    """HD95, as a share of the true tongue's longer side so that cameras compare.

    That is the 95th percentile of the distances from each outline's pixels to the other outline.
    """
    window = Box.around(truth | mask).slices
    first, second = _outline(truth[window]), _outline(mask[window])
    distances = [
        cv2.distanceTransform((~target).astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)[start]
        for start, target in ((first, second), (second, first))
    ]
    tongue = Box.around(truth)
    return float(np.percentile(np.concatenate(distances), 95)) / max(tongue.height, tongue.width)


def _summary(scores: list[MaskScore]) -> dict[str, float]:
    dices = np.array([score.dice for score in scores])
    distances = [score.boundary_distance for score in scores if not score.refused]
    figures = {
        "dice": dices.mean(),
        "dice_p5": np.percentile(dices, 5),
        "iou": (dices / (2 - dices)).mean(),
        "hd95": np.mean(distances) if distances else np.nan,
        "tongue_lost": np.mean([score.lost_by_mask for score in scores]),
        "tongue_outside_box": np.mean([score.lost_by_box for score in scores]),
    }
    counts = {"photos": len(scores), "refused": sum(score.refused for score in scores)}
    return counts | {name: round(float(value), 4) for name, value in figures.items()}


def _outline(mask: Mask) -> Mask:
    cross = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    return mask & (cv2.erode(mask.astype(np.uint8), cross, borderType=cv2.BORDER_CONSTANT, borderValue=(0,)) == 0)
