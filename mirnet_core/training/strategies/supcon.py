"""Supervised contrastive learning (SupCon; Khosla et al., 2020) of the backbone, before fine-tuning."""

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn

from mirnet_core.datasets.folds import Run
from mirnet_core.labels.table import UNKNOWN, YES
from mirnet_core.networks.backbones import Backbone
from mirnet_core.networks.devices import Batch
from mirnet_core.networks.mirnet import MIRNet
from mirnet_core.networks.transforms import to_unit
from mirnet_core.training.augmentation import augment
from mirnet_core.training.config import Strategy, TrainConfig, TrainingData
from mirnet_core.training.curves import Curve
from mirnet_core.training.distributed import shared
from mirnet_core.training.finetuning import parameter_groups, trainable
from mirnet_core.training.loop import fit
from mirnet_core.training.settings import AugmentSettings

TEMPERATURE = 0.07
PROJECTION = 128


class SupCon(Strategy):
    """Trains what fine-tuning will train: it keeps frozen stages, LoRA and the layers' decaying rates."""

    def is_on(self) -> bool:
        return self.settings.supcon_epochs > 0

    def before(self, model: MIRNet, config: TrainConfig, data: TrainingData, run: Run) -> Curve:
        assert model.backbone, "a frozen backbone is refused with the settings"
        config = config.phase("supcon", epochs=self.settings.supcon_epochs)
        with trainable(model.backbone, config.train, run.seed):
            objective = Contrast(model.backbone, config.augment)
            groups = parameter_groups(objective.projection, model.backbone, config.train)
            return fit(objective, data.packed(), run.fold.train, config.schedule(run), groups=groups)


class Contrast(nn.Module):
    """The SupCon loss of a batch, in which each crop has two augmented views."""

    def __init__(self, backbone: Backbone, settings: AugmentSettings) -> None:
        super().__init__()
        self.backbone, self.settings, width = backbone, settings, backbone.width
        self.projection = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, PROJECTION))

    def forward(self, batch: Batch) -> Float[Tensor, ""]:
        views = augment(to_unit(batch["pixels"].repeat(2, 1, 1, 1)), self.settings)
        embeddings = shared(lambda images: self.projection(self.backbone(images)[:, 0]), views)
        with torch.autocast(views.device.type, enabled=False):
            return supcon_loss(embeddings, batch["truth"].repeat(2, 1))


def supcon_loss(embeddings: Float[Tensor, "view width"], truth: Int[Tensor, "view label"]) -> Float[Tensor, ""]:
    """Few photos share all their labels, so a pair counts as positive by the overlap (Jaccard) of its labels."""
    unit, yes = nn.functional.normalize(embeddings.float(), dim=1), (truth == YES).float()
    itself = torch.eye(len(unit), dtype=torch.bool, device=unit.device)
    log_chances = (unit @ unit.T / TEMPERATURE).masked_fill(itself, -1e4).log_softmax(1)
    known, both = (truth != UNKNOWN).float(), yes @ yes.T
    either = yes @ known.T + known @ yes.T - both  # of the labels that are known for both
    overlap = (both / either.clamp(min=1)).masked_fill(itself, 0)
    return -((overlap * log_chances).sum(1) / overlap.sum(1).clamp(min=1e-6)).mean()
