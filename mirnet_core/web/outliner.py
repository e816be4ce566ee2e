"""SAM for the review page: it turns clicks into an outline, and prepares the next photo while the user looks."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np

from mirnet_core.datasets.pack import PhotoPack
from mirnet_core.imaging.arrays import Mask
from mirnet_core.segmentation.settings import AutomaskSettings

if TYPE_CHECKING:
    from mirnet_core.segmentation.foundation import Embedding, Point, Sam

EMBEDDINGS_KEPT = 4


def find_sam(root: Path, name: str) -> tuple[str, str]:
    """The study's folder of this name or else the name itself, and a sentence that says what will be downloaded."""
    if folder := next(filter(Path.is_dir, (root / name, root / "data/imported" / name)), None):
        return str(folder), f"Your first click loads SAM from {folder}. Nothing is downloaded."
    size = " (160 MB)" if name == AutomaskSettings().sam else ""
    return name, (
        f"Your first click downloads {name}{size} from huggingface.co, unless this computer has it already. "
        "No photo leaves this computer."
    )


def load_sam(name: str) -> "Sam":
    from mirnet_core.segmentation.foundation import Sam  # imports torch

    return Sam(name)


class Outliner:
    """SAM, loaded at the first click. One thread does all of its work, since Apple's GPU fails if two enter it."""

    def __init__(self, pack: PhotoPack, load: Callable[[], "Sam"]) -> None:
        self._pack, self._load = pack, load
        self._thread = ThreadPoolExecutor(max_workers=1)
        self._embedding = lru_cache(EMBEDDINGS_KEPT)(self._embed)
        self._wanted: Sequence[int] = ()
        self.sam: Sam | None = None

    def outline(self, row: int, inside: Sequence["Point"], outside: Sequence["Point"]) -> Mask:
        mask = self._thread.submit(self._outline, row, inside, outside).result()
        self.prefetch(self._wanted)
        return mask

    def prefetch(self, rows: Sequence[int]) -> None:
        """Embed these rows in the background, in place of any that were asked for earlier, once SAM is loaded."""
        self._wanted = rows
        if self.sam:
            for row in rows:
                self._thread.submit(self._embed_if_wanted, row)

    def _outline(self, row: int, inside: Sequence["Point"], outside: Sequence["Point"]) -> Mask:
        self.sam = self.sam or self._load()
        return self.sam.outline(self._embedding(row), inside, outside).mask

    def _embed_if_wanted(self, row: int) -> None:
        if row in self._wanted:
            self._embedding(row)

    def _embed(self, row: int) -> "Embedding":
        assert self.sam
        return self.sam.embed(self._pack.photo(row))


def deepest_point(mask: Mask, outside: Sequence["Point"]) -> list["Point"]:
    """The point of the mask that lies farthest from its edge and from the clicks, if it has one."""
    room = np.pad(mask, 1).astype(np.uint8)
    for x, y in outside:
        room[int(y) + 1, int(x) + 1] = 0
    _, depth, _, (x, y) = cv2.minMaxLoc(cv2.distanceTransform(room, cv2.DIST_L2, 5))
    return [(x - 1, y - 1)] if depth else []
