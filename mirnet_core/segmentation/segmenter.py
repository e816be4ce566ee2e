"""Loading a segmenter from its folder."""

from pathlib import Path

from mirnet_core.networks.onnx_running import onnx_function
from mirnet_core.segmentation.card import EXPORTED, WEIGHTS, SegmenterCard
from mirnet_core.segmentation.cut_out import CutOutSegmenter
from mirnet_core.segmentation.interface import Segmentation, Segmenter
from mirnet_core.segmentation.search import SearchingSegmenter

__all__ = ["Segmentation", "Segmenter", "load_segmenter"]


def load_segmenter(folder: Path) -> Segmenter:
    """Works offline, and imports torch only for a network that needs it."""
    settings = SegmenterCard.load(folder).settings
    if settings.model == "none":
        return CutOutSegmenter()

    if (folder / EXPORTED).exists():
        return SearchingSegmenter(onnx_function(folder / EXPORTED), settings.size, settings.min_certainty)

    from mirnet_core.segmentation.building import load_network

    return SearchingSegmenter(load_network(settings, folder / WEIGHTS).look, settings.size, settings.min_certainty)
