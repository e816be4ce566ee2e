"""Learn what the first run's training photos look like, and set the threshold of the warning `unfamiliar`."""

import numpy as np

from mirnet_core.datasets.folds import load_folds
from mirnet_core.datasets.pack import MaskPack, PhotoPack
from mirnet_core.evaluation.familiarity import (
    FEWEST_PHOTOS,
    Aspects,
    Familiarity,
    FamiliaritySettings,
    appearance,
    aspects,
)
from mirnet_core.files import read_json
from mirnet_core.networks.backbones import Backbone
from mirnet_core.networks.devices import PackedData, map_rows, on_device
from mirnet_core.networks.transforms import to_unit
from mirnet_core.progress import map_threaded, warn
from stages.support import paths
from stages.support.running import read_params, run
from stages.support.unlabelled import needs_labels

MOST_PHOTOS = 600  # of training, and of validation


def main() -> None:
    settings, fold, usable = read_params(FamiliaritySettings), load_folds(paths.FOLDS)[0], np.load(paths.USABLE)
    random = np.random.default_rng(0)
    sides = [
        random.permutation(rows[usable[rows]])[:MOST_PHOTOS]
        for rows in (fold.train, np.union1d(fold.choose, fold.score))
    ]
    familiarity = Familiarity()
    if settings.false_alarms and min(map(len, sides)) < FEWEST_PHOTOS:
        warn(f"With fewer than {FEWEST_PHOTOS} training or validation photos, no photo is ever called unfamiliar.")
    elif settings.false_alarms:
        training, validation = map(describe, sides)
        familiarity = Familiarity.fit(training, validation, settings.false_alarms)
    familiarity.save(paths.FAMILIARITY)


def describe(rows: np.ndarray) -> Aspects:
    photos, masks, crops = PhotoPack(paths.FIT_PHOTOS), MaskPack(paths.MASKS), np.load(paths.CROPS, mmap_mode="r")
    looks = map_threaded(
        lambda n: appearance(photos.photo(rows[n]), masks[rows[n]], crops[rows[n]]), len(rows), "looks"
    )
    return aspects(np.array(list(looks)), summaries(crops, rows))


def summaries(crops: np.ndarray, rows: np.ndarray) -> np.ndarray:
    if paths.FEATURES.exists():
        return np.load(paths.FEATURES, mmap_mode="r")[rows, 0].astype(np.float32)
    backbone = on_device(Backbone.load(paths.CLASSIFIERS / read_json(paths.RUNS)["runs"][0]))
    return map_rows(lambda batch: backbone(to_unit(batch["pixels"]))[:, 0], PackedData(pixels=crops), rows, "features")


if __name__ == "__main__":
    run(needs_labels(main))
