"""Loading a segmenter from its folder."""

from pathlib import Path

from mirnet_core.segmentation.card import WEIGHTS, SegmenterCard
from mirnet_core.segmentation.cut_out import CutOutSegmenter
from mirnet_core.segmentation.interface import Segmentation, Segmenter

__all__ = ["Segmentation", "Segmenter", "load_segmenter"]


def load_segmenter(folder: Path) -> Segmenter:
    """Works offline, and imports torch only for a segmenter that has a network."""
    settings = SegmenterCard.load(folder).settings
    if settings.model == "none":
        return CutOutSegmenter()

    from mirnet_core.segmentation.building import load_network
    from mirnet_core.segmentation.search import SearchingSegmenter

    return SearchingSegmenter(load_network(settings, folder / WEIGHTS).look, settings.size, settings.min_certainty)
