"""From packed bytes to what a backbone expects."""

import torch
from jaxtyping import Float, UInt8
from torch import Tensor

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)


def to_unit(pixels: UInt8[Tensor, "batch height width 3"]) -> Float[Tensor, "batch 3 height width"]:
    """Values in 0..1. The memory stays channels-last, which convolutions prefer."""
    return pixels.permute(0, 3, 1, 2).float().div_(255)


def normalise(images: Float[Tensor, "batch 3 height width"]) -> Float[Tensor, "batch 3 height width"]:
    mean, std = _statistics(images.device)
    return (images - mean) / std


def denormalise(images: Float[Tensor, "batch 3 height width"]) -> Float[Tensor, "batch 3 height width"]:
    mean, std = _statistics(images.device)
    return images * std + mean


def _statistics(device: torch.device) -> Float[Tensor, "2 3 1 1"]:
    # A blocking copy would wait for all that a GPU has queued.
    return torch.tensor([IMAGENET_MEAN, IMAGENET_STD]).to(device, non_blocking=True)[..., None, None]
