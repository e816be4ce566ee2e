"""Pictures written for each photo, under the photo's own stem."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from mirnet_core.errors import MirnetError
from mirnet_core.files import replacing
from mirnet_core.imaging.arrays import Mask
from mirnet_core.imaging.mask_codec import encode_mask
from mirnet_core.imaging.reading import upright_size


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
