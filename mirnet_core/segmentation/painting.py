"""Random painting for the segmenter's scenes: clutter, lips, marks on a tongue, and light.

Pictures are shaped (batch, layer, size, size), with values in 0..1. Places are pairs of such layers, x and y.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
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
class Draws:
    """Random numbers for each picture of a batch, shaped to broadcast over its pixels."""

    batch: int
    device: torch.device
    difficulty: float = 1.0  # scales the share of scenes that get each of the hardest alterations

    def uniform(self, low: float, high: float, layers: int = 1) -> Layers:
        return torch.empty(self.batch, layers, 1, 1, device=self.device).uniform_(low, high)

    def factor(self, low: float, high: float, layers: int = 1) -> Layers:
        return self.uniform(math.log(low), math.log(high), layers).exp()

    def chance(self, probability: float, layers: int = 1) -> Layers:
        return (self.uniform(0, 1, layers) < probability).float()

    def hardship(self, probability: float) -> Layers:
        return self.chance(probability * self.difficulty)

    def one_of(self, shares: list[float]) -> Layers:
        """A layer per share, of which one at most is 1 and the others 0."""
        bounds = torch.tensor([0, *shares], device=self.device).cumsum(0).view(1, -1, 1, 1)
        return -(self.uniform(0, 1) >= bounds).float().diff(dim=1)

    def clouds(self, cells: int, size: int, layers: int = 1) -> Layers:
        """Smooth noise of about unit spread, with `cells` bumps a side."""
        return resize(torch.randn(self.batch, layers, cells, cells, device=self.device), size)

    def repaint(self, chosen: Layers, paint: Callable[..., Images], images: Images, *layers: Tensor) -> Images:
        """`images`, with each chosen one replaced by `paint(image, *layers, draw)`. The others cost nothing."""
        rows = chosen.flatten().nonzero()[:, 0]
        if not len(rows):
            return images
        painted = paint(images[rows], *(each[rows] for each in layers), replace(self, batch=len(rows)))
        return images.index_copy(0, rows, painted)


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


def clutter(photos: Images, draw: Draws) -> Images:
    """Overlapping shaded leaves, many of them pink, some cut from the photos: decoys such as petals and fruit.

    The topmost leaf lies near the centre, where the close look expects a tongue.
    """
    size = photos.shape[-1]
    half = size // 2
    x, y = coordinates(half, draw.device)
    wobble = ripples(half, draw)
    x, y = x + wobble[:, :1], y + wobble[:, 1:]
    top = (torch.arange(LEAVES, device=draw.device) == LEAVES - 1).float().view(1, -1, 1, 1)
    reach = torch.lerp(draw.factor(0.12, 0.6) * draw.factor(0.6, 1.8, LEAVES), draw.uniform(0.3, 0.9), top)
    stretch = draw.factor(0.4, 2.5, LEAVES) ** (1 - 0.7 * top)
    across, along = turn(
        x - draw.uniform(-1, 1, LEAVES) * (1 - 0.9 * top),
        y - draw.uniform(-1, 1, LEAVES) * (1 - 0.9 * top),
        draw.uniform(0, math.pi, LEAVES),
    )
    radius = (across / (reach * stretch)).square() + (along * (stretch / reach)).square()
    order = torch.arange(LEAVES, device=draw.device).view(1, -1, 1, 1)
    leaf = ((radius < 1) * order).amax(1, keepdim=True)

    def spread(values: Layers) -> Layers:
        """Give each pixel the values of the leaf that shows there."""
        by_leaf = values.view(draw.batch, -1, LEAVES)
        return by_leaf.gather(2, leaf.flatten(2).expand(-1, by_leaf.shape[1], -1)).view(draw.batch, -1, half, half)

    pink = photos.new_tensor(PINK).view(1, 3, 1, 1) * draw.factor(0.7, 1.3, 3)
    hues = torch.lerp(spread(draw.uniform(0, 1, 3 * LEAVES)), spread(draw.uniform(0, 1, LEAVES)), draw.uniform(0, 1))
    colour = torch.lerp(hues, pink * spread(draw.uniform(0.5, 1.2, LEAVES)), spread(draw.chance(0.35, LEAVES)))
    rounding = 1 - draw.uniform(-0.2, 0.6) * radius.gather(1, leaf).clamp(max=1)
    places = spread(draw.uniform(-1, 1, 2 * LEAVES)) + torch.cat([x, y], 1) * draw.factor(0.3, 1.2)
    scraps = sample(photos.flip(2), places[:, :1], places[:, 1:], padding="reflection")
    grain = scraps / photos.mean((2, 3), keepdim=True).clamp(min=0.05)
    leaves = torch.lerp(
        colour * rounding * torch.lerp(torch.ones_like(grain), grain, draw.uniform(0, 1)), scraps, draw.chance(0.2)
    )
    plain = draw.uniform(0, 1) ** 2 * draw.factor(0.7, 1.4, 3)
    return resize(torch.lerp(leaves, plain.expand_as(leaves), draw.chance(0.2)), size) * texture(size, draw, 0.12)


def texture(size: int, draw: Draws, strength: float) -> Layers:
    """A multiplier around 1 with coarse, middling and fine grain."""
    coarse = draw.clouds(5, size // 4) * draw.uniform(0, 1.5) + draw.clouds(size // 8, size // 4) * draw.uniform(0, 0.7)
    return 1 + strength * (resize(coarse, size) + draw.clouds(size // 2, size) * draw.uniform(0, 1) ** 2)


def lips(under: Images, x: Layers, y: Layers, colour: Images, gap: Layers, draw: Draws) -> Images:
    """Paint lips that fill the unit circle of (x, y), parted by `gap` of their height to show darkness or teeth."""
    y = y + draw.uniform(-0.25, 0.35) * x * x
    fullness = 1 + draw.uniform(-0.1, 0.25) * (y * draw.uniform(4, 7)).cos()
    painted = torch.lerp(under, colour * fullness, oval(x, y, draw.factor(2, 10)))
    return torch.lerp(painted, cavity(x, y / gap, colour, draw), oval(x / 0.9, y / gap, 3))


def cavity(x: Layers, y: Layers, colour: Images, draw: Draws) -> Images:
    """The inside of a mouth that spans -1..1: darkness, often below a row of teeth."""
    teeth = draw.uniform(0.55, 0.9) * (1 - 0.3 * (x * draw.uniform(8, 14)).cos() ** 16) * (1 - 0.4 * x * x).clamp(min=0)
    shown = draw.chance(0.5) * ((draw.uniform(-0.6, 1.2) - y) * 8).clamp(0, 1)
    return torch.lerp(colour * draw.uniform(0.05, 0.45), teeth, shown)


def veins(size: int, cells: int, draw: Draws) -> Layers:
    """Opacity: thin winding lines, which are the places where smooth noise crosses zero."""
    noise = draw.clouds(cells, size) + 0.25 * draw.clouds(3 * cells, size)
    return (1 - noise.abs() / draw.factor(0.05, 0.33)).clamp(min=0)


def red_ball(under: Images, x: Layers, y: Layers, draw: Draws) -> Images:
    """A round red, pink or orange thing that fills the unit circle, with a highlight, and often veins or speckles."""
    size, zoom = under.shape[-1], draw.uniform(1, 1.8) ** draw.chance(0.3)
    x, y = x / zoom, y / zoom  # a close look may see only a part of it
    green = draw.uniform(0.1, 0.65)
    colour = torch.cat([torch.ones_like(green), green, green * draw.factor(0.3, 1.8)], 1) * draw.uniform(0.55, 1)
    shading = (1 - draw.uniform(0, 0.6) * (x * x + y * y)).clamp(min=0.3) * texture(size, draw, 0.08)
    lines = veins(size, 6, draw) * draw.chance(0.5) * draw.uniform(0.2, 0.6)
    speckles = (draw.clouds(size // 3, size) - 1).clamp(0, 1) * draw.chance(0.3)
    spot = draw.factor(0.08, 0.4)
    highlight = oval((x - draw.uniform(-0.7, 0.7)) / spot, (y - draw.uniform(-0.6, 0.6)) / spot, 0.5)
    ball = torch.lerp(colour * shading * (1 - lines), draw.uniform(0.7, 1, 3), (highlight + speckles).clamp(max=0.8))
    under = torch.lerp(under, draw.uniform(-1, 1.7).clamp(0, 1), draw.chance(0.7))  # mostly on black, grey or white
    dents = ripples(size, draw) * draw.uniform(-1, 2).clamp(min=0)
    return torch.lerp(under, ball, oval(x + dents[:, :1], y + dents[:, 1:], draw.factor(5, 30)))


def coated(photo: Images, tongue: Layers, v: Layers, draw: Draws) -> Images:
    """Give the tongue a dark, yellow or white coating: whole, on its back half, or in soft or sharp patches."""
    size = photo.shape[-1]
    core = resize(F.avg_pool2d(resize(tongue, 16), 3, 1, 1), size) ** draw.factor(0.3, 6)
    patches = ((draw.clouds(5, size) + draw.uniform(0, 1.5) - v * draw.uniform(0, 2)) * draw.factor(1, 6)).clamp(0, 1)
    dark = photo * draw.factor(0.33, 0.9) * draw.factor(0.8, 1.25, 3)
    pale = photo.amax(1, keepdim=True) * torch.cat([draw.uniform(low, 1.05) for low in (0.9, 0.8, 0.35)], 1)
    coating = torch.lerp(dark, pale, draw.chance(0.55)) * texture(size, draw, 0.1)
    return torch.lerp(photo, coating, tongue * core * patches)


def cracked(photo: Images, tongue: Layers, u: Layers, v: Layers, draw: Draws) -> Images:
    """Give the tongue deep cracks, and often a groove down its middle."""
    size = photo.shape[-1]
    middle = u + 0.05 * draw.clouds(10, size)
    groove = oval(middle / draw.factor(0.02, 0.1), (v + 0.2) / draw.uniform(0.6, 1.2), 1) * draw.chance(0.7)
    cracks = veins(size, 9, draw) * oval(u, v, 2) * draw.chance(0.75)
    depth = torch.maximum(groove, cracks) * tongue * draw.uniform(0.5, 1)
    return torch.lerp(photo, photo * photo.new_tensor(PINK).view(1, 3, 1, 1) * draw.uniform(0.3, 0.8), depth)


def shadowed(images: Images, u: Layers, v: Layers, draw: Draws) -> Images:
    """Cast a soft or sharp shadow: mostly the upper lip's on the root, or else a phone's across the face."""
    of_lip = draw.chance(0.7)
    _, down = turn(u, v, draw.uniform(-math.pi, math.pi) * (1 - 0.9 * of_lip))
    edge = draw.uniform(-0.6, 0.1) + draw.uniform(-0.3, 0.3) * u * u
    shadow = ((edge - down) * draw.factor(0.8, 6)).clamp(0, 1)
    in_mouth = oval(u / 1.2, (v + 0.3) / draw.uniform(0.9, 1.3), 4)
    darkness = torch.lerp(draw.uniform(0.25, 0.6), in_mouth * draw.uniform(0.35, 0.8), of_lip)
    return images * (1 - shadow * darkness)


def relight(images: Images, draw: Draws) -> Images:
    """Another camera: shading, tint, exposure, saturation, haze, blur and noise, each of a random strength."""
    size = images.shape[-1]
    strength = draw.uniform(0, 1).sqrt()
    grey = images.mean(1, keepdim=True)
    images = torch.lerp(grey, images, draw.factor(0.4, 1.6) ** strength)
    light = (draw.factor(0.77, 1.3, 3) * draw.factor(0.5, 1.35)) ** strength
    shading = resize((draw.clouds(3, 12) * draw.uniform(0, 0.4) * strength).exp(), size)
    gamma = draw.factor(0.65, 1.7) ** strength
    images = ((images * light * shading).clamp(1e-3, 1).log() * gamma).exp()  # several times quicker than a power
    images = torch.lerp(images, draw.uniform(0.5, 1), draw.uniform(0, 0.4) * draw.chance(0.2))
    images = draw.repaint(draw.chance(0.3), _out_of_focus, images)
    dim = draw.factor(0.25, 0.7) ** (draw.hardship(0.2) * (images.mean((1, 2, 3), keepdim=True) > 0.35))
    return (images * dim + torch.randn_like(grey) * draw.uniform(0, 0.17) ** 2 * dim.sqrt()).clamp(0, 1)


def _out_of_focus(images: Images, draw: Draws) -> Images:
    return torch.lerp(images, blurred(images), draw.uniform(0.3, 1))


def blurred(layers: Layers) -> Layers:
    return resize(F.avg_pool2d(layers, 3, ceil_mode=True), layers.shape[-1])


def ripples(size: int, draw: Draws) -> Layers:
    return draw.clouds(5, size, 2) * draw.uniform(0, 0.15) + draw.clouds(14, size, 2) * draw.uniform(0, 0.2) ** 2
