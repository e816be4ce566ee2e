"""The model-made masks, as the automask stage stores them for the segmenter."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from zipfile import ZipFile, ZipInfo

from mirnet_core.files import read_json, replacing
from mirnet_core.imaging.arrays import Mask
from mirnet_core.imaging.io import decode_mask


@dataclass(frozen=True)
class Verdict:
    """Whether a draft has passed its checks."""

    row: int  # in the fit pack
    agreement: float
    fault: str  # empty if the draft is kept


class Drafts:
    """A zip file of model-made masks for some rows of the fit pack."""

    def __init__(self, path: Path) -> None:
        self._archive = ZipFile(path)
        self.verdicts = [Verdict(**verdict) for verdict in json.loads(self._archive.read("drafts.json"))]
        self.kept = [verdict.row for verdict in self.verdicts if not verdict.fault]

    def __getitem__(self, row: int) -> Mask:
        return decode_mask(self._archive.read(f"{row}.png"))


def write_drafts(path: Path, rows: Sequence[int], scratch: Path) -> None:
    """Gather the files that `drafting.draft_rows` has left in `scratch`."""
    with replacing(path) as partial, ZipFile(partial, "w") as archive:
        for row in rows:
            archive.writestr(ZipInfo(f"{row}.png"), (scratch / f"{row}.png").read_bytes())
        archive.writestr(ZipInfo("drafts.json"), json.dumps([read_json(scratch / f"{row}.json") for row in rows]))
