"""MIRNet's whole loss: the label loss, the rule penalty and the prior term. Unknown labels are in none of them."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor, nn

from mirnet_core.labels.schema import Schema
from mirnet_core.labels.table import UNKNOWN, YES
from mirnet_core.training.losses import LOSSES
from mirnet_core.training.settings import LossName, ObjectiveSettings
from mirnet_core.training.softmax_loss import SoftmaxLoss

PENALTIES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "excludes": lambda a, b: a * b,
    "together": lambda a, b: (a - b).abs(),
    "implies": lambda a, b: a * (1 - b),
    "related": lambda a, b: (a - b).square(),
}


class Criterion(nn.Module):
    prior: Tensor

    def __init__(
        self,
        loss: LossName,
        settings: ObjectiveSettings,
        schema: Schema,
        prevalence: np.ndarray,
        softmax_groups: Sequence[Sequence[int]] = (),
    ) -> None:
        super().__init__()
        self.loss, self.settings = LOSSES[loss], settings
        self.softmax = SoftmaxLoss(settings, [list(group) for group in softmax_groups], prevalence)
        self.register_buffer("prior", torch.tensor(prevalence, dtype=torch.float32))
        for kind in PENALTIES:
            pairs = schema.exclusions if kind == "excludes" else schema.positions(getattr(schema.rules, kind))
            self.register_buffer(kind, torch.tensor(pairs, dtype=torch.long).view(-1, 2))

    def forward(self, logits: Float[Tensor, "batch label"], truth: Int[Tensor, "batch label"]) -> Float[Tensor, ""]:
        known, p = truth != UNKNOWN, logits.sigmoid()
        if_yes, if_no = self.loss(logits, self.prior, self.settings)
        target = (truth == YES) * (1 - self.settings.smoothing) + self.settings.smoothing / 2
        total = (torch.lerp(if_no, if_yes, target) * (known & ~self.softmax.members.any(1))).sum(1).mean()
        if self.softmax.members.numel():
            total = total + self.softmax(logits, truth)
        for kind, penalty in PENALTIES.items():
            weight = self.settings.related if kind == "related" else self.settings.rules
            a, b = self.get_buffer(kind).unbind(1)
            if weight and len(a):
                total = total + weight * (penalty(p[:, a], p[:, b]) * (known[:, a] & known[:, b])).sum(1).mean()
        return total + self.settings.prior * self._prior_divergence(p, known)

    def _prior_divergence(
        self, p: Float[Tensor, "batch label"], known: Bool[Tensor, "batch label"]
    ) -> Float[Tensor, ""]:
        """KL divergence from each label's prevalence to its mean prediction."""
        prior, q = self.prior, ((p * known).sum(0) / known.sum(0).clamp(min=1)).clamp(1e-6, 1 - 1e-6)
        divergence = prior * (prior / q).log()
        if self.settings.prior_form == "bernoulli":  # with the first term alone, predicting 1 everywhere is optimal
            divergence = divergence + (1 - prior) * ((1 - prior) / (1 - q)).log()
        return (divergence * known.any(0)).sum()
