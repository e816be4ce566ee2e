"""Dice, speed and refusals of a study's segmenter, on its test photos as they are and as other cameras might take them.

python -m benchmarks.segmentation STUDY [--segmenter FOLDER] [--no-tongue FOLDER] [--photos N]
"""

import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, TypeAlias

import cv2
import numpy as np
import typer

from mirnet_core.datasets.pack import PhotoPack
from mirnet_core.evaluation.segmentation import MaskScore, score_mask, summarise_masks
from mirnet_core.imaging.arrays import Mask, Photo
from mirnet_core.imaging.io import find_photos, read_photo
from mirnet_core.segmentation.segmenter import Segmenter, load_segmenter
from stages.support import paths

Change: TypeAlias = Callable[[Photo, Mask, Photo, np.random.Generator], tuple[Photo, Mask]]

FRAME = 768, 1024  # a 12-megapixel phone photo's working copy


def distant(photo: Photo, mask: Mask, scenery: Photo, random: np.random.Generator) -> tuple[Photo, Mask]:
    """The photo at a fifth to a half of the frame's width, anywhere on another picture."""
    width = round(FRAME[0] * random.uniform(0.2, 0.5))
    height = round(width * photo.shape[0] / photo.shape[1])
    top, left = random.integers(FRAME[1] - height), random.integers(FRAME[0] - width)
    frame, truth = cv2.resize(scenery, FRAME, interpolation=cv2.INTER_AREA), np.zeros(FRAME[::-1], bool)
    place = np.s_[top : top + height, left : left + width]
    frame[place] = cv2.resize(photo, (width, height), interpolation=cv2.INTER_AREA)
    truth[place] = cv2.resize(mask.astype(np.float32), (width, height), interpolation=cv2.INTER_AREA) > 0.5
    return frame, truth


def dim_and_tinted(photo: Photo, mask: Mask, scenery: Photo, random: np.random.Generator) -> tuple[Photo, Mask]:
    light = random.uniform(0.25, 0.6) * random.uniform(0.75, 1.25, 3)
    return (photo * light + random.normal(0, 3, photo.shape)).clip(0, 255).astype(np.uint8), mask


CHANGES: dict[str, Change] = {"distant": distant, "dim and tinted": dim_and_tinted}


def score_pack(segmenter: Segmenter, pack: PhotoPack, scenery: list[Photo], changed: int) -> None:
    random, scores, seconds = np.random.default_rng(0), list[MaskScore](), defaultdict[str, list[float]](list)

    def score(source: str, photo: Photo, truth: Mask) -> None:
        start = time.perf_counter()
        mask = segmenter.segment_one(photo).mask
        seconds[source].append(time.perf_counter() - start)
        scores.append(score_mask(source, "", truth, mask))

    for row, entry in enumerate(pack.entries):
        if (truth := pack.mask(row)) is None:
            continue
        score(entry.source, photo := pack.photo(row), truth)
        if len(seconds[entry.source]) <= changed:
            for name, change in CHANGES.items():
                score(f"{entry.source}, {name}", *change(photo, truth, scenery[random.integers(len(scenery))], random))
    print("| Photos | Count | Refused | Dice | 5th percentile | Photos a second |\n|---|---|---|---|---|---|")
    for source, figures in summarise_masks(scores).items():
        cells = [figures[key] for key in ("photos", "refused", "dice", "dice_p5")]
        print(f"| {source} | {' | '.join(map(str, cells))} | {1 / np.median(seconds[source]):.0f} |")


def main(
    study: Path,
    segmenter: Annotated[Path | None, typer.Option(help="Default: the study's own.")] = None,
    no_tongue: Annotated[Path | None, typer.Option(help="A folder of pictures that should be refused.")] = None,
    photos: Annotated[int, typer.Option(help="How many photos of each source are also changed.")] = 60,
) -> None:
    model = load_segmenter(segmenter or study / paths.SEGMENTER)
    others = {path: read_photo(path, max(FRAME)) for path in (find_photos(no_tongue) if no_tongue else [])}
    scenery = list(others.values()) or [np.full((8, 8, 3), 128, np.uint8)]
    score_pack(model, PhotoPack(study / paths.TEST_PHOTOS), scenery, photos)
    if others:
        accepted = [path.name for path, picture in others.items() if model.segment_one(picture).found]
        print(f"\nRefused {len(others) - len(accepted)} of {len(others)} pictures with no tongue. Accepted: {accepted}")


if __name__ == "__main__":
    typer.run(main)
