"""Masks that the user has corrected. Each is named after its photo, and tied to that photo's pixels."""

import binascii
import os
import re
from base64 import b64decode, b64encode
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from hashlib import sha256
from io import BytesIO
from pathlib import Path, PurePosixPath
from unicodedata import normalize

import cv2
import numpy as np
from PIL import ExifTags

from mirnet_core.datasets.mask_files import MASK_SUFFIXES, BadMask, read_mask
from mirnet_core.datasets.pack import Entry, PhotoPack
from mirnet_core.datasets.shapes import same_shape
from mirnet_core.errors import MirnetError, first_few
from mirnet_core.files import read_json, write_all, write_json
from mirnet_core.imaging.arrays import Mask, Photo
from mirnet_core.imaging.io import MAX_PIXELS, PHOTO_SUFFIXES, UnreadablePhoto, find_files, open_image, upright_size
from mirnet_core.imaging.metadata import without_metadata
from mirnet_core.progress import warn

FIT_PHOTOS, MANUAL_MASKS = "data/fit/photos.zip", "data/manual_masks"  # in a study
NIFTI_SUFFIXES = (".nii", ".nii.gz")
OTHER_ITK_SUFFIXES = frozenset({".mha", ".mhd", ".nrrd", ".gipl", ".vtk", ".hdr"})
CAMERA_TAGS = {ExifTags.Base.GPSInfo, ExifTags.Base.Make, ExifTags.Base.Model}
EMBEDDED_PHOTO = re.compile(rb'"imageData"\s*:\s*"([^"]+)"')
TIES = "manual_masks.lock"
LEVEL_TOLERANCE = 4  # saving a photo again moves its mean colours by less, and moving its frame by 1% by more


class ManualMasks:
    """The files of a folder, matched to the rows of a pack by `SOURCE/NAME`, or by any unambiguous end of it."""

    def __init__(self, folder: Path, entries: Sequence[Entry]) -> None:
        self._entries = entries
        self._rows: dict[str, set[int]] = defaultdict(set)
        for row, entry in enumerate(entries):
            for name in _full_names(entry):
                parts = _key(name).split("/")
                for start in range(len(parts)):
                    self._rows["/".join(parts[start:])].add(row)
        self.files: dict[int, Path] = {}
        self.unmatched: list[Path] = []
        self._other_formats: list[Path] = []
        for path in find_files(folder):
            if path.suffix.lower() in {*MASK_SUFFIXES, *OTHER_ITK_SUFFIXES, ".nii", ".gz"}:
                self._match(path, path.relative_to(folder).as_posix())
            elif path.name != "README.md":
                self._other_formats.append(path)

    def name_for(self, row: int) -> str:
        """What to call this photo's mask, before its suffix. `a.jpg` keeps its own suffix if there is an `a.png`."""
        stem, whole = _full_names(self._entries[row])
        return stem if len(self._rows[_key(stem)]) == 1 else whole

    def mask(self, row: int, photo: Photo) -> Mask | None:
        """The manual mask at the photo's size, if there is one. An empty one says that there is no tongue."""
        return read_manual_mask(self.files[row], photo) if row in self.files else None

    def warn_of_unmatched(self) -> None:
        for path in self.unmatched:
            warn(f"{path} is not used: no photo outside the test set has this name.")
        if self._other_formats:
            warn(f"{first_few(self._other_formats)}: not used, since this format is not read. Save a mask as PNG.")

    def _match(self, path: Path, name: str) -> None:
        if path.suffix.lower() in OTHER_ITK_SUFFIXES:
            raise MirnetError(f"{path}: this format is not read. Save the segmentation as NIfTI (.nii.gz) or PNG.")
        rows = sorted(self._rows.get(_key(name).removesuffix(".gz").rpartition(".")[0], ()))
        if len(rows) > 1:
            names = " or ".join(self.name_for(row) for row in rows[:3])
            raise MirnetError(f"{path}: several photos have this name. Name it {names}, followed by its suffix.")
        if not rows:
            self.unmatched.append(path)
        elif (first := self.files.setdefault(rows[0], path)) != path:
            raise MirnetError(f"{first} and {path} are masks of the same photo. Keep one.")


class Ties:
    """Which photo each manual mask was drawn on, so that no mask outlives a retake under the same name.

    The study keeps this in git. It maps a digest of the photo's name and the mask's file to the photo's mean colours
    in an 8 × 8 grid, which stay the same when its metadata or working size changes.
    """

    def __init__(self, root: Path) -> None:
        self._path = root / TIES

    def tie(self, name: str, content: bytes, colours: str) -> None:
        """Record that a mask with this `name_for` and this content was drawn on a photo with these `mean_colours`."""
        self._write(self._read() | {_tie_key(name, content): colours})

    def drawn_on(self, name: str, content: bytes) -> str | None:
        return self._read().get(_tie_key(name, content))

    @staticmethod
    def fits(colours: str, photo: Photo) -> bool:
        """Whether the photo is still the one that had these `mean_colours`."""
        levels = zip(b64decode(colours), b64decode(mean_colours(photo)), strict=True)
        return all(abs(then - now) <= LEVEL_TOLERANCE for then, now in levels)

    def outdated(self, pack: PhotoPack, manual: ManualMasks) -> list[int]:
        """The rows whose photo has changed under its mask. A mask that is new is tied to its photo as it is now."""
        ties, rows = self._read(), []
        known = len(ties)
        for row, path in sorted(manual.files.items()):
            photo, key = pack.photo(row), _tie_key(manual.name_for(row), path.read_bytes())
            if not self.fits(ties.setdefault(key, mean_colours(photo)), photo):
                rows.append(row)
        if len(ties) > known:
            self._write(ties)
        return rows

    def _read(self) -> dict[str, str]:
        return read_json(self._path) if self._path.exists() else {}

    def _write(self, ties: dict[str, str]) -> None:
        write_json(self._path, dict(sorted(ties.items())))


def tie_manual_masks(root: Path) -> None:
    """Tie a study's new masks to the photos that its pipeline has now. Call it before those photos can change.

    First they lose any camera's metadata, which `dvc push` would share.
    """
    write_all(_without_camera_metadata(root / MANUAL_MASKS))
    if (root / FIT_PHOTOS).is_file():
        pack = PhotoPack(root / FIT_PHOTOS)
        Ties(root).outdated(pack, ManualMasks(root / MANUAL_MASKS, pack.entries))


def checked_manual_masks(pack: PhotoPack) -> ManualMasks:
    """The manual masks for a stage. Stops if one holds a camera's metadata, or was drawn on an earlier photo."""
    if tagged := list(_without_camera_metadata(Path(MANUAL_MASKS))):
        raise MirnetError(
            f"{first_few(tagged)}: this holds a camera's metadata, such as a GPS position, which `dvc push` would "
            "share. Run `mirnet update`, which removes only that, and then `dvc repro`."
        )
    manual = ManualMasks(Path(MANUAL_MASKS), pack.entries)
    root = Path(os.environ.get("DVC_ROOT", "."))  # the study itself, also for an experiment in a temporary copy
    if rows := Ties(root).outdated(pack, manual):
        raise MirnetError(
            f"{first_few([manual.files[row] for row in rows])}: the photo has changed since this mask was drawn. "
            "Delete the mask or draw it again, or run `mirnet review`, which shows it first."
        )
    return manual


def _without_camera_metadata(folder: Path) -> dict[Path, bytes]:
    """The clean content of each file that has any: a mask painted over a photo, or the photo that LabelMe embeds."""
    cleaned = {}
    for path in find_files(folder, {*PHOTO_SUFFIXES, ".json"}):
        content = path.read_bytes()
        embedded = EMBEDDED_PHOTO.search(content) if path.suffix.lower() == ".json" else None
        with suppress(UnreadablePhoto, binascii.Error):  # it holds no picture
            picture = b64decode(embedded[1]) if embedded else content
            with open_image(BytesIO(picture)) as image:
                is_tagged = CAMERA_TAGS & image.getexif().keys() or b"exif:GPS" in picture  # the latter in XMP
            if is_tagged:
                clean = without_metadata(picture)
                cleaned[path] = content.replace(embedded[1], b64encode(clean)) if embedded else clean
    return cleaned


def _tie_key(name: str, content: bytes) -> str:
    return sha256(_key(name).encode(errors="surrogatepass") + content).hexdigest()[:32]


def mean_colours(photo: Photo) -> str:
    """The photo shrunk to 8 × 8 pixels, in base64."""
    return b64encode(cv2.resize(photo, (8, 8), interpolation=cv2.INTER_AREA).tobytes()).decode()


def read_manual_mask(path: Path, photo: Photo) -> Mask:
    """A mask drawn on the working copy, or on the original photo, which may be larger."""
    height, width = photo.shape[:2]
    try:
        mask = _read_nifti(path) if path.name.lower().endswith(NIFTI_SUFFIXES) else _read_flat(path, (width, height))
    except BadMask as error:
        if error.kind == "empty_mask":
            return np.zeros((height, width), bool)
        raise
    if not same_shape((mask.shape[1], mask.shape[0]), (width, height)):
        raise MirnetError(
            f"{path}: the mask is {mask.shape[1]} × {mask.shape[0]}, but its photo is {width} × {height}, which has "
            "other proportions. Draw it on the upright photo, uncropped."
        )
    return cv2.resize(mask.astype(np.uint8) * 255, (width, height), interpolation=cv2.INTER_AREA) > 127


def _read_flat(path: Path, photo_size: tuple[int, int]) -> Mask:
    match path.suffix.lower():
        case ".txt":
            size = photo_size
        case ".json":
            content = read_json(path)
            try:
                size = int(content["imageWidth"]), int(content["imageHeight"])
            except (LookupError, TypeError, ValueError):
                size = photo_size  # read_mask names what is missing
        case _:
            size = upright_size(path)
    return read_mask(path, size)


def _read_nifti(path: Path) -> Mask:
    import nibabel

    try:
        image = nibabel.Nifti1Image.from_filename(path)
        if len(image.shape) < 2 or max(image.shape[2:], default=1) > 1 or np.prod(image.shape) > MAX_PIXELS:
            raise ValueError(f"its shape, {image.shape}, is not that of one photo")
        # ITK stores x first, then y from the top, whatever orientation the header names.
        return np.asarray(image.dataobj).reshape(image.shape[:2]).T > 0
    except Exception as error:  # nibabel, gzip and zlib each raise their own types
        raise MirnetError(f"{path}: unreadable as a NIfTI segmentation ({error}). Save it again.") from error


def _full_names(entry: Entry) -> tuple[str, str]:
    path = PurePosixPath(entry.source, entry.name)
    return str(path.with_suffix("")), str(path)


def _key(name: str) -> str:
    """A name without what macOS and Windows change freely: its case, and how its accents are encoded."""
    return normalize("NFC", name).casefold()
