"""Learn what the study's photos usually look like, and record each photo's colour correction."""

import numpy as np

from mirnet_core.datasets.pack import MaskPack, PhotoPack
from mirnet_core.imaging.correct_settings import CorrectSettings
from mirnet_core.imaging.correction import FEWEST_PHOTOS, Correction, Corrector
from mirnet_core.imaging.correction_table import save_corrections
from mirnet_core.imaging.threads import map_rows
from mirnet_core.progress import warn
from mirnet_core.report.colour_review import before_after
from mirnet_core.report.sheets import save_picture
from stages import paths
from stages.running import read_params, run

SAMPLE = 400


def main() -> None:
    settings = read_params(CorrectSettings)
    photos, masks = PhotoPack(paths.FIT_PHOTOS), MaskPack(paths.MASKS)
    # The classifier learns colours from the labelled sources, so their light is the one to aim for.
    labelled = [row for row, entry in enumerate(photos.entries) if entry.role == "train"]
    sample = np.random.default_rng(0).permutation(labelled)[:SAMPLE]
    corrector = Corrector.fit(((photos.photo(row), masks[row]) for row in sample), settings)
    corrector.save(paths.COLOUR)

    corrections = [Correction()] * len(photos)
    if corrector.reference:
        corrections = map_rows(lambda row: corrector.estimate(photos.photo(row), masks[row]), len(photos), "correct")
    elif settings.any_step:
        warn(
            f"Colours are left as they are: fewer than {FEWEST_PHOTOS} photos show anything around the tongue. "
            "For photos that are already cut out, set every key of `correct` to false in params.yaml."
        )
    save_corrections(paths.CORRECTIONS, (f"{entry.source}/{entry.name}" for entry in photos.entries), corrections)
    save_picture(paths.COLOUR_REVIEW / "before_after.jpg", before_after(photos, corrections))


if __name__ == "__main__":
    run(main)
