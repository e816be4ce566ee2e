"""MixUp (Zhang et al., 2018) and CutMix (Yun et al., 2019). Each crop is mixed with the one before it in the batch."""

import torch
from jaxtyping import Float
from torch import Tensor

from mirnet_core.training.settings import AugmentSettings


def mix(images: Float[Tensor, "batch 3 size size"], settings: AugmentSettings) -> tuple[Tensor, float]:
    """The batch, mixed or not, and the share of each image that is still its own."""
    chosen, cut, down, across = torch.rand(4).tolist()
    if chosen >= settings.mix:
        return images, 1.0
    share = float(torch.distributions.Beta(settings.mix_alpha, settings.mix_alpha).sample())
    share = max(share, 1 - share, settings.mix_keeps)
    partners = images.roll(1, 0)
    if cut >= settings.cutmix:
        return torch.lerp(partners, images, share), share
    size = images.shape[-1]
    side = int(size * (1 - share) ** 0.5)
    top, left = int(down * (size - side + 1)), int(across * (size - side + 1))
    mixed = images.clone()
    mixed[..., top : top + side, left : left + side] = partners[..., top : top + side, left : left + side]
    return mixed, 1 - (side / size) ** 2
