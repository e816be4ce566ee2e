"""Augmentation of training crops, by the batch and on the device: flips, blur, warps, colour jitter, RandAugment,
random erasing, MixUp and CutMix. Values stay in 0..1.
"""

import math
from collections.abc import Callable

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn.functional import avg_pool2d, conv2d
from torchvision.transforms.v2 import functional as tv

from mirnet_core.networks.devices import send
from mirnet_core.networks.transforms import identity, mirror, random_crops, rotation, scaling, warp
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
        if settings.blur:
            images = blur_half(images, settings.blur)
        if settings.least_area < 1:
            images = warp(images, random_crops(images[:, 0, 0, 0], settings.least_area))
        if settings.rotate or settings.zoom:
            images = warp(images, rotation(spread(settings.rotate)) @ scaling(1 - spread(settings.zoom).abs()))
        if settings.hue or settings.saturation or settings.value:
            images = recolour(images, spread(settings.hue), 1 + spread(settings.saturation), 1 + spread(settings.value))
        if settings.randaugment:
            magnitude = settings.magnitude * 10 / settings.magnitude_scale
            images = randaugment(images, settings.randaugment, magnitude, settings.geometric_only, settings.chance)
        return erase(images, settings.erasing) if settings.erasing else images


def blur_half(images: Float[Tensor, "batch 3 size size"], largest: float) -> Float[Tensor, "batch 3 size size"]:
    """Blur a random half of the images. They are drawn on the CPU, so that picking them out never makes a GPU wait."""
    rows = send((torch.rand(len(images)) < 0.5).nonzero()[:, 0], images.device)
    if not len(rows):
        return images
    sd = largest * torch.rand(len(rows), device=images.device)
    return images.index_copy(0, rows, blur(images[rows].contiguous(), sd, largest))


def blur(
    images: Float[Tensor, "batch 3 size size"], sd: Float[Tensor, " batch"], largest: float
) -> Float[Tensor, "batch 3 size size"]:
    """A Gaussian, with each `sd` a share of the side. As in the crop of a blurred photo, the black stays out of it."""
    size = images.shape[-1]
    reach = math.ceil(3 * largest * size)
    offsets = torch.arange(-reach, reach + 1, device=images.device)
    kernels = torch.exp(-((offsets / (size * sd[:, None]).clamp(min=0.01)) ** 2) / 2).repeat_interleave(4, 0)
    tongue = (images.amax(1, keepdim=True) > 0).to(images.dtype)
    sums = torch.cat([images, tongue], 1).reshape(1, -1, size, size).contiguous(memory_format=torch.channels_last)
    sums = conv2d(sums, kernels[:, None, None, :], padding=(0, reach), groups=len(kernels))
    sums = conv2d(sums, kernels[:, None, :, None], padding=(reach, 0), groups=len(kernels))
    sums = sums.contiguous().view(-1, 4, size, size)
    return tongue * (sums[:, :3] / sums[:, 3:].clamp(min=1)).clamp(max=1)


def recolour(
    images: Float[Tensor, "batch 3 height width"],
    hue: Float[Tensor, " batch"],
    saturation: Float[Tensor, " batch"],
    value: Float[Tensor, " batch"],
) -> Float[Tensor, "batch 3 height width"]:
    """Turn and scale colours around the grey axis. One matrix per image does it, and black stays black."""
    axes = send(OPPONENT_AXES, images.device)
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
    images: Float[Tensor, "batch 3 size size"],
    operations: int,
    magnitude: float,
    geometric_only: bool,
    chance: float = 1.0,
) -> Float[Tensor, "batch 3 size size"]:
    """RandAugment (Cubuk et al., 2020). Magnitude 10 is that of timm's increasing set, and torchvision's 30.

    Each image draws `operations` random changes, and gets each with this `chance`. The geometric ones are joined, so
    that it is resampled once.
    """
    colour_operations = () if geometric_only else COLOUR_OPERATIONS
    # Drawn on the CPU, so that picking out each operation's images never makes a GPU wait.
    images, matrices = images.clone(), identity(torch.empty(len(images)))
    for _ in range(operations):
        choice = torch.randint(GEOMETRIC_OPERATIONS + len(colour_operations), (len(images),))
        if chance < 1:
            choice[torch.rand(len(images)) >= chance] = -1
        level = (2 * torch.randint(2, (len(images),)) - 1) * magnitude / 10
        chosen = level[:, None] * (choice[:, None] == torch.arange(GEOMETRIC_OPERATIONS))
        matrices = matrices @ _geometric(chosen)
        for number, operation in enumerate(colour_operations, GEOMETRIC_OPERATIONS):
            rows = (choice == number).nonzero()[:, 0]
            if len(rows):
                levels, rows = send(level[rows].view(-1, 1, 1, 1), images.device), send(rows, images.device)
                images.index_copy_(0, rows, operation(images[rows], levels).clamp(0, 1))
    return warp(images, send(matrices, images.device))


def _geometric(levels: Float[Tensor, "batch 5"]) -> Float[Tensor, "batch 3 3"]:
    turn, shear_x, shear_y, move_x, move_y = levels.unbind(1)
    matrix = rotation(30 * turn)
    matrix[:, 0, 1] += 0.3 * shear_x
    matrix[:, 1, 0] += 0.3 * shear_y
    matrix[:, 0, 2], matrix[:, 1, 2] = 0.9 * move_x, 0.9 * move_y  # 45% of a side that is 2 long
    return matrix


def mix(images: Float[Tensor, "batch 3 size size"], settings: AugmentSettings) -> tuple[Tensor, float]:
    """MixUp (Zhang et al., 2018) or CutMix (Yun et al., 2019) of each crop with the one before it in the batch.

    Returns the batch, mixed or not, and the share of each image that is still its own.
    """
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
