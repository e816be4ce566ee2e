"""The files of a segmenter's folder."""

from pathlib import Path
from typing import Self

from mirnet_core.errors import MirnetError
from mirnet_core.files import read_json, write_json
from mirnet_core.segmentation.settings import SegmenterSettings
from mirnet_core.settings import Versioned

CARD = "segmenter.json"
WEIGHTS = "weights.safetensors"
EXPORTED = "segmenter.onnx"  # in place of the weights, after `mirnet export`


class SegmenterCard(Versioned):
    """The settings that a segmenter was made with, from which its network is rebuilt."""

    settings: SegmenterSettings

    def save(self, folder: Path) -> None:
        write_json(folder / CARD, self.model_dump())

    @classmethod
    def load(cls, folder: Path) -> Self:
        if not (folder / CARD).is_file():
            raise MirnetError(f"{folder}: there is no segmenter here ({CARD} is missing). Copy the whole bundle.")
        return cls.parse(read_json(folder / CARD), folder / CARD)
