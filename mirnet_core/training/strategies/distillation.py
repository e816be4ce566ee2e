"""Knowledge distillation (Hinton et al., 2015): learning from a teacher's soft labels."""

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from mirnet_core.networks.devices import Batch
from mirnet_core.networks.heads import Outputs
from mirnet_core.training.config import Strategy


class Distillation(Strategy):
    """Adds the divergence from the logits that the teacher stage has cached."""

    def is_on(self) -> bool:
        return bool(self.settings.teacher)

    def auxiliary_loss(self, outputs: Outputs, batch: Batch) -> Float[Tensor, ""]:
        settings = self.settings
        return settings.teacher_weight * distillation_loss(outputs.logits, batch["teacher"], settings.temperature)


def distillation_loss(
    logits: Float[Tensor, "batch label"], teacher: Float[Tensor, "batch label"], temperature: float
) -> Float[Tensor, ""]:
    """The KL divergence of each softened yes/no. The teacher's logit is NaN where it has no answer."""
    answered, softened = teacher.isfinite(), teacher.nan_to_num() / temperature
    costs = [cross_entropy(side, softened.sigmoid(), reduction="none") for side in (logits / temperature, softened)]
    # Times T², so that the gradient's size does not depend on the temperature.
    return temperature**2 * torch.where(answered, costs[0] - costs[1], 0).sum(1).mean()
