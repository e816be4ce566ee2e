"""One photo and its mask, in the form that a pack stores."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from mirnet_core.datasets.duplicates import signature
from mirnet_core.datasets.layout import Layout
from mirnet_core.datasets.listing import PhotoFile, printable
from mirnet_core.datasets.mask_files import BadMask, read_mask
from mirnet_core.datasets.problems import Problem
from mirnet_core.imaging.mask_codec import encode_mask
from mirnet_core.imaging.reading import UnreadablePhoto, orientation, read_photo, upright_size


@dataclass(frozen=True)
class WorkingCopy:
    photo: bytes
    mask: bytes | None
    digest: str  # of the pixels
    signature: np.ndarray


def working_copy(
    file: PhotoFile, folder: Path, layout: Layout, max_side: int
) -> tuple[WorkingCopy | None, list[Problem]]:
    """None for an unreadable photo. A bad mask is left out, and its photo kept."""
    try:
        photo, size = read_photo(file.path, max_side), upright_size(file.path)
    except UnreadablePhoto as error:
        return None, [Problem("unreadable", f"{file.name}: unreadable. {error.reason}")]
    if max(size) <= max_side:
        encoded = file.path.read_bytes()
    else:
        encoded = cv2.imencode(".png", cv2.cvtColor(photo, cv2.COLOR_RGB2BGR))[1].tobytes()
    digest = hashlib.sha256(f"{photo.shape}".encode() + photo.tobytes()).hexdigest()[:32]

    encoded_mask, problems = None, []
    if file.mask:
        where, turn = printable(file.mask.relative_to(folder).as_posix()), orientation(file.path)
        try:
            mask = read_mask(file.mask, size, turn, stored=layout.mask_orientation == "stored")
            if max(size) > max_side:
                mask = cv2.resize(mask.astype(np.uint8) * 255, photo.shape[1::-1], interpolation=cv2.INTER_AREA) > 127
            encoded_mask = encode_mask(mask)
        except BadMask as error:
            problems.append(Problem(error.kind, f"{where}: {error.reason}"))
        if encoded_mask and turn > 1 and not layout.mask_orientation and (turn < 5 or size[0] == size[1]):
            message = (
                f"{where}: its photo is turned by EXIF, and the mask is taken as drawn on the upright photo. "
                "Say mask_orientation: upright or stored in the layout."
            )
            problems.append(Problem("mask_orientation", message))
    return WorkingCopy(encoded, encoded_mask, digest, signature(photo)), problems
