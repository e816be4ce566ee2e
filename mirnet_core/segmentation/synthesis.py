"""Synthetic training scenes for the segmenter, composed on the device by the batch.

A scene is a real tongue, near or far and at any angle, in its own surroundings or on a painted face among clutter, in
altered light. Some scenes have no tongue. `u` and `v` are each pixel's place in a frame where the tongue's box spans
-1..1, with the root at v = -1.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from jaxtyping import Int
from torch import Tensor

from mirnet_core.networks.devices import Batch
from mirnet_core.networks.transforms import to_unit
from mirnet_core.segmentation.painting import (
    PINK,
    Draws,
    Images,
    Layers,
    blurred,
    cavity,
    clutter,
    coated,
    coordinates,
    cracked,
    lips,
    oval,
    red_ball,
    relight,
    ripples,
    sample,
    shadowed,
    texture,
    turn,
)
from mirnet_core.segmentation.stock import REACH, stock_faces, stock_lettering, stock_things

NEAR_SHARE = 0.6  # of scenes are framed as the close look frames a tongue
EMPTY_SHARE = 0.32
TURNED_SHARE = 0.25  # lie on their side or upside down
SMALLEST = 0.13  # the tongue's width, as a share of the frame's
# The kinds of scene without a tongue, with their shares.
EMPTY_KINDS = {"background": 0.28, "red ball": 0.19, "another mouth": 0.37, "own mouth": 0.16}


class Scenes(NamedTuple):
    """A batch of scenes, with the truth about each."""

    images: Images
    masks: Layers
    turns: Int[Tensor, " batch"]  # the quarter turns, anticlockwise, that set the tongue upright


def compose(batch: Batch, size: int, difficulty: float = 1, empty_share: float = EMPTY_SHARE) -> Scenes:
    """A scene for each row of `training_views`. `difficulty` is in 0..1."""
    draw = Draws(len(batch["close"]), batch["close"].device, difficulty)
    empty = draw.chance(empty_share * (3 + 2 * difficulty) / 5)
    bare, ball, painted, real = (empty * draw.one_of(list(EMPTY_KINDS.values()))).split(1, 1)
    peeping = (1 - empty) * draw.hardship(0.15)  # the tongue barely leaves the lips
    turns = draw.hardship(TURNED_SHARE) * draw.uniform(1, 4).floor()
    u, v, width = _place(size, turns, peeping, draw)

    # A close look at a face with no tongue lands on its chin, a cheek or the forehead as often as on its mouth.
    anywhere = torch.cat([draw.uniform(-2, 2), draw.uniform(-6, 2)], 1)
    chin = torch.cat([draw.uniform(-0.3, 0.3), draw.uniform(0.5, 1.4)], 1)
    aim = torch.lerp(anywhere, chin, draw.chance(0.5)) * (painted + real) * draw.hardship(0.55)
    person, tongue, cover = _person(batch, u + aim[:, :1], v + aim[:, 1:], width, painted, real, peeping, draw)
    tongue = tongue * (1 - empty)

    background = _background(batch, size, bare, draw)
    backlit = draw.hardship(0.1) * (1 - bare)
    background = torch.lerp(background, torch.ones_like(background), backlit * draw.uniform(0.4, 1))
    scene = torch.lerp(background, person * draw.factor(0.25, 0.7) ** backlit, cover * (1 - bare - ball))
    scene = draw.repaint(ball, red_ball, scene, u, v)
    return Scenes(*_framed(relight(scene, draw), tongue, u, v, empty, draw), turns.flatten().long())


def _place(size: int, turns: Layers, peeping: Layers, draw: Draws) -> tuple[Layers, Layers, Layers]:
    """Each pixel's u and v, and the tongue's share of the scene's width."""
    near = draw.chance(NEAR_SHARE)
    far_extent = draw.factor(SMALLEST, 0.85) * draw.factor(0.8, 1.25, 2)
    far_extent[:, 1:] *= 1 - peeping * draw.uniform(0.2, 0.6)
    # Now and then a close look cuts the tongue off, as one does after a survey that saw only a part.
    near_extent = draw.uniform(0.66, 0.96) * draw.factor(0.9, 1.1, 2) * draw.uniform(1, 1.6, 2) ** draw.hardship(0.1)
    extent = torch.lerp(far_extent, near_extent, near)
    centre = draw.uniform(-1, 1, 2) * torch.lerp(1.05 - far_extent.clamp(max=0.9), draw.uniform(0, 0.2), near)
    tilt = draw.uniform(-0.7, 0.7) * draw.uniform(0, 1) ** 1.5 * (1 + draw.difficulty) / 2
    x, y = coordinates(size, draw.device)
    u, v = turn(x - centre[:, :1], y - centre[:, 1:], tilt - turns * math.pi / 2)
    mirror = 2 * draw.chance(0.5) - 1
    bend = draw.clouds(4, size, 2) * draw.uniform(0, 0.07)
    return mirror * u / extent[:, :1] + bend[:, :1], v / extent[:, 1:] + bend[:, 1:], extent[:, :1]


def _person(
    batch: Batch, u: Layers, v: Layers, width: Layers, painted: Layers, real: Layers, peeping: Layers, draw: Draws
) -> tuple[Images, Layers, Layers]:
    """A face around each photo, the tongue's mask, and the opacity of both.

    Where `painted` or `real` is 1, the face shows no tongue, but another mouth or the photo's own.
    """
    closed = painted + real
    # A real mouth is closed by squeezing the rows of its tongue into a slit, which `cavity` then fills.
    slit = draw.factor(0.06, 1) ** real
    rows = v + (1 - slit) * (v / slit).clamp(-1, 1)
    rows = torch.lerp(rows, torch.ones_like(rows), peeping * draw.uniform(0.15, 0.5))  # only the front shows
    photo, tongue, opacity = _photographed(batch, u, rows, width, draw)
    upper_lip = ((v + 1 - draw.uniform(0.1, 0.7) * u * u) * 12).clamp(0, 1)
    tongue = tongue * (1 - peeping * (1 - upper_lip))
    skin, lip = _complexion(batch, u, v, draw)
    photo = draw.repaint(draw.hardship(0.35) * (1 - closed), coated, photo, tongue, v)
    photo = draw.repaint(draw.hardship(0.25) * (1 - closed), cracked, photo, tongue, u, v)
    photo = draw.repaint(real, _emptied, photo, tongue, u, rows, lip)

    stock = (draw.hardship(0.3) + painted * draw.hardship(0.35)).clamp(max=1)
    face = draw.repaint(1 - stock, _painted_face, skin, u, v, lip, closed)
    face = draw.repaint(stock, _stock_face, face, u, v + 0.6 * (1 - closed - peeping))
    face = draw.repaint(peeping, _pursed_lips, face, u, v, lip)
    head = oval(u / draw.uniform(1.7, 3.6), (v + 2.2) / draw.uniform(3.5, 5.5), draw.factor(2, 25))
    head = torch.maximum(head, stock * draw.chance(0.5) * oval(u / REACH, v / REACH, 4))

    # Real mouths of tight crops have lost their lips with the tongue, so painted ones often show instead.
    hidden = (painted + peeping + draw.hardship(0.1) + real * draw.chance(0.25)).clamp(max=1)
    opacity = opacity * (1 - hidden * (2.5 - torch.maximum(u.abs(), v.abs()) * 1.2).clamp(0, 1))
    opacity = opacity * (1 - painted * stock) * (1 - peeping)
    complexion = (draw.factor(0.35, 0.9) * draw.factor(0.9, 1.1, 3)) ** draw.hardship(0.2)
    face = torch.lerp(face, photo, opacity) * complexion
    person = torch.lerp(face, photo * draw.factor(0.55, 1) ** draw.hardship(0.15), tongue * (1 - closed))
    person = draw.repaint(draw.hardship(0.35), shadowed, person, u, v)
    return person, tongue, torch.maximum(torch.maximum(head, opacity), tongue)


def _emptied(photo: Images, tongue: Layers, u: Layers, v: Layers, lip: Images, draw: Draws) -> Images:
    return torch.lerp(photo, cavity(u, v, lip, draw), tongue)


def _pursed_lips(face: Images, u: Layers, v: Layers, lip: Images, draw: Draws) -> Images:
    """Lips that close around the tongue on every side."""
    width, height = draw.uniform(1.2, 1.8), draw.uniform(1.4, 2.2)
    return lips(face, u / width, (v + draw.uniform(0, 0.5)) / height, lip, draw.uniform(0.7, 1.15) / height, draw)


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
    reduction = box[:, 2:3] * view.shape[-1] / (width * u.shape[-1])
    view = torch.lerp(view, blurred(view), (0.4 * reduction - 0.7).clamp(0, 1))
    x, y = box[:, 0:1] + box[:, 2:3] * u, box[:, 1:2] + box[:, 3:4] * v
    return sample(view, x, y), torch.maximum(x.abs(), y.abs()) - 1


def _background(batch: Batch, size: int, bare: Layers, draw: Draws) -> Images:
    """Clutter, the rest of the photo or a stock photo, sometimes with lettering. It is all that a bare scene shows."""
    own, thing = draw.one_of([0.12, 0.28 * draw.difficulty]).split(1, 1)
    background = F.interpolate(to_unit(batch["close"])[:, :3], size)
    background = draw.repaint(1 - own - thing, clutter, background)
    background = draw.repaint(own, _rest_of_photo, background, batch["rest"])
    background = draw.repaint(thing, _stock_thing, background)
    return draw.repaint((draw.hardship(0.15) + bare * draw.hardship(0.25)).clamp(max=1), _lettered, background)


def _rest_of_photo(under: Images, rest: Tensor, draw: Draws) -> Images:
    return sample(to_unit(rest), *_somewhere(under, draw.factor(0.6, 1.3), draw), padding="reflection")


def _stock_thing(under: Images, draw: Draws) -> Images:
    thing = _from_stock(stock_things, *_somewhere(under, draw.factor(0.15, 0.8), draw), draw)
    return torch.lerp(thing, thing.roll(1, 1), draw.chance(0.4) * draw.uniform(0, 1))


def _lettered(under: Images, draw: Draws) -> Images:
    """Letters as on a shirt, mostly red or pink, or else the cloth is."""
    letters = _from_stock(stock_lettering, *_somewhere(under, draw.factor(0.08, 0.7), draw), draw)
    pink = under.new_tensor(PINK).view(1, 3, 1, 1) * draw.factor(0.5, 1.3, 3)
    cloth = torch.lerp(under, draw.uniform(0, 1) * draw.factor(0.8, 1.25, 3), draw.uniform(0.5, 1.5).clamp(max=1))
    return torch.lerp(cloth, pink * texture(under.shape[-1], draw, 0.08), (letters - draw.chance(0.3)).abs())


def _somewhere(under: Images, zoom: Layers, draw: Draws) -> tuple[Layers, Layers]:
    """The places of a turned and shifted piece of another picture."""
    x, y = turn(*coordinates(under.shape[-1], draw.device), draw.uniform(-math.pi, math.pi) * draw.uniform(0, 1))
    return x * zoom + draw.uniform(-0.6, 0.6), y * zoom + draw.uniform(-0.6, 0.6)


def _stock_face(skin: Images, u: Layers, v: Layers, draw: Draws) -> Images:
    """A real face with its mouth at the origin, warped and tinted so that two faces pass for many."""
    size = u.shape[-1]
    place = (torch.cat([u, v], 1) + draw.clouds(5, size, 2) * draw.uniform(0, 0.12)) * draw.factor(0.75, 1.3, 2) / REACH
    face = _from_stock(stock_faces, place[:, :1], place[:, 1:], draw)
    near_mouth = oval(u / 2, (v + 0.5) / 2, 4) + 1e-3
    tint = (skin.mean((2, 3), keepdim=True) / _mean_colour(face, near_mouth).clamp(min=0.05)).clamp(0.6, 1.6)
    lipstick = face.new_tensor(PINK).view(1, 3, 1, 1) / PINK[0]
    face = face * (lipstick.log() * oval(u, v / 0.4, 3) * draw.uniform(0, 0.8) * draw.chance(0.4)).exp()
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
    view = to_unit(batch["close"])
    colours, masks = F.interpolate(view, 16).split([3, 1], 1)
    grain, box = texture(u.shape[-1], draw, 0.08), batch["close_box"][..., None, None]
    around = 1 - F.max_pool2d(masks, 3, 1, 1)
    skin = _mean_colour(colours, around + 1e-3) * draw.factor(0.7, 1.25) * draw.factor(0.95, 1.05, 3) * grain
    flesh = sample(view[:, :3], box[:, 0:1] + box[:, 2:3] * 0.5 * u.sin(), box[:, 1:2] + box[:, 3:4] * 0.6 * v.sin())
    lip = torch.lerp(_mean_colour(colours, masks) * grain, flesh, draw.hardship(0.6))
    return skin, lip * draw.factor(0.7, 1.1) * draw.factor(0.85, 1.15, 3)


def _painted_face(skin: Images, u: Layers, v: Layers, lip: Images, closed: Layers, draw: Draws) -> Images:
    """Skin, hair, nostrils, eyes and a mouth around the tongue's box."""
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
    return lips(face, u / width, (v + draw.uniform(0.4, 0.8) * (1 - closed)) / height, lip, gap, draw)


def _framed(scene: Images, tongue: Layers, u: Layers, v: Layers, empty: Layers, draw: Draws) -> tuple[Images, Layers]:
    """Cut some tongues out, and crop some scenes to a disc, on white, black or another plain colour.

    Empty scenes are cut out too, as uneven blobs, or any shape on white would pass for a tongue.
    """
    cut_out, round_crop = draw.one_of([0.07 * draw.difficulty, 0.04 * draw.difficulty]).split(1, 1)
    radius, dents = draw.factor(1, 1.8), 2 * ripples(scene.shape[-1], draw)
    disc = 1 - round_crop * (1 - oval(u / radius, v / radius, 20))
    kept = torch.lerp(disc, torch.lerp(tongue, oval(u + dents[:, :1], v + dents[:, 1:], 20), empty), cut_out)
    plain = torch.lerp(draw.chance(0.65).expand(-1, 3, 1, 1), draw.uniform(0, 1, 3), draw.chance(0.25))
    return torch.lerp(plain, scene, kept), tongue * disc


def _mean_colour(photos: Images, weights: Layers) -> Tensor:
    return (photos * weights).sum((2, 3), keepdim=True) / weights.sum((2, 3), keepdim=True).clamp(min=1e-6)
