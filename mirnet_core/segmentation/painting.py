"""Made-up surroundings for a tongue, painted by the batch: clutter, skin, lips and poor light."""

import math
from dataclasses import dataclass
from typing import TypeAlias

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

Images: TypeAlias = Float[Tensor, "batch 3 _height _width"]
Layers: TypeAlias = Float[Tensor, "batch _layer _height _width"]

LEAVES = 14
PINK = (0.85, 0.42, 0.48)


@dataclass(frozen=True)
class Dice:
    """Random numbers for each picture of a batch, shaped to broadcast over its pixels."""

    batch: int
    device: torch.device

    def uniform(self, low: float, high: float, layers: int = 1) -> Layers:
        return torch.empty(self.batch, layers, 1, 1, device=self.device).uniform_(low, high)

    def factor(self, low: float, high: float, layers: int = 1) -> Layers:
        return self.uniform(math.log(low), math.log(high), layers).exp()

    def chance(self, probability: float, layers: int = 1) -> Layers:
        return (self.uniform(0, 1, layers) < probability).float()

    def clouds(self, cells: int, size: int, layers: int = 1) -> Layers:
        """Smooth noise of about unit spread, with `cells` bumps a side."""
        return resize(torch.randn(self.batch, layers, cells, cells, device=self.device), size)


def resize(layers: Layers, size: int) -> Layers:
    return F.interpolate(layers, size, mode="bilinear", antialias=size < layers.shape[-1])


def coordinates(size: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """The pixel centres' x and y, in -1..1."""
    line = (torch.arange(size, device=device) + 0.5) * 2 / size - 1
    return line.view(1, 1, 1, size), line.view(1, 1, size, 1)


def turn(x: Tensor, y: Tensor, angle: Tensor) -> tuple[Tensor, Tensor]:
    return x * angle.cos() - y * angle.sin(), x * angle.sin() + y * angle.cos()


def sample(layers: Layers, x: Layers, y: Layers, padding: str = "border") -> Layers:
    return F.grid_sample(layers, torch.stack([x[:, 0], y[:, 0]], -1), padding_mode=padding, align_corners=False)


def oval(x: Tensor, y: Tensor, sharpness: Tensor | float) -> Tensor:
    """Opacity: 1 inside the unit circle, fading to 0 across its edge."""
    return ((1 - x * x - y * y) * sharpness + 0.5).clamp(0, 1)


def clutter(photos: Images, size: int, dice: Dice) -> Images:
    """Overlapping shaded leaves, many of them pink, some cut from the photos: decoys such as petals and fruit.

    The topmost leaf lies near the centre, where the close look expects a tongue.
    """
    half = size // 2
    x, y = coordinates(half, dice.device)
    x, y = (torch.cat([x.expand(1, 1, half, half), y.expand(1, 1, half, half)], 1) + _ripples(half, dice)).split(1, 1)
    top = (torch.arange(LEAVES, device=dice.device) == LEAVES - 1).float().view(1, -1, 1, 1)
    reach = torch.lerp(dice.factor(0.12, 0.6) * dice.factor(0.6, 1.8, LEAVES), dice.uniform(0.3, 0.9), top)
    stretch = dice.factor(0.4, 2.5, LEAVES) ** (1 - 0.7 * top)
    across, along = turn(
        x - dice.uniform(-1, 1, LEAVES) * (1 - 0.9 * top),
        y - dice.uniform(-1, 1, LEAVES) * (1 - 0.9 * top),
        dice.uniform(0, math.pi, LEAVES),
    )
    radius = (across / (reach * stretch)).square() + (along * stretch / reach).square()
    order = torch.arange(LEAVES, device=dice.device).view(1, -1, 1, 1)
    leaf = ((radius < 1) * order).amax(1, keepdim=True)

    def per_leaf(values: Layers) -> Layers:
        return values.view(dice.batch, -1, LEAVES).gather(2, leaf.flatten(2).expand(-1, len(values[0]) // LEAVES, -1))

    def spread(values: Layers) -> Layers:
        return per_leaf(values).view(dice.batch, -1, half, half)

    pink = photos.new_tensor(PINK).view(1, 3, 1, 1) * dice.factor(0.7, 1.3, 3)
    hues = torch.lerp(spread(dice.uniform(0, 1, 3 * LEAVES)), spread(dice.uniform(0, 1, LEAVES)), dice.uniform(0, 1))
    colour = torch.lerp(hues, pink * spread(dice.uniform(0.5, 1.2, LEAVES)), spread(dice.chance(0.35, LEAVES)))
    rounding = 1 - dice.uniform(-0.2, 0.6) * radius.gather(1, leaf).clamp(max=1)
    places = spread(dice.uniform(-1, 1, 2 * LEAVES)) + torch.cat([x, y], 1) * dice.factor(0.3, 1.2)
    scraps = sample(photos.flip(2), places[:, :1], places[:, 1:], padding="reflection")
    grain = scraps / photos.mean((2, 3), keepdim=True).clamp(min=0.05)
    leaves = torch.lerp(
        colour * rounding * torch.lerp(torch.ones_like(grain), grain, dice.uniform(0, 1)), scraps, dice.chance(0.2)
    )
    plain = dice.uniform(0, 1) ** 2 * dice.factor(0.7, 1.4, 3)
    return resize(torch.lerp(leaves, plain.expand_as(leaves), dice.chance(0.2)), size) * texture(size, dice, 0.12)


def texture(size: int, dice: Dice, strength: float) -> Layers:
    """A multiplier around 1 with coarse, middling and fine grain."""
    coarse = dice.clouds(5, size // 4) * dice.uniform(0, 1.5) + dice.clouds(size // 8, size // 4) * dice.uniform(0, 0.7)
    return 1 + strength * (resize(coarse, size) + dice.clouds(size // 2, size) * dice.uniform(0, 1) ** 2)


def lips(under: Images, x: Layers, y: Layers, colour: Images, gap: Layers, dice: Dice) -> Images:
    """Paint lips that fill the unit circle of (x, y), parted by `gap` of their height to show darkness or teeth."""
    y = y + dice.uniform(-0.25, 0.35) * x * x
    fullness = 1 + dice.uniform(-0.1, 0.25) * (y * dice.uniform(4, 7)).cos()
    painted = torch.lerp(under, colour * fullness, oval(x, y, dice.factor(2, 10)))
    inside = torch.lerp(colour * dice.uniform(0.05, 0.5), dice.uniform(0.6, 0.9), dice.chance(0.3))
    return torch.lerp(painted, inside, oval(x / 0.9, y / gap, 3))


def relight(images: Images, dice: Dice) -> Images:
    """Another camera: shading, tint, exposure, saturation, haze, blur and noise, each of a random strength."""
    size = images.shape[-1]
    strength = dice.uniform(0, 1).sqrt()
    grey = images.mean(1, keepdim=True)
    images = torch.lerp(grey, images, dice.factor(0.4, 1.5) ** strength)
    light = (dice.factor(0.75, 1.33, 3) * dice.factor(0.5, 1.35)) ** strength
    shading = resize((dice.clouds(3, 12) * dice.uniform(0, 0.35) * strength).exp(), size)
    images = (images * light * shading).clamp(1e-3, 1) ** (dice.factor(0.65, 1.7) ** strength)
    images = torch.lerp(images, dice.uniform(0.5, 1), dice.uniform(0, 0.4) * dice.chance(0.2))
    images = torch.lerp(images, resize(resize(images, size // 3), size), dice.uniform(0.3, 1) * dice.chance(0.3))
    return (images + torch.randn_like(grey) * dice.uniform(0, 0.17) ** 2).clamp(0, 1)


def _ripples(size: int, dice: Dice) -> Layers:
    return dice.clouds(5, size, 2) * dice.uniform(0, 0.15) + dice.clouds(14, size, 2) * dice.uniform(0, 0.2) ** 2
