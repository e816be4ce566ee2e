"""Data drift: whether a set of photos differs from the training photos in colour, framing or sharpness."""

from collections.abc import Iterable, Iterator, Mapping
from statistics import median, pstdev

import cv2
import numpy as np

from mirnet_core.imaging.arrays import Mask, Photo
from mirnet_core.imaging.quality import measure_quality

Traits = dict[str, float]
Spread = dict[str, tuple[float, float]]  # each trait's median and standard deviation

SIDE = 64
LAB = ("lightness", "redness", "yellowness")
# In the training photos' standard deviations. Chance alone moves a median by under 3 / √n of them.
NOTABLE_SHIFT = 0.6


def shifts(usual: Mapping[str, tuple[float, float]], photos: list[Traits]) -> Iterator[str]:
    """A phrase for each trait whose median has moved by more than chance explains."""
    for trait, (middle, _) in spread_of(photos).items():
        usual_middle, sd = usual.get(trait, (middle, 0.0))
        if abs(middle - usual_middle) > (NOTABLE_SHIFT + 3 / np.sqrt(len(photos))) * sd + 0.01 * abs(usual_middle):
            yield f"the {trait} is {middle:.3g}, against {usual_middle:.3g} ± {sd:.2g}"


def traits_of(photo: Photo, mask: Mask) -> Traits:
    """The traits in which drift is sought: framing, sharpness and Lab colours. The mask must not be empty."""
    small = cv2.resize(photo, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    cover = cv2.resize(mask.astype(np.float32), (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    lab = cv2.cvtColor(small.astype(np.float32) / 255, cv2.COLOR_RGB2Lab)
    quality = measure_quality(photo, mask)
    traits = {
        "tongue's share of the frame": float(cover.mean()),
        "tongue's size in pixels": quality.pixels_across,
        "sharpness": quality.sharpness,
    }
    for place, pixels in (("tongue's", lab[cover >= cover.max() / 2]), ("surroundings'", lab[cover <= cover.min()])):
        traits |= {f"{place} {name}": float(value) for name, value in zip(LAB, np.median(pixels, 0), strict=True)}
    return traits


def spread_of(photos: Iterable[Traits]) -> Spread:
    """Each trait's median and standard deviation over the photos."""
    rows = list(photos)
    columns = {trait: [row[trait] for row in rows] for trait in (rows[0] if rows else ())}
    return {trait: (round(median(values), 4), round(pstdev(values), 4)) for trait, values in columns.items()}
