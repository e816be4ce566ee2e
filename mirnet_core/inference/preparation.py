"""From photos to the crops that classifiers see, with a bundle's own segmenter and colour correction."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mirnet_core.imaging.arrays import Mask, Photo
from mirnet_core.imaging.correction import Corrector
from mirnet_core.imaging.crop_settings import CropSettings
from mirnet_core.imaging.prepare import corrected_crop
from mirnet_core.inference.bundle import COLOUR, SEGMENTER
from mirnet_core.segmentation.segmenter import load_segmenter

BATCH = 16  # photos


@dataclass(frozen=True)
class Prepared:
    mask: Mask  # all false if no tongue was found
    crop: Photo

    @property
    def found(self) -> bool:
        return bool(self.mask.any())


class Preparer:
    def __init__(self, bundle: Path, crop: CropSettings) -> None:
        self._segmenter = load_segmenter(bundle / SEGMENTER)
        self._corrector = Corrector.load(bundle / COLOUR)
        self._crop = crop

    def __call__(self, photos: Sequence[Photo]) -> list[Prepared]:
        masks = [result.mask for result in self._segmenter.segment(photos)]
        return [
            Prepared(mask, corrected_crop(photo, mask, self._corrector, self._crop))
            for photo, mask in zip(photos, masks, strict=True)
        ]
