"""Coarse-to-fine search: a network surveys the whole photo, and then looks closely at what it has found."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import cv2
import numpy as np
from jaxtyping import Float, UInt8

from mirnet_core.imaging.arrays import Box, Mask, Photo
from mirnet_core.segmentation.windows import GRID, largest_region, scaled, window_around

# From pictures to each pixel's logit, and each picture's scores. See `TongueNetwork.forward`.
Look: TypeAlias = Callable[
    [UInt8[np.ndarray, "picture height width 3"]],
    tuple[Float[np.ndarray, "picture height width"], Float[np.ndarray, "picture *turn"]],
]

ZOOMS = (1, 2, 3)  # the survey's longer side, in multiples of the network's size
MARGIN = 0.12  # around the tongue in a close look, as a share of its extent
WIDE_MARGIN = 0.35  # after a look that cut the tongue off
MAX_LOOKS = 3
SETTLED = 0.85  # overlap of successive windows at which another look would add nothing
FILLS_PHOTO = 0.55  # the share of the photo in the tongue's window at which a survey is a close look already
MIN_WINDOW = 32  # pixels; anything smaller is too little to recognise
SHADOW = 64  # a grey level
MAX_LIFT = 3.0
SURE = 0.93  # a certainty that needs no mirrored look
BEYOND_DOUBT = 0.9  # for the thorough search's extra tries, each of which is another chance to accept a chin


class Candidate(NamedTuple):
    """What may be a tongue."""

    mask: Mask  # at the photo's size
    certainty: float
    scores: Float[np.ndarray, " turn"] = np.ones(1)  # of each quarter turn that may set it upright


@dataclass(frozen=True)
class Search:
    """Finds candidates in a photo. Each photo is looked at alone, so not even rounding depends on the others.

    A candidate's certainty is the network's score, times the soft IoU of its plain and its mirrored prediction.
    The two switches are off for older segmenters, which keep the search that they were measured with.
    """

    look: Look
    size: int
    thorough: bool = True  # also try each survey's second region, and a survey with the shadows lifted
    adaptive: bool = True  # stop at a look that is sure, and widen one that cuts the tongue off

    def candidates(self, photo: Photo) -> Iterator[Candidate]:
        """The likeliest first. Each costs further looks, so take only as many as are needed."""
        for picture in _exposures(photo) if self.thorough else [photo]:
            for zoom in ZOOMS:
                found, certainty, scores = self._survey(picture, zoom)
                largest = largest_region(found)
                is_close = window_around(largest, MARGIN).area >= FILLS_PHOTO * largest.size
                if self.adaptive and picture is photo and zoom == 1 and is_close and certainty >= SURE:
                    yield Candidate(largest, certainty, scores)
                first = self._inspect(photo, largest)
                if picture is photo or first.certainty >= BEYOND_DOUBT:
                    yield first
                others = found & ~largest
                if self.thorough and others.any():
                    second = self._inspect(photo, largest_region(others))
                    if second.certainty >= BEYOND_DOUBT:
                        yield second
                if self.size * zoom >= max(photo.shape):
                    break

    def _survey(self, photo: Photo, zoom: int) -> Candidate:
        """Every pixel of the whole photo that may be tongue."""
        scale = self.size * zoom / max(photo.shape[:2])
        height, width = (GRID * max(2, round(side * scale / GRID)) for side in photo.shape[:2])
        logits, scores = self._look(scaled(photo, width, height))
        return Candidate(_enlarged(logits, photo), _certainty(scores, logits, logits), scores)

    def _inspect(self, photo: Photo, mask: Mask) -> Candidate:
        """Look at the mask's window until the window stays put."""
        window = window_around(mask, MARGIN)
        for _ in range(MAX_LOOKS + 1 if self.adaptive else MAX_LOOKS):
            if min(window.height, window.width) < MIN_WINDOW:
                return Candidate(mask, 0.0)
            logits, certainty, scores = self._look_closely(scaled(photo[window.slices], self.size, self.size))
            mask = np.zeros_like(mask)
            mask[window.slices] = largest_region(_enlarged(logits, photo[window.slices]))
            cut_off = self.adaptive and _is_cut_off(mask, window)
            previous, window = window, window_around(mask, WIDE_MARGIN if cut_off else MARGIN)
            if not cut_off and _overlap(previous, window) >= SETTLED:
                break
        if cut_off:  # even the last look saw only a part
            certainty /= 2
        return Candidate(mask, certainty if mask.any() else 0.0, scores)

    def _look_closely(self, view: Photo) -> tuple[Float[np.ndarray, "size size"], float, np.ndarray]:
        """The view's logits, certainty and scores, with flip TTA unless the plain look is sure."""
        plain, scores = self._look(view)
        certainty = _certainty(scores, plain, plain)
        if self.adaptive and certainty >= SURE:
            return plain, certainty, scores
        mirrored, mirrored_scores = self._look(view[:, ::-1].copy())
        mirrored = mirrored[:, ::-1]
        scores = (scores + mirrored_scores[-np.arange(len(scores))]) / 2  # a mirror reverses each turn
        return plain + mirrored, _certainty(scores, plain, mirrored), scores

    def _look(self, view: Photo) -> tuple[Float[np.ndarray, "height width"], Float[np.ndarray, " turn"]]:
        logits, scores = self.look(view[None])
        return logits[0], scores.ravel()


def _exposures(photo: Photo) -> Iterator[Photo]:
    """The photo, and if it has deep shadows a brighter copy: in a backlit photo the mean brightness misleads."""
    yield photo
    shadow, highlight = np.percentile(photo[::8, ::8].max(2), (10, 90))
    if shadow < SHADOW < highlight:
        yield cv2.convertScaleAbs(photo, alpha=min(MAX_LIFT, 2 * SHADOW / max(shadow, 1)))


def _enlarged(logits: Float[np.ndarray, "height width"], photo: Photo) -> Mask:
    """Enlarging the logits, not their mask, gives an outline finer than the network's pixels."""
    return cv2.resize(logits, photo.shape[1::-1], interpolation=cv2.INTER_LINEAR) > 0


def _certainty(scores: np.ndarray, first: np.ndarray, second: np.ndarray) -> float:
    """The scores' sum times the soft IoU of two maps of logits, which is near 1 only if both are sure and agree."""
    p, q = (0.5 + 0.5 * np.tanh(logits / 2) for logits in (first, second))
    return min(float(scores.sum()), 1.0) * float((p * q).sum() / ((p + q - p * q).sum() + 1))


def _is_cut_off(mask: Mask, window: Box) -> bool:
    """Whether the mask reaches an edge of its window that is not the photo's own."""
    frame = Box(0, 0, *mask.shape)
    return any(reach == edge != end for reach, edge, end in zip(Box.around(mask), window, frame, strict=True))


def _overlap(a: Box, b: Box) -> float:
    height, width = min(a.bottom, b.bottom) - max(a.top, b.top), min(a.right, b.right) - max(a.left, b.left)
    shared = max(0, height) * max(0, width)
    return shared / (a.area + b.area - shared)
