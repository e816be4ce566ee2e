"""The trained runs in a bundle, or in a study's models/ folder."""

from pathlib import Path

from mirnet_core.imaging.arrays import Crops
from mirnet_core.imaging.colour_statistics import colour_statistics
from mirnet_core.inference.bundle import BACKBONE, CLASSIFIERS, SPECIALISTS
from mirnet_core.networks.backbone import Backbone
from mirnet_core.networks.batches import PackedData
from mirnet_core.networks.features import extract_features
from mirnet_core.networks.run_model import RunModel


class Models:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._frozen = Backbone.load(folder / BACKBONE) if Backbone.is_in(folder / BACKBONE) else None

    def run(self, name: str) -> RunModel:
        return RunModel.load(self._folder / CLASSIFIERS / name, self._folder / SPECIALISTS / name)

    def inputs(self, crops: Crops) -> PackedData:
        """What the runs read. A frozen backbone is run once for all of them."""
        images = {"features": extract_features(self._frozen, crops)} if self._frozen else {"pixels": crops}
        return PackedData(colours=colour_statistics(crops), **images)
