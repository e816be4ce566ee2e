"""Learn what the study's photos usually look like, and record each photo's colour correction."""

from itertools import compress

from mirnet_core.datasets.pack import MaskPack, PhotoPack
from mirnet_core.evaluation.colour import before_after
from mirnet_core.imaging.colour_fitting import FEWEST_PHOTOS, fit_corrector
from mirnet_core.imaging.colour_reference import Surroundings, survey
from mirnet_core.imaging.correction import CorrectSettings, save_corrections
from mirnet_core.imaging.sheets import save_picture
from mirnet_core.progress import map_threaded, warn
from stages.support import paths
from stages.support.running import read_params, run


def main() -> None:
    settings = read_params(CorrectSettings)
    photos, masks = PhotoPack(paths.FIT_PHOTOS), MaskPack(paths.MASKS)
    surveys: list[Surroundings | None] = [None] * len(photos)
    if settings.any_step:
        surveys = list(map_threaded(lambda row: survey(photos.photo(row), masks[row]), len(photos), "correct"))
    # The classifier learns colours from the labelled sources, so their light is the one to aim for.
    corrector = fit_corrector(compress(surveys, (entry.role == "train" for entry in photos.entries)), settings)
    if settings.any_step and not corrector.reference:
        warn(
            f"Colours are left as they are: fewer than {FEWEST_PHOTOS} training photos show anything around the "
            "tongue. For photos that are already cut out, set every key of `correct` to false in params.yaml."
        )
    corrections = [corrector.judge(around) for around in surveys]
    corrector.save(paths.COLOUR)
    save_corrections(paths.CORRECTIONS, (f"{entry.source}/{entry.name}" for entry in photos.entries), corrections)
    save_picture(paths.COLOUR_REVIEW / "before_after.jpg", before_after(photos, corrections))


if __name__ == "__main__":
    run(main)
