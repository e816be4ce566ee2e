"""Scoring masks one at a time, while keeping a picture of the worst."""

from pathlib import Path

from mirnet_core.evaluation.segmentation import MaskScore, score_mask, summarise_masks
from mirnet_core.imaging.arrays import Mask, Photo
from mirnet_core.imaging.sheets import contact_sheet, overlay, save_picture

COLUMNS = 6
WORST_PER_SOURCE = 12


class MaskAudit:
    def __init__(self) -> None:
        self._scores: list[MaskScore] = []
        self._worst: dict[str, list[tuple[float, str, Photo]]] = {}

    def add(self, source: str, name: str, photo: Photo, truth: Mask, mask: Mask, synthetic: bool = False) -> None:
        """`mask` is all false for a refused photo."""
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
        """Figures by source; empty if no photo had a true mask."""
        return summarise_masks(self._scores)

    def save_sheet(self, path: Path) -> None:
        """Each source's lowest Dice: missed tongue is blue, extra mask yellow."""
        items = [item for source in sorted(self._worst) for item in self._worst[source]]
        save_picture(path, contact_sheet([item[2] for item in items], [item[1] for item in items], COLUMNS))
