"""Finding batches of light that nobody declared: another camera, lamp or room within one set of photos."""

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.ndimage import convolve1d
from sklearn.mixture import GaussianMixture

from mirnet_core.imaging.camera_matching import CHIN, FEWEST_OF_A_CAMERA, MOUTH, Swatches

MOST_BATCHES = 4
LEAST_SHARE = 0.08  # of the photos that are split
LEAST_DISTANCE = 1.5  # between two batches' skin, in standard deviations within a batch
LEAST_ORDER = 0.4  # the correlation between one photo's batch and the next's, from which the names are in order
LEAST_GAIN = 0.05  # in the information criterion, for each photo
NEIGHBOURS = 10  # on each side
STARTS = 3
SKIN = slice(3, 6)  # among the `_tones`


def find_batches(photos: Swatches) -> Int[np.ndarray, " photo"]:
    """Each photo's batch, numbered from the largest. Give the photos in the order of their names."""
    tones, batches = _tones(photos), np.zeros(len(photos), int)
    batch = 0
    while batch <= batches.max() < MOST_BATCHES - 1:
        rows = np.flatnonzero(batches == batch)
        if (second := _split(tones[rows])) is None:
            batch += 1
        else:
            batches[rows[second]] = batches.max() + 1
    return np.argsort(np.argsort(-np.bincount(batches), kind="stable"))[batches]


def skin_colour(photos: Swatches) -> Float[np.ndarray, "photo 3"]:
    """The lit skin below the mouth."""
    return photos[:, CHIN, 2:4].mean(axis=1)


def _tones(photos: Swatches) -> Float[np.ndarray, "photo 6"]:
    """Of the lips and then of the skin: lightness, red against green, and green against blue."""
    colours = photos[:, MOUTH, 1:3].mean(axis=1), skin_colour(photos)
    return np.column_stack([np.c_[each.mean(axis=1), np.diff(each)] for each in colours])


def _split(tones: Float[np.ndarray, "photo 6"]) -> Bool[np.ndarray, " photo"] | None:
    """Divide the photos by a mixture of two Gaussians. None if they are one batch.

    The two must differ in the skin itself, so that lipstick makes no batch. They must also explain the photos better
    than one Gaussian does, by the Bayesian information criterion, or else come in runs.
    """
    if len(tones) < 2 * FEWEST_OF_A_CAMERA:
        return None
    tones = tones.clip(*np.quantile(tones, (0.02, 0.98), axis=0))
    tones = (tones - tones.mean(axis=0)) / tones.std(axis=0).clip(min=0.01)
    mixtures = [mixture for seed in range(STARTS) if _is_distinct(mixture := _mixture(tones, 2, seed))]
    if not mixtures:
        return None
    best = min(mixtures, key=lambda mixture: mixture.bic(tones))
    chances = best.predict_proba(tones)
    if np.corrcoef(chances[1:, 0], chances[:-1, 0])[0, 1] >= LEAST_ORDER:
        chances = _with_neighbours(chances, best.weights_)
    elif _mixture(tones, 1, 0).bic(tones) - best.bic(tones) < LEAST_GAIN * len(tones):
        return None
    second = chances[:, 1] > 0.5
    return second if min(second.sum(), (~second).sum()) >= FEWEST_OF_A_CAMERA / 2 else None


def _mixture(tones: np.ndarray, count: int, seed: int) -> GaussianMixture:
    settings = {"covariance_type": "tied", "reg_covar": 0.01, "tol": 1e-4, "max_iter": 1000}
    return GaussianMixture(count, random_state=seed, **settings).fit(tones)


def _is_distinct(mixture: GaussianMixture) -> bool:
    gap = mixture.means_[0, SKIN] - mixture.means_[1, SKIN]
    distance = np.sqrt(gap @ np.linalg.solve(mixture.covariances_[SKIN, SKIN], gap))
    return bool(mixture.weights_.min() >= LEAST_SHARE and distance >= LEAST_DISTANCE)


def _with_neighbours(
    chances: Float[np.ndarray, "photo 2"], shares: Float[np.ndarray, "2"]
) -> Float[np.ndarray, "photo 2"]:
    """The chances again, with the batches of each photo's neighbours as its prior."""
    window = np.r_[np.ones(NEIGHBOURS), 0, np.ones(NEIGHBOURS)]
    likelihoods = chances / shares
    for _ in range(3):
        chances = likelihoods * (convolve1d(chances, window, axis=0, mode="constant") + 0.01 * shares)
        chances /= chances.sum(axis=1, keepdims=True)
    return chances
