"""The cost of each label's logit. Every loss gives the costs if the answer is yes and if it is no."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor, nn
from torch.nn.functional import logsigmoid

from mirnet_core.labels.schema import Schema
from mirnet_core.labels.table import NO, UNKNOWN, YES
from mirnet_core.networks.head import COSINE_SCALE
from mirnet_core.training.settings import LossName, ObjectiveSettings

Logits = Float[Tensor, "batch label"]
Prior = Float[Tensor, " label"]


def asymmetric(logits: Logits, prior: Prior, settings: ObjectiveSettings) -> tuple[Logits, Logits]:
    """The asymmetric loss (Ridnik et al., 2021) with MIRNet's label weights √(τ/π), τ being the mean prevalence."""
    rare = prior < settings.asl_rare_below
    zeta_yes, zeta_no = torch.where(rare, 0.0, 1.0), torch.where(rare, 4.0, 1.0)
    weight = (prior.mean() / prior).sqrt()
    shifted = (logits.sigmoid() - settings.asl_margin).clamp(0, 1 - 1e-6)
    if_yes = -(zeta_yes * logsigmoid(-logits)).exp() * logsigmoid(logits)
    if_no = -(shifted**zeta_no) * torch.log1p(-shifted)
    return weight * if_yes, weight * if_no


def weighted_bce(logits: Logits, prior: Prior, settings: ObjectiveSettings) -> tuple[Logits, Logits]:
    """Binary cross-entropy with each yes weighted by N⁻/N⁺."""
    return -(1 - prior) / prior * logsigmoid(logits), -logsigmoid(-logits)


def focal(logits: Logits, prior: Prior, settings: ObjectiveSettings) -> tuple[Logits, Logits]:
    """The focal loss (Lin et al., 2017). Powers are taken in log space, where their gradients stay finite."""
    log_yes, log_no = logsigmoid(logits), logsigmoid(-logits)
    return -(settings.focal_gamma * log_no).exp() * log_yes, -(settings.focal_gamma * log_yes).exp() * log_no


LOSSES: dict[str, Callable[[Logits, Prior, ObjectiveSettings], tuple[Logits, Logits]]] = {
    "asl": asymmetric,
    "bce": weighted_bce,
    "focal": focal,
}


# ~ The loss of exclusive groups that share a softmax: cross-entropy, with LDAM's margins (Cao et al., 2019).


class SoftmaxLoss(nn.Module):
    """Takes each label's log odds against the rest of its group, whose sigmoid is its softmax probability."""

    members: Tensor
    margins: Tensor
    class_weights: Tensor

    def __init__(self, settings: ObjectiveSettings, groups: list[list[int]], prevalence: np.ndarray) -> None:
        super().__init__()
        self.smoothing, self.reweighting = settings.smoothing, False
        prior, members = torch.tensor(prevalence, dtype=torch.float32), torch.zeros(len(prevalence), len(groups))
        margins, weights = torch.zeros_like(prior), prior**-settings.class_weights
        for number, columns in enumerate(groups):
            members[columns, number] = 1
            margins[columns] = settings.ldam * (prior[columns].min() / prior[columns]) ** 0.25
            weights[columns] *= prior[columns].sum() / (weights * prior)[columns].sum()  # a mean of 1 over photos
        self.register_buffer("members", members)
        self.register_buffer("margins", margins)
        self.register_buffer("class_weights", weights)

    def forward(self, log_odds: Float[Tensor, "batch label"], truth: Int[Tensor, "batch label"]) -> Float[Tensor, ""]:
        with torch.autocast(log_odds.device.type, enabled=False):
            yes, members = (truth == YES).float(), self.members
            # Taking a margin off the true class's logit takes the same off its log odds.
            surprise = -logsigmoid(log_odds - COSINE_SCALE * self.margins * yes)
            smoothed = torch.lerp((surprise * yes) @ members, surprise @ members / members.sum(0), self.smoothing)
            weight = (yes * self.class_weights if self.reweighting else yes) @ members
            # A source may rule some classes out without naming the true one.
            possible = ((truth != NO) * log_odds.sigmoid()) @ members
            partly_known = (weight == 0) & ((truth == NO).float() @ members > 0)
            return (weight * smoothed - partly_known * possible.clamp(min=1e-6).log()).sum(1).mean()


# ~ MIRNet's whole loss: the label loss, the rule penalty and the prior term. Unknown labels are in none of them.

PENALTIES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "excludes": lambda a, b: a * b,
    "together": lambda a, b: (a - b).abs(),
    "implies": lambda a, b: a * (1 - b),
    "related": lambda a, b: (a - b).square(),
}


class MIRNetLoss(nn.Module):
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
