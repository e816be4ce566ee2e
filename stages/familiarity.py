"""Learn what the first run's training photos look like, and measure which groups each fault of a photo harms."""

import numpy as np

from mirnet_core.datasets.folds import load_folds
from mirnet_core.datasets.pack import MaskPack, PhotoPack
from mirnet_core.evaluation.familiarity import Familiarity, FamiliaritySettings, Features
from mirnet_core.files import read_json
from mirnet_core.imaging.correction import Corrector, load_corrections
from mirnet_core.imaging.crop import CropSettings
from mirnet_core.imaging.faults import FAULTS, Fault
from mirnet_core.imaging.looks import Looks, looks_of
from mirnet_core.imaging.quality import measure_quality
from mirnet_core.inference.models import Models
from mirnet_core.inference.preparation import Prepared, prepare
from mirnet_core.inference.trust import measure_harm
from mirnet_core.labels.schema import Schema
from mirnet_core.progress import map_threaded, warn
from mirnet_core.segmentation.turns import load_turns
from stages.support import paths
from stages.support.running import read_params, run
from stages.support.unlabelled import needs_labels

FEWEST_PHOTOS, MOST_PHOTOS = 5, 400  # of training, and of validation
TRIED = 100  # validation photos get each fault


def main() -> None:
    settings, fold, usable = read_params(FamiliaritySettings), load_folds(paths.FOLDS)[0], np.load(paths.USABLE)
    random = np.random.default_rng(0)
    training, validation = (
        random.permutation(rows[usable[rows]])[:MOST_PHOTOS]
        for rows in (fold.train, np.union1d(fold.choose, fold.score))
    )
    familiarity = Familiarity()
    if settings.false_alarms and min(len(training), len(validation)) < FEWEST_PHOTOS:
        warn(f"With fewer than {FEWEST_PHOTOS} training or validation photos, no photo is ever called unfamiliar.")
    elif settings.false_alarms:
        familiarity = fit(training, validation, settings.false_alarms)
    familiarity.save(paths.FAMILIARITY)


def fit(training: np.ndarray, validation: np.ndarray, false_alarms: float) -> Familiarity:
    photos, masks, crops = PhotoPack(paths.FIT_PHOTOS), MaskPack(paths.MASKS), np.load(paths.CROPS, mmap_mode="r")
    corrector, corrections = Corrector.load(paths.COLOUR), load_corrections(paths.CORRECTIONS)
    crop = CropSettings.parse(read_json(paths.CROP_SETTINGS), paths.CROP_SETTINGS)
    schema, models = Schema.load(paths.FIT_SCHEMA), Models(paths.MODELS, read_json(paths.RUNS)["runs"][:1])

    def describe(rows: np.ndarray) -> tuple[Looks, Features]:
        def look(number: int) -> np.ndarray:
            photo, mask = photos.photo(rows[number]), masks[rows[number]]
            return looks_of(photo, mask, corrections[rows[number]], measure_quality(photo, mask))

        return np.stack(list(map_threaded(look, len(rows), "looks"))), models.summaries(crops[rows])

    tried, turns = validation[:TRIED], load_turns(paths.MASKS)

    def with_fault(fault: Fault) -> list[Prepared]:
        def spoil(number: int) -> Prepared:
            photo, mask = fault(photos.photo(tried[number]), masks[tried[number]], np.random.default_rng(number))
            return prepare(photo, mask, turns[tried[number]], corrector, crop)

        return list(map_threaded(spoil, len(tried), "faults"))

    as_taken, _ = models.predict(crops[tried])
    trials = {cause: measure_harm(with_fault(fault), as_taken, models, schema) for cause, fault in FAULTS.items()}
    error_rate = models.postprocessor.error_rate
    return Familiarity.fit(describe(training), describe(validation), trials, false_alarms, error_rate)


if __name__ == "__main__":
    run(needs_labels(main))
