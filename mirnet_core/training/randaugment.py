"""RandAugment (Cubuk et al., 2020) on a whole batch. Strengths at magnitude 10 are those of timm's increasing set."""

from collections.abc import Callable
from functools import partial

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn.functional import avg_pool2d
from torchvision.transforms.v2 import functional as tv

from mirnet_core.networks.geometry import identity, rotation, warp


def _blend(images: Tensor, plain: Tensor, level: Tensor) -> Tensor:
    return plain + (1 + 0.9 * level) * (images - plain)


def _smoothed(images: Tensor) -> Tensor:
    """PIL's SMOOTH filter: 5 parts the pixel and 1 part each neighbour. The border stays as it is."""
    inner = (9 * avg_pool2d(images, 3, stride=1) + 4 * images[..., 1:-1, 1:-1]) / 13
    smoothed = images.clone()
    smoothed[..., 1:-1, 1:-1] = inner
    return smoothed


def _posterise(images: Tensor, level: Tensor) -> Tensor:
    shades = 2 ** (8 - 4 * level.abs()).round()
    return (images * shades).floor() / shades


# Each takes images, and a level per image in −1..1.
COLOUR_OPERATIONS: tuple[Callable[[Tensor, Tensor], Tensor], ...] = (
    lambda images, level: tv.autocontrast(images),
    lambda images, level: tv.equalize(images),
    _posterise,
    lambda images, level: torch.where(images > 1 - level.abs(), 1 - images, images),  # solarise
    lambda images, level: _blend(images, tv.rgb_to_grayscale(images), level),  # saturation
    lambda images, level: _blend(images, images.mean((1, 2, 3), keepdim=True), level),  # contrast
    lambda images, level: _blend(images, torch.zeros_like(images), level),  # brightness
    lambda images, level: _blend(images, _smoothed(images), level),  # sharpness
)
GEOMETRIC_OPERATIONS = 5  # rotate, shear along x and y, move along x and y


def randaugment(
    images: Float[Tensor, "batch 3 size size"], operations: int, magnitude: float, geometric_only: bool
) -> Float[Tensor, "batch 3 size size"]:
    """Give each image `operations` random changes. The geometric ones are joined, so that it is resampled once."""
    colour_operations = () if geometric_only else COLOUR_OPERATIONS
    # Drawn on the CPU and sent without blocking, so that picking out each operation's images never makes a GPU wait.
    send = partial(Tensor.to, device=images.device, non_blocking=True)
    images, matrices = images.clone(), identity(torch.empty(len(images)))
    for _ in range(operations):
        choice = torch.randint(GEOMETRIC_OPERATIONS + len(colour_operations), (len(images),))
        level = (2 * torch.randint(2, (len(images),)) - 1) * magnitude / 10
        chosen = level[:, None] * (choice[:, None] == torch.arange(GEOMETRIC_OPERATIONS))
        matrices = matrices @ _geometric(chosen)
        for number, operation in enumerate(colour_operations, GEOMETRIC_OPERATIONS):
            rows = (choice == number).nonzero()[:, 0]
            if len(rows):
                levels, rows = send(level[rows].view(-1, 1, 1, 1)), send(rows)
                images.index_copy_(0, rows, operation(images[rows], levels).clamp(0, 1))
    return warp(images, send(matrices))


def _geometric(levels: Float[Tensor, "batch 5"]) -> Float[Tensor, "batch 3 3"]:
    turn, shear_x, shear_y, move_x, move_y = levels.unbind(1)
    matrix = rotation(30 * turn)
    matrix[:, 0, 1] += 0.3 * shear_x
    matrix[:, 1, 0] += 0.3 * shear_y
    matrix[:, 0, 2], matrix[:, 1, 2] = 0.9 * move_x, 0.9 * move_y  # 45% of a side that is 2 long
    return matrix
