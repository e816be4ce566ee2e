"""The automask stage's work: choosing photos, drafting their masks one by one, and summarising the drafts."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np

from mirnet_core.datasets.pack import PhotoPack
from mirnet_core.files import write_all, write_json
from mirnet_core.imaging.arrays import Box, Photo
from mirnet_core.imaging.io import encode_mask
from mirnet_core.imaging.sheets import contact_sheet, overlay, save_picture, thumbnail
from mirnet_core.progress import map_threaded, progress
from mirnet_core.segmentation.drafts import Drafts, Verdict

if TYPE_CHECKING:
    from mirnet_core.segmentation.automask import Draft

CANDIDATES = 8  # photos that are glanced at for each one that is drafted
SHOWN, COLUMNS = 24, 6


def varied_rows(pack: PhotoPack, count: int, seed: int) -> list[int]:
    """Up to `count` photos with no given mask, spread by k-means++ over their colours and framings."""
    turns: dict[int, tuple[bool, int]] = {}
    taken: Counter[str] = Counter()
    for row in np.random.default_rng(seed).permutation(len(pack)).tolist():
        entry = pack.entries[row]
        if not entry.has_mask:
            taken[entry.source] += 1
            turns[row] = entry.box is None, taken[entry.source]
    # The sources take turns, so that a small one is not drowned. Photos with a box go first.
    rows = sorted(turns, key=turns.__getitem__)[: CANDIDATES * count]
    if len(rows) <= count:
        return sorted(rows)

    from sklearn.cluster import kmeans_plusplus  # slow to import

    glances = np.stack(list(map_threaded(lambda index: _glance(pack.photo(rows[index])), len(rows), "choosing")))
    return sorted({rows[index] for index in kmeans_plusplus(glances, count, random_state=seed)[1]})


def _glance(photo: Photo) -> np.ndarray:
    return cv2.cvtColor(cv2.resize(photo, (8, 8), interpolation=cv2.INTER_AREA), cv2.COLOR_RGB2Lab).ravel() / 255


def draft_rows(
    pack: PhotoPack, rows: Sequence[int], draft: Callable[[Photo, Box | None], "Draft"], scratch: Path
) -> None:
    """Save each row's draft in `scratch` as soon as it is made, skipping those that a killed run has left there."""
    waiting = [row for row in rows if not (scratch / f"{row}.json").exists()]
    if len(waiting) < len(rows):
        print(f"automask: resuming after {len(rows) - len(waiting)} of {len(rows)} photos.")
    for row in progress(waiting, "drafting masks"):
        photo, box = pack.photo(row), pack.entries[row].box
        made = draft(photo, Box.from_fractions(box, photo.shape[:2]) if box else None)
        write_all({scratch / f"{row}.png": encode_mask(made.mask)})
        write_json(scratch / f"{row}.json", asdict(Verdict(row, round(made.agreement, 4), made.fault)))


def write_summary(folder: Path, pack: PhotoPack, drafts: Drafts) -> None:
    """Every draft's verdict, and contact sheets of the kept and the rejected ones that agree least."""
    listed = []
    for verdict in drafts.verdicts:
        entry = pack.entries[verdict.row]
        photo = {"source": entry.source, "photo": entry.name, "from_box": entry.box is not None}
        listed.append(photo | {"agreement": verdict.agreement, "fault": verdict.fault})
    write_json(folder / "drafts.json", listed)
    ranked = sorted(drafts.verdicts, key=lambda verdict: verdict.agreement)
    for name, rejected in (("kept", False), ("rejected", True)):
        if shown := [verdict for verdict in ranked if bool(verdict.fault) == rejected][:SHOWN]:
            tiles = [thumbnail(overlay(pack.photo(verdict.row), drafts[verdict.row])) for verdict in shown]
            captions = [
                f"{'synthetic ' * pack.entries[verdict.row].synthetic}{pack.entries[verdict.row].name} {verdict.fault}"
                for verdict in shown
            ]
            save_picture(folder / f"{name}.jpg", contact_sheet(tiles, captions, COLUMNS))
