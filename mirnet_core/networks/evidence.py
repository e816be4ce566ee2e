"""Where a model found its evidence: gradient times activation, as in HiResCAM (Draelos and Carin, 2020)."""

import math
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor, nn

from mirnet_core.networks.backbone import Backbone
from mirnet_core.networks.batches import Batch
from mirnet_core.networks.pixels import to_unit
from mirnet_core.networks.team import Team


@torch.enable_grad()
def evidence_maps(teams: Sequence[Team], frozen: Backbone | None, batch: Batch) -> Float[np.ndarray, "label size size"]:
    """For a batch of one crop. Each label's map comes from the members that answer for it, and peaks at 1."""
    images, taps = to_unit(batch["pixels"]), list[tuple[Tensor, int]]()

    def tap(prefix: int, layer: nn.Module, inputs: tuple[Any, ...]) -> tuple[Any, ...]:
        taps.append((inputs[0].detach().requires_grad_(), prefix))
        return taps[-1][0], *inputs[1:]

    backbones = (
        [frozen] if frozen else [part for team in teams for part in team.modules() if isinstance(part, Backbone)]
    )
    with ExitStack() as hooks:
        for layer, prefix in map(Backbone.last_spatial_layer, backbones):
            hooks.enter_context(layer.register_forward_pre_hook(partial(tap, prefix)))
        batch = batch | ({"features": frozen(images)} if frozen else {})
        logits = torch.stack([team.answer(images, batch)[0, 1] for team in teams]).mean(0)

    tongue, maps = (images.amax(1, keepdim=True) > 0).float(), []
    for logit in logits:
        gradients = torch.autograd.grad(
            logit, [tokens for tokens, _ in taps], retain_graph=True, materialize_grads=True
        )
        parts = [
            _relevance(tokens.detach()[0, prefix:], gradient[0, prefix:], tongue)
            for (tokens, prefix), gradient in zip(taps, gradients, strict=True)
        ]
        maps.append(torch.stack(parts).sum(0).relu() * tongue[0, 0])
    stacked = torch.stack(maps)
    return (stacked / stacked.amax((1, 2), keepdim=True).clamp(min=1e-12)).cpu().numpy()


def _relevance(
    patches: Float[Tensor, "patch width"],
    gradient: Float[Tensor, "patch width"],
    tongue: Float[Tensor, "1 1 size size"],
) -> Float[Tensor, "size size"]:
    """By how much the logit would fall, to first order, if a patch were an average patch of this tongue."""
    side = math.isqrt(len(patches))
    cover = F.adaptive_avg_pool2d(tongue, side).view(-1, 1)
    average = (patches * cover).sum(0) / cover.sum().clamp(min=1e-6)
    grid = (gradient * (patches - average) * cover).sum(1).view(1, 1, side, side)
    return F.interpolate(grid, tongue.shape[2:], mode="bilinear")[0, 0]
