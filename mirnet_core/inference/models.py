"""The trained runs in a bundle, or in a study's models/ folder."""

from collections.abc import Sequence
from functools import cached_property
from os import PathLike
from pathlib import Path

import numpy as np
from jaxtyping import Float

from mirnet_core.errors import MirnetError, suggest
from mirnet_core.evaluation.metrics import Outcome
from mirnet_core.evaluation.postprocess import PostProcessor
from mirnet_core.imaging.arrays import Crops
from mirnet_core.imaging.colour_statistics import colour_statistics
from mirnet_core.inference.bundle import BACKBONE, CLASSIFIERS, SPECIALISTS, Manifest
from mirnet_core.labels.schema import Schema
from mirnet_core.networks.backbones import Backbone, extract_features
from mirnet_core.networks.devices import PackedData, map_rows, on_device
from mirnet_core.networks.ensemble import RunModel, predict_outcome
from mirnet_core.networks.mirnet import MIRNet
from mirnet_core.networks.quick_start import fold_batch_norms
from mirnet_core.networks.transforms import to_unit


def load_model(path: str | PathLike[str], run: str | None = None) -> MIRNet:
    """A bundle's network as a PyTorch module, on the CPU and in evaluation mode, with its label ids in `labels`.

    It is the base classifier of one run, by default the first. It takes crops as `Prediction.crop` gives them, as
    floats in 0..1. Specialists, colour votes, test-time augmentation and calibration are `Predictor`'s alone.
    """
    folder = Path(path).expanduser()
    manifest = Manifest.load(folder)
    manifest.require_classifier(folder)
    if manifest.exported:
        raise MirnetError(f"{folder} is an ONNX export, which holds no PyTorch weights. Give its bundle.")
    if run is not None and run not in manifest.runs:
        raise MirnetError(f'{folder} has no run "{run}". {suggest(str(run), manifest.runs)}')
    model = MIRNet.load(folder / CLASSIFIERS / (run or manifest.runs[0]))
    model.backbone = model.backbone or Backbone.load(folder / BACKBONE)
    model.labels = manifest.label_schema.ids
    return model


class Models:
    """The named runs, whose probabilities are averaged."""

    def __init__(self, folder: Path, names: Sequence[str]) -> None:
        self._folder = folder
        self.runs = [RunModel.load(folder / CLASSIFIERS / name, folder / SPECIALISTS / name) for name in names]
        for run in self.runs:
            fold_batch_norms(run.ensemble)
        self.postprocessor = PostProcessor.merged([run.postprocessor for run in self.runs])

    @cached_property
    def frozen(self) -> Backbone | None:
        folder = self._folder / BACKBONE
        return on_device(Backbone.load(folder)) if Backbone.is_in(folder) else None

    def inputs(self, crops: Crops, colours: bool = True) -> dict[str, np.ndarray]:
        """What the runs read. A frozen backbone is run once for all of them."""
        images = {"features": extract_features(self.frozen, crops, np.float32)} if self.frozen else {"pixels": crops}
        return {"colours": colour_statistics(crops) if colours else np.zeros((len(crops), 0), np.float32), **images}

    def outcome(self, inputs: dict[str, np.ndarray], found: np.ndarray, schema: Schema) -> tuple[Outcome, np.ndarray]:
        """Every photo's answers, and the first run's summary token of each photo in which a tongue was found."""
        return predict_outcome(self.runs, schema, PackedData(**inputs), np.arange(len(found)), found)

    def summaries(self, crops: Crops) -> Float[np.ndarray, "photo width"]:
        """The first run's summary token of each crop, from one pass through its backbone alone."""
        backbone = self.frozen or self.runs[0].ensemble.base.backbone
        assert backbone is not None
        data, rows = PackedData(pixels=crops), np.arange(len(crops))
        return map_rows(lambda batch: backbone(to_unit(batch["pixels"]))[:, 0], data, rows, "features")

    def predict(self, crops: Crops) -> tuple[Float[np.ndarray, "photo label"], Float[np.ndarray, "photo width"]]:
        colours = any(run.ensemble.reads_colours for run in self.runs)
        data, rows = PackedData(**self.inputs(crops, colours)), np.arange(len(crops))
        probabilities, summaries = zip(*(run.predict(data, rows) for run in self.runs), strict=True)
        return np.mean(probabilities, 0)[1], summaries[0]
