"""Geometric changes to a batch of images, each image getting its own."""

import torch
from jaxtyping import Float
from torch import Tensor, nn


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
