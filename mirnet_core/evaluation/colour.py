"""Judging colour correction: the CIEDE2000 error, and the before-and-after sheet."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float
from skimage.color import deltaE_ciede2000, rgb2lab

from mirnet_core.datasets.pack import PhotoPack
from mirnet_core.imaging.arrays import Crops, Photo
from mirnet_core.imaging.camera_matching import NO_CURVE, CameraCurve
from mirnet_core.imaging.correction import Correction, Corrector
from mirnet_core.imaging.sheets import contact_sheet, thumbnail

SAMPLED_PIXELS = 300

LARGEST, OTHERS = 9, 6  # photos on the sheet
TEST_CARD = np.full((8, 8, 3), (190, 125, 130), np.uint8)  # a tongue's colour


def colour_error(crops: Crops, originals: Crops) -> Float[np.ndarray, " photo"]:
    """Each tongue's mean CIEDE2000 difference, pixel against pixel, over an even sample of its pixels."""
    errors = np.zeros(len(crops))
    for row, (crop, original) in enumerate(zip(crops, originals, strict=True)):
        tongue = original.any(axis=2)
        if tongue.any() and not np.array_equal(crop, original):
            step = max(1, tongue.sum() // SAMPLED_PIXELS)
            errors[row] = deltaE_ciede2000(rgb2lab(original[tongue][::step]), rgb2lab(crop[tongue][::step])).mean()
    return errors


def before_after(photos: PhotoPack, corrections: Sequence[Correction]) -> Photo:
    """A sheet of photos before and after correction: the largest corrections, then an even spread of the rest."""
    sizes = np.array([np.abs(Corrector.apply(TEST_CARD, each) - TEST_CARD.astype(int)).mean() for each in corrections])
    ranked = np.argsort(-sizes, kind="stable")[: max(LARGEST, np.count_nonzero(sizes))]
    rest = ranked[LARGEST:]
    tiles, captions = [], []
    for row in [*ranked[:LARGEST], *rest[:: max(1, len(rest) // OTHERS)][-OTHERS:]]:
        photo, entry = thumbnail(photos.photo(row)), photos.entries[row]
        tiles += [photo, Corrector.apply(photo, corrections[row])]
        captions += [f"Before: {entry.name}{' (synthetic)' * entry.synthetic}", f"After: {_describe(corrections[row])}"]
    return contact_sheet(tiles, captions, columns=6)


def describe_curve(curve: CameraCurve) -> str:
    """What a camera's curve does to a tongue of the usual colour, in words and in CIELAB units."""
    if curve == NO_CURVE:
        return "colours are left as they are"
    change = (rgb2lab(curve.apply(TEST_CARD)) - rgb2lab(TEST_CARD))[0, 0]
    words = ("darker", "lighter"), ("less red", "redder"), ("bluer", "yellower")
    steps = [f"{pair[int(step > 0)]} by {abs(step):.1f}" for pair, step in zip(words, change, strict=True)]
    return f"a typical pink is made {steps[0]}, {steps[1]} and {steps[2]} (CIELAB units)"


def _describe(correction: Correction) -> str:
    if correction.chart:
        return f"by its chart, Delta E {correction.chart.delta_e:.1f}"
    gains = correction.red, correction.green, correction.blue
    haze = correction.veil + correction.glare
    steps = {
        "camera": correction.camera != NO_CURVE,
        f"haze {haze:.0%}": haze > 0,
        "RGB " + " ".join(f"{gain:.2f}" for gain in gains): gains != (1, 1, 1),
        "shading": correction.slope_x or correction.slope_y,
    }
    return ", ".join(step for step, done in steps.items() if done) or "unchanged"
