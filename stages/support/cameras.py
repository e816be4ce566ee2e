"""The test photos as the classifiers read them: as they were taken, and some of them under each camera change."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from mirnet_core.datasets.pack import PhotoPack
from mirnet_core.evaluation.familiarity import Familiarity, Verdict
from mirnet_core.evaluation.metrics import Outcome
from mirnet_core.evaluation.robustness import RobustnessSettings
from mirnet_core.evaluation.segmentation import MaskAudit
from mirnet_core.files import mapped_array
from mirnet_core.imaging.arrays import Photo
from mirnet_core.imaging.camera import CAMERA_CHANGES
from mirnet_core.imaging.camera_matching import stacked, swatches_of
from mirnet_core.imaging.correction import SWATCHES_FILE, Corrector
from mirnet_core.imaging.crop import CropSettings
from mirnet_core.imaging.faults import resized_mask
from mirnet_core.imaging.looks import WIDTH, Looks
from mirnet_core.inference.bundle import COLOUR
from mirnet_core.inference.models import Models
from mirnet_core.inference.preparation import Prepared, Preparer, prepare
from mirnet_core.labels.schema import Schema
from mirnet_core.progress import progress
from stages.support import paths
from stages.support.running import read_params

AS_TAKEN = "as taken"


@dataclass(frozen=True)
class PreparedSet:
    """Some photos' crops, their looks, and where a tongue was found. `inputs` is what the classifiers read."""

    inputs: dict[str, np.ndarray]
    looks: Looks
    found: np.ndarray

    @classmethod
    def empty(cls, folder: Path, name: str, count: int, size: int) -> Self:
        crops = mapped_array(folder / f"{name}.npy", (count, size, size, 3))
        return cls({"pixels": crops}, np.zeros((count, WIDTH)), np.zeros(count, bool))

    def put(self, row: int, prepared: Prepared) -> None:
        self.inputs["pixels"][row], self.looks[row], self.found[row] = prepared.crop, prepared.looks, prepared.found

    def save(self, folder: Path, name: str, models: Models) -> None:
        """Keep what the classifiers read besides the crops: colour statistics, and a frozen backbone's features."""
        inputs: dict[str, Any] = models.inputs(self.inputs["pixels"])
        inputs.pop("pixels", None)
        np.savez(folder / f"{name}.npz", looks=self.looks, found=self.found, **inputs)

    @classmethod
    def load(cls, folder: Path, name: str) -> Self:
        inputs = dict(np.load(folder / f"{name}.npz"))
        looks, found = inputs.pop("looks"), inputs.pop("found")
        if "features" not in inputs:
            inputs["pixels"] = np.load(folder / f"{name}.npy", mmap_mode="r")
        return cls(inputs, looks, found)

    def answer(self, models: Models, familiarity: Familiarity, schema: Schema) -> tuple[Outcome, list[Verdict]]:
        """What `predict` would say of these photos, with the verdict on each in which a tongue was found."""
        outcome, features = models.outcome(self.inputs, self.found, schema)
        verdicts = familiarity.judge(self.looks[self.found], features)
        uncertain = outcome.uncertain.copy()
        for row, verdict in zip(np.flatnonzero(self.found), verdicts, strict=True):
            uncertain[row] |= [verdict.marks(group) for group in schema.groups]
        return replace(outcome, uncertain=uncertain), verdicts


def chosen_rows(pack: PhotoPack) -> np.ndarray:
    """The rows of the photos to change, evenly spread over those held out of the training sources."""
    rows = np.flatnonzero([entry.role == "train" for entry in pack.entries])
    return rows[np.linspace(0, len(rows) - 1, min(len(rows), read_params(RobustnessSettings).photos)).astype(int)]


def prepare_sets(
    pack: PhotoPack, crop: CropSettings, chosen: np.ndarray, folder: Path
) -> tuple[Mapping[str, PreparedSet], MaskAudit]:
    """Prepare every photo exactly as prediction does, and score its mask. Crops and swatches go into `folder`.

    The `chosen` photos are also prepared under each change, in the masks that were found before it. Each change
    goes one way for the first half of them, and the other way for the rest.
    """
    preparer, corrector = Preparer(paths.BUNDLE, crop), Corrector.load(paths.BUNDLE / COLOUR)
    places = {int(row): place for place, row in enumerate(chosen)}
    sets = {name: PreparedSet.empty(folder, name, len(chosen), crop.size) for name in CAMERA_CHANGES if places}
    sets[AS_TAKEN] = PreparedSet.empty(folder, AS_TAKEN, len(pack), crop.size)

    def work(row: int) -> tuple[Photo, Prepared]:
        photo = pack.photo(row)
        taken = preparer.one(photo)
        sets[AS_TAKEN].put(row, taken)
        if row in places and taken.found:
            sign = 1 if 2 * places[row] < len(places) else -1
            for name, change in CAMERA_CHANGES.items():
                changed = change.apply(photo, sign)
                mask = resized_mask(taken.mask, changed)
                sets[name].put(places[row], prepare(changed, mask, taken.turns, corrector, crop))
        return photo, taken

    audit, swatches = MaskAudit(), []
    for row, (photo, taken) in enumerate(progress(preparer.map(work, range(len(pack))), "preparing", len(pack))):
        swatches.append(swatches_of(corrector.apply(photo, taken.correction.of_camera), taken.mask, taken.turns))
        if (truth := pack.mask(row)) is not None and truth.any():
            entry = pack.entries[row]
            audit.add(entry.source, entry.name, photo, truth, taken.mask, entry.synthetic)
    np.save(folder / SWATCHES_FILE, stacked(swatches))
    return sets, audit
