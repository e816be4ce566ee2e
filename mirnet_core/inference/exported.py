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
WITH_FEATURES = "with_features.onnx"  # the same, with the summary token as a second output


class ExportedClassifiers:
    """An export's classifiers. They give features too, unless the export has no graph for those."""

    def __init__(self, folder: Path) -> None:
        self.postprocessor = PostProcessor.parse(read_json(folder / DECIDER), folder / DECIDER)
        self._run = onnx_function(folder / (WITH_FEATURES if (folder / WITH_FEATURES).exists() else CLASSIFIER))

    def predict(self, crops: Crops) -> tuple[Float[np.ndarray, "photo label"], Float[np.ndarray, "photo width"]]:
        probabilities, *features = self._run(crops, colour_statistics(crops))
        return probabilities.astype(np.float64), features[0] if features else np.zeros((len(crops), 0))
