"""Real photos without a tongue, for the segmenter's scenes: samples that are installed with MIRNet's libraries.

A study of tight crops shows nothing real but tongues, and a network that sees only those takes a real chin for one.
"""

from functools import cache
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np
from jaxtyping import UInt8

from mirnet_core.errors import MirnetError
from mirnet_core.imaging.arrays import Photo
from mirnet_core.imaging.io import read_photo
from mirnet_core.segmentation.windows import scaled

SIDE = 320
REACH = 8  # of a face's picture from its mouth's centre, in half widths of that mouth
# Each with its mouth's centre and width, in pixels.
FACES = {
    "skimage/data/astronaut.png": (223, 146, 44),
    "matplotlib/mpl-data/sample_data/grace_hopper.jpg": (268, 277, 70),
}
THINGS = (
    *(f"skimage/data/{name}" for name in ("astronaut.png", "chelsea.png", "coffee.png", "rocket.jpg")),
    *(f"sklearn/datasets/images/{name}" for name in ("china.jpg", "flower.jpg")),
    "matplotlib/mpl-data/sample_data/grace_hopper.jpg",
)


@cache
def stock_faces() -> UInt8[np.ndarray, "face side side 3"]:
    """Each face with its mouth in the centre."""
    views = []
    for name, (x, y, width) in FACES.items():
        scale = 2 * SIDE / (REACH * width)
        matrix = np.array([[scale, 0, SIDE - scale * x], [0, scale, SIDE - scale * y]])
        size = 2 * SIDE, 2 * SIDE
        views.append(cv2.warpAffine(_read(name), matrix, size, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT))
    return np.stack(views)


@cache
def stock_things() -> UInt8[np.ndarray, "thing side side 3"]:
    return np.stack([scaled(_read(name), SIDE, SIDE) for name in THINGS])


@cache
def stock_lettering() -> UInt8[np.ndarray, "sheet side side 3"]:
    """Rows of white letters on black, in a thin and a bold stroke."""
    sheets = np.zeros((2, SIDE, SIDE, 3), np.uint8)
    for sheet, stroke in zip(sheets, (3, 8), strict=True):
        for row, text in enumerate(("OUCH 80", "Dodge Q", "VASBP6", "queue@", "GYM&O9"), 1):
            cv2.putText(sheet, text, (4, 62 * row - 8), cv2.FONT_HERSHEY_DUPLEX, 2.2, (255, 255, 255), stroke)
    return sheets


def _read(name: str) -> Photo:
    package, _, rest = name.partition("/")
    spec = find_spec(package)
    if not (spec and spec.origin and (path := Path(spec.origin).parent / rest).is_file()):
        raise MirnetError(f"The sample photo {name} is missing. Reinstall that library with pip.")
    return read_photo(path, 1024)
