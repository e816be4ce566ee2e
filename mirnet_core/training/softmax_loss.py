"""The loss of exclusive groups that share a softmax: cross-entropy, with LDAM's margins (Cao et al., 2019)."""

import numpy as np
import torch
from jaxtyping import Float, Int
from torch import Tensor, nn
from torch.nn.functional import logsigmoid

from mirnet_core.labels.table import NO, YES
from mirnet_core.networks.head import COSINE_SCALE
from mirnet_core.training.settings import ObjectiveSettings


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
