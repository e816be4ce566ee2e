"""A drawn colour chart beside a tongue, and coloured lights to put both in."""

from functools import partial

import cv2
import numpy as np
from skimage.color import deltaE_ciede2000, rgb2lab

from benchmarks.lighting import FAULTS, LINEAR, Fault
from mirnet_core.imaging.arrays import Mask, Photo
from mirnet_core.imaging.colour_profiles import to_encoded
from mirnet_core.imaging.correction import to_bytes

# The sRGB values that the chart's maker prints. They differ a little from the measured ones that the correction has.
PRINTED = """
    735244 c29682 627a9d 576c43 8580b1 67bdaa
    d67e2c 505ba6 c15a63 5e3c6c 9dbc40 e0a32e
    383d96 469449 af363c e7c71f bb5695 0885a1
    f3f3f2 c8c8c8 a0a0a0 7a7a79 555555 343434
"""
PATCHES = np.frombuffer(bytes.fromhex(PRINTED), np.uint8).reshape(4, 6, 3)
SIDE, GAP = 40, 8  # of the drawing, before it is put in place


def cast(photo: Photo, rng: np.random.Generator, gains: tuple[float, float, float]) -> Photo:
    """Coloured light, as gains on linear light."""
    return to_bytes(to_encoded(LINEAR[photo] * gains) + rng.normal(0, 1.5 / 255, photo.shape))


LIGHTS: dict[str, Fault] = {
    "untouched": FAULTS["untouched"],
    "tungsten": partial(cast, gains=(1.15, 0.75, 0.3)),
    "blue shade": partial(cast, gains=(0.5, 0.8, 1.25)),
    "green tube": partial(cast, gains=(0.6, 1.0, 0.55)),
    "dim": partial(cast, gains=(0.25, 0.2, 0.15)),
}


def draw_chart(patches: np.ndarray = PATCHES) -> Photo:
    cells = np.pad(patches[:, None, :, None].repeat(SIDE, 1).repeat(SIDE, 3), [(0, 0), (GAP, 0)] * 2 + [(0, 0)])
    return np.pad(cells.reshape(4 * (SIDE + GAP), -1, 3), [(0, GAP), (0, GAP), (0, 0)]).clip(min=8)


def with_chart(photo: Photo, mask: Mask, rng: np.random.Generator, chart: Photo | None = None) -> tuple[Photo, Mask]:
    """The photo, widened for a chart of any size that is held at any angle, askew, and maybe mirrored."""
    chart = draw_chart() if chart is None else chart
    room = len(photo)
    wide = cv2.copyMakeBorder(photo, 0, 0, 0, room, cv2.BORDER_CONSTANT, value=rng.uniform(60, 200, 3).tolist())
    corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32) * chart.shape[1::-1]
    turn, mirror = rng.uniform(0, 2 * np.pi), (rng.choice([-1, 1]), 1)
    held = ((corners - corners.mean(0)) / chart.shape[1] + rng.uniform(-0.05, 0.05, (4, 2))) * mirror
    held = held @ [[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]] * room * rng.uniform(0.3, 0.75)
    places = held + np.array([photo.shape[1] + room / 2, room / 2])
    view = cv2.getPerspectiveTransform(corners.astype(np.float32), places.astype(np.float32))
    cv2.warpPerspective(chart, view, wide.shape[1::-1], wide, borderMode=cv2.BORDER_TRANSPARENT)
    return cv2.GaussianBlur(wide, (0, 0), 0.7), np.pad(mask, [(0, 0), (0, room)])


def as_jpeg(photo: Photo) -> Photo:
    stored = cv2.imencode(".jpg", photo[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 90])[1]
    return np.ascontiguousarray(np.asarray(cv2.imdecode(stored, cv2.IMREAD_COLOR))[..., ::-1])


def tongue_error(photo: Photo, original: Photo, mask: Mask) -> float:
    """The CIEDE2000 difference between the tongue's mean colours."""
    return float(deltaE_ciede2000(*(rgb2lab(each[mask]).mean(0) for each in (photo, original))))
