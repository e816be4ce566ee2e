"""Dice, speed and refusals of a segmenter, on a study's test photos as they are and as other people might take them.

python -m benchmarks.segmentation STUDY [--segmenter FOLDER|auto] [--no-tongue FOLDER] [--faces FOLDER] [--drafts FILE]

STUDY supplies the photos and their true masks. To score a study that has no masks, name its segmenter and its drafts,
and give as STUDY one that was made from the same photos with their masks.
"""

import time
from collections import defaultdict
from itertools import product
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from benchmarks.alterations import ALTERATIONS, IN_FACES, ON_SCENERY, Props, portrait, read_faces, read_scenery
from mirnet_core.datasets.pack import PhotoPack
from mirnet_core.evaluation.segmentation import MaskScore, dice, score_mask, summarise_masks
from mirnet_core.imaging.arrays import Mask, Photo
from mirnet_core.segmentation.drafts import Drafts
from mirnet_core.segmentation.segmenter import Segmenter, load_segmenter
from mirnet_core.segmentation.settings import AutomaskSettings
from stages.support import paths

MOUTH_SHARES = (0.12, 0.25, 0.5)  # of the frame's width, in the framings of a face with no tongue


def score_pack(segmenter: Segmenter, pack: PhotoPack, props: Props, limit: int, altered: int) -> None:
    scores, seconds = list[MaskScore](), defaultdict[str, list[float]](list)
    alterations = ALTERATIONS | (ON_SCENERY if props.scenery else {}) | (IN_FACES if props.faces else {})

    def score(kind: str, photo: Photo, truth: Mask) -> None:
        start = time.process_time()
        mask = segmenter.segment_one(photo).mask
        seconds[kind].append(time.process_time() - start)
        scores.append(score_mask(kind, "", truth, mask))

    for row, entry in enumerate(pack.entries):
        if len(seconds[entry.source]) < limit and (truth := pack.mask(row)) is not None:
            score(entry.source, photo := pack.photo(row), truth)
            if len(seconds[entry.source]) <= altered:
                for name, alter in alterations.items():
                    score(f"{entry.source}, {name}", *alter(photo, truth, props))
    print("| Photos | Count | Refused | Dice | 5th percentile | CPU seconds a photo |\n|---|---|---|---|---|---|")
    for kind, figures in summarise_masks(scores).items():
        cells = [figures[key] for key in ("photos", "refused", "dice", "dice_p5")]
        print(f"| {kind} | {' | '.join(map(str, cells))} | {np.median(seconds[kind]):.2f} |")


def count_refusals(segmenter: Segmenter, props: Props) -> None:
    faces = [portrait(face, share)[0] for face, share in product(props.faces, MOUTH_SHARES)]
    for kind, pictures in (("pictures", props.scenery), ("framings of faces", faces)):
        if pictures:
            refused = sum(not segmenter.segment_one(picture).found for picture in pictures)
            print(f"Refused {refused} of {len(pictures)} {kind} with no tongue.")


def score_drafts(drafts: Drafts, pack: PhotoPack) -> None:
    for kind, rejected in (("kept", False), ("rejected", True)):
        rows = [verdict.row for verdict in drafts.verdicts if bool(verdict.fault) == rejected]
        if scores := [dice(truth, drafts[row]) for row in rows if (truth := pack.mask(row)) is not None]:
            print(f"{len(scores)} drafts {kind}: mean Dice {np.mean(scores):.4f}, worst {min(scores):.3f}.")


def main(
    study: Path,
    segmenter: Annotated[str | None, typer.Option(help="A folder, or auto. Default: the study's own.")] = None,
    no_tongue: Annotated[Path | None, typer.Option(help="A folder of pictures that should be refused.")] = None,
    faces: Annotated[Path | None, typer.Option(help="A folder of faces with no tongue, and their mouths.csv.")] = None,
    drafts: Annotated[Path | None, typer.Option(help="Score only this drafts.zip, against the fit masks.")] = None,
    photos: Annotated[int, typer.Option(help="How many photos of each source are also altered.")] = 60,
    limit: Annotated[int, typer.Option(help="How many photos of each source are scored at all.")] = 100_000,
    fit: Annotated[bool, typer.Option(help="Use the fit photos: for making a choice.")] = False,
) -> None:
    if drafts:
        score_drafts(Drafts(drafts), PhotoPack(study / paths.FIT_PHOTOS))
        return
    if segmenter == "auto":
        from mirnet_core.segmentation.automask import AutoSegmenter

        model: Segmenter = AutoSegmenter.load(AutomaskSettings())
    else:
        model = load_segmenter(Path(segmenter) if segmenter else study / paths.SEGMENTER)
    scenery, portraits = read_scenery(no_tongue) if no_tongue else [], read_faces(faces) if faces else []
    props = Props(scenery, portraits, np.random.default_rng(0))
    score_pack(model, PhotoPack(study / (paths.FIT_PHOTOS if fit else paths.TEST_PHOTOS)), props, limit, photos)
    count_refusals(model, props)


if __name__ == "__main__":
    typer.run(main)
