"""From photos to the crops that classifiers see, with a bundle's own segmenter and colour correction."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import numpy as np

from mirnet_core.imaging.arrays import Mask, Photo
from mirnet_core.imaging.correction import Correction, Corrector
from mirnet_core.imaging.crop import CropSettings, mask_crop
from mirnet_core.imaging.looks import WIDTH, looks_of
from mirnet_core.imaging.quality import frame_warnings, measure_quality
from mirnet_core.inference.bundle import COLOUR, SEGMENTER
from mirnet_core.segmentation.segmenter import CONVINCING, Segmentation, Segmenter, load_segmenter

S = TypeVar("S")
T = TypeVar("T")


@dataclass(frozen=True)
class Prepared:
    """All that prediction takes from one photo's pixels: its mask, the crop that the classifiers see, and its looks."""

    mask: Mask  # all false if no tongue was found
    crop: Photo
    looks: np.ndarray  # its light, framing, distance and sharpness
    warnings: tuple[str, ...]  # of its quality and its colour chart
    correction: Correction
    turns: int  # the quarter turns, anticlockwise, by which the crop differs from the photo
    refusal: str = ""  # a code that says why no tongue was found, if that is known

    @property
    def found(self) -> bool:
        return bool(self.mask.any())


class Preparer:
    """Segments, corrects and crops photos, with a bundle's own segmenter and colour reference."""

    def __init__(self, bundle: Path, crop: CropSettings) -> None:
        self._segmenter = load_segmenter(bundle / SEGMENTER)
        self._corrector = Corrector.load(bundle / COLOUR)
        self._crop = crop

    def map(self, work: Callable[[S], T], items: Iterable[S]) -> Iterator[T]:
        """Apply `work`, which reads a photo and calls `one`, to each item: in threads if the segmenter allows it."""
        return self._segmenter.map(work, items)

    def one(self, photo: Photo) -> Prepared:
        result, correction = locate(photo, self._segmenter, self._corrector)
        prepared = prepare(photo, result.mask, result.turns, self._corrector, self._crop, correction)
        return replace(prepared, refusal=result.refusal)


def prepare(
    photo: Photo, mask: Mask, turns: int, corrector: Corrector, crop: CropSettings, correction: Correction | None = None
) -> Prepared:
    """Correct and crop a photo whose mask is known, to exactly the pixels of the `correct` and `crop` stages."""
    correction = correction or corrector.estimate(photo, mask, turns)
    quality = measure_quality(photo, mask) if mask.any() else None
    return Prepared(
        mask=mask,
        crop=mask_crop(Corrector.apply(photo, correction), mask, crop, turns),
        looks=looks_of(photo, mask, correction, quality) if quality else np.zeros(WIDTH),
        warnings=(*quality.warnings, *corrector.warnings(photo, correction)) if quality else (),
        correction=correction,
        turns=turns,
    )


def refusal_warnings(photo: Photo, refusal: str) -> tuple[str, ...]:
    """The warnings of a photo in which no tongue was found: the segmenter's reason, and the whole frame's faults."""
    return tuple(filter(None, (refusal, *frame_warnings(photo))))


def locate(photo: Photo, segmenter: Segmenter, corrector: Corrector) -> tuple[Segmentation, Correction]:
    """The photo's mask and correction.

    A strong cast can hide a tongue, so a chart or the camera's curve gives the segmenter a second try.
    """
    result = segmenter.segment_one(photo)
    correction = corrector.estimate(photo, result.mask, result.turns)
    if correction.of_camera != Correction() and not (result.found and result.certainty >= CONVINCING):
        second = segmenter.segment_one(corrector.apply(photo, correction.of_camera))
        if second.found:
            return second, corrector.estimate(photo, second.mask, second.turns)
    return result, correction
