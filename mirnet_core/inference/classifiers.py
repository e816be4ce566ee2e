"""What prediction asks of a model's classifiers, whether torch or onnxruntime runs them."""

from typing import Protocol

import numpy as np
from jaxtyping import Float

from mirnet_core.evaluation.decider import Decider
from mirnet_core.imaging.arrays import Crops


class Classifiers(Protocol):
    decider: Decider

    def probabilities(self, crops: Crops) -> Float[np.ndarray, "photo label"]:
        """Calibrated, and averaged over the runs."""
