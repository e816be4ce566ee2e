"""Telling masks from photos by a look at a few files."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from mirnet_core.imaging.reading import UnreadablePhoto, open_image

_SAMPLE = 5


def may_be_masks(files: Sequence[Path]) -> bool:
    """For files that are named like masks. Unreadable ones count, so that each is reported as a bad mask."""
    sample = [_glance(path) for path in _spread(files)]
    return 2 * sum(image is None or _is_flat(image) for image in sample) >= len(sample)


def must_be_masks(files: Sequence[Path]) -> bool:
    """For files whose names say nothing: colourless shapes on black."""
    return any(_is_silhouette(_glance(path)) for path in _spread(files)[:2]) and may_be_masks(files)


def are_outlines(files: Sequence[Path]) -> bool:
    """LabelMe's JSON or YOLO's lines of numbers, rather than notes or captions."""
    for path in _spread(files):
        with path.open("rb") as stream:
            start = stream.read(4096)
        if re.search(rb'"(shapes|imagePath|imageData)"|^\W*\d+(\s+[\d.eE-]+){4}|^version https://git-lfs', start):
            return True
    return False


def _spread(files: Sequence[Path]) -> Sequence[Path]:
    return files[:: max(1, len(files) // _SAMPLE)][:_SAMPLE]


def _glance(path: Path) -> Image.Image | None:
    try:
        with open_image(path) as image:
            image.draft(None, (256, 256))
            return image.resize((96, 96), Image.Resampling.NEAREST)
    except UnreadablePhoto:
        return None


def _levels(image: Image.Image) -> np.ndarray:
    if image.mode in ("RGBA", "LA") and (alpha := np.asarray(image.getchannel("A"))).min() == 0:
        return alpha
    return np.asarray(image) if image.mode.startswith("I") else np.asarray(image.convert("RGB")).max(2)


def _is_flat(image: Image.Image) -> bool:
    """A few colours, or one on black with the noise of a lossy file."""
    levels = _levels(image)
    if image.mode in ("1", "P") and image.getcolors(32):
        return True
    shape = levels[levels > levels.max() / 2]
    return bool(levels.max() < 16 or (levels.min() < 16 and np.median(np.abs(shape - np.median(shape))) <= 2))


def _is_silhouette(image: Image.Image | None) -> bool:
    if image is None or not _is_flat(image):
        return False
    colourless = image.mode == "P" or np.ptp(np.asarray(image.convert("RGB")), axis=2).max() < 16
    return bool(colourless and np.ptp(_levels(image)) > 0)
