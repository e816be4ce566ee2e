"""The segmenters behind one interface: a trained network run coarse to fine, and `none` for cut-out photos."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sized
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias, TypeVar

import cv2
import numpy as np

from mirnet_core.imaging.arrays import Mask, Photo
from mirnet_core.imaging.io import bounded
from mirnet_core.networks.onnx import onnx_function
from mirnet_core.progress import in_threads
from mirnet_core.segmentation.search import Candidate, Search
from mirnet_core.segmentation.settings import EXPORTED, TONGUE, SegmenterCard
from mirnet_core.segmentation.windows import edge_contrast, largest_region, outline_of, solidity

S = TypeVar("S")
T = TypeVar("T")
Refusal: TypeAlias = Literal["", "unsure", "odd_shape"]


@dataclass(frozen=True)
class Segmentation:
    """A segmenter's answer for one photo."""

    mask: Mask  # in the photo's own size and frame; all false if the photo is refused
    certainty: float  # 0..1; it ranks photos, and is no probability
    turns: int = 0  # the quarter turns, anticlockwise, that set the tongue upright
    refusal: Refusal = ""  # why the photo is refused, if more can be said than that nothing was found

    @property
    def found(self) -> bool:
        return bool(self.mask.any())


class Segmenter(ABC):
    """Finds the tongue in an RGB photo of any size, or refuses the photo."""

    def map(self, work: Callable[[S], T], items: Iterable[S]) -> Iterator[T]:
        """Apply `work`, which calls `segment_one`, to each item: in several threads if the segmenter allows it."""
        return map(work, items)

    def outlines(self, photo: Photo) -> bool:
        """Whether this photo's mask stands for a tongue, and not for the whole photo."""
        return True

    @abstractmethod
    def segment_one(self, photo: Photo) -> Segmentation: ...


CONVINCING = 0.8  # a certainty that ends the search
GLIMPSED = 0.25  # a refused photo with this certainty may well show a tongue
MAYBE_TURNED, UPRIGHT = 0.5, 0.9  # the share of the scores that says "upright", before a turn and after it
MIN_CONTRAST = 0.07  # across a doubtful outline; real tongues have 0.1 or more
MIN_SOLIDITY = 0.85  # a tongue's share of its convex hull
MAX_ELONGATION = 3.6  # lips are longer than this
MAX_ROUNDNESS = 0.94  # a tongue's share of the circle around it


@dataclass(frozen=True)
class SearchingSegmenter(Segmenter):
    """A trained network. It accepts the surest candidate of its search, or refuses the photo."""

    search: Search
    min_certainty: float
    expects_tongue: bool = True  # refuse other shapes, and tell which way is up
    thread_safe: bool = True  # several threads may search at once

    def map(self, work: Callable[[S], T], items: Iterable[S]) -> Iterator[T]:
        alone = isinstance(items, Sized) and len(items) < 2  # then it is quicker with all cores on each look
        return in_threads(work, items) if self.thread_safe and not alone else map(work, items)

    def segment_one(self, photo: Photo) -> Segmentation:
        """A tongue that seems turned is sought again in the turned photo, where it must prove upright."""
        best, has_odd_shape = self._best(photo)
        if self.expects_tongue and best.certainty >= GLIMPSED and _uprightness(best) < MAYBE_TURNED:
            turns = 1 + int(best.scores[1:].argmax())
            turned, _ = self._best(np.rot90(photo, turns).copy())
            if turned.certainty >= max(GLIMPSED, self.min_certainty) and _uprightness(turned) >= UPRIGHT:
                return Segmentation(np.rot90(turned.mask, -turns).copy(), turned.certainty, turns)
        if best.mask.any() and best.certainty >= self.min_certainty:
            return Segmentation(best.mask, best.certainty)
        if self.min_certainty == 0:
            return Segmentation(np.ones_like(best.mask), 0.0)
        refusal: Refusal = "odd_shape" if has_odd_shape else "unsure" if best.certainty >= GLIMPSED else ""
        return Segmentation(np.zeros_like(best.mask), best.certainty, refusal=refusal)

    def _best(self, photo: Photo) -> tuple[Candidate, bool]:
        """The surest candidate, and whether one was passed over for its shape alone."""
        best, has_odd_shape = Candidate(np.zeros(photo.shape[:2], bool), 0.0), False
        for candidate in self.search.candidates(photo):
            if self.expects_tongue and 0 < self.min_certainty <= candidate.certainty:
                if _is_odd(candidate.mask):
                    has_odd_shape = True
                    continue
                if candidate.certainty < CONVINCING and edge_contrast(photo, candidate.mask) < MIN_CONTRAST:
                    continue  # a patch of some larger red thing
            best = max(candidate, best, key=lambda each: (each.certainty, each.mask.any()))
            if best.certainty >= max(CONVINCING, self.min_certainty):
                break
        return best, has_odd_shape


def _uprightness(candidate: Candidate) -> float:
    return float(candidate.scores[0] / candidate.scores.sum())


def _is_odd(mask: Mask) -> bool:
    """Whether the shape is no tongue's: ragged like a letter, long like a lip, or a disc."""
    outline = outline_of(mask)
    _, sides, _ = cv2.minAreaRect(outline)
    _, radius = cv2.minEnclosingCircle(outline)
    is_disc = cv2.contourArea(outline) > MAX_ROUNDNESS * np.pi * radius**2
    return is_disc or max(sides) > MAX_ELONGATION * min(sides) or solidity(outline) < MIN_SOLIDITY


TOLERANCE = 24  # grey levels; JPEG leaves ripples this high in a flat background
FLAT, CONTRAST = 8, 40  # grey levels: within a cut-out's background, and across its outline
SQUARE = np.ones((3, 3), np.uint8)


class WholePhotos(Segmenter):
    """For photos in which nothing is to be outlined. It masks no pixel, and refuses no photo."""

    def outlines(self, photo: Photo) -> bool:
        return False

    def segment_one(self, photo: Photo) -> Segmentation:
        return Segmentation(np.ones(photo.shape[:2], bool), 1.0)


@dataclass(frozen=True)
class CutOutSegmenter(Segmenter):
    """The segmenter `none`: it removes a flat backdrop, and keeps any other photo whole. A blank frame is refused."""

    thorough: bool = True  # older models learned on photos that had lost their corners' colour, backdrop or not

    def outlines(self, photo: Photo) -> bool:
        return is_cut_out(bounded(photo, 256))

    def segment_one(self, photo: Photo) -> Segmentation:
        if self.thorough and _backdrop(bounded(photo, 256)) is None:
            return WholePhotos().segment_one(photo)
        mask = _unlike_corners(photo)
        return Segmentation(mask, float(mask.any()))


def is_cut_out(photo: Photo) -> bool:
    """Whether it shows a sharp shape on a flat backdrop. A face fades into the dark, and a round crop has lips."""
    backdrop, mask = _backdrop(photo), _unlike_corners(photo).astype(np.uint8)
    rim = cv2.erode(mask, SQUARE, iterations=1) > cv2.erode(mask, SQUARE, iterations=2)
    if backdrop is None or not rim.any():
        return False
    contrast = np.percentile(np.abs(photo[rim] - backdrop).max(1), 25)
    _, radius = cv2.minEnclosingCircle(cv2.findNonZero(mask))
    return bool(contrast >= CONTRAST and mask.sum() < 0.96 * np.pi * radius**2)


def _unlike_corners(photo: Photo) -> Mask:
    """The largest region that differs from the corners' colour, or the whole photo if they share none."""
    corners = photo[[0, 0, -1, -1], [0, -1, 0, -1]]
    colour = np.median(corners, axis=0)
    if (np.abs(corners - colour).max(axis=1) <= TOLERANCE).sum() < 3:
        return np.ones(photo.shape[:2], bool)
    return largest_region(cv2.inRange(photo, colour - TOLERANCE, colour + TOLERANCE) == 0)


def _backdrop(photo: Photo) -> np.ndarray | None:
    """The colour around the photo's subject, if it is flat and cannot be skin."""
    around = photo[cv2.dilate(_unlike_corners(photo).astype(np.uint8), SQUARE, iterations=2) == 0]
    if not len(around):
        return None
    red, green, blue = colour = np.median(around, axis=0)
    is_flat = np.percentile(np.abs(around - colour).max(1), 90) <= FLAT
    may_be_skin = red >= max(green, blue + FLAT)
    return colour if is_flat and not may_be_skin else None


def load_segmenter(folder: Path) -> Segmenter:
    """The segmenter that a bundle's folder holds. Works offline, and imports torch only for a network that needs it."""
    card = SegmenterCard.load(folder)
    if card.settings.target is None:
        return WholePhotos()
    if card.settings.model == "none":
        return CutOutSegmenter(card.thorough)
    if (folder / EXPORTED).exists():
        look, thread_safe = onnx_function(folder / EXPORTED), True
    else:
        from mirnet_core.networks.quick_start import import_timm  # imports torch

        import_timm()
        from mirnet_core.segmentation.building import load_network

        network = load_network(folder)
        look, thread_safe = network.look, network.thread_safe
    search = Search(look, card.settings.size, card.thorough, adaptive=card.knows_turns)
    expects_tongue = card.knows_turns and card.settings.target == TONGUE
    return SearchingSegmenter(search, card.settings.min_certainty, expects_tongue, thread_safe)
