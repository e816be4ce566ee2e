"""Training scenes: a real tongue, near or far, on a made-up face among clutter. Some have no tongue."""

import math
from dataclasses import dataclass
from typing import TypeAlias

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from mirnet_core.networks.devices import Batch
from mirnet_core.networks.transforms import to_unit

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


NEAR_SHARE = 0.55  # of scenes are framed as the close look frames a tongue
EMPTY_SHARE = 0.22
SMALLEST = 0.13  # the tongue's width, as a share of the frame's


def compose(
    batch: Batch, size: int, near_share: float = NEAR_SHARE, empty_share: float = EMPTY_SHARE
) -> tuple[Images, Layers]:
    """A scene and its true mask for each row of `training_views`."""
    dice = Dice(len(batch["close"]), batch["close"].device)
    u, v, width = _place(size, dice.chance(near_share), dice)
    view, box = _choose_view(batch, width)
    x, y = box[:, 0:1] + box[:, 2:3] * u, box[:, 1:2] + box[:, 3:4] * v
    photo, tongue = sample(view, x, y).split([3, 1], 1)
    beyond = torch.maximum(x.abs(), y.abs()) - 1  # how far outside the photo
    tongue = tongue * (beyond < 0)

    photos, masks = view.split([3, 1], 1)
    grain = texture(size, dice, 0.08)
    around = 1 - F.max_pool2d(resize(masks, 16), 3, 1, 1)
    skin = _mean_colour(resize(photos, 16), around + 1e-3) * dice.factor(0.7, 1.25) * dice.factor(0.95, 1.05, 3) * grain
    lip = _mean_colour(photos, masks) * dice.factor(0.7, 1.1) * dice.factor(0.88, 1.12, 3) * grain
    background = clutter(photos, size, dice)

    # An empty scene is bare clutter, a closed mouth, or the photo with its tongue painted over.
    empty, kind = dice.chance(empty_share), dice.uniform(0, 1)
    bare, closed, covered = empty * (kind < 0.5), empty * (kind >= 0.5) * (kind < 0.9), empty * (kind >= 0.9)
    face = _face(background, u, v, skin, lip, closed, dice)
    opacity = ((dice.uniform(0, 0.15) - beyond) / dice.uniform(0.03, 0.25)).clamp(0, 1)
    # Tight crops seldom show an upper lip, so the painted one often stays in view.
    opacity = opacity * (1 - dice.chance(0.3) * ((-0.6 - v) * 4).clamp(0, 1))
    cut_out = dice.chance(0.06)
    scene = torch.lerp(
        torch.lerp(face, photo, opacity * (1 - closed)), background, torch.maximum(bare, cut_out * (1 - empty))
    )
    filling = torch.lerp(photo, background * dice.uniform(0.05, 0.4), covered)
    scene = torch.lerp(scene, filling, tongue * (1 - bare - closed))
    return relight(scene, dice), tongue * (1 - empty)


def _place(size: int, near: Layers, dice: Dice) -> tuple[Layers, Layers, Layers]:
    """Each pixel's coordinates in a frame where the tongue's box spans -1..1, and the tongue's share of the width."""
    far_extent = dice.factor(SMALLEST, 0.85) * dice.factor(0.8, 1.25, 2)
    extent = torch.lerp(far_extent, dice.uniform(0.72, 0.92) * dice.factor(0.9, 1.1, 2), near)
    centre = dice.uniform(-1, 1, 2) * torch.lerp(1.05 - far_extent.clamp(max=0.9), dice.uniform(0, 0.2), near)
    x, y = coordinates(size, dice.device)
    u, v = turn(x - centre[:, :1], y - centre[:, 1:], dice.uniform(-0.5, 0.5) * dice.uniform(0, 1))
    mirror = 2 * dice.chance(0.5) - 1
    bend = dice.clouds(4, size, 2) * dice.uniform(0, 0.06)
    return mirror * u / extent[:, :1] + bend[:, :1], v / extent[:, 1:] + bend[:, 1:], extent[:, :1]


def _choose_view(batch: Batch, width: Layers) -> tuple[Layers, Layers]:
    """The whole photo where it is sharp enough for a tongue of this width, else the close view; and its box."""
    whole_box, close_box = batch["whole_box"][..., None, None], batch["close_box"][..., None, None]
    whole = width < 1.2 * whole_box[:, 2:3]
    view = to_unit(torch.where(whole, batch["whole"], batch["close"]))
    box = torch.where(whole, whole_box, close_box)
    # Sampling a much reduced view would alias, which no camera does.
    side = view.shape[-1]
    smooth = resize(resize(view, side // 3), side)
    return torch.lerp(view, smooth, (box[:, 2:3] / width / 2 - 0.7).clamp(0, 1)), box


def _face(background: Images, u: Layers, v: Layers, skin: Images, lip: Images, closed: Layers, dice: Dice) -> Images:
    """Skin, nostrils, eyes and a mouth around the tongue's box, which the photo then covers in part."""
    outline = oval(u / dice.uniform(1.7, 3.6), (v + 2.2) / dice.uniform(3.5, 5.5), dice.factor(2, 25))
    shade = (1 - dice.uniform(0, 0.09) * u * u).clamp(min=0.3)
    face = torch.lerp(background, skin * shade, outline)
    nostrils = oval((u.abs() - 0.4) / 0.25, (v + dice.uniform(2, 2.6)) / 0.13, 1)
    eyes = oval((u.abs() - 1.4) / 0.55, (v + dice.uniform(3.6, 4.6)) / 0.22, 2)
    face = face * (1 - dice.uniform(0.3, 0.9) * (nostrils + eyes))
    height = torch.lerp(dice.uniform(0.75, 1.3), dice.uniform(0.35, 1), closed)
    gap = torch.lerp(dice.uniform(0.35, 0.7), dice.factor(0.04, 0.45), closed)
    width = dice.uniform(1.1, 1.6) - 0.4 * closed
    return lips(face, u / width, (v + dice.uniform(0.4, 0.8) * (1 - closed)) / height, lip, gap, dice)


def _mean_colour(photos: Images, weights: Layers) -> Tensor:
    return (photos * weights).sum((2, 3), keepdim=True) / weights.sum((2, 3), keepdim=True).clamp(min=1e-6)
