"""Examples to learn from: a study's own surroundings, varied by known faults of lighting."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from mirnet_core.imaging.surroundings import SWATCHES, Surroundings
from mirnet_core.imaging.veil import GLARE_GAMMA, VEIL_GAMMA, add_haze, remove_haze

# The share of examples with each fault. Exposure is varied so that it is not mistaken for a fault.
HAZY, TINTED, SHADED, EXPOSED = 0.45, 0.5, 0.2, 0.12

WIDENING = 3.5
WARMTH = np.array([0.08, 0, -0.09])  # log gains along the line from cool to warm light
TONGUE = np.array([0.75, 0.55, 0.58])  # the colour that the right gains restore exactly


def vary(
    photos: Sequence[Surroundings], count: int, rng: np.random.Generator
) -> tuple[Float[np.ndarray, "example swatch 3"], Float[np.ndarray, "example 7"]]:
    """Faulty swatches, and what undoes each: veil, glare, three log gains and two slopes."""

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
    gamma = np.where(linear, GLARE_GAMMA, VEIL_GAMMA)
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
