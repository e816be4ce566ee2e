"""Learn what the study's photos usually look like, and record each photo's colour correction."""

from collections.abc import Sequence
from itertools import compress
from statistics import median

from mirnet_core.datasets.pack import MaskPack, PhotoPack
from mirnet_core.evaluation.colour import before_after
from mirnet_core.imaging.chart import ChartFit, find_chart
from mirnet_core.imaging.colour_fitting import FEWEST_PHOTOS, fit_corrector
from mirnet_core.imaging.colour_reference import Surroundings, survey
from mirnet_core.imaging.correction import Correction, CorrectSettings, save_corrections
from mirnet_core.imaging.sheets import save_picture
from mirnet_core.progress import map_threaded, warn
from stages.support import paths
from stages.support.running import read_params, run

CHARTED_SHARE = 0.95  # a few charts may be hidden or missed


def main() -> None:
    settings = read_params(CorrectSettings)
    photos, masks = PhotoPack(paths.FIT_PHOTOS), MaskPack(paths.MASKS)

    def look(row: int) -> tuple[ChartFit | None, Surroundings | None, Surroundings | None]:
        """A photo's chart, and its surroundings as they were taken and as that chart corrects them."""
        if not settings.chart and not settings.any_step:
            return None, None, None
        photo = photos.photo(row)
        chart = find_chart(photo) if settings.chart else None
        around = survey(photo, masks[row]) if settings.any_step else None
        return chart, around, survey(chart.apply(photo), masks[row]) if chart and settings.any_step else around

    charts, as_taken, as_charted = zip(*map_threaded(look, len(photos), "correct"), strict=True)
    # The classifier learns colours from the labelled sources, so their light is the one to aim for.
    trained_on = [entry.role == "train" for entry in photos.entries]
    by_chart = use_charts(list(compress(charts, trained_on)) or charts)
    charts, surveys = (charts, as_charted) if by_chart else ((None,) * len(photos), as_taken)
    corrector = fit_corrector(compress(surveys, trained_on), settings).model_copy(update={"by_chart": by_chart})
    if settings.any_step and not corrector.reference and not all(charts):
        warn(
            f"Colours are left as they are: fewer than {FEWEST_PHOTOS} training photos show anything around the "
            "outline. For photos that are already cut out, set every key of `correct` to false in params.yaml."
        )
    pairs = zip(charts, surveys, strict=True)
    corrections = [Correction(chart=chart) if chart else corrector.judge(around) for chart, around in pairs]
    corrector.save(paths.COLOUR)
    save_corrections(paths.CORRECTIONS, (f"{entry.source}/{entry.name}" for entry in photos.entries), corrections)
    save_picture(paths.COLOUR_REVIEW / "before_after.jpg", before_after(photos, corrections))


def use_charts(charts: Sequence[ChartFit | None]) -> bool:
    """Whether nearly all training photos show a chart. Correcting only some would give one tongue two colours."""
    errors = [chart.delta_e for chart in charts if chart]
    used = len(errors) >= CHARTED_SHARE * len(charts)
    if errors:
        outcome = f"Median ΔE left: {median(errors):.1f}." if used else "None is used, so that all are treated alike."
        print(f"{len(errors):,} of {len(charts):,} training photos show a colour chart. {outcome}")
    return used


if __name__ == "__main__":
    run(main)
