"""Occlusion maps (Zeiler and Fergus, 2014): where a model finds each label. They treat every kind of network alike."""

from collections.abc import Callable

import cv2
import numpy as np
from jaxtyping import Float

from mirnet_core.evaluation.postprocess import log_odds
from mirnet_core.imaging.arrays import Crops, Mask, Photo

GRID = 6  # windows a side; each overlaps its neighbours
FEATHER = 0.03  # of the crop's side. A sharp window would itself look like a mark
FAINT = 0.5  # in log odds. Weaker evidence is not stretched to full colour


def occlusion_maps(
    probabilities: Callable[[Crops], Float[np.ndarray, "photo label"]], crop: Photo
) -> Float[np.ndarray, "label size size"]:
    """By how much each label's log odds fall when a place is made featureless, scaled to 0..1."""
    tongue = crop.max(2) > 0
    windows = np.array([window * tongue for window in _windows(len(crop)) if (window * tongue).max() > 0.5])
    if not len(windows):
        return np.zeros((probabilities(crop[None]).shape[1], *tongue.shape), np.float32)
    paint = _featureless(crop, tongue) - crop
    painted = [np.rint(crop + cover[..., None] * paint).astype(np.uint8) for cover in windows]
    scores = log_odds(probabilities(np.stack(painted))).astype(np.float32)
    drops = np.median(scores, 0) - scores  # painting over any place disturbs a model a little, which is no evidence
    maps = (np.tensordot(drops.T, windows, 1) / windows.sum(0).clip(min=1)).clip(min=0)
    return maps / maps.max((1, 2), keepdims=True).clip(min=FAINT)


def _featureless(crop: Photo, tongue: Mask) -> Float[np.ndarray, "size size 3"]:
    """The tongue in its median colour. It keeps its broad shading, without which a model would be on strange ground."""
    shading = cv2.medianBlur(cv2.cvtColor(crop, cv2.COLOR_RGB2GRAY), len(crop) // 12 * 2 + 1)
    relative = shading / max(1, np.median(shading[tongue]))
    return (np.median(crop[tongue], 0) * relative[..., None]).clip(max=255).astype(np.float32)


def _windows(size: int) -> Float[np.ndarray, "window size size"]:
    places, centres = (np.arange(size) + 0.5) / size, (np.arange(GRID) + 1) / (GRID + 1)
    bands = (np.abs(places - centres[:, None]) <= 1 / (GRID + 1)).astype(np.float32)
    soft = cv2.GaussianBlur(bands, (0, 1), FEATHER * size)
    return np.einsum("ay,bx->abyx", soft, soft).reshape(-1, size, size)
