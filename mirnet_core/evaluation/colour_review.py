"""The before-and-after sheet of colour correction."""

from collections.abc import Sequence

import numpy as np

from mirnet_core.datasets.pack import PhotoPack
from mirnet_core.imaging.arrays import Photo
from mirnet_core.imaging.correction import Correction, Corrector
from mirnet_core.imaging.sheets import contact_sheet, thumbnail

LARGEST = 9
OTHERS = 6
TEST_CARD = np.full((8, 8, 3), (190, 125, 130), np.uint8)  # a tongue's colour


def before_after(photos: PhotoPack, corrections: Sequence[Correction]) -> Photo:
    """The largest corrections, then an even spread of the remaining ones."""
    sizes = np.array([np.abs(Corrector.apply(TEST_CARD, each) - TEST_CARD.astype(int)).mean() for each in corrections])
    ranked = np.argsort(-sizes, kind="stable")[: max(LARGEST, np.count_nonzero(sizes))]
    rest = ranked[LARGEST:]
    tiles, captions = [], []
    for row in [*ranked[:LARGEST], *rest[:: max(1, len(rest) // OTHERS)][-OTHERS:]]:
        photo, entry = thumbnail(photos.photo(row)), photos.entries[row]
        tiles += [photo, Corrector.apply(photo, corrections[row])]
        captions += [f"{entry.name} (synthetic)" if entry.synthetic else entry.name, _describe(corrections[row])]
    return contact_sheet(tiles, captions, columns=6)


def _describe(correction: Correction) -> str:
    gains = correction.red, correction.green, correction.blue
    haze = correction.veil + correction.glare
    steps = {
        f"haze {haze:.0%}": haze > 0,
        "RGB " + " ".join(f"{gain:.2f}" for gain in gains): gains != (1, 1, 1),
        "shading": correction.slope_x or correction.slope_y,
    }
    return ", ".join(step for step, done in steps.items() if done) or "unchanged"
