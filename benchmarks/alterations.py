"""A photo and its true mask, altered to look as other people and cameras might have taken it."""

import csv
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import cv2
import numpy as np

from mirnet_core.imaging.arrays import Box, Mask, Photo
from mirnet_core.imaging.io import find_photos, read_photo

FRAME = 768, 1024  # a 12-megapixel phone photo's working copy


@dataclass(frozen=True)
class Face:
    """A picture of a real face with no tongue, and its mouth's centre and width in pixels."""

    picture: Photo
    x: float
    y: float
    width: float


@dataclass(frozen=True)
class Props:
    """What the alterations draw on."""

    scenery: list[Photo]
    faces: list[Face]
    random: np.random.Generator


def read_faces(folder: Path) -> list[Face]:
    """The faces that the folder's mouths.csv lists, in the columns name, x, y and width."""
    with (folder / "mouths.csv").open(encoding="utf-8") as file:
        return [
            Face(read_photo(folder / row["name"], 4096), *(float(row[key]) for key in ("x", "y", "width")))
            for row in csv.DictReader(file)
        ]


def read_scenery(folder: Path) -> list[Photo]:
    return [read_photo(path, max(FRAME)) for path in find_photos(folder)]


def portrait(face: Face, share: float) -> tuple[Photo, tuple[float, float]]:
    """The face framed so that its mouth spans `share` of the frame's width, and the mouth's centre there."""
    scale, (x, y) = share * FRAME[0] / face.width, (FRAME[0] / 2, 0.6 * FRAME[1])
    matrix = np.array([[scale, 0, x - scale * face.x], [0, scale, y - scale * face.y]])
    return cv2.warpAffine(face.picture, matrix, FRAME, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE), (x, y)


def in_a_face(photo: Photo, mask: Mask, props: Props) -> tuple[Photo, Mask]:
    """The tongue and its rim of lips, at 12% to 35% of the frame's width, over the mouth of a real face."""
    share = props.random.uniform(0.12, 0.35)
    frame, (x, y) = portrait(props.faces[props.random.integers(len(props.faces))], share * 1.1)
    box = Box.around(mask)
    scale = share * FRAME[0] / box.width
    shift = x - scale * (box.left + box.right) / 2, y - scale * (box.top + 0.25 * box.height)
    matrix = np.array([[scale, 0, shift[0]], [0, scale, shift[1]]])
    smooth = cv2.GaussianBlur(photo, (0, 0), 0.4 / scale)
    patch = cv2.warpAffine(smooth, matrix, FRAME, borderMode=cv2.BORDER_REPLICATE)
    truth = cv2.warpAffine(mask.astype(np.float32), matrix, FRAME) > 0.5
    outside = cv2.distanceTransform((~truth).view(np.uint8), cv2.DIST_L2, 3) / (share * FRAME[0])
    opacity = (2 - outside / 0.09).clip(0, 1)[..., None]
    return (opacity * patch + (1 - opacity) * frame).astype(np.uint8), truth


def distant(photo: Photo, mask: Mask, props: Props) -> tuple[Photo, Mask]:
    """The photo at a fifth to a half of the frame's width, anywhere on another picture."""
    random, scenery = props.random, props.scenery[props.random.integers(len(props.scenery))]
    width = round(FRAME[0] * random.uniform(0.2, 0.5))
    height = round(width * photo.shape[0] / photo.shape[1])
    top, left = random.integers(FRAME[1] - height), random.integers(FRAME[0] - width)
    frame, truth = cv2.resize(scenery, FRAME, interpolation=cv2.INTER_AREA), np.zeros(FRAME[::-1], bool)
    place = np.s_[top : top + height, left : left + width]
    frame[place] = cv2.resize(photo, (width, height), interpolation=cv2.INTER_AREA)
    truth[place] = cv2.resize(mask.astype(np.float32), (width, height), interpolation=cv2.INTER_AREA) > 0.5
    return frame, truth


def dim_and_tinted(photo: Photo, mask: Mask, props: Props) -> tuple[Photo, Mask]:
    light = props.random.uniform(0.12, 0.5) * props.random.uniform(0.7, 1.3, 3)
    return _exposed(photo * light, props), mask


def backlit(photo: Photo, mask: Mask, props: Props) -> tuple[Photo, Mask]:
    """A dark, hazy face before a bright window."""
    photo, mask = in_a_face(photo, mask, props)
    box, (down, across) = Box.around(mask), np.indices(mask.shape)
    head = np.hypot((across - (box.left + box.right) / 2) / 1.6, (down - box.top + box.width) / 2.8) / box.width
    window = ((head - 1) * 10).clip(0, 1)[..., None]
    return _exposed(photo * props.random.uniform(0.15, 0.35) + 20 + 230 * window, props), mask


def dark_tongue(photo: Photo, mask: Mask, props: Props) -> tuple[Photo, Mask]:
    """A brown, purple or black coating that fades towards the tongue's edge."""
    depth = cv2.distanceTransform(mask.astype(np.uint8), cv2.DIST_L2, 3)
    opacity = (depth / depth.max() / props.random.uniform(0.1, 0.6)).clip(0, 1)[..., None]
    stain = props.random.uniform(0.15, 0.5) * props.random.uniform((0.8, 0.9, 0.5), (1, 1.2, 1.4))
    return _exposed(photo * (1 - opacity + opacity * stain), props), mask


def tilted(photo: Photo, mask: Mask, props: Props) -> tuple[Photo, Mask]:
    photo, mask = in_a_face(photo, mask, props)
    angle = props.random.uniform(20, 45) * props.random.choice([-1, 1])
    matrix = cv2.getRotationMatrix2D((FRAME[0] / 2, 0.6 * FRAME[1]), angle, 1)
    turned = cv2.warpAffine(photo, matrix, FRAME, borderMode=cv2.BORDER_REPLICATE)
    return turned, cv2.warpAffine(mask.astype(np.float32), matrix, FRAME) > 0.5


def sideways(photo: Photo, mask: Mask, props: Props) -> tuple[Photo, Mask]:
    """Turned by a quarter either way, or by a half. Every other photo is put in a face first."""
    if props.faces and props.random.random() < 0.5:
        photo, mask = in_a_face(photo, mask, props)
    turns = props.random.choice([1, 3, 2], p=[0.4, 0.4, 0.2])
    return np.rot90(photo, turns).copy(), np.rot90(mask, turns).copy()


def cut_out(photo: Photo, mask: Mask, props: Props) -> tuple[Photo, Mask]:
    """The tongue alone, on white or black."""
    return np.where(mask[..., None], photo, np.uint8(props.random.choice([255, 255, 0]))), mask


def round_crop(photo: Photo, mask: Mask, props: Props) -> tuple[Photo, Mask]:
    box, disc = Box.around(mask), np.zeros(mask.shape, np.uint8)
    radius = round(max(box.height, box.width) * props.random.uniform(0.5, 0.65))
    cv2.circle(disc, ((box.left + box.right) // 2, (box.top + box.bottom) // 2), radius, 1, cv2.FILLED)
    margin = ((radius // 3,) * 2,) * 2
    picture = np.where(disc[..., None], photo, np.uint8(255))
    return np.pad(picture, (*margin, (0, 0)), constant_values=255), np.pad(mask & (disc > 0), margin)


def _exposed(levels: np.ndarray, props: Props) -> Photo:
    return (levels + props.random.normal(0, 3, levels.shape)).clip(0, 255).astype(np.uint8)


Alteration: TypeAlias = Callable[[Photo, Mask, Props], tuple[Photo, Mask]]
ALTERATIONS: dict[str, Alteration] = {
    "dim and tinted": dim_and_tinted,
    "darkly coated": dark_tongue,
    "sideways": sideways,
    "cut out": cut_out,
    "round crop": round_crop,
}
ON_SCENERY: dict[str, Alteration] = {"small on scenery": distant}
IN_FACES: dict[str, Alteration] = {"in a face": in_a_face, "backlit": backlit, "tilted": tilted}
