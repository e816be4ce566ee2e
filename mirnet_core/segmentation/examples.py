"""What a segmenter is made from: the fit photos' manual, given and drafted masks, or another study's bundle."""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mirnet_core.datasets.pack import PhotoPack
from mirnet_core.errors import MirnetError
from mirnet_core.imaging.arrays import Mask, Photo
from mirnet_core.progress import progress, warn
from mirnet_core.segmentation.drafts import Drafts
from mirnet_core.segmentation.manual import ManualMasks
from mirnet_core.segmentation.segmenter import load_segmenter
from mirnet_core.segmentation.settings import CARD, EXPORTED, WEIGHTS, SegmenterSettings

FEW_DRAFTS = 10


@dataclass(frozen=True)
class Examples:
    """The fit photos that train a segmenter. A manual mask beats a given one, and a given one beats a draft."""

    pack: PhotoPack
    manual: ManualMasks
    drafts: Drafts
    settings: SegmenterSettings

    def rows(self) -> list[int]:
        """Up to `segmenter.photos` rows: manual masks, then drafts, then a seeded sample of the given masks."""
        pack, manual = self.pack, self.manual
        corrected = [row for row in sorted(manual.files) if self._mask(row, pack.photo(row)).any()]
        drafted = [row for row in self.drafts.kept if row not in manual.files]
        shuffled = np.random.default_rng(self.settings.seed).permutation(len(pack)).tolist()
        given = [row for row in shuffled if pack.entries[row].has_mask and row not in manual.files]
        # Drafts go ahead of other photos' given masks, since they may be all that shows a source's camera.
        rows = [*corrected, *drafted, *given][: self.settings.photos]
        tried = len(self.drafts.verdicts)
        if not rows and tried:
            raise MirnetError(
                f"None of the {tried} drafted masks passed its checks, so there is nothing to train a segmenter on. "
                "See metrics/automask/. To classify the photos as they are, run `mirnet use --whole-photos`. To "
                "outline something else, run `mirnet use --prompt TEXT`. Or draw masks with `mirnet review`."
            )
        if not rows:
            raise MirnetError(
                "No training photo has a mask, so there is nothing to train a segmenter on. Set automask.enabled to "
                "true, add masks to the source or with `mirnet review`, name a bundle in segmenter.from_bundle, or "
                "run `mirnet use --whole-photos` to classify the photos as they are."
            )
        if len(rows) < min(FEW_DRAFTS, tried):
            warn(f"only {len(rows)} masks train the segmenter. See metrics/automask/, and run `mirnet review`.")
        return rows

    def pairs(self, rows: list[int]) -> Iterator[tuple[Photo, Mask]]:
        for row in progress(rows, "segmenter's photos"):
            photo = self.pack.photo(row)
            yield photo, self._mask(row, photo)

    def _mask(self, row: int, photo: Photo) -> Mask:
        mask = self.manual.mask(row, photo) if row in self.manual.files else self.pack.mask(row)
        return self.drafts[row] if mask is None else mask


def copy_segmenter(bundle: Path, destination: Path) -> None:
    """Copy a bundle's segmenter, or a segmenter's own folder, once it has proved to load."""
    source = bundle if (bundle / CARD).exists() else bundle / "segmenter"
    if (source / EXPORTED).exists():
        raise MirnetError(f"params.yaml, segmenter.from_bundle: {bundle} is an export. Name its bundle.")
    load_segmenter(source)
    for name in (CARD, WEIGHTS):
        if (source / name).exists():
            shutil.copyfile(source / name, destination / name)
