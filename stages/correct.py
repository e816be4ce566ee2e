"""Stage: learn what the study's photos usually look like, and record each photo's colour correction."""

from collections.abc import Sequence
from itertools import compress
from statistics import median
from typing import NamedTuple

import numpy as np

from mirnet_core.datasets.pack import MaskPack, PhotoPack
from mirnet_core.errors import first_few
from mirnet_core.evaluation.colour import before_after, describe_curve
from mirnet_core.files import read_json
from mirnet_core.imaging.arrays import Photo
from mirnet_core.imaging.camera_matching import FEWEST_OF_A_CAMERA, NO_CURVE, Swatches, stacked, swatches_of
from mirnet_core.imaging.chart import ChartFit, find_chart
from mirnet_core.imaging.colour_fitting import FEWEST_PHOTOS, fit_cameras, fit_corrector
from mirnet_core.imaging.colour_reference import Surroundings, survey
from mirnet_core.imaging.correction import SWATCHES_FILE, Correction, Corrector, CorrectSettings, save_corrections
from mirnet_core.imaging.sheets import save_picture
from mirnet_core.progress import map_threaded, warn
from mirnet_core.segmentation.turns import load_turns
from stages.support import paths
from stages.support.running import read_params, run

CHARTED_SHARE = 0.95  # a few charts may be hidden or missed


class Look(NamedTuple):
    """What lies around one tongue: `around` shows the photo's own light, and `swatches` its camera."""

    around: Surroundings | None
    swatches: Swatches | None


def main() -> None:
    settings = read_params(CorrectSettings)
    photos, masks, turns = PhotoPack(paths.FIT_PHOTOS), MaskPack(paths.MASKS), load_turns(paths.MASKS)
    # The classifier learns colours from the labelled sources, so their light is the one to aim for.
    trained_on = [entry.role == "train" for entry in photos.entries]
    as_taken: Sequence[Look]
    firsts: list[Correction]  # by a chart or for the camera. Each photo's own light is judged after them

    def look_at(photo: Photo, row: int) -> Look:
        mask = masks[row]
        around = survey(photo, mask, turns[row]) if settings.any_step else None
        return Look(around, swatches_of(photo, mask, turns[row]))

    def first_look(row: int) -> tuple[ChartFit | None, Look]:
        photo = photos.photo(row)
        return find_chart(photo) if settings.chart else None, look_at(photo, row)

    def corrected_look(row: int) -> Look:
        if firsts[row] == Correction():
            return as_taken[row]
        return look_at(Corrector.apply(photos.photo(row), firsts[row]), row)

    charts, as_taken = zip(*map_threaded(first_look, len(photos), "look"), strict=True)
    unnamed = [""] * len(photos)
    if by_chart := use_charts(list(compress(charts, trained_on)) or charts):
        firsts = [Correction(chart=chart) for chart in charts]
    else:
        names = read_json(paths.FIT_CAMERAS) if settings.cameras else unnamed
        known = match_cameras(as_taken, names, trained_on, settings)
        firsts = [
            Correction(camera=known.cameras[name].curve if name in known.cameras else known.curve_for(each.swatches))
            for name, each in zip(names, as_taken, strict=True)
        ]
    looks = list(map_threaded(corrected_look, len(photos), "correct"))
    if by_chart:  # the charts have made all cameras alike
        known = match_cameras(looks, unnamed, trained_on, settings)

    reference = fit_corrector(compress((each.around for each in looks), trained_on), settings).reference
    corrector = known.model_copy(update={"reference": reference, "by_chart": by_chart})
    if settings.any_step and not reference and not all(first.chart for first in firsts):
        warn(
            f"Colours are left as they are: fewer than {FEWEST_PHOTOS} training photos show anything around the "
            "outline. For photos that are already cut out, set every key of `correct` to false in params.yaml."
        )
    corrections = [
        first if first.chart else corrector.judge(each.around, first.camera)
        for first, each in zip(firsts, looks, strict=True)
    ]
    corrector.save(paths.COLOUR)
    save_corrections(paths.CORRECTIONS, (f"{entry.source}/{entry.name}" for entry in photos.entries), corrections)
    np.save(paths.CORRECTIONS / SWATCHES_FILE, stacked(each.swatches for each in looks))
    save_picture(paths.COLOUR_REVIEW / "before_after.jpg", before_after(photos, corrections))


def use_charts(charts: Sequence[ChartFit | None]) -> bool:
    """Whether nearly all training photos show a chart. Correcting only some would give one tongue two colours."""
    errors = [chart.delta_e for chart in charts if chart]
    used = len(errors) >= CHARTED_SHARE * len(charts)
    if errors:
        outcome = f"Median ΔE left: {median(errors):.1f}." if used else "None is used, so that all are treated alike."
        print(f"{len(errors):,} of {len(charts):,} training photos show a colour chart. {outcome}")
    return used


def match_cameras(
    looks: Sequence[Look], names: Sequence[str], trained_on: Sequence[bool], settings: CorrectSettings
) -> Corrector:
    """A corrector that knows the home camera, and the declared cameras if any of them differs from it."""
    home, cameras = fit_cameras(stacked(each.swatches for each in looks), names, trained_on)
    small = sorted(set(names) - set(cameras))
    if home and small and len(set(names)) > 1:
        warn(f"{first_few(small)}: under {FEWEST_OF_A_CAMERA} photos, which is too few to match a camera's colours.")
    if all(camera.curve == NO_CURVE for camera in cameras.values()):
        return Corrector(settings=settings, home=home)
    for name, camera in cameras.items():
        print(f"{name}, {camera.photos:,} photos: {describe_curve(camera.curve)}.")
    return Corrector(settings=settings, home=home, cameras=cameras)


if __name__ == "__main__":
    run(main)
