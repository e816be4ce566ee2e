"""The ablation study's curriculum (arXiv 2607.28148): after fine-tuning, further epochs for the weak groups alone."""

from dataclasses import replace

import numpy as np

from mirnet_core.datasets.folds import Run
from mirnet_core.networks.backbones import extract_features
from mirnet_core.networks.mirnet import MIRNet
from mirnet_core.training.config import Strategy, TrainConfig, TrainingData
from mirnet_core.training.curves import Curve
from mirnet_core.training.finetuning import assess, finetune, weakest_groups

SLOWING = 10  # of the learning rate


class Curriculum(Strategy):
    """Trains only the head's weights that belong to single labels, on the weak groups' labels."""

    def is_on(self) -> bool:
        return self.settings.curriculum_epochs > 0

    def after(self, model: MIRNet, config: TrainConfig, data: TrainingData, run: Run) -> Curve:
        weak = weakest_groups(assess(model, data, run)[1], data.schema, np.inf)[: self.settings.curriculum_groups]
        data = data.only([column for group in weak for column in data.schema.columns[group]])
        if model.backbone:
            data = replace(data, features=extract_features(model.backbone, data.crops))
        model.head.requires_grad_(False)
        for parameter in model.head.label_parameters():
            parameter.requires_grad_(True)
        rate = config.train.learning_rate / SLOWING
        # Weight decay would shrink the other groups' weights too.
        config = config.phase("curriculum", epochs=self.settings.curriculum_epochs, learning_rate=rate, weight_decay=0)
        curve = finetune(MIRNet.of(None, model.head), config, data, run)
        model.head.requires_grad_(True)
        return curve
