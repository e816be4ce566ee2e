"""Random changes to training crops, made by the batch on the device. Values stay in 0..1."""

import math

import torch
from jaxtyping import Float
from torch import Tensor

from mirnet_core.networks.geometry import mirror, rotation, scaling, warp
from mirnet_core.training.randaugment import randaugment
from mirnet_core.training.settings import AugmentSettings

# Rows: two directions of colour, and grey, all at right angles.
OPPONENT_AXES = torch.nn.functional.normalize(torch.tensor([[2.0, -1, -1], [0, 1, -1], [1, 1, 1]]), dim=1)


def augment(
    images: Float[Tensor, "batch 3 size size"], settings: AugmentSettings
) -> Float[Tensor, "batch 3 size size"]:
    def spread(limit: float) -> Float[Tensor, " batch"]:
        return limit * (2 * torch.rand(len(images), device=images.device) - 1)

    with torch.autocast(images.device.type, enabled=False):  # bf16 cannot tell neighbouring pixels apart
        if settings.mirror:
            images = mirror(images)
        if settings.rotate or settings.zoom:
            images = warp(images, rotation(spread(settings.rotate)) @ scaling(1 - spread(settings.zoom).abs()))
        if settings.hue or settings.saturation or settings.value:
            images = recolour(images, spread(settings.hue), 1 + spread(settings.saturation), 1 + spread(settings.value))
        if settings.randaugment:
            images = randaugment(images, settings.randaugment, settings.magnitude, settings.geometric_only)
        return erase(images, settings.erasing) if settings.erasing else images


def recolour(
    images: Float[Tensor, "batch 3 size size"],
    hue: Float[Tensor, " batch"],
    saturation: Float[Tensor, " batch"],
    value: Float[Tensor, " batch"],
) -> Float[Tensor, "batch 3 size size"]:
    """Turn and scale colours around the grey axis. One matrix per image does it, and black stays black."""
    axes = OPPONENT_AXES.to(images.device, non_blocking=True)
    matrices = value.view(-1, 1, 1) * axes.T @ rotation(360 * hue) @ scaling(1 / saturation) @ axes
    pixels = images.permute(0, 2, 3, 1)
    return (pixels.flatten(1, 2) @ matrices.mT).clamp_(0, 1).view(pixels.shape).permute(0, 3, 1, 2)


def erase(images: Float[Tensor, "batch 3 size size"], chance: float) -> Float[Tensor, "batch 3 size size"]:
    """Random erasing (Zhong et al., 2020): noise over 2% to a third of the image."""
    chosen, area, aspect, *corner = torch.rand(5, len(images), 1, device=images.device)
    area, aspect = 0.02 + 0.31 * area, torch.exp(math.log(3) * (2 * aspect - 1))
    position = (torch.arange(images.shape[2], device=images.device) + 0.5) / images.shape[2]
    rows, columns = (
        (position - start * (1 - side) - side / 2).abs() < side / 2
        for start, side in zip(corner, ((area * aspect).sqrt(), (area / aspect).sqrt()), strict=True)
    )
    box = (rows & (chosen < chance))[:, None, :, None] & columns[:, None, None, :]
    return torch.where(box, torch.rand_like(images), images)
