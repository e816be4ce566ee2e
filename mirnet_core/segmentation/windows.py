"""Rectangles and outlines around a tongue, and the views that the segmenter trains on."""

from collections.abc import Iterable

import cv2
import numpy as np

from mirnet_core.imaging.arrays import Box, Mask, Photo

GRID = 32  # the networks need sides that are multiples of this
TRAINING_MARGIN = 0.5
REST_SCALE = 0.7
EDGE_SIDE = 64


def window_around(mask: Mask, margin: float) -> Box:
    """The mask's box, grown on each side by `margin` of its extent but kept inside the frame."""
    box = Box.around(mask)
    down, across = round(margin * box.height), round(margin * box.width)
    return Box(box.top - down, box.left - across, box.bottom + down, box.right + across).within(mask.shape)


def scaled(image: np.ndarray, width: int, height: int) -> np.ndarray:
    """Resize without aliasing. Halving first is several times quicker than area resampling at an odd ratio."""
    while image.shape[1] >= 2 * width and image.shape[0] >= 2 * height:
        image = cv2.resize(image, (image.shape[1] // 2, image.shape[0] // 2), interpolation=cv2.INTER_LINEAR)
    shrinking = image.shape[1] >= width and image.shape[0] >= height
    return cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR)


def largest_region(mask: Mask) -> Mask:
    """The largest connected part of a mask, with its holes filled."""
    outlines, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    region = np.zeros(mask.shape, np.uint8)
    if outlines:
        cv2.drawContours(region, [max(outlines, key=cv2.contourArea)], 0, 1, cv2.FILLED)
    return region.view(bool)


def outline_of(region: Mask) -> np.ndarray:
    """The contour of a mask that is one region."""
    (outline,), _ = cv2.findContours(region.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return outline


def solidity(outline: np.ndarray) -> float:
    """The contour's share of its convex hull."""
    return cv2.contourArea(outline) / max(cv2.contourArea(cv2.convexHull(outline)), 1)


def edge_contrast(photo: Photo, mask: Mask) -> float:
    """The median step in colour across the mask's outline, as a share of the brightness inside."""
    window = window_around(mask, 0.2).slices
    view = scaled(photo[window], EDGE_SIDE, EDGE_SIDE).astype(np.float32)
    inside = scaled(mask[window].astype(np.float32), EDGE_SIDE, EDGE_SIDE)
    on_outline = np.abs(cv2.blur(inside, (3, 3)) - 0.5) < 0.25
    if not on_outline.any():
        return np.inf
    means = []
    for side in (inside, 1 - inside):
        total, weight = cv2.blur(view * side[..., None], (7, 7)), cv2.blur(side, (7, 7))
        means.append(total[on_outline] / weight[on_outline, None])
    within, beyond = means
    return float(np.median(np.abs(within - beyond).max(1)) / (within.mean() + 1))


def training_views(examples: Iterable[tuple[Photo, Mask]], count: int, side: int) -> dict[str, np.ndarray]:
    """Three square views of each photo, and the tongue's box in the first two.

    `whole` and `close` are shaped (photo, side, side, 4), the fourth channel being the mask. `rest` is a smaller RGB
    view without the tongue. A box is its centre's x and y and half its width and height, where the view spans -1..1.
    """
    views = {name: np.empty((count, side, side, 4), np.uint8) for name in ("whole", "close")}
    boxes = {f"{name}_box": np.empty((count, 4), np.float32) for name in views}
    small = round(REST_SCALE * side)
    rest = np.empty((count, small, small, 3), np.uint8)
    for row, (photo, mask) in enumerate(examples):
        rest[row] = scaled(_beside(photo, mask, np.random.default_rng(row)), small, small)
        layers = cv2.cvtColor(photo, cv2.COLOR_RGB2RGBA)
        layers[..., 3] = mask.view(np.uint8) * 255
        for name, window in (("whole", np.s_[:, :]), ("close", window_around(mask, TRAINING_MARGIN).slices)):
            views[name][row] = scaled(layers[window], side, side)
            left, top, width, height = cv2.boundingRect(mask[window].view(np.uint8))
            box = np.array([2 * left + width, 2 * top + height, width, height]) / np.tile(mask[window].shape[::-1], 2)
            boxes[f"{name}_box"][row] = box - (1, 1, 0, 0)
    return views | boxes | {"rest": rest}


def _beside(photo: Photo, mask: Mask, random: np.random.Generator) -> Photo:
    """A piece of the photo outside the tongue's box, about as large as that box if there is room."""
    box = Box.around(mask)
    strips = [photo[: box.top], photo[box.bottom :], photo[:, : box.left], photo[:, box.right :]]
    room = np.array([min(strip.shape[:2]) for strip in strips], float) ** 2
    if not room.any():
        return np.zeros((1, 1, 3), np.uint8)
    strip, side = strips[random.choice(4, p=room / room.sum())], max(box.height, box.width) * random.uniform(1, 2)
    height, width = (min(round(side), length, 3 * min(strip.shape[:2])) for length in strip.shape[:2])
    top, left = random.integers(strip.shape[0] - height + 1), random.integers(strip.shape[1] - width + 1)
    return strip[top : top + height, left : left + width]
