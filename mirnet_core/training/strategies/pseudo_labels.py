"""Pseudo-labels (Lee, 2013): training again, with the model's own confident labels on unlabelled photos."""

from dataclasses import replace

import numpy as np
from jaxtyping import Float

from mirnet_core.datasets.folds import Run
from mirnet_core.errors import MirnetError
from mirnet_core.labels.table import NO, UNKNOWN, YES, Truth
from mirnet_core.networks.devices import map_rows
from mirnet_core.networks.mirnet import MIRNet
from mirnet_core.training.config import Strategy, TrainConfig, TrainingData
from mirnet_core.training.curves import Curve
from mirnet_core.training.finetuning import assess, finetune


class PseudoLabels(Strategy):
    """Labels the unlabelled photos by the model's calibrated probabilities, and fine-tunes again with them added."""

    def is_on(self) -> bool:
        return self.settings.pseudo_labels

    def after(self, model: MIRNet, config: TrainConfig, data: TrainingData, run: Run) -> Curve:
        of_held_out_subject = np.isin(data.clusters, data.clusters[np.union1d(run.fold.choose, run.fold.score)])
        rows = np.flatnonzero(data.usable & (data.truth == UNKNOWN).all(1) & ~of_held_out_subject)
        if not len(rows):
            raise MirnetError(
                "params.yaml, strategies.pseudo_labels: there is no unlabelled photo with a tongue, but for those of "
                "validation subjects. Add some with `mirnet add NAME PATH --role unlabelled`."
            )
        postprocessor, _ = assess(model, data, run)
        probabilities = postprocessor.probabilities(map_rows(model.logits_of, data.packed(), rows, "pseudo-labels"))
        truth = data.truth.copy()
        truth[rows] = pseudo_labels(probabilities, self.settings.pseudo_confidence)
        run = replace(run, fold=replace(run.fold, train=np.union1d(run.fold.train, rows)))
        return finetune(model, config.phase("pseudo-labels"), replace(data, truth=truth), run)


def pseudo_labels(probabilities: Float[np.ndarray, "photo label"], confidence: float) -> Truth:
    """Yes or no where the model is at least this sure, and else unknown."""
    return np.select([probabilities >= confidence, probabilities <= 1 - confidence], [YES, NO], UNKNOWN).astype(np.int8)
