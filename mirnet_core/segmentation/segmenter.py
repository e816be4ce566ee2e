"""The segmenters behind one interface: a trained network run coarse to fine, and `none` for cut-out photos."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sized
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias, TypeVar

import cv2
import numpy as np
from jaxtyping import Float, UInt8

from mirnet_core.imaging.arrays import Box, Mask, Photo
from mirnet_core.imaging.io import bounded
from mirnet_core.networks.onnx import onnx_function
from mirnet_core.progress import in_threads
from mirnet_core.segmentation.settings import EXPORTED, SegmenterCard
from mirnet_core.segmentation.windows import largest_region, scaled, window_around

S = TypeVar("S")
T = TypeVar("T")


@dataclass(frozen=True)
class Segmentation:
    """A segmenter's answer for one photo."""

    mask: Mask  # at the photo's size; all false if the photo is refused
    certainty: float  # 0..1; it ranks photos, and is no probability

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


# From pictures to each pixel's logit, and each picture's detection score (0..1).
Look: TypeAlias = Callable[
    [UInt8[np.ndarray, "picture height width 3"]],
    tuple[Float[np.ndarray, "picture height width"], Float[np.ndarray, "picture"]],
]

ZOOMS = (1, 2, 3)  # the survey's longer side, in multiples of the network's size
GRID = 32  # the networks need sides that are multiples of this
MARGIN = 0.12  # around the tongue in a close look, as a share of its extent
MAX_LOOKS = 3
SETTLED = 0.85  # overlap of successive windows at which another look would add nothing
MIN_WINDOW = 32  # pixels; anything smaller is too little to recognise
SHADOW = 64  # a grey level
MAX_LIFT = 3.0
CONVINCING = 0.8  # a certainty that ends the search
BEYOND_DOUBT = 0.9  # for the thorough search's extra tries, each of which is another chance to accept a chin


@dataclass(frozen=True)
class SearchingSegmenter(Segmenter):
    """Coarse-to-fine inference: survey the whole photo at up to three scales, then look closely at the region found.

    A close look uses flip TTA. Its certainty is the soft IoU of the two predictions, times the detection score.
    Each photo is looked at alone, so not even rounding depends on the others.
    """

    look: Look
    size: int
    min_certainty: float
    thorough: bool = False  # also try each survey's second region, and a survey with the shadows lifted
    thread_safe: bool = True  # several threads may `look` at once

    def map(self, work: Callable[[S], T], items: Iterable[S]) -> Iterator[T]:
        alone = isinstance(items, Sized) and len(items) < 2  # then it is quicker with all cores on each look
        return in_threads(work, items) if self.thread_safe and not alone else map(work, items)

    def segment_one(self, photo: Photo) -> Segmentation:
        best = nothing = Segmentation(np.zeros(photo.shape[:2], bool), 0.0)
        for region, needed in self._proposals(photo):
            if (candidate := self._inspect(photo, region)).certainty >= needed:
                best = max(candidate, best, key=lambda result: (result.certainty, result.found))
            if best.certainty >= max(CONVINCING, self.min_certainty):
                break
        if self.min_certainty == 0 and not best.found:
            return Segmentation(~nothing.mask, 0.0)
        return best if best.certainty >= self.min_certainty else Segmentation(nothing.mask, best.certainty)

    def _proposals(self, photo: Photo) -> Iterator[tuple[Mask, float]]:
        """Rough masks of what may be a tongue, the likeliest first, each with the certainty that it must reach."""
        for picture in _exposures(photo) if self.thorough else [photo]:
            for zoom in ZOOMS:
                found = self._survey(picture, zoom)
                largest = largest_region(found)
                yield largest, 0.0 if picture is photo else BEYOND_DOUBT
                others = found & ~largest
                if self.thorough and others.any():
                    yield largest_region(others), BEYOND_DOUBT
                if self.size * zoom >= max(photo.shape):
                    break

    def _survey(self, photo: Photo, zoom: int) -> Mask:
        """Every pixel of the whole photo that may be tongue."""
        scale = self.size * zoom / max(photo.shape[:2])
        height, width = (GRID * max(2, round(side * scale / GRID)) for side in photo.shape[:2])
        logits, _ = self.look(scaled(photo, width, height)[None])
        return cv2.resize(logits[0], photo.shape[1::-1], interpolation=cv2.INTER_LINEAR) > 0

    def _inspect(self, photo: Photo, mask: Mask) -> Segmentation:
        """Look at the mask's window, plain and mirrored, until the window stays put."""
        certainty = 0.0
        window = window_around(mask, MARGIN)
        for _ in range(MAX_LOOKS):
            if min(window.height, window.width) < MIN_WINDOW:
                return Segmentation(mask, 0.0)
            view = scaled(photo[window.slices], self.size, self.size)
            (plain, mirrored), likeness = self.look(np.stack([view, view[:, ::-1]]))
            mirrored = mirrored[:, ::-1]
            certainty = float(likeness.mean()) * _agreement(plain, mirrored)
            mask = np.zeros_like(mask)
            mask[window.slices] = _mask_of(plain + mirrored, photo[window.slices])
            previous, window = window, window_around(mask, MARGIN)
            if _overlap(previous, window) >= SETTLED:
                break
        return Segmentation(mask, certainty if mask.any() else 0.0)


def _exposures(photo: Photo) -> Iterator[Photo]:
    """The photo, and if it has deep shadows a brighter copy: in a backlit photo the mean brightness misleads."""
    yield photo
    levels = photo[::8, ::8].max(2)
    if (shadow := float(np.percentile(levels, 10))) < SHADOW < np.percentile(levels, 90):
        yield cv2.convertScaleAbs(photo, alpha=min(MAX_LIFT, 2 * SHADOW / max(shadow, 1)))


def _mask_of(logits: Float[np.ndarray, "height width"], photo: Photo) -> Mask:
    """Enlarging the logits, not their mask, gives an outline finer than the network's pixels."""
    return largest_region(cv2.resize(logits, photo.shape[1::-1], interpolation=cv2.INTER_LINEAR) > 0)


def _agreement(first: Float[np.ndarray, "size size"], second: Float[np.ndarray, "size size"]) -> float:
    """Soft IoU of two maps of logits: near 1 only if both are sure, and of the same pixels."""
    p, q = (0.5 + 0.5 * np.tanh(logits / 2) for logits in (first, second))
    return float((p * q).sum() / ((p + q - p * q).sum() + 1))


def _overlap(a: Box, b: Box) -> float:
    height, width = min(a.bottom, b.bottom) - max(a.top, b.top), min(a.right, b.right) - max(a.left, b.left)
    shared = max(0, height) * max(0, width)
    return shared / (a.height * a.width + b.height * b.width - shared)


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
    size, min_certainty = card.settings.size, card.settings.min_certainty
    if (folder / EXPORTED).exists():
        return SearchingSegmenter(onnx_function(folder / EXPORTED), size, min_certainty, card.thorough)
    from mirnet_core.segmentation.building import load_network  # imports torch

    network = load_network(folder)
    return SearchingSegmenter(network.look, size, min_certainty, card.thorough, network.thread_safe)
