"""Synthetic training scenes for the segmenter, composed on the device by the batch.

A scene is a real tongue, near or far and at any angle, in its own surroundings or on a painted face among clutter, in
altered light. Some scenes have no tongue. Pictures are shaped (batch, layer, size, size), with values in 0..1.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import TypeAlias

import numpy as np
import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from mirnet_core.networks.devices import Batch
from mirnet_core.networks.transforms import to_unit
from mirnet_core.segmentation.stock import REACH, stock_faces, stock_things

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


def clutter(photos: Images, size: int, draw: Draws) -> Images:
    """Overlapping shaded leaves, many of them pink, some cut from the photos: decoys such as petals and fruit.

    The topmost leaf lies near the centre, where the close look expects a tongue.
    """
    half = size // 2
    x, y = coordinates(half, draw.device)
    x, y = (torch.cat([x.expand(1, 1, half, half), y.expand(1, 1, half, half)], 1) + _ripples(half, draw)).split(1, 1)
    top = (torch.arange(LEAVES, device=draw.device) == LEAVES - 1).float().view(1, -1, 1, 1)
    reach = torch.lerp(draw.factor(0.12, 0.6) * draw.factor(0.6, 1.8, LEAVES), draw.uniform(0.3, 0.9), top)
    stretch = draw.factor(0.4, 2.5, LEAVES) ** (1 - 0.7 * top)
    across, along = turn(
        x - draw.uniform(-1, 1, LEAVES) * (1 - 0.9 * top),
        y - draw.uniform(-1, 1, LEAVES) * (1 - 0.9 * top),
        draw.uniform(0, math.pi, LEAVES),
    )
    radius = (across / (reach * stretch)).square() + (along * stretch / reach).square()
    order = torch.arange(LEAVES, device=draw.device).view(1, -1, 1, 1)
    leaf = ((radius < 1) * order).amax(1, keepdim=True)

    def per_leaf(values: Layers) -> Layers:
        return values.view(draw.batch, -1, LEAVES).gather(2, leaf.flatten(2).expand(-1, len(values[0]) // LEAVES, -1))

    def spread(values: Layers) -> Layers:
        return per_leaf(values).view(draw.batch, -1, half, half)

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


def stained(photo: Images, tongue: Layers, draw: Draws) -> Images:
    """Give some tongues a dark, yellow or white coating, whole or in patches."""
    size = photo.shape[-1]
    core = resize(F.avg_pool2d(resize(tongue, 16), 3, 1, 1), size) ** draw.factor(0.3, 6)
    patches = (draw.clouds(4, size) + draw.uniform(0, 1.5)).clamp(0, 1)
    dark = photo * draw.factor(0.33, 0.9) * draw.factor(0.8, 1.25, 3)
    pale = photo.amax(1, keepdim=True) * torch.cat([draw.uniform(low, 1.05) for low in (0.9, 0.85, 0.45)], 1)
    return torch.lerp(photo, torch.lerp(dark, pale, draw.chance(0.35)), draw.hardship(0.3) * tongue * core * patches)


def relight(images: Images, draw: Draws) -> Images:
    """Another camera: shading, tint, exposure, saturation, haze, blur and noise, each of a random strength."""
    size = images.shape[-1]
    strength = draw.uniform(0, 1).sqrt()
    grey = images.mean(1, keepdim=True)
    images = torch.lerp(grey, images, draw.factor(0.4, 1.6) ** strength)
    light = (draw.factor(0.72, 1.38, 3) * draw.factor(0.5, 1.35)) ** strength
    shading = resize((draw.clouds(3, 12) * draw.uniform(0, 0.4) * strength).exp(), size)
    images = (images * light * shading).clamp(1e-3, 1) ** (draw.factor(0.65, 1.7) ** strength)
    images = torch.lerp(images, draw.uniform(0.5, 1), draw.uniform(0, 0.4) * draw.chance(0.2))
    images = torch.lerp(images, resize(resize(images, size // 3), size), draw.uniform(0.3, 1) * draw.chance(0.3))
    dim = draw.factor(0.25, 0.7) ** (draw.hardship(0.2) * (images.mean((1, 2, 3), keepdim=True) > 0.35))
    return (images * dim + torch.randn_like(grey) * draw.uniform(0, 0.17) ** 2 * dim.sqrt()).clamp(0, 1)


def _ripples(size: int, draw: Draws) -> Layers:
    return draw.clouds(5, size, 2) * draw.uniform(0, 0.15) + draw.clouds(14, size, 2) * draw.uniform(0, 0.2) ** 2


NEAR_SHARE = 0.55  # of scenes are framed as the close look frames a tongue
EMPTY_SHARE = 0.32
TURNED_SHARE = 0.2  # lie on their side or upside down
SMALLEST = 0.13  # the tongue's width, as a share of the frame's
# The kinds of scene without a tongue, with their shares.
EMPTY_KINDS = {"clutter": 0.2, "elsewhere": 0.2, "another mouth": 0.45, "own mouth": 0.15}


def compose(batch: Batch, size: int, difficulty: float = 1, empty_share: float = EMPTY_SHARE) -> tuple[Images, Layers]:
    """A scene and its true mask for each row of `training_views`. `difficulty` is in 0..1."""
    draw = Draws(len(batch["close"]), batch["close"].device, difficulty)
    empty = draw.chance(empty_share * (3 + 2 * difficulty) / 5)
    bare, elsewhere, painted, real = (empty * draw.one_of(list(EMPTY_KINDS.values()))).split(1, 1)
    u, v, width = _place(size, draw.chance(NEAR_SHARE), draw)

    # A close look at a face with no tongue lands on its chin, a cheek or the forehead more often than on its mouth.
    anywhere = torch.cat([draw.uniform(-2, 2), draw.uniform(-6, 2)], 1)
    chin = torch.cat([draw.uniform(-0.3, 0.3), draw.uniform(0.5, 1.4)], 1)
    aim = torch.lerp(anywhere, chin, draw.chance(0.5)) * (painted + real) * draw.hardship(0.75)
    u, v = u + aim[:, :1], v + aim[:, 1:]

    # A real mouth is closed by squeezing the rows of its tongue into a slit, which `cavity` then fills.
    slit = torch.lerp(torch.ones_like(real), draw.factor(0.06, 1), real)
    rows = v + (1 - slit) * (v / slit).clamp(-1, 1)
    photo, tongue, opacity = _photographed(batch, u, rows, width, draw)
    skin, lip = _complexion(batch, u, v, draw)
    photo = torch.lerp(stained(photo, tongue, draw), cavity(u, rows, lip, draw), real * tongue)

    # Real mouths of tight crops have lost their lips with the tongue, so painted ones often show instead.
    face, head = _face(u, v, skin, lip, painted + real, draw)
    stock = draw.hardship(0.3) + painted * draw.hardship(0.45) > 0
    face = torch.where(stock, _stock_face(u, v + 0.6 * (1 - empty), skin, draw), face)
    head = torch.maximum(head, stock * draw.chance(0.5) * oval(u / REACH, v / REACH, 4))
    hidden = torch.maximum(painted, real * draw.chance(0.3))
    opacity = opacity * (1 - hidden * (2.5 - torch.maximum(u.abs(), v.abs()) * 1.2).clamp(0, 1)) * (1 - painted * stock)
    tongue = tongue * (1 - empty)
    face = torch.lerp(face, photo, opacity) * (draw.factor(0.35, 0.9) * draw.factor(0.9, 1.1, 3)) ** draw.hardship(0.2)
    person, cover = torch.lerp(face, photo, tongue), torch.maximum(torch.maximum(head, opacity), tongue)

    rest = _rest(batch, size, draw)
    background = torch.lerp(clutter(to_unit(batch["close"])[:, :3], size, draw), rest.roll(1, 0), draw.hardship(0.3))
    backlit = draw.hardship(0.1) * (1 - bare)
    background = torch.lerp(background, torch.ones_like(background), backlit * draw.uniform(0.4, 1))
    person = person * draw.factor(0.25, 0.7) ** backlit
    scene = torch.lerp(torch.lerp(background, person, cover * (1 - bare)), rest, elsewhere)
    return _framed(relight(scene, draw), tongue, u - aim[:, :1], v - aim[:, 1:], empty, draw)


def _place(size: int, near: Layers, draw: Draws) -> tuple[Layers, Layers, Layers]:
    """Each pixel's coordinates in a frame where the tongue's box spans -1..1, and the tongue's share of the width."""
    far_extent = draw.factor(SMALLEST, 0.85) * draw.factor(0.8, 1.25, 2)
    # Now and then a close look cuts the tongue off, as one does after a survey that saw only a part.
    near_extent = draw.uniform(0.7, 0.94) * draw.factor(0.9, 1.1, 2) * draw.uniform(1, 1.5) ** draw.hardship(0.1)
    extent = torch.lerp(far_extent, near_extent, near)
    centre = draw.uniform(-1, 1, 2) * torch.lerp(1.05 - far_extent.clamp(max=0.9), draw.uniform(0, 0.2), near)
    quarters = draw.hardship(TURNED_SHARE) * draw.uniform(1, 4).floor()
    angle = draw.uniform(-0.8, 0.8) * draw.uniform(0, 1) ** 1.5 * (1 + draw.difficulty) / 2 + quarters * math.pi / 2
    x, y = coordinates(size, draw.device)
    u, v = turn(x - centre[:, :1], y - centre[:, 1:], angle)
    mirror = 2 * draw.chance(0.5) - 1
    bend = draw.clouds(4, size, 2) * draw.uniform(0, 0.07)
    return mirror * u / extent[:, :1] + bend[:, :1], v / extent[:, 1:] + bend[:, 1:], extent[:, :1]


def _photographed(batch: Batch, u: Layers, v: Layers, width: Layers, draw: Draws) -> tuple[Images, Layers, Layers]:
    """The photo in the scene's frame, its mask, and its opacity, which fades at its edges.

    The close view is laid over the whole one, so the tongue is sharp and its real surroundings reach as far as they go.
    """
    (whole, beyond), (close, beyond_close) = (_view(batch, name, u, v, width) for name in ("whole", "close"))
    inner = (-beyond_close * 8).clamp(0, 1)
    photo, tongue = torch.lerp(whole[:, :3], close[:, :3], inner), close[:, 3:] * (beyond_close < 0)
    edge = torch.lerp(beyond, beyond_close, draw.chance(0.25))
    opacity = ((draw.uniform(0, 0.15) - edge) / draw.uniform(0.03, 0.25)).clamp(0, 1)
    # Tight crops seldom show an upper lip, so the painted one often stays in view.
    tight = batch["whole_box"][:, 3, None, None, None] > 0.6
    return photo, tongue, opacity * (1 - tight * draw.chance(0.35) * ((-0.6 - v) * 4).clamp(0, 1))


def _view(batch: Batch, name: str, u: Layers, v: Layers, width: Layers) -> tuple[Layers, Layers]:
    """A stored view's colours and mask at each pixel of the scene, and how far outside the view that pixel lies."""
    view, box = to_unit(batch[name]), batch[f"{name}_box"][..., None, None]
    # Sampling a much reduced view would alias, which no camera does.
    side = view.shape[-1]
    view = torch.lerp(view, resize(resize(view, side // 3), side), (box[:, 2:3] / width / 2 - 0.7).clamp(0, 1))
    x, y = box[:, 0:1] + box[:, 2:3] * u, box[:, 1:2] + box[:, 3:4] * v
    return sample(view, x, y), torch.maximum(x.abs(), y.abs()) - 1


def _rest(batch: Batch, size: int, draw: Draws) -> Images:
    """A real picture with no tongue, turned, shifted and zoomed: the rest of each photo, or else a stock photo."""
    x, y = turn(*coordinates(size, draw.device), draw.uniform(-0.4, 0.4))
    zoom, shift = draw.factor(0.6, 1.3), draw.uniform(-0.3, 0.3, 2)
    own = sample(to_unit(batch["rest"]), x * zoom + shift[:, :1], y * zoom + shift[:, 1:], padding="reflection")
    (x, y), zoom, shift = turn(x, y, draw.uniform(0, 2 * math.pi)), draw.factor(0.15, 0.8), draw.uniform(-0.7, 0.7, 2)
    thing = _from_stock(stock_things, x * zoom + shift[:, :1], y * zoom + shift[:, 1:], draw)
    thing = torch.lerp(thing, thing.roll(1, 1), draw.chance(0.4) * draw.uniform(0, 1))
    return torch.lerp(own, thing, draw.hardship(0.65))


def _stock_face(u: Layers, v: Layers, skin: Images, draw: Draws) -> Images:
    """A real face with its mouth at the origin, warped and tinted so that two faces pass for many."""
    size = u.shape[-1]
    place = (torch.cat([u, v], 1) + draw.clouds(5, size, 2) * draw.uniform(0, 0.12)) * draw.factor(0.75, 1.3, 2) / REACH
    face = _from_stock(stock_faces, place[:, :1], place[:, 1:], draw)
    near_mouth = oval(u / 2, (v + 0.5) / 2, 4) + 1e-3
    tint = (skin.mean((2, 3), keepdim=True) / _mean_colour(face, near_mouth).clamp(min=0.05)).clamp(0.6, 1.6)
    lipstick = face.new_tensor(PINK).view(1, 3, 1, 1) / PINK[0]
    face = face * lipstick ** (oval(u, v / 0.4, 3) * draw.uniform(0, 0.8) * draw.chance(0.4))
    stubble = draw.chance(0.25) * draw.uniform(0, 0.7) * (oval(u / 1.7, (v - 0.5) / 1.5, 3) - oval(u, v / 0.55, 2))
    face = face * (1 - stubble * (1 + 0.4 * draw.clouds(size // 2, size)))
    return face * tint ** draw.uniform(0, 1) * texture(size, draw, 0.06)


def _from_stock(pictures: Callable[[], np.ndarray], x: Layers, y: Layers, draw: Draws) -> Images:
    """Sample one of the pictures for each scene."""
    stock = _on_device(pictures, draw.device)
    chosen = torch.randint(len(stock), (draw.batch,)).tolist()
    scenes = zip(chosen, x.split(1), y.split(1), strict=True)
    return torch.cat([sample(stock[index, None], across, down, "reflection") for index, across, down in scenes])


@cache
def _on_device(pictures: Callable[[], np.ndarray], device: torch.device) -> Images:
    return to_unit(torch.tensor(pictures(), device=device)).contiguous()


def _complexion(batch: Batch, u: Layers, v: Layers, draw: Draws) -> tuple[Images, Images]:
    """Skin in the colour of what lies around each tongue, and lips in its own colour, often with its grain too."""
    photos, masks = to_unit(batch["close"]).split([3, 1], 1)
    grain, box = texture(u.shape[-1], draw, 0.08), batch["close_box"][..., None, None]
    around = 1 - F.max_pool2d(resize(masks, 16), 3, 1, 1)
    skin = _mean_colour(resize(photos, 16), around + 1e-3) * draw.factor(0.7, 1.25) * draw.factor(0.95, 1.05, 3) * grain
    flesh = sample(photos, box[:, 0:1] + box[:, 2:3] * 0.5 * u.sin(), box[:, 1:2] + box[:, 3:4] * 0.6 * v.sin())
    lip = torch.lerp(_mean_colour(photos, masks) * grain, flesh, draw.hardship(0.6))
    return skin, lip * draw.factor(0.7, 1.1) * draw.factor(0.85, 1.15, 3)


def _face(u: Layers, v: Layers, skin: Images, lip: Images, closed: Layers, draw: Draws) -> tuple[Images, Layers]:
    """Skin, hair, nostrils, eyes and a mouth around the tongue's box, and the opacity of the head."""
    across, down = u / draw.uniform(1.7, 3.6), (v + 2.2) / draw.uniform(3.5, 5.5)
    shade = (1 - draw.uniform(0, 0.09) * u * u).clamp(min=0.3)
    nostrils = oval((u.abs() - 0.4) / 0.25, (v + draw.uniform(2, 2.6)) / 0.13, 1)
    eyes = oval((u.abs() - 1.4) / 0.55, (v + draw.uniform(3.6, 4.6)) / 0.22, 2)
    hair = draw.hardship(0.5) * (1 - oval(across / 0.85, (down - 0.2) / 0.9, 6))
    beard = draw.hardship(0.12) * oval(u / 2.2, v / 2, 2)
    face = skin * shade * (1 - draw.uniform(0.3, 0.9) * (nostrils + eyes + hair + beard).clamp(max=1))
    chin = (u / draw.uniform(0.8, 1.4)).square() + ((v - draw.uniform(0.9, 1.5)) / draw.uniform(0.7, 1.1)).square()
    face = face * (1 - draw.hardship(0.6) * draw.uniform(0, 0.45) * chin * (1 - chin).exp())
    height = torch.lerp(draw.uniform(0.75, 1.3), draw.uniform(0.35, 1), closed)
    gap = torch.lerp(draw.uniform(0.35, 0.7), draw.factor(0.04, 0.6), closed)
    width = draw.uniform(1.1, 1.6) - 0.4 * closed
    face = lips(face, u / width, (v + draw.uniform(0.4, 0.8) * (1 - closed)) / height, lip, gap, draw)
    return face, oval(across, down, draw.factor(2, 25))


def _framed(scene: Images, tongue: Layers, u: Layers, v: Layers, empty: Layers, draw: Draws) -> tuple[Images, Layers]:
    """Cut some tongues out, and crop some scenes to a disc, on white, black or another plain colour.

    Empty scenes are cut out too, as uneven blobs, or any shape on white would pass for a tongue.
    """
    cut_out, round_crop = draw.one_of([0.1 * draw.difficulty, 0.06 * draw.difficulty]).split(1, 1)
    radius, ripples = draw.factor(1, 1.8), 2 * _ripples(scene.shape[-1], draw)
    disc = 1 - round_crop * (1 - oval(u / radius, v / radius, 20))
    kept = torch.lerp(disc, torch.lerp(tongue, oval(u + ripples[:, :1], v + ripples[:, 1:], 20), empty), cut_out)
    plain = torch.lerp(draw.chance(0.65).expand(-1, 3, 1, 1), draw.uniform(0, 1, 3), draw.chance(0.25))
    return torch.lerp(plain, scene, kept), tongue * disc


def _mean_colour(photos: Images, weights: Layers) -> Tensor:
    return (photos * weights).sum((2, 3), keepdim=True) / weights.sum((2, 3), keepdim=True).clamp(min=1e-6)
