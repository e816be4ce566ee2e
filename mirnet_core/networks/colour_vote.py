"""A linear model of the colour statistics, whose log odds are added to a classifier's."""

from typing import Self

import torch
from jaxtyping import Float
from torch import Tensor

from mirnet_core.settings import Strict


class ColourVote(Strict):
    """For one group of labels, or one label."""

    columns: tuple[int, ...]
    weights: tuple[tuple[float, ...], ...]  # a row for each column, and for "no" after a single label's
    biases: tuple[float, ...]
    strengths: tuple[float, ...]  # by column

    def times(self, factor: float) -> Self:
        return self.model_copy(update={"strengths": tuple(factor * strength for strength in self.strengths)})

    def log_odds(self, colours: Float[Tensor, "batch statistic"], labels: int) -> Float[Tensor, "batch label"]:
        """Zero outside its own columns."""
        scores = colours[:, : len(self.weights[0])] @ colours.new_tensor(self.weights).T + colours.new_tensor(
            self.biases
        )
        itself = torch.eye(len(self.biases), dtype=torch.bool, device=colours.device)
        odds = (scores - scores[:, None].masked_fill(itself, -1e4).logsumexp(2))[:, : len(self.columns)]
        spread = [
            [strength * (label == column) for label in range(labels)]
            for column, strength in zip(self.columns, self.strengths, strict=True)
        ]
        return odds @ colours.new_tensor(spread)
