"""The cost of each label's logit. Every loss gives the costs if the answer is yes and if it is no."""

from collections.abc import Callable

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn.functional import logsigmoid

from mirnet_core.training.settings import ObjectiveSettings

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
