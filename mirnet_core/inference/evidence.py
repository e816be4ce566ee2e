"""Where a model found its evidence, by occlusion (Zeiler and Fergus, 2014). It treats every kind of network alike."""

from collections.abc import Callable

import cv2
import numpy as np
from jaxtyping import Float

from mirnet_core.evaluation.calibration import log_odds
from mirnet_core.imaging.arrays import Crops, Photo

GRID = 6  # windows a side; each overlaps its neighbours
FEATHER = 0.03  # of the crop's side. A sharp window would itself look like a mark
FAINT = 0.5  # in log odds. Weaker evidence is not stretched to full colour


def evidence_maps(
    probabilities: Callable[[Crops], Float[np.ndarray, "photo label"]], crop: Photo
) -> Float[np.ndarray, "label size size"]:
    """What each place adds to each label's log odds, scaled to 0..1.

    A place is judged twice: hidden alone under the tongue's median colour, and shown alone. The first misses a sign
    that recurs elsewhere, such as a long crack, and the second one that needs its context.
    """
    tongue = crop.any(2)
    windows = np.array([window * tongue for window in _windows(len(crop)) if (window * tongue).max() > 0.5])
    if not len(windows):
        return np.zeros((probabilities(crop[None]).shape[1], *tongue.shape), np.float32)
    paint = (np.median(crop[tongue], 0) - crop).astype(np.float32)
    painted = [np.rint(crop + cover[..., None] * paint).astype(np.uint8) for cover in (*windows, *(tongue - windows))]
    hidden, shown = np.split(log_odds(probabilities(np.stack(painted))).astype(np.float32), 2)
    gains = (shown - hidden) / 2
    maps = (np.tensordot((gains - np.median(gains, 0)).T, windows, 1) / windows.sum(0).clip(min=1)).clip(min=0)
    return maps / maps.max((1, 2), keepdims=True).clip(min=FAINT)


def _windows(size: int) -> Float[np.ndarray, "window size size"]:
    places, centres = (np.arange(size) + 0.5) / size, (np.arange(GRID) + 1) / (GRID + 1)
    bands = (np.abs(places - centres[:, None]) <= 1 / (GRID + 1)).astype(np.float32)
    bands = cv2.GaussianBlur(bands, (0, 1), FEATHER * size)
    return np.einsum("ay,bx->abyx", bands, bands).reshape(-1, size, size)
