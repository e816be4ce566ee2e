"""The speed benchmark's workload for photo preparation. It needs MIRNet's other libraries too."""

from collections.abc import Callable
from pathlib import Path

from PIL import Image

from mirnet_core.datasets.demo.drawing import draw_photo
from mirnet_core.imaging.colour_fitting import fit_corrector
from mirnet_core.imaging.colour_reference import survey
from mirnet_core.imaging.correction import CorrectSettings
from mirnet_core.imaging.crop import CropSettings
from mirnet_core.imaging.io import read_photo
from mirnet_core.inference.preparation import corrected_crop

PHOTOS = 24


def preparation(scratch: Path) -> Callable[[], object]:
    """Decode, correct and crop drawn photos of 640 pixels. benchmarks.segmentation times finding their masks."""
    drawn = {scratch / f"drawn{index}.jpg": draw_photo(0, index, 640) for index in range(PHOTOS)}
    for path, each in drawn.items():
        Image.fromarray(each.photo).save(path, quality=90)
    corrector = fit_corrector((survey(each.photo, each.mask) for each in drawn.values()), CorrectSettings())
    crop = CropSettings(size=224)
    return lambda: [corrected_crop(read_photo(path, 1024), each.mask, corrector, crop) for path, each in drawn.items()]
