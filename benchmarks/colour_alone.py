"""The two trivial baselines on a study's test photos, cropped by their given masks and with no colour correction.

python -m benchmarks.colour_alone STUDY. The study needs only `dvc repro holdout`.
"""

from pathlib import Path

import numpy as np
import typer

from mirnet_core.datasets.catalogue import load_records
from mirnet_core.datasets.pack import PhotoPack
from mirnet_core.evaluation.baselines import trivial_outcomes
from mirnet_core.evaluation.cohort import Cohort
from mirnet_core.evaluation.scorecard import with_intervals
from mirnet_core.imaging.colour_statistics import colour_statistics
from mirnet_core.imaging.crop import CropSettings, mask_crop
from mirnet_core.labels.schema import Schema
from mirnet_core.labels.table import LabelTable
from mirnet_core.progress import map_threaded
from mirnet_core.settings import read_yaml
from stages.support import paths


def cohort(folder: Path, crop: CropSettings) -> Cohort:
    pack = PhotoPack(folder / paths.FIT_PHOTOS.name)

    def statistics(row: int) -> np.ndarray:
        photo, mask = pack.photo(row), pack.mask(row)
        return colour_statistics(
            mask_crop(photo, np.zeros(photo.shape[:2], bool) if mask is None else mask, crop)[None]
        )

    colours = np.concatenate(list(map_threaded(statistics, len(pack), folder.name)))
    truth, records = LabelTable.load(folder / paths.FIT_LABELS.name), load_records(folder / paths.FIT_RECORDS.name)
    return Cohort(truth.values, records, colours, np.asarray(colours.any(1)))


def main(study: Path) -> None:
    crop, schema = CropSettings(**read_yaml(study / "params.yaml")["crop"]), Schema.load(study / paths.FIT_SCHEMA)
    fit, test = (cohort(study / pack.parent, crop) for pack in (paths.FIT_PHOTOS, paths.TEST_PHOTOS))
    for name, outcome in trivial_outcomes(
        schema, fit, np.arange(len(fit.truth)), test, np.arange(len(test.truth))
    ).items():
        card = with_intervals(test.score(outcome).internal(), schema)
        scores = [
            "{:.3f} ({low:.3f}–{high:.3f})".format(card["figures"][key], **card["intervals"][key])
            for key in ("macro_f1", "weighted_f1")
        ]
        print(
            name, card["photos"], *scores, *(f"{group['macro_f1']:.2f}" for group in card["groups"].values()), sep=" | "
        )


if __name__ == "__main__":
    typer.run(main)
