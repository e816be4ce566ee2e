"""The ablation study's curriculum (arXiv 2607.28148): after fine-tuning, further epochs for the weak groups alone."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace

import numpy as np
import torch

from mirnet_core.datasets.folds import Run
from mirnet_core.networks.backbones import extract_features
from mirnet_core.networks.heads import Head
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
        columns = [column for group in weak for column in data.schema.columns[group]]
        data = data.only(columns)
        if model.backbone:
            data = replace(data, features=extract_features(model.backbone, data.crops))
        rate = config.train.learning_rate / SLOWING
        # Weight decay would shrink the other groups' weights too.
        config = config.phase("curriculum", epochs=self.settings.curriculum_epochs, learning_rate=rate, weight_decay=0)
        with only_own_weights(model.head, columns):
            return finetune(MIRNet.of(None, model.head), config, data, run)


@contextmanager
def only_own_weights(head: Head, columns: list[int]) -> Iterator[None]:
    """Within this block, only these labels' weights learn. Messages and rules would carry gradients to the others'."""
    others = torch.tensor([column for column in range(head.spec.labels) if column not in columns], dtype=torch.long)
    head.requires_grad_(False)
    with ExitStack() as hooks:
        for weights in head.label_parameters():
            weights.requires_grad_(True)
            hooks.enter_context(weights.register_hook(lambda slope: slope.index_fill(0, others.to(slope.device), 0)))
        yield
    head.requires_grad_(True)
