"""What a segmenter is made from: photos with masks, or files that the user has brought."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from mirnet_core.datasets.pack import PhotoPack
from mirnet_core.errors import MirnetError
from mirnet_core.imaging.arrays import Mask, Photo
from mirnet_core.progress import progress
from mirnet_core.segmentation.manual import ManualMasks
from mirnet_core.segmentation.segmenter import load_segmenter
from mirnet_core.segmentation.settings import CARD, EXPORTED, WEIGHTS, SegmenterSettings


def training_rows(pack: PhotoPack, manual: ManualMasks, settings: SegmenterSettings) -> list[int]:
    """Photos with a manual mask, then a seeded sample of those with a given one."""
    corrected = [row for row in sorted(manual.files) if _truth(pack, manual, row, pack.photo(row)).any()]
    given = [row for row, entry in enumerate(pack.entries) if entry.has_mask and row not in manual.files]
    rows = [*corrected, *np.random.default_rng(settings.seed).permutation(given).tolist()][: settings.photos]
    if not rows:
        raise MirnetError(
            "No training photo has a mask, so there is nothing to train a segmenter on. Add masks to the source or to "
            "data/manual_masks/, name a bundle in segmenter.from_bundle, or set segmenter.model to none if the photos "
            "are already cut out."
        )
    return rows


def examples(pack: PhotoPack, manual: ManualMasks, rows: list[int]) -> Iterator[tuple[Photo, Mask]]:
    for row in progress(rows, "segmenter's photos"):
        photo = pack.photo(row)
        yield photo, _truth(pack, manual, row, photo)


def copy_segmenter(bundle: Path, destination: Path) -> None:
    """Copy a bundle's segmenter, or a segmenter's own folder, once it has proved to load."""
    source = bundle if (bundle / CARD).exists() else bundle / "segmenter"
    if (source / EXPORTED).exists():
        raise MirnetError(f"params.yaml, segmenter.from_bundle: {bundle} is an export. Name its bundle.")
    load_segmenter(source)
    for name in (CARD, WEIGHTS):
        if (source / name).exists():
            shutil.copyfile(source / name, destination / name)


def _truth(pack: PhotoPack, manual: ManualMasks, row: int, photo: Photo) -> Mask:
    mask = manual.mask(row, photo) if row in manual.files else pack.mask(row)
    assert mask is not None
    return mask
