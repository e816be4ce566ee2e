"""Learning a study's colour correction from its own photos, with no labels."""

import warnings
from collections.abc import Iterable, Sequence

import numpy as np
from scipy.linalg import block_diag
from scipy.stats import median_abs_deviation
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor
from threadpoolctl import threadpool_limits

from mirnet_core.imaging.colour_reference import ColourReference, Layer
from mirnet_core.imaging.correct_settings import CorrectSettings
from mirnet_core.imaging.correction import Corrector
from mirnet_core.imaging.surroundings import Surroundings
from mirnet_core.imaging.variation import vary

FEWEST_PHOTOS = 20
MOST_HELD_BACK = 200
ROUND = 5000  # examples made at once
PHOTOS_A_ROUND, ROUNDS = 20, (5, 40)
SCHEDULE = ((0.003, 8), (0.0003, 2))  # learning rate, epochs
SWATCH_NOISE = 0.01
LEAST_TOLERANCES = (0.033, 0.048, 0.045)

# Errors are weighted about as they show on a tongue. The rows are the amount and the kind of haze;
# lightness, red against green and yellow against blue; and the slopes.
VISIBILITY = 10 * block_diag(
    [[0.6, 0.7], [0.3, -0.3]], [[0.3, 0.6, 0.1], [1.1, -1.4, 0.3], [0.2, 0.7, -0.9]], 0.5 * np.eye(2)
)


def fit_corrector(surveys: Iterable[Surroundings | None], settings: CorrectSettings) -> Corrector:
    """With too few photos that have surroundings, the corrector changes nothing."""
    photos = [photo for photo in surveys if photo]
    if not settings.any_step or len(photos) < FEWEST_PHOTOS:
        return Corrector(settings=settings)
    rng = np.random.default_rng(0)
    usual = [photos[row] for row in rng.permutation(np.flatnonzero(_is_usual(photos)))]
    held_back = min(len(usual) // 4, MOST_HELD_BACK)
    clear_level = round(float(np.quantile([photo.haze_level for photo in usual], 0.25)), 6)
    reference = ColourReference(
        layers=_train(usual[held_back:], rng), clear_level=clear_level, tolerances=LEAST_TOLERANCES
    )
    # What it reads into sound photos that it has not seen is its error. So the fewer the photos,
    # or the less alike their surroundings, the less is corrected.
    error = np.median([reference.read(photo).sizes for photo in usual[:held_back]], axis=0)
    tolerances = tuple(np.maximum(2 * error, LEAST_TOLERANCES).round(6).tolist())
    return Corrector(settings=settings, reference=reference.model_copy(update={"tolerances": tolerances}))


def _is_usual(photos: Sequence[Surroundings]) -> np.ndarray:
    """All but the photos that are plainly hazy or tinted, which must not be learnt as sound. At most half go."""
    colours = np.log([photo.swatches.mean(axis=0) + 0.02 for photo in photos])
    signs = np.column_stack([[photo.haze_level for photo in photos], np.diff(colours)])
    spread = np.maximum(median_abs_deviation(signs, scale="normal"), 0.01)
    distance = np.abs((signs - np.median(signs, axis=0)) / spread).max(axis=1)
    return distance <= max(3, np.median(distance))


def _train(photos: Sequence[Surroundings], rng: np.random.Generator) -> tuple[Layer, ...]:
    rounds = [vary(photos, ROUND, rng) for _ in range(np.clip(len(photos) // PHOTOS_A_ROUND, *ROUNDS))]
    swatches, faults = (np.concatenate(part, dtype=np.float32) for part in zip(*rounds, strict=True))
    inputs = swatches.reshape(len(swatches), -1)
    network = MLPRegressor(hidden_layer_sizes=(64, 64), alpha=0.05, batch_size=128, warm_start=True, random_state=0)
    # Matrices this small gain nothing from threads, and the weights then do not depend on the number of cores.
    with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        mean = inputs.mean(axis=0, dtype=np.float64)
        variances, axes = np.linalg.eigh(np.cov(inputs[:ROUND], rowvar=False))
        whitening = axes / np.sqrt(variances + SWATCH_NOISE**2)
        examples = ((inputs - mean) @ whitening).astype(np.float32), (faults @ VISIBILITY.T).astype(np.float32)
        for rate, epochs in SCHEDULE:
            network.set_params(learning_rate_init=rate, max_iter=epochs).fit(*examples)

    # Both linear maps are folded into the layers next to them.
    weights, biases, unweigh = network.coefs_, network.intercepts_, np.linalg.inv(VISIBILITY.T)
    weights[0], biases[0] = whitening @ weights[0], biases[0] - mean @ whitening @ weights[0]
    weights[-1], biases[-1] = weights[-1] @ unweigh, biases[-1] @ unweigh
    return tuple(Layer(weights=_plain(w), biases=_plain(b)) for w, b in zip(weights, biases, strict=True))


def _plain(values: np.ndarray) -> list:
    return values.astype(np.float64).round(6).tolist()
