"""Transforms of a batch of images: from bytes to floats, normalisation, and affine warps."""

import math

import torch
from jaxtyping import Float, UInt8
from torch import Tensor, nn

from mirnet_core.networks.devices import send
from mirnet_core.networks.normalisation import Normalisation


def to_unit(pixels: UInt8[Tensor, "batch height width channel"]) -> Float[Tensor, "batch channel height width"]:
    """A copy with values in 0..1. The memory stays channels-last, which convolutions prefer."""
    return pixels.permute(0, 3, 1, 2).to(torch.float32, copy=True).div_(255)


class Shrink(nn.Module):
    """Shrinks square images from `size` to `side`, antialiased, as a product of matrices, which ONNX runs exactly."""

    matrix: Tensor | None

    def __init__(self, size: int, side: int) -> None:
        super().__init__()
        matrix = None
        if side != size:
            eye = torch.eye(size)[None, None]
            matrix = nn.functional.interpolate(eye, (side, size), mode="bilinear", antialias=True)[0, 0]
        self.register_buffer("matrix", matrix, persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        if self.matrix is None:
            return images
        with torch.autocast(images.device.type, enabled=False):  # bf16 would round the colours
            if images.is_cpu and not torch.compiler.is_compiling():  # the same, in under half the time
                return nn.functional.interpolate(images.contiguous(), len(self.matrix), mode="bilinear", antialias=True)
            return self.matrix @ images @ self.matrix.T


class AdaptivePool(nn.AdaptiveAvgPool2d):
    """Apple's GPU refuses sides that do not divide, such as 7 to 4, so there the CPU pools."""

    def forward(self, maps: Tensor) -> Tensor:
        return super().forward(maps.cpu()).to(maps.device) if maps.is_mps else super().forward(maps)


def trim(images: Float[Tensor, "batch 3 size size"], pixels: int) -> Float[Tensor, "batch 3 size size"]:
    """Blacken what lies within so many pixels of the black around a tongue, or of the image's edge."""
    outside = nn.functional.pad((images.amax(1, keepdim=True) == 0).to(images.dtype), [pixels] * 4, value=1.0)
    for window in ((2 * pixels + 1, 1), (1, 2 * pixels + 1)):
        outside = nn.functional.max_pool2d(outside, window, stride=1)
    return images * (1 - outside)


def normalise(
    images: Float[Tensor, "batch 3 height width"], expected: Normalisation
) -> Float[Tensor, "batch 3 height width"]:
    mean, std = _statistics(expected, images.device)
    return (images - mean) / std


def denormalise(
    images: Float[Tensor, "batch 3 height width"], expected: Normalisation
) -> Float[Tensor, "batch 3 height width"]:
    mean, std = _statistics(expected, images.device)
    return images * std + mean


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


def random_crops(like: Float[Tensor, " batch"], least_area: float) -> Float[Tensor, "batch 3 3"]:
    """Random resized crops: from `least_area` to all of the area, with sides in a ratio from 3:4 to 4:3."""
    area, ratio, *place = torch.rand(4, len(like), device=like.device)
    area = least_area + (1 - least_area) * area
    # A large crop fits only if it is nearly square.
    ratio = ((2 * ratio - 1) * (-area.log()).clamp(max=math.log(4 / 3))).exp()
    matrix = identity(like)
    for axis, side in enumerate(((area * ratio).sqrt(), (area / ratio).sqrt())):
        matrix[:, axis, axis], matrix[:, axis, 2] = side, (2 * place[axis] - 1) * (1 - side)
    return matrix


def warp(
    images: Float[Tensor, "batch 3 size size"], matrices: Float[Tensor, "batch 3 3"]
) -> Float[Tensor, "batch 3 size size"]:
    """Each matrix maps output to input positions, both in −1..1. What comes from outside is black."""
    # torch's `affine_grid` gives the same positions, but on a CPU it takes as long as the sampling.
    rows, columns = ((2 * torch.arange(side, device=images.device) + 1) / side - 1 for side in images.shape[2:])
    of_column, of_row, shift = matrices[:, :2, :, None, None].unbind(2)
    grid = (of_column * columns + shift) + of_row * rows[:, None]
    return nn.functional.grid_sample(images, grid.permute(0, 2, 3, 1), align_corners=False)


def _statistics(expected: Normalisation, device: torch.device) -> Float[Tensor, "2 3 1 1"]:
    return send(torch.tensor([expected.mean, expected.std]), device)[..., None, None]
