"""How often usable answers are wrong under simulated changes: `python -m benchmarks.trust STUDY`.

The changes are of other kinds than those in imaging/faults.py, by which the marks were fitted, and they are made to
test photos, which then go through all of prediction. Each change is one folder of photos, as from one camera.
"""

from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import typer

from mirnet_core import Prediction, Predictor
from mirnet_core.datasets.pack import PhotoPack
from mirnet_core.evaluation.postprocess import marked
from mirnet_core.imaging.arrays import Photo
from mirnet_core.labels.schema import Schema
from mirnet_core.labels.table import LabelTable, Truth
from mirnet_core.process import configure_process
from stages.support import paths

WARM = np.array([[1.12, 0.08, 0.0], [0.02, 0.98, 0.0], [0.0, 0.06, 0.76]])  # mixes red, green and blue light


def on_levels(change: Callable[[np.ndarray], np.ndarray]) -> Callable[[Photo], Photo]:
    return lambda photo: np.rint(255 * change(photo / np.float32(255)).clip(0, 1)).astype(np.uint8)


def on_light(change: Callable[[np.ndarray], np.ndarray]) -> Callable[[Photo], Photo]:
    return on_levels(lambda levels: change(levels**2.2).clip(min=0) ** (1 / 2.2))


def shaken(photo: Photo) -> Photo:
    length = len(photo) // 40 * 2 + 1
    return cv2.filter2D(photo, -1, np.eye(length) / length)


def far_away(photo: Photo) -> Photo:
    small = cv2.pyrDown(cv2.pyrDown(photo))
    return np.asarray(cv2.imdecode(cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, 70])[1], cv2.IMREAD_COLOR))


def in_a_wide_frame(photo: Photo) -> Photo:
    """The photo's edge fades into a dark room."""
    height, width = photo.shape[:2]
    return np.pad(photo, ((height // 2, height // 4), (width // 3, width // 3), (0, 0)), "linear_ramp", end_values=40)


CHANGES = {
    "warmer lamp": on_light(lambda light: light @ WARM.T),
    "cooler lamp": on_light(lambda light: light @ np.linalg.inv(WARM).T),
    "dim and noisy": on_light(lambda light: light * np.random.default_rng(0).normal(0.6, 0.03, light.shape)),
    "darker mid-tones": on_levels(lambda levels: levels - 0.35 * levels * (1 - levels)),
    "more contrast": on_levels(lambda levels: levels - 0.05 * np.sin(2 * np.pi * levels)),
    "more saturated": on_levels(lambda levels: 1.25 * levels - 0.25 * levels.mean(2, keepdims=True)),
    "shaken": shaken,
    "far away": far_away,
    "lowest third cut off": lambda photo: photo[: 2 * len(photo) // 3],
    "in a wide frame": in_a_wide_frame,
}


def count(results: Sequence[Prediction], truth: Truth, schema: Schema) -> dict[str, int]:
    said = np.array([[result.labels.get(label, False) for label in schema.ids] for result in results])
    given = np.array([[result.status == "ok"] for result in results])
    usable = given & np.array([[group not in result.uncertain for group in schema.groups] for result in results])
    checked, wrong = marked(truth, said, schema)
    return {
        "answers": checked.sum(),
        "wrong": (wrong & given).sum(),
        "usable": (checked & usable).sum(),
        "usable and wrong": (wrong & usable).sum(),
        "unfamiliar photos": sum("unfamiliar" in result.warnings for result in results),
    }


def compare(predictor: Predictor, photos: Sequence[Photo], truth: Truth, schema: Schema) -> pd.DataFrame:
    counts = {
        name: count(predictor.predict(list(map(change, photos))), truth, schema) for name, change in CHANGES.items()
    }
    table = pd.DataFrame(counts).T
    table.loc["all changes"] = table.sum()
    table.loc["at home"] = count(predictor.predict(list(photos)), truth, schema)
    error = table["usable and wrong"] / table["usable"]
    return table.assign(error=error, times_home=error / error["at home"]).round(3)


def main(study: Path, photos: int = 150) -> None:
    pack, truth = PhotoPack(study / paths.TEST_PHOTOS), LabelTable.load(study / paths.TEST_LABELS).values
    rows = np.random.default_rng(0).permutation(len(pack))[:photos]
    predictor, schema = Predictor.load(study / paths.BUNDLE), Schema.load(study / paths.FIT_SCHEMA)
    print(compare(predictor, [pack.photo(row) for row in rows], truth[rows], schema).to_string())


if __name__ == "__main__":
    configure_process()
    typer.run(main)
