"""Training scenes: a real tongue, near or far, on a made-up face among clutter. Some have no tongue."""

import torch
import torch.nn.functional as F
from torch import Tensor

from mirnet_core.networks.batches import Batch
from mirnet_core.networks.pixels import to_unit
from mirnet_core.segmentation.painting import (
    Dice,
    Images,
    Layers,
    clutter,
    coordinates,
    lips,
    oval,
    relight,
    resize,
    sample,
    texture,
    turn,
)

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
