"""The masks that a study's pipeline has made so far, in the order in which the review page shows them."""

import csv
import hashlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from mirnet_core.datasets.pack import MaskPack, PhotoPack
from mirnet_core.errors import MirnetError
from mirnet_core.imaging.arrays import Mask
from mirnet_core.progress import warn
from mirnet_core.segmentation.drafts import Drafts
from mirnet_core.segmentation.manual import FIT_PHOTOS, MANUAL_MASKS, ManualMasks
from mirnet_core.settings import read_yaml

DRAFTS, MASKS, RANKING = "data/drafts.zip", "data/masks.zip", "metrics/mask_review/masks.csv"
SURE = 0.9  # a mask of lower certainty is doubtful
ENOUGH_TO_START = 50  # masks, from which a segmenter can be trained


@dataclass(frozen=True)
class Proposal:
    """The mask that the pipeline has for a photo."""

    origin: str  # review.html has a sentence for each
    mask: Callable[[], Mask | None]
    certainty: float | None = None
    doubtful: bool = False  # the user should look at it


def read_proposals(root: Path) -> tuple[PhotoPack, dict[int, Proposal]]:
    """The fit photos of the study at `root`, and a proposal for each row."""
    if not (root / FIT_PHOTOS).is_file():
        raise MirnetError("This study has no masks to review yet. Run `dvc repro masks` first, or `dvc pull`.")
    pack = PhotoPack(root / FIT_PHOTOS)
    manual = ManualMasks(root / MANUAL_MASKS, pack.entries)
    manual.warn_of_unmatched()
    current = _stages_run_on_these_photos(root)
    if "masks" in current and (root / MASKS).is_file() and (root / RANKING).is_file():
        return pack, _from_masks_stage(root, pack, manual)
    warn(
        "The masks stage has not finished on these photos, so the page starts from drafts and given masks, where "
        "there are any. Unless it has failed, run `dvc repro masks` first, to see the least certain masks."
    )
    return pack, _from_earlier_stages(pack, root / DRAFTS if "automask" in current else None)


def _stages_run_on_these_photos(root: Path) -> set[str]:
    """The stages that dvc.lock records for the present pack. An earlier pack's masks would lie on the wrong photos."""
    lock = read_yaml(root / "dvc.lock") if (root / "dvc.lock").is_file() else None
    with (root / FIT_PHOTOS).open("rb") as file:
        digest = hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()
    return {
        name
        for name, stage in (lock or {}).get("stages", {}).items()
        if any((dep["path"], dep.get("md5")) == (FIT_PHOTOS, digest) for dep in stage.get("deps", ()))
    }


def _from_masks_stage(root: Path, pack: PhotoPack, manual: ManualMasks) -> dict[int, Proposal]:
    """The stage's masks, in the order of its own ranking."""
    masks, proposals = MaskPack(root / MASKS), {}
    changed = MirnetError(f"{RANKING} has been changed. Run `dvc repro masks` to restore it.")
    rows = {f"{MANUAL_MASKS}/{manual.name_for(row)}.png": row for row in range(len(pack))}
    try:
        with (root / RANKING).open(newline="", encoding="utf-8-sig") as file:
            for line in csv.DictReader(file):
                row = rows[line["save_as"]]
                certainty = float(line["certainty"]) if line["certainty"] else None
                doubtful = line["mask_from"] == "none" or (certainty is not None and certainty < SURE)
                proposals[row] = Proposal(line["mask_from"], partial(masks.__getitem__, row), certainty, doubtful)
    except (KeyError, ValueError) as error:
        raise changed from error
    if len(proposals) < len(rows):
        raise changed
    return proposals


def _from_earlier_stages(pack: PhotoPack, drafts_file: Path | None) -> dict[int, Proposal]:
    """Drafts and given masks, for when the masks stage has failed. Rejected drafts are quickest to put right."""
    proposals = {
        row: Proposal("given" if entry.has_mask else "missing", partial(pack.mask, row))
        for row, entry in enumerate(pack.entries)
    }
    if drafts_file and drafts_file.is_file():
        drafts = Drafts(drafts_file)
        for verdict in drafts.verdicts:
            if verdict.agreement:  # else nothing was found
                origin = "rejected" if verdict.fault else "draft"
                proposals[verdict.row] = Proposal(origin, partial(drafts.__getitem__, verdict.row), verdict.agreement)
    order = ("rejected", "missing", "draft", "given")
    ranked = sorted(proposals, key=lambda row: (order.index(proposals[row].origin), proposals[row].certainty or 0))
    for row in ranked[:ENOUGH_TO_START]:
        proposals[row] = replace(proposals[row], doubtful=proposals[row].origin != "given")
    return {row: proposals[row] for row in ranked}
