"""`mirnet review`: what a study has to show on the page, and which SAM redraws it."""

import csv
import hashlib
import os
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mirnet_core.errors import MirnetError

if TYPE_CHECKING:
    from mirnet_core.datasets.pack import PhotoPack
    from mirnet_core.segmentation.foundation import Sam
    from mirnet_core.segmentation.manual import ManualMasks
    from mirnet_core.web.review import Proposal, Review

FIT_PHOTOS = "data/fit/photos.zip"
MANUAL_MASKS = "data/manual_masks"
IMPORTED = "data/imported"
DRAFTS = "data/drafts.zip"
MASKS = "data/masks.zip"
RANKING = "metrics/mask_review/masks.csv"


def review(
    port: Annotated[int, typer.Option(min=1, max=65535, help="The page is served on 127.0.0.1 alone.")] = 7861,
) -> None:
    """Correct a study's masks in the browser, the least certain first."""
    from mirnet_core.segmentation.settings import AutomaskSettings
    from mirnet_core.study.study import Study
    from mirnet_core.web.review import ReviewServer

    study = Study.find()
    settings = AutomaskSettings.parse(study.params.read().get("automask", {}), "params.yaml", "automask")
    places = study.root / settings.sam, study.root / IMPORTED / settings.sam
    folder = next(filter(Path.is_dir, places), None)
    session = open_review(study.root, str(folder or settings.sam))
    with ReviewServer(session, port) as server, suppress(KeyboardInterrupt):
        if folder:
            print(f"Your first click loads SAM from {folder}. Nothing is downloaded.")
        else:
            size = " (160 MB)" if settings.sam == AutomaskSettings().sam else ""
            print(
                f"Your first click downloads {settings.sam}{size} from huggingface.co, unless this computer has it "
                "already. No photo leaves this computer."
            )
        print(f"Open {server.address} in a browser. Ctrl+C stops the page.", flush=True)
        server.serve_forever()
    with session.saving:
        advice = " Run `dvc repro` to use them." if session.saved else ""
        print(f"\nMasks saved in {MANUAL_MASKS}/: {len(session.saved)}.{advice}", flush=True)
        # Python's own exit would wait for a download, and abort if torch is at work in another thread.
        os._exit(0)


def open_review(root: Path, sam: str) -> "Review":
    """The review of the study at `root`. `sam` is a folder, or a name on Hugging Face."""
    from mirnet_core.datasets.pack import PhotoPack
    from mirnet_core.segmentation.manual import ManualMasks
    from mirnet_core.web.review import Review

    if not (root / FIT_PHOTOS).is_file():
        raise MirnetError("This study has no masks to review yet. Run `dvc repro masks` first, or `dvc pull`.")
    pack = PhotoPack(root / FIT_PHOTOS)
    manual = ManualMasks(root / MANUAL_MASKS, pack.entries)
    manual.warn_of_unmatched()
    current = _stages_run_on_these_photos(root)
    if "masks" in current and (root / MASKS).is_file() and (root / RANKING).is_file():
        proposals = _from_masks_stage(root, pack, manual)
    else:
        print(
            "The masks stage has not finished on these photos, so the page starts from drafts and given masks, where "
            "there are any. Unless it has failed, run `dvc repro masks` first, to see the least certain masks."
        )
        proposals = _from_earlier_stages(pack, root / DRAFTS if "automask" in current else None)
    return Review(pack, proposals, root / MANUAL_MASKS, partial(_load_sam, sam))


def _load_sam(name: str) -> "Sam":
    from mirnet_core.segmentation.foundation import Sam  # imports torch

    return Sam(name)


def _stages_run_on_these_photos(root: Path) -> set[str]:
    """Masks are stored by row, so those that were made for an earlier pack would be drawn on the wrong photos."""
    from mirnet_core.settings import read_yaml

    lock = read_yaml(root / "dvc.lock") if (root / "dvc.lock").is_file() else None
    with (root / FIT_PHOTOS).open("rb") as file:
        digest = hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()
    return {
        name
        for name, stage in (lock or {}).get("stages", {}).items()
        if any((dep["path"], dep.get("md5")) == (FIT_PHOTOS, digest) for dep in stage.get("deps", ()))
    }


def _from_masks_stage(root: Path, pack: "PhotoPack", manual: "ManualMasks") -> dict[int, "Proposal"]:
    """The stage's masks, in the order of its own ranking."""
    from mirnet_core.datasets.pack import MaskPack
    from mirnet_core.web.review import Proposal

    masks, proposals = MaskPack(root / MASKS), {}
    rows = {f"{MANUAL_MASKS}/{manual.name_for(row)}.png": row for row in range(len(pack))}
    try:
        with (root / RANKING).open(newline="", encoding="utf-8-sig") as file:
            for line in csv.DictReader(file):
                row, certainty = rows[line["save_as"]], float(line["certainty"]) if line["certainty"] else None
                proposals[row] = Proposal(line["mask_from"], partial(masks.__getitem__, row), certainty)
    except (KeyError, ValueError) as error:
        raise MirnetError(f"{RANKING} has been changed. Run `dvc repro masks` to restore it.") from error
    return proposals


def _from_earlier_stages(pack: "PhotoPack", drafts_file: Path | None) -> dict[int, "Proposal"]:
    """A stage that fails leaves no outputs. Rejected drafts come first then, being the quickest to put right."""
    from mirnet_core.segmentation.drafts import Drafts
    from mirnet_core.web.review import Proposal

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
    return dict(sorted(proposals.items(), key=lambda item: (order.index(item[1].origin), item[1].certainty or 0)))
