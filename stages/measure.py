"""Measure every photo of the study. It fits nothing, and only the report reads what it writes."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from mirnet_core.datasets.catalogue import PACK, as_csv, load_records, photo_table
from mirnet_core.datasets.pack import MaskPack, PhotoPack
from mirnet_core.files import read_json, write_json
from mirnet_core.imaging.correction import Corrector, load_corrections
from mirnet_core.imaging.measurements import NOT_OUTLINED, Row, columns_of, measure_photo
from mirnet_core.inference.preparation import locate
from mirnet_core.labels.table import UNKNOWN, LabelTable
from mirnet_core.progress import progress
from mirnet_core.segmentation.segmenter import load_segmenter
from mirnet_core.segmentation.settings import SegmenterCard
from mirnet_core.segmentation.turns import load_turns
from stages.support import paths
from stages.support.resuming import remembered
from stages.support.running import read_param, run


def main() -> None:
    folders = [paths.INGESTED / name for name in sorted(map(str, read_param("sources")))]
    packs = [folder / PACK for folder in folders]
    # A corrected label or covariate changes none of these, so the photos are not measured again.
    inputs = *packs, paths.FIT_PHOTOS, paths.MASKS, paths.CORRECTIONS, paths.SEGMENTER, paths.COLOUR
    target = SegmenterCard.load(paths.SEGMENTER).settings.target
    with remembered(inputs, partial(measure_all, packs, target)) as folder:
        rows = pd.DataFrame(read_json(folder / "rows.json"), columns=["split", *columns_of(target)])
    records = pd.concat([load_records(folder / "records.csv") for folder in folders], ignore_index=True)
    labels = pd.concat([read_labels(folder) for folder in folders], ignore_index=True)
    table = photo_table(records, labels.join(rows))
    paths.MEASUREMENTS.write_bytes(as_csv(table).encode(errors="backslashreplace"))


def read_labels(folder: Path) -> pd.DataFrame:
    """A source's labels as 1 and 0, with an empty cell for unknown."""
    labels = LabelTable.load(folder / "labels.npz")
    return pd.DataFrame(np.where(labels.values == UNKNOWN, np.nan, labels.values), columns=labels.ids).astype("Int8")


def measure_all(packs: list[Path], target: str | None, folder: Path) -> None:
    """A fit photo has its mask, which the user may have corrected. Any other is treated as in prediction."""
    fit = {(entry.source, entry.name): row for row, entry in enumerate(PhotoPack(paths.FIT_PHOTOS).entries)}
    masks, corrections = MaskPack(paths.MASKS), load_corrections(paths.CORRECTIONS)
    fit_turns = load_turns(paths.MASKS)
    segmenter, corrector = load_segmenter(paths.SEGMENTER), Corrector.load(paths.COLOUR)

    def measure(place: tuple[PhotoPack, int]) -> Row:
        pack, row = place
        photo, entry = pack.photo(row), pack.entries[row]
        known = fit.get((entry.source, entry.name))
        if known is None:
            result, correction = locate(photo, segmenter, corrector)
            mask, turns = result.mask, result.turns
        else:
            mask, turns, correction = masks[known], fit_turns[known], corrections[known]
        # Without a segmenter, a photo's mask is all of it, unless it is cut out or the user has drawn one.
        missed = target and not segmenter.outlines(photo) and np.array_equal(mask, segmenter.segment_one(photo).mask)
        split = {"split": "held_out" if known is None else "fit"}
        return split | (NOT_OUTLINED if missed else measure_photo(photo, mask, correction, target=target, turns=turns))

    places = [(pack, row) for pack in map(PhotoPack, packs) for row in range(len(pack))]
    write_json(folder / "rows.json", list(progress(segmenter.map(measure, places), "measure", len(places))))


if __name__ == "__main__":
    run(main)
