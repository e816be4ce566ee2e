"""Dice, refusals, turns and speed of trained segmenters, on upright photos with true masks.

python -m benchmarks.segmentation PHOTOS MASKS SEGMENTER... [--no-tongue FOLDER]

A mask has its photo's stem. Each SEGMENTER is a folder such as a study's models/segmenter.
"""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import typer

from mirnet_core.datasets.mask_files import BadMask, read_mask
from mirnet_core.evaluation.segmentation import score_mask, summarise_masks
from mirnet_core.imaging.arrays import Mask, Photo
from mirnet_core.imaging.io import find_photos, read_photo, upright_size
from mirnet_core.process import configure_process
from mirnet_core.segmentation.segmenter import Segmenter, load_segmenter

TURNED = 60  # the first so many photos are also shown sideways or upside down


def main(photos: Path, masks: Path, segmenters: list[Path], no_tongue: Path | None = None) -> None:
    configure_process()
    pairs = list(with_masks(photos, masks))
    for folder in segmenters:
        print(folder)
        segmenter = load_segmenter(folder)
        score(segmenter, pairs)
        if no_tongue:
            found = [segmenter.segment_one(read_photo(path, 1024)).found for path in find_photos(no_tongue)]
            print(f"Refused {found.count(False)} of {len(found)} pictures with no tongue.")


def with_masks(photos: Path, masks: Path) -> Iterator[tuple[Photo, Mask]]:
    by_stem = {path.stem: path for path in find_photos(masks)}
    for path in find_photos(photos):
        size = upright_size(path)
        try:
            yield read_photo(path, max(size)), read_mask(by_stem[path.stem], size)
        except BadMask as error:
            print(f"Left out {error}")


def score(segmenter: Segmenter, pairs: list[tuple[Photo, Mask]]) -> None:
    scores, turned, seconds = [], 0, 0.0
    for photo, truth in pairs:
        start = time.process_time()
        result = segmenter.segment_one(photo)
        seconds += time.process_time() - start
        scores.append(score_mask("all", "", truth, result.mask))
        turned += result.turns > 0
    print(summarise_masks(scores)["all"])
    print(f"A photo takes {seconds / len(pairs):.3f} CPU seconds. {turned} upright photos were turned.")

    righted = []
    for number, (photo, _) in enumerate(pairs[:TURNED]):
        turns = 1 + number % 3
        righted.append(segmenter.segment_one(np.rot90(photo, -turns).copy()).turns == turns)
    print(f"{sum(righted)} of {len(righted)} photos that lay sideways or upside down were set upright.")


if __name__ == "__main__":
    typer.run(main)
