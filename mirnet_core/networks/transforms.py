"""Transforms of a batch of images: from bytes to floats, normalisation, and affine warps."""

import torch
from jaxtyping import Float, UInt8
from torch import Tensor, nn

# ~ From packed bytes to what a backbone expects.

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


# ~ Geometric changes to a batch of images, each image getting its own.


def mirror(images: Float[Tensor, "batch 3 size size"]) -> Float[Tensor, "batch 3 size size"]:
    """Flip a random half of the images left to right."""
    return torch.where(torch.rand(len(images), 1, 1, 1, device=images.device) < 0.5, images.flip(3), images)


def identity(like: Float[Tensor, " batch"]) -> Float[Tensor, "batch 3 3"]:
    return torch.eye(3, device=like.device).repeat(like.shape[0], 1, 1)


def rotation(degrees: Float[Tensor, " batch"]) -> Float[Tensor, "batch 3 3"]:
    angle, matrix = degrees.deg2rad(), identity(degrees)
    matrix[:, 0, 0], matrix[:, 0, 1] = angle.cos(), -angle.sin()
    matrix[:, 1, 0], matrix[:, 1, 1] = angle.sin(), angle.cos()
    return matrix


def scaling(factor: Float[Tensor, " batch"]) -> Float[Tensor, "batch 3 3"]:
    matrix = identity(factor)
    matrix[:, 0, 0] = matrix[:, 1, 1] = 1 / factor
    return matrix


def warp(
    images: Float[Tensor, "batch 3 size size"], matrices: Float[Tensor, "batch 3 3"]
) -> Float[Tensor, "batch 3 size size"]:
    """Each matrix maps output to input positions, both in −1..1. What comes from outside is black."""
    grid = nn.functional.affine_grid(matrices[:, :2], list(images.shape), align_corners=False)
    warped = nn.functional.grid_sample(images, grid, align_corners=False)
    return warped.contiguous(memory_format=torch.channels_last)
