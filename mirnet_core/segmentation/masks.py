"""Which mask each fit photo gets, and the export of the least certain for correction in ITK-SNAP or LabelMe."""

import csv
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import cv2
import numpy as np

from mirnet_core.datasets.pack import MaskPack, PhotoPack
from mirnet_core.errors import MirnetError
from mirnet_core.evaluation.segmentation import dice
from mirnet_core.files import write_all, write_json
from mirnet_core.imaging.arrays import Mask
from mirnet_core.imaging.sheets import contact_sheet, overlay, save_picture
from mirnet_core.progress import warn
from mirnet_core.segmentation.manual import MANUAL_MASKS, ManualMasks
from mirnet_core.segmentation.segmenter import Segmenter, WholePhotos

COLUMNS = 6
OUTLINE_TOLERANCE = 0.002  # of the outline's length: few enough corners to drag by hand


@dataclass(frozen=True)
class Choice:
    """Where a fit photo's mask came from."""

    row: int
    origin: Literal["manual", "segmenter", "whole_photo", "given", "none"]
    certainty: float | None = None  # the segmenter's
    dice_with_given: float | None = None
    turns: int = 0  # the quarter turns that set the tongue upright


def choose_mask(pack: PhotoPack, row: int, manual: ManualMasks, segmenter: Segmenter) -> tuple[Mask, Choice]:
    """A manual mask wins. The segmenter's beats a given one, so that training sees what prediction will."""
    photo = pack.photo(row)
    result = segmenter.segment_one(photo)
    corrected, given = manual.mask(row, photo), pack.mask(row)
    if corrected is not None and not isinstance(segmenter, WholePhotos):
        return corrected, Choice(row, "manual", turns=result.turns)
    if result.found:
        agreement = None if given is None else dice(given, result.mask)
        choice = Choice(row, "segmenter", result.certainty, agreement, result.turns)
        return result.mask, choice if segmenter.outlines(photo) else replace(choice, origin="whole_photo")
    if given is not None:
        return given, Choice(row, "given", result.certainty)
    return result.mask, Choice(row, "none", result.certainty)


def check_choices(choices: list[Choice], target: str | None) -> None:
    """Stop if most photos have no mask, and warn of refusals, which will recur in prediction."""
    missing, given = (sum(choice.origin == origin for choice in choices) for origin in ("none", "given"))
    if missing > len(choices) / 2:
        raise MirnetError(
            f"The segmenter found no {target} in {missing} of {len(choices)} photos. Outline some of them "
            "with `mirnet review`, raise segmenter.steps, or lower segmenter.min_certainty."
        )
    if missing or given:
        warn(
            f"the segmenter found no {target} in {missing + given} of {len(choices)} photos: {given} keep their given "
            f"mask and {missing} are left out. See metrics/mask_review/."
        )
    if turned := sum(choice.turns > 0 for choice in choices):
        print(f"{turned} of {len(choices)} photos lie sideways or upside down. Their crops are turned upright.")


def write_review(
    folder: Path, pack: PhotoPack, masks: MaskPack, manual: ManualMasks, choices: list[Choice], count: int
) -> None:
    """List every photo, least certain first, and export the first `count` that nobody has corrected."""
    ranked = sorted(choices, key=lambda choice: 2 if choice.certainty is None else choice.certainty)
    with (folder / "masks.csv").open("w", newline="", encoding="utf-8-sig") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["save_as", "mask_from", "certainty", "dice_with_given"])
        for choice in ranked:
            figures = ("" if value is None else f"{value:.3f}" for value in (choice.certainty, choice.dice_with_given))
            # The leading folder also keeps a spreadsheet from taking a name for a formula.
            writer.writerow([f"{MANUAL_MASKS}/{manual.name_for(choice.row)}.png", choice.origin, *figures])

    tiles, captions = [], []
    for choice in [choice for choice in ranked if choice.origin != "manual"][:count]:
        photo, mask, name = pack.photo(choice.row), masks[choice.row], manual.name_for(choice.row)
        save_picture(folder / "photos" / f"{name}.png", photo)
        write_json(folder / "photos" / f"{name}.json", _labelme(mask, f"{Path(name).name}.png"))
        as_label_1 = cv2.imencode(".png", mask.astype(np.uint8))[1].tobytes()  # as ITK-SNAP expects a segmentation
        write_all({folder / "masks" / f"{name}.png": as_label_1})
        tiles.append(overlay(photo, mask))
        synthetic = "synthetic " if pack.entries[choice.row].synthetic else ""
        captions.append(f"{synthetic}{name} {choice.certainty:.2f}")
    save_picture(folder / "least_certain.jpg", contact_sheet(tiles, captions, COLUMNS))


def _labelme(mask: Mask, photo_name: str) -> dict[str, object]:
    outlines, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    polygons = [cv2.approxPolyDP(line, OUTLINE_TOLERANCE * cv2.arcLength(line, True), True) for line in outlines]
    shapes: list[dict[str, object]] = [
        {"label": "outline", "points": polygon[:, 0], "group_id": None, "shape_type": "polygon", "flags": {}}
        for polygon in polygons
        if len(polygon) >= 3
    ]
    return {
        "version": "5.0.1",
        "flags": {},
        "shapes": shapes,
        "imagePath": photo_name,
        "imageData": None,
        "imageHeight": mask.shape[0],
        "imageWidth": mask.shape[1],
    }
