"""A base classifier, with the further models that answer for some of its labels or are averaged with it."""

from collections.abc import Sequence

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor, nn

from mirnet_core.networks.batches import Batch, PackedData
from mirnet_core.networks.classifier import Classifier
from mirnet_core.networks.colour_vote import ColourVote
from mirnet_core.networks.pixels import to_unit
from mirnet_core.networks.running import map_rows
from mirnet_core.networks.views import VIEWS
from mirnet_core.settings import Strict


class Lineup(Strict):
    """How a team's members are put together."""

    specialists: tuple[tuple[int, ...], ...] = ()  # the columns that each answers for
    averaged: bool = False  # they join the base model's answer rather than replace it
    views: int = 1
    colour_columns: tuple[int, ...] = ()  # these skip views that change colour
    votes: tuple[ColourVote, ...] = ()


class Team(nn.Module):
    """A specialist without a backbone of its own reads the base model's features."""

    def __init__(self, base: Classifier, specialists: Sequence[Classifier], lineup: Lineup) -> None:
        super().__init__()
        self.base, self.specialists, self.lineup = base, list(specialists), lineup
        self._registered = nn.ModuleList(specialists)
        self.eval()

    def logits(self, data: PackedData, rows: np.ndarray) -> Float[np.ndarray, "2 photo label"]:
        """The base model's logits, and the whole team's."""
        if not len(rows):
            return np.zeros((2, 0, self.base.head.spec.labels), np.float32)
        return map_rows(self, data, rows, "predicting").swapaxes(0, 1)

    def forward(self, batch: Batch) -> Float[Tensor, "batch 2 label"]:
        if "pixels" not in batch:
            return self._answer(None, batch)
        images, views = to_unit(batch["pixels"]), VIEWS[self.lineup.views]
        answers = torch.stack([self._answer(view.change(images), batch) for view in views], 2)
        colour = _among(self.lineup.colour_columns, answers)
        weights = torch.stack([view.weight * (~colour | view.keeps_colour) for view in views])
        return (answers * weights).sum(2) / weights.sum(0)

    def _answer(self, images: Tensor | None, batch: Batch) -> Float[Tensor, "batch 2 label"]:
        features = self.base.backbone(images) if self.base.backbone else batch["features"]
        alone = self.base.head(features, batch["colours"])
        others = [
            member.head(member.backbone(images) if member.backbone else features, batch["colours"])
            for member in self.specialists
        ]
        return torch.stack([alone, combine(alone, others, batch["colours"], self.lineup)], 1)


def combine(base: Tensor, others: Sequence[Tensor], colours: Tensor, lineup: Lineup) -> Float[Tensor, "batch label"]:
    """The team's logits, from each member's."""
    if lineup.averaged:
        members = torch.stack([base, *others])
        log_yes, log_no = (nn.functional.logsigmoid(sign * members).logsumexp(0) for sign in (1, -1))
        base = log_yes - log_no  # the logit of the mean probability
    else:
        for columns, logits in zip(lineup.specialists, others, strict=True):
            base = torch.where(_among(columns, base), logits, base)
    return sum((vote.log_odds(colours, base.shape[1]) for vote in lineup.votes), base)


def _among(columns: tuple[int, ...], logits: Tensor) -> Tensor:
    return torch.tensor([column in columns for column in range(logits.shape[-1])], device=logits.device)
