"""Pictures written for each photo, under the photo's own stem."""

import re
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from mirnet_core.errors import MirnetError
from mirnet_core.files import replacing
from mirnet_core.imaging.arrays import Mask
from mirnet_core.imaging.mask_codec import encode_mask
from mirnet_core.imaging.reading import upright_size
from mirnet_core.imaging.sheets import contact_sheet, heat_overlay, save_picture
from mirnet_core.inference.prediction import Prediction


def check_outputs(photos: Sequence[Path], folder: Path, option: str) -> None:
    """Refuse, before any work is done, a folder in which one picture would replace another or a photo."""
    if folder.is_file():
        raise MirnetError(f"{option} {folder}: this is a file. Give a folder.")
    stems: dict[str, Path] = {}
    for photo in photos:
        if photo.parent.resolve() == folder.resolve():
            raise MirnetError(f"{option} {folder}: this folder holds the photo {photo.name}. Give another one.")
        other = stems.setdefault(photo.stem.casefold(), photo)  # Windows and macOS ignore case
        if other != photo:
            raise MirnetError(
                f"{option}: {other} and {photo} would both be written as {photo.stem}.png. Predict them separately."
            )


def save_mask(mask: Mask, photo: Path, folder: Path) -> None:
    """Write the mask at the upright photo's own size."""
    full = cv2.resize(mask.astype(np.uint8) * 255, upright_size(photo), interpolation=cv2.INTER_LINEAR) > 127
    with replacing(folder / f"{photo.stem}.png") as partial:
        partial.write_bytes(encode_mask(full))


def save_evidence(result: Prediction, photo: Path, folder: Path) -> None:
    """Write STEM.png with every label's map, and each map alone in the folder STEM."""
    assert result.crop is not None
    tiles, captions = [result.crop], ["For research. Not a diagnosis."]
    for number, (label, heat) in enumerate(result.evidence.items(), 1):
        tiles.append(heat_overlay(result.crop, heat))
        captions.append(
            f"{number} {label}: {'YES' if result.labels[label] else 'no'} {result.probabilities[label]:.2f}"
        )
        name = re.sub(r"[^\w.-]", "_", label)
        save_picture(folder / photo.stem / f"{number:02}_{name}.png", tiles[-1])
    save_picture(folder / f"{photo.stem}.png", contact_sheet(tiles, captions, columns=6))
