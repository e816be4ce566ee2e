"""How often a study's bundle calls its test photos unfamiliar, as they are and altered.

python -m benchmarks.familiarity STUDY [--photos N]
"""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import cv2
import numpy as np
import typer

from mirnet_core import Predictor
from mirnet_core.datasets.pack import PhotoPack
from mirnet_core.evaluation.familiarity import WARNING
from mirnet_core.files import read_json
from mirnet_core.imaging.arrays import Photo
from stages.support import paths

CHANGES: dict[str, Callable[[Photo], np.ndarray]] = {
    "grey": lambda photo: photo.mean(2, keepdims=True).repeat(3, 2),
    "blue light": lambda photo: photo * (0.75, 0.95, 1.25),
    "half as bright": lambda photo: photo * 0.5,
    "sideways": lambda photo: np.rot90(photo),
    "half the resolution": lambda photo: cv2.resize(photo, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA),
}


def main(study: Path, photos: Annotated[int, typer.Option(help="How many held-out photos are altered.")] = 40) -> None:
    print("| Photos | Answered | Unfamiliar |\n|---|---|---|")
    for source, counts in read_json(study / paths.METRICS / "detail/unfamiliar.json").items():
        print(f"| {source} | {counts['answered']} | {counts['unfamiliar']} |")
    predictor, pack = Predictor.load(study / paths.BUNDLE), PhotoPack(study / paths.TEST_PHOTOS)
    rows = [row for row, entry in enumerate(pack.entries) if entry.role == "train"][:photos]
    for name, change in CHANGES.items():
        altered = (change(pack.photo(row)).clip(0, 255).astype(np.uint8) for row in rows)
        answered = [result for result in predictor.predict_many(altered) if result.status == "ok"]
        print(f"| {name} | {len(answered)} | {sum(WARNING in result.warnings for result in answered)} |")


if __name__ == "__main__":
    typer.run(main)
