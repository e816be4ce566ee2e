"""Models that are ready at once, for tests of what the commands do around them."""

from mirnet_core.imaging.correction import Corrector, CorrectSettings
from mirnet_core.imaging.crop import CropSettings
from mirnet_core.inference.bundle import Manifest, seal
from mirnet_core.labels.schema import Schema
from mirnet_core.segmentation.settings import SegmenterCard, SegmenterSettings


def bundle_without_networks(folder, target="tongue"):
    """What a study with `segmenter.model: none` and no labels gives."""
    SegmenterCard(settings=SegmenterSettings(model="none", target=target)).save(folder / "segmenter")
    Corrector(settings=CorrectSettings()).save(folder / "colour")
    settings = {"label_schema": Schema(), "max_side": 1024, "crop": CropSettings()}
    seal(folder, Manifest(**settings, runs=(), synthetic=False, provenance={}))
    return folder
