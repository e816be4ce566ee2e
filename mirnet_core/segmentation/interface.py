"""What every segmenter offers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from mirnet_core.imaging.arrays import Mask, Photo


@dataclass(frozen=True)
class Segmentation:
    mask: Mask  # at the photo's size; all false if the photo is refused
    certainty: float  # 0..1; it ranks photos, and is no probability

    @property
    def found(self) -> bool:
        return bool(self.mask.any())


class Segmenter(ABC):
    def segment(self, photos: Sequence[Photo]) -> list[Segmentation]:
        """Each photo is looked at alone, so not even rounding depends on the others."""
        return [self.segment_one(photo) for photo in photos]

    @abstractmethod
    def segment_one(self, photo: Photo) -> Segmentation: ...
