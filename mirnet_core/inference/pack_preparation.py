"""Preparing a pack's photos exactly as prediction does, while scoring the masks."""

import numpy as np
from jaxtyping import Bool

from mirnet_core.datasets.pack import PhotoPack
from mirnet_core.evaluation.mask_sheets import MaskAudit
from mirnet_core.imaging.arrays import Crops
from mirnet_core.inference.preparation import BATCH, Preparer
from mirnet_core.progress import progress


def prepare_pack(pack: PhotoPack, prepare: Preparer, crops: Crops) -> tuple[Bool[np.ndarray, " photo"], MaskAudit]:
    """Fill `crops`. Returns where a tongue was found, and how the masks compare with those given."""
    found, audit = np.zeros(len(pack), bool), MaskAudit()
    for start in progress(range(0, len(pack), BATCH), "preparing", unit="batch"):
        rows = range(start, min(start + BATCH, len(pack)))
        photos = [pack.photo(row) for row in rows]
        for row, photo, prepared in zip(rows, photos, prepare(photos), strict=True):
            crops[row], found[row] = prepared.crop, prepared.found
            if (truth := pack.mask(row)) is not None and truth.any():
                entry = pack.entries[row]
                audit.add(entry.source, entry.name, photo, truth, prepared.mask, entry.synthetic)
    return found, audit
