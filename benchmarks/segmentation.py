"""Dice, speed and refusals of one study's drafts and segmenter, against the true masks that another study holds.

python -m benchmarks.segmentation STUDY DRAFTED [--no-tongue FOLDER]

Both are made from the same photos: STUDY with their masks, and DRAFTED without.
"""

import time
from pathlib import Path

import numpy as np
import typer

from mirnet_core.datasets.pack import PhotoPack
from mirnet_core.evaluation.segmentation import dice, score_mask, summarise_masks
from mirnet_core.imaging.io import find_photos, read_photo
from mirnet_core.segmentation.drafts import Drafts
from mirnet_core.segmentation.segmenter import load_segmenter
from stages.support import paths


def main(study: Path, drafted: Path, no_tongue: Path | None = None) -> None:
    drafts, fit = Drafts(drafted / paths.DRAFTS), PhotoPack(study / paths.FIT_PHOTOS)
    for kind, rejected in (("kept", False), ("rejected", True)):
        rows = [verdict.row for verdict in drafts.verdicts if bool(verdict.fault) == rejected]
        if overlaps := [dice(truth, drafts[row]) for row in rows if (truth := fit.mask(row)) is not None]:
            print(f"{len(overlaps)} drafts {kind}: mean Dice {np.mean(overlaps):.4f}, worst {min(overlaps):.3f}.")

    segmenter, test = load_segmenter(drafted / paths.SEGMENTER), PhotoPack(study / paths.TEST_PHOTOS)
    scores, seconds = [], []
    for row, entry in enumerate(test.entries):
        if (truth := test.mask(row)) is not None:
            photo, start = test.photo(row), time.process_time()
            mask = segmenter.segment_one(photo).mask
            seconds.append(time.process_time() - start)
            scores.append(score_mask(entry.source, entry.name, truth, mask))
    for source, figures in summarise_masks(scores).items():
        print(source, figures)
    print(f"A photo takes {np.median(seconds):.2f} CPU seconds.")

    if no_tongue:
        found = [segmenter.segment_one(read_photo(path, 1024)).found for path in find_photos(no_tongue)]
        print(f"Refused {found.count(False)} of {len(found)} pictures with no tongue.")


if __name__ == "__main__":
    typer.run(main)
