"""Simulated faults of lighting, and simulated cameras. They act on whole photos, and share no code with the methods."""

from collections.abc import Callable
from functools import partial

import cv2
import numpy as np

from mirnet_core.imaging.arrays import Photo
from mirnet_core.imaging.colour_profiles import to_encoded, to_linear
from mirnet_core.imaging.correction import to_bytes

Fault = Callable[[Photo, np.random.Generator], Photo]

LINEAR = to_linear(np.arange(256) / 255).astype(np.float32)
RGB_TO_XYZ = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])
BRADFORD = np.array([[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]])
DAYLIGHT = 1e6 / 6500  # in mired


def fog(photo: Photo, rng: np.random.Generator) -> Photo:
    """A fogged lens: 5 to 25% of the light is replaced by a patchy, faintly tinted haze."""
    share, brightness = rng.uniform(0.05, 0.25), rng.uniform(0.6, 0.9)
    patches = rng.uniform(0.8, 1.2, (3, 3)).astype(np.float32)
    density = share * cv2.resize(patches, photo.shape[1::-1], interpolation=cv2.INTER_CUBIC)[..., None]
    haze = (brightness * rng.uniform(0.97, 1.03, 3)).astype(np.float32)
    return _record(to_encoded(LINEAR[photo] * (1 - density) + density * haze), rng)


def even_haze(photo: Photo, rng: np.random.Generator, shares: tuple[float, float] = (0.15, 0.45)) -> Photo:
    """One share of a grey or white haze everywhere, mixed into the sRGB values."""
    share = rng.uniform(*shares)
    return _record(photo / np.float32(255) * (1 - share) + share * rng.uniform(0.75, 1), rng)


def srgb_gains(photo: Photo, rng: np.random.Generator) -> Photo:
    """Each of the three sRGB values is scaled by up to 15% either way."""
    return _record(photo * (rng.uniform(0.85, 1.15, 3) / 255).astype(np.float32), rng)


def linear_gains(photo: Photo, rng: np.random.Generator) -> Photo:
    """Each of the three colours of linear light is scaled by up to 25% either way."""
    return _record(to_encoded(LINEAR[photo] * rng.uniform(0.75, 1.25, 3).astype(np.float32)), rng)


def white_balance(photo: Photo, rng: np.random.Generator) -> Photo:
    """A white balance wrong by 30 to 80 mired either way, with a green or magenta tint, acting on cone responses."""
    matrix = _lamp(rng.choice([-1, 1]) * rng.uniform(30, 80), tint=rng.uniform(-0.01, 0.01))
    return _record(to_encoded(cv2.transform(LINEAR[photo], matrix)), rng)


def shading(photo: Photo, rng: np.random.Generator) -> Photo:
    """A near lamp on any side: by the inverse-square law, one edge gets 1.5 to 3 times the light of the other."""
    angle, ratio = rng.uniform(0, 2 * np.pi), np.sqrt(rng.uniform(1.5, 3))
    distance = (ratio + 1) / (ratio - 1)
    y, x = (np.linspace(-1, 1, length, dtype=np.float32) for length in photo.shape[:2])
    squared = (y[:, None] - distance * np.sin(angle)) ** 2 + (x - distance * np.cos(angle)) ** 2
    return _record(to_encoded(LINEAR[photo] * (distance**2 / squared)[..., None].astype(np.float32)), rng)


FAULTS: dict[str, Fault] = {
    "untouched": lambda photo, rng: photo,
    "fog": fog,
    "even haze": even_haze,
    "thin haze": partial(even_haze, shares=(0.08, 0.15)),
    "white balance": white_balance,
    "sRGB gains": srgb_gains,
    "linear gains": linear_gains,
    "white balance + fog": lambda photo, rng: fog(white_balance(photo, rng), rng),
    "sRGB gains + even haze": lambda photo, rng: even_haze(srgb_gains(photo, rng), rng),
    "shading": shading,
}


def camera(photo: Photo, mired: float, tint: float, stops: float, gamma: float, s_curve: float = 0) -> Photo:
    """A camera with a fixed white balance, exposure and tone curve. `s_curve` is the share of a smoothstep in that."""
    light = cv2.transform(LINEAR[photo], 2**stops * _lamp(mired, tint))
    tones = to_encoded(light.clip(0, 1)) ** gamma
    return to_bytes((1 - s_curve) * tones + s_curve * tones**2 * (3 - 2 * tones))


CAMERAS: dict[str, Callable[[Photo], Photo]] = {
    "warm, dim and flat": partial(camera, mired=40, tint=0, stops=-0.8, gamma=0.8),
    "cool and steep": partial(camera, mired=-40, tint=0, stops=-0.1, gamma=1.3),
    "green and dim, with an S-curve": partial(camera, mired=0, tint=0.01, stops=-0.5, gamma=1, s_curve=0.5),
    "slightly cool and dim": partial(camera, mired=-12, tint=0, stops=-0.2, gamma=1),
}


def phone(photo: Photo, rng: np.random.Generator) -> Photo:
    """Another camera for each photo, whose white balance and exposure are a little off, and whose frame is wider."""
    mired, tint, stops, log_gamma = rng.normal((0, 0, -0.2, 0), (25, 0.004, 0.35, 0.12))
    wider = np.pad(photo, [(side // 6,) * 2 for side in photo.shape[:2]] + [(0, 0)], mode="edge")
    return camera(wider, mired, tint, stops, np.exp(log_gamma), s_curve=rng.uniform(0, 0.3))


def _lamp(mired: float, tint: float) -> np.ndarray:
    """The matrix on linear light for a lamp that is this much warmer and greener than daylight."""
    to_cones = BRADFORD @ RGB_TO_XYZ
    gains = (BRADFORD @ _white(DAYLIGHT + mired, tint)) / (BRADFORD @ _white(DAYLIGHT, tint=0))
    return np.linalg.inv(to_cones) @ np.diag(gains) @ to_cones


def _white(mired: float, tint: float) -> np.ndarray:
    """XYZ of a black body at unit luminance (Krystek's 1985 fit), moved by `tint` along CIE 1960 v."""
    kelvin = 1e6 / mired
    u = np.polyval([1.28641212e-7, 1.54118254e-4, 0.860117757], kelvin)
    u /= np.polyval([7.08145163e-7, 8.42420235e-4, 1], kelvin)
    v = np.polyval([4.20481691e-8, 4.22806245e-5, 0.317398726], kelvin)
    v = v / np.polyval([1.61456053e-7, -2.89741816e-5, 1], kelvin) + tint
    return np.array([1.5 * u / v, 1, (4 - u - 10 * v) / (2 * v)])


def _record(encoded: np.ndarray, rng: np.random.Generator) -> Photo:
    """As a camera would: with noise, clipped highlights and 8 bits."""
    return to_bytes(encoded + rng.standard_normal(encoded.shape, np.float32) / 255)
