"""What a segmenter is made from: the fit photos' manual, given and drafted masks, or another study's bundle."""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mirnet_core.datasets.pack import PhotoPack
from mirnet_core.errors import MirnetError
from mirnet_core.imaging.arrays import Box, Mask, Photo
from mirnet_core.imaging.io import decode_mask, encode_mask
from mirnet_core.progress import progress, warn
from mirnet_core.segmentation.drafts import Drafts
from mirnet_core.segmentation.manual import ManualMasks
from mirnet_core.segmentation.segmenter import Segmenter, load_segmenter
from mirnet_core.segmentation.settings import CARD, EXPORTED, WEIGHTS, SegmenterSettings

FEW_DRAFTS = 10
SURE = 0.85  # the certainty that one of the segmenter's own masks needs to train it
SUREST_SHARE = 0.8
MIN_IN_BOX = 0.85  # the share of such a mask that must lie in the photo's box, if it has one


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
        given = [row for row in self._shuffled() if pack.entries[row].has_mask and row not in manual.files]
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

    def unmasked(self, taken: int) -> list[int]:
        """The rows for a second round, beside `taken` others. A study without drafts has no second round."""
        masked = {*self.manual.files, *self.drafts.kept}
        rows = [row for row in self._shuffled() if not self.pack.entries[row].has_mask and row not in masked]
        return rows[: min(self.settings.second_round, self.settings.photos - taken)] if self.drafts.kept else []

    def surest(self, rows: list[int], segmenter: Segmenter) -> tuple[Iterator[tuple[Photo, Mask]], int]:
        """The rows whose masks the segmenter is surest of, with those masks, and their number."""
        found = []
        results = segmenter.map(lambda row: segmenter.segment_one(self.pack.photo(row)), rows)
        for row, result in zip(rows, progress(results, "segmenter's own masks", len(rows)), strict=True):
            edges = self.pack.entries[row].box
            inside = result.mask[Box.from_fractions(edges, result.mask.shape).slices] if edges else result.mask
            if result.certainty >= SURE and inside.sum() >= MIN_IN_BOX * result.mask.sum():
                found.append((result.certainty, row, encode_mask(result.mask)))
        kept = sorted(found, reverse=True)[: round(SUREST_SHARE * len(rows))]
        print(f"segmenter: the second round adds its own masks of {len(kept)} of {len(rows)} more photos.")
        return ((self.pack.photo(row), decode_mask(mask)) for _, row, mask in kept), len(kept)

    def _shuffled(self) -> list[int]:
        return np.random.default_rng(self.settings.seed).permutation(len(self.pack)).tolist()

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
