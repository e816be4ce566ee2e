"""The demo set as the folders that a user might have."""

import csv
from pathlib import Path

import numpy as np
from PIL import Image
from pydantic import Field

from mirnet_core.datasets.demo.drawing import Drawing, draw_photo, subject_number
from mirnet_core.labels.schema import BUILT_IN, Schema
from mirnet_core.progress import progress
from mirnet_core.settings import Settings

MAX_PHOTOS = 100_000

UNKNOWN_SHARE = 0.01
NOTE = """\
Synthetic data. A program drew these {photos} labelled and {unlabelled} unlabelled tongues, and made up their subjects.
They show that the pipeline works. Figures measured on them are no evidence of accuracy on real photos.
"""
SWITCHED_OFF = "The synthetic demo set is switched off: demo.photos and demo.unlabelled are 0 in params.yaml.\n"


class DemoSettings(Settings):
    """The synthetic demo set of drawn tongues. Set both counts to 0 to switch it off."""

    section = "demo"

    photos: int = Field(600, ge=0, le=MAX_PHOTOS, description="photos with masks and labels")
    unlabelled: int = Field(150, ge=0, le=MAX_PHOTOS, description="photos with neither")
    size: int = Field(192, ge=32, le=1024, description="a photo's longer side, in pixels")
    seed: int = Field(0, ge=0, description="another seed draws other subjects")


def write_demo(folder: Path, settings: DemoSettings) -> None:
    """Write `labelled` and `unlabelled` under `folder`, leaving out one that would be empty, and a note."""
    folder.mkdir(parents=True, exist_ok=True)
    if settings.photos:
        _write_labelled(folder / "labelled", settings)
    if settings.unlabelled:
        (folder / "unlabelled/photos").mkdir(parents=True, exist_ok=True)
        # Numbered past any labelled photo, so that neither count changes the other folder.
        for index in progress(range(MAX_PHOTOS, MAX_PHOTOS + settings.unlabelled), "Drawing unlabelled photos"):
            _write_photo(folder / "unlabelled", index, settings)
    note = NOTE.format(**settings.model_dump()) if settings.photos or settings.unlabelled else SWITCHED_OFF
    (folder / "README.txt").write_text(note, encoding="utf-8", newline="\n")


def _write_labelled(folder: Path, settings: DemoSettings) -> None:
    ids = Schema.load(BUILT_IN / "tongueatlas.yaml").ids
    for part in ("photos", "masks"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    with (folder / "labels.csv").open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow(["photo", "subject", "sex", "age", *ids])
        for index in progress(range(settings.photos), "Drawing labelled photos"):
            path, drawing = _write_photo(folder, index, settings)
            Image.fromarray(drawing.mask).save(folder / "masks" / f"{path.stem}.png")
            known = np.random.default_rng([settings.seed, index, 3]).random(len(ids)) >= UNKNOWN_SHARE
            cells = [int(label in drawing.labels) if seen else "" for label, seen in zip(ids, known, strict=True)]
            table.writerow(
                [path.name, f"S{subject_number(index):05}", drawing.subject.sex, drawing.subject.age, *cells]
            )


def _write_photo(folder: Path, index: int, settings: DemoSettings) -> tuple[Path, Drawing]:
    drawing = draw_photo(settings.seed, index, settings.size)
    path = folder / "photos" / f"synthetic_{index:06}.jpg"
    Image.fromarray(drawing.photo).save(path, quality=92)
    return path, drawing
