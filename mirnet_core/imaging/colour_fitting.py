"""Fitting a study's colour correction to its own photos, with no labels.

The photos' surroundings are varied by simulated faults of lighting, and a small perceptron learns to read the faults.
"""

import warnings
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
from jaxtyping import Float
from scipy.linalg import block_diag
from scipy.stats import median_abs_deviation
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor
from threadpoolctl import threadpool_limits

from mirnet_core.imaging.batches import find_batches
from mirnet_core.imaging.camera_matching import FEWEST_OF_A_CAMERA, NO_CURVE, Camera, HomeCamera, Swatches, has_swatches
from mirnet_core.imaging.colour_reference import SWATCHES, ColourReference, Layer, Surroundings, tint
from mirnet_core.imaging.correction import GLARE_GAMMA, HAZE_GAMMA, Corrector, CorrectSettings, add_haze, remove_haze

FEWEST_PHOTOS = 20
POOLED = "the training cameras together"  # the name of the home camera, if no single one is large enough
MOST_HELD_BACK = 200
ROUND = 5000  # examples made at once
PHOTOS_A_ROUND, ROUNDS = 20, (5, 40)
SCHEDULE = ((0.003, 8), (0.0003, 2))  # learning rate, epochs
SWATCH_NOISE = 0.01
# Of haze, cast and shading. Skin and lips alone read as this much in about 2 of 1,000 clinic photos each.
LEAST_TOLERANCES = (0.075, 0.11, 0.09)
USUAL_TONGUES = (0.01, 0.99)  # quantiles

# Errors are weighted about as they show on a tongue. The rows are the amount and the kind of haze;
# lightness, red against green and yellow against blue; and the slopes.
VISIBILITY = 10 * block_diag(
    [[0.6, 0.7], [0.3, -0.3]], [[0.3, 0.6, 0.1], [1.1, -1.4, 0.3], [0.2, 0.7, -0.9]], 0.5 * np.eye(2)
)

# The share of examples with each fault. Exposure is varied so that it is not mistaken for a fault.
HAZY, TINTED, SHADED, EXPOSED = 0.45, 0.5, 0.2, 0.12

WIDENING = 3.5
WARMTH = np.array([0.08, 0, -0.09])  # log gains along the line from cool to warm light
TONGUE = np.array([0.75, 0.55, 0.58])  # the colour that the right gains restore exactly


def fit_corrector(surveys: Iterable[Surroundings | None], settings: CorrectSettings) -> Corrector:
    """Fit a corrector to each photo's surroundings. With too few photos that have any, it changes nothing."""
    photos = [photo for photo in surveys if photo]
    if not settings.any_step or len(photos) < FEWEST_PHOTOS:
        return Corrector(settings=settings)
    rng = np.random.default_rng(0)
    usual = [photos[row] for row in rng.permutation(np.flatnonzero(_is_usual(photos)))]
    held_back = min(len(usual) // 4, MOST_HELD_BACK)
    clear_level = round(float(np.quantile([photo.haze_level for photo in usual], 0.25)), 6)
    reference = ColourReference(
        layers=_train(usual[held_back:], rng),
        clear_level=clear_level,
        tolerances=LEAST_TOLERANCES,
        tongue_tints=_plain(np.quantile([tint(photo.tongue) for photo in usual], USUAL_TONGUES, axis=0)),
    )
    return Corrector(settings=settings, reference=reference.tolerating(usual[:held_back]).framed_as(photos))


def fit_cameras(
    swatches: Swatches, names: Sequence[str], trained_on: Sequence[bool]
) -> tuple[HomeCamera | None, dict[str, Camera]]:
    """The home camera, which took the most training photos, and each camera that has enough photos for a curve.

    If none took enough training photos, all of them together are the home camera. The home camera is always listed,
    with no curve, or its photos would be taken for another camera's.
    """
    usable, cameras = has_swatches(swatches), np.array(names)
    training = usable & np.array(trained_on)
    if training.sum() < FEWEST_OF_A_CAMERA:
        return None, {}
    counts = Counter(cameras[usable].tolist())
    sizeable = {name: usable & (cameras == name) for name, count in counts.most_common() if count >= FEWEST_OF_A_CAMERA}
    [(largest, count)] = Counter(cameras[training].tolist()).most_common(1)
    home_name, at_home = (largest, training & sizeable[largest]) if count >= FEWEST_OF_A_CAMERA else (POOLED, training)
    home = HomeCamera.fit(swatches[at_home], find_batches(swatches[at_home]))
    return home, {
        name: Camera.of(swatches[rows], NO_CURVE if name == home_name else home.match(swatches[rows]))
        for name, rows in (sizeable | {home_name: at_home}).items()
    }


def _is_usual(photos: Sequence[Surroundings]) -> np.ndarray:
    """All but the photos that are plainly hazy or tinted, which must not be learnt as sound. At most half go."""
    colours = np.log([photo.swatches.mean(axis=0) + 0.02 for photo in photos])
    signs = np.column_stack([[photo.haze_level for photo in photos], np.diff(colours)])
    spread = np.maximum(median_abs_deviation(signs, scale="normal"), 0.01)
    distance = np.abs((signs - np.median(signs, axis=0)) / spread).max(axis=1)
    return distance <= max(3, np.median(distance))


def _train(photos: Sequence[Surroundings], rng: np.random.Generator) -> tuple[Layer, ...]:
    rounds = [_simulate_faults(photos, ROUND, rng) for _ in range(np.clip(len(photos) // PHOTOS_A_ROUND, *ROUNDS))]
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


def _simulate_faults(
    photos: Sequence[Surroundings], count: int, rng: np.random.Generator
) -> tuple[Float[np.ndarray, "example swatch 3"], Float[np.ndarray, "example 7"]]:
    """Faulty swatches, and what undoes each: the two shares of haze, three log gains and two slopes."""

    def uniform(low: float = 0, high: float = 1) -> np.ndarray:
        return rng.uniform(low, high, (count, 1, 1))

    def normal(deviation: float, swatches: int = 1, channels: int = 1) -> np.ndarray:
        return rng.normal(0, deviation, (count, swatches, channels))

    swatches, places = _blend(photos, count, rng)
    exposure = np.where(uniform() < EXPOSED, uniform(0.45, 1.15), 1)
    gains = np.exp((uniform() < TINTED) * uniform(0.6, 1.4) * (normal(1) * WARMTH + normal(0.07, channels=3)))
    slope = (uniform() < SHADED) * normal(0.12, channels=2)
    light = exposure * gains * np.exp(places @ slope.swapaxes(1, 2))
    lit = np.clip(light * (swatches + normal(0.005, SWATCHES)), 0, 1)

    linear = uniform() < 0.5
    gamma = np.where(linear, GLARE_GAMMA, HAZE_GAMMA)
    share = (uniform() < HAZY) * np.where(linear, 0.03 + 0.39 * uniform() ** 1.6, uniform(0.07, 0.5))
    airlight = uniform(0.72, 1) * (1 + normal(0.015, channels=3))
    patches = 1 + uniform() * (places @ normal(0.2, 2) + normal(0.05, SWATCHES))
    seen = add_haze(lit, np.clip(share * patches, 0, 0.9), gamma, airlight) + normal(0.003, SWATCHES, 3)

    # Dehazing assumes one airlight, so the gains also make up for the true one.
    cleared = remove_haze(add_haze(TONGUE * exposure * gains, share, gamma, airlight), share, gamma)
    log_gains = np.log(TONGUE * exposure / np.maximum(cleared, 0.05))
    return seen.clip(0, 1), np.concatenate([share * ~linear, share * linear, log_gains, slope], axis=2)[:, 0]


def _blend(photos: Sequence[Surroundings], count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """New people, each made from two with the study's own mean and covariance, so that none is learnt by heart."""
    swatches = np.array([photo.swatches for photo in photos])
    first, second = rng.integers(len(photos), size=(2, count))
    mean, angle = swatches.mean(axis=0), rng.uniform(-0.7, 0.7, (count, 1, 1))
    blended = mean + np.cos(angle) * (swatches[first] - mean) + np.sin(angle) * (swatches[second] - mean)
    # A small study shows few of the ways in which people differ, so it is widened by more.
    brightness = swatches.mean(axis=2, keepdims=True)
    for part in (brightness, swatches - brightness):
        blended += rng.normal(size=(count, *part.shape[1:])) * part.std(axis=0) * WIDENING / np.sqrt(len(photos))
    return blended, np.array([photo.places for photo in photos])[first]


def _plain(values: np.ndarray) -> list:
    return values.astype(np.float64).round(6).tolist()
