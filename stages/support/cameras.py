"""The evaluate stage's second look at the test photos, under each camera change."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from mirnet_core.datasets.pack import PhotoPack
from mirnet_core.evaluation.cohort import Scored
from mirnet_core.evaluation.robustness import RobustnessSettings, robustness
from mirnet_core.files import mapped_array
from mirnet_core.imaging.camera import CAMERA_CHANGES
from mirnet_core.inference.models import Models
from mirnet_core.inference.preparation import Prepared, Preparer
from mirnet_core.labels.schema import Schema
from mirnet_core.progress import progress
from stages.support.running import read_params


def chosen_rows(pack: PhotoPack) -> np.ndarray:
    """The rows of the photos to change, evenly spread over those held out of the training sources."""
    rows = np.flatnonzero([entry.role == "train" for entry in pack.entries])
    return rows[np.linspace(0, len(rows) - 1, min(len(rows), read_params(RobustnessSettings).photos)).astype(int)]


def prepare_changed(pack: PhotoPack, prepare: Preparer, size: int, models: Models, folder: Path) -> None:
    """Write what the classifiers read of each chosen photo under each change, which alternates in direction."""
    rows, changes = chosen_rows(pack), list(CAMERA_CHANGES.values())
    count = len(rows) * len(changes)
    if not count:
        return

    def changed(number: int) -> Prepared:
        change, position = divmod(number, len(rows))
        return prepare.one(changes[change].apply(pack.photo(rows[position]), (-1) ** position))

    crops, found = mapped_array(folder / "changed_crops.npy", (count, size, size, 3)), np.zeros(count, bool)
    for number, prepared in enumerate(progress(prepare.map(changed, range(count)), "camera changes", count)):
        crops[number], found[number] = prepared.crop, prepared.found
    save_inputs(folder / "changed.npz", models, crops, found)


def score_changed(test: Scored, pack: PhotoPack, models: Models, schema: Schema, folder: Path) -> dict[str, Any]:
    """The figures of metrics/detail/robustness.json, from what `prepare_changed` left in `folder`."""
    if not len(rows := chosen_rows(pack)):
        return {}
    inputs, found = load_inputs(folder / "changed.npz", folder / "changed_crops.npy")
    outcomes = {}
    for number, name in enumerate(CAMERA_CHANGES):
        own = slice(number * len(rows), (number + 1) * len(rows))
        outcome, _ = models.outcome({key: array[own] for key, array in inputs.items()}, found[own], schema)
        outcomes[name] = replace(outcome, rows=rows)
    return robustness(test.where(np.isin(test.outcome.rows, rows)), outcomes, schema)


def save_inputs(path: Path, models: Models, crops: np.ndarray, found: np.ndarray) -> None:
    """Keep what the classifiers read besides the crops: colour statistics, and a frozen backbone's features."""
    inputs: dict[str, Any] = {name: array for name, array in models.inputs(crops).items() if name != "pixels"}
    np.savez(path, found=found, **inputs)


def load_inputs(path: Path, crops: Path) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """What the classifiers read, and where a tongue was found."""
    inputs = dict(np.load(path))
    found = inputs.pop("found")
    return inputs if "features" in inputs else inputs | {"pixels": np.load(crops, mmap_mode="r")}, found
