"""What prediction asks of a model's classifiers, whether torch or onnxruntime runs them."""

from typing import Protocol

import numpy as np
from jaxtyping import Float

from mirnet_core.evaluation.decider import Decider
from mirnet_core.imaging.arrays import Crops, Photo


class Classifiers(Protocol):
    decider: Decider

    def probabilities(self, crops: Crops) -> Float[np.ndarray, "photo label"]:
        """Calibrated, and averaged over the runs."""

    def evidence(self, crop: Photo) -> Float[np.ndarray, "label size size"]:
        """From 0 to 1: where the crop speaks most for each label."""
