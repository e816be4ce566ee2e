"""The classifiers of an exported bundle, under onnxruntime."""

from pathlib import Path

import numpy as np
from jaxtyping import Float

from mirnet_core.evaluation.postprocess import PostProcessor
from mirnet_core.files import read_json
from mirnet_core.imaging.arrays import Crops
from mirnet_core.imaging.colour_statistics import colour_statistics
from mirnet_core.networks.onnx import onnx_function

CLASSIFIER, DECIDER = "classifier.onnx", "decider.json"


class ExportedClassifiers:
    def __init__(self, folder: Path) -> None:
        self.decider = PostProcessor.parse(read_json(folder / DECIDER), folder / DECIDER)
        self._run = onnx_function(folder / CLASSIFIER)

    def probabilities(self, crops: Crops) -> Float[np.ndarray, "photo label"]:
        return self._run(crops, colour_statistics(crops))[0].astype(np.float64)
