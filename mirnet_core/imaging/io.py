"""Finding photos, reading them as upright 8-bit sRGB for ingest and prediction alike, and storing masks as PNG."""

import os
import struct
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

import cv2
import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError
from PIL.PngImagePlugin import ChunkStream
from pillow_heif import HeifImageFile, is_supported

from mirnet_core.errors import MirnetError
from mirnet_core.imaging.arrays import Mask, Photo
from mirnet_core.imaging.colour_profiles import UnusablePixels, declared_space, to_srgb
from mirnet_core.progress import warn

PHOTO_SUFFIXES = frozenset({".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".tif", ".tiff", ".webp", ".heic", ".heif"})
# Images that are not read. A camera's raw file may open as a TIFF, but gives only its thumbnail.
OTHER_IMAGE_SUFFIXES = frozenset(
    {".gif", ".avif", ".jxl", ".jp2", ".mpo", ".psd", ".ppm", ".pgm", ".dcm"}
    | {".dng", ".cr2", ".cr3", ".nef", ".arw", ".orf", ".raf", ".rw2"}
)
MAX_PIXELS = 120_000_000
_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP")
_TRANSPOSES = {  # by EXIF orientation
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_JUNK = ("__macosx", "@eadir", "$recycle.bin", "system volume information", "thumbs.db", "desktop.ini")


class UnreadablePhoto(MirnetError):
    """A file that gives no photo, with the `reason` apart from its name."""

    def __init__(self, origin: object, reason: str) -> None:
        super().__init__(f"{origin}: unreadable. {reason}")
        self.reason = reason


def read_photo(path: Path, max_side: int) -> Photo:
    """The photo upright, in sRGB, and no longer than `max_side`."""
    return read_photo_and_size(path, max_side)[0]


def read_photo_and_size(path: Path, max_side: int) -> tuple[Photo, tuple[int, int]]:
    """The photo as `read_photo` gives it, and the width and height that it had before it was shrunk."""
    with open_image(path) as image:
        size = _upright_size(image)
        image.draft(None, _bounded_size(image.size, max_side))  # a JPEG can decode at 1/2, 1/4 or 1/8 of its size
        space = declared_space(image)
        return to_srgb(turned_upright(image), space, _bounded_size(size, max_side)), size


def read_image(image: Image.Image, max_side: int) -> Photo:
    """As `read_photo`, for a PIL image, which is left as it is."""
    try:
        space = declared_space(image)  # before it is copied, since a copy of a TIFF has no EXIF
        if image.format == "PNG" and (file := Path(getattr(image, "filename", ""))).is_file():
            with open_image(file) as stored:  # Pillow has skipped its cICP chunk
                space = declared_space(stored)
        upright = turned_upright(image)
        return to_srgb(upright, space, _bounded_size(upright.size, max_side))
    except (OSError, UnusablePixels) as error:  # a PIL image decodes only when it is used
        raise UnreadablePhoto("The photo", str(error)) from error


def decode_photo(data: bytes) -> Photo:
    """The photo that a pack stores as `data`, upright and in sRGB."""
    with open_image(BytesIO(data)) as image:
        space = declared_space(image)
        return to_srgb(turned_upright(image), space)


@contextmanager
def open_image(file: Path | BytesIO) -> Iterator[Image.Image]:
    """Open an image. Whatever fails while it is decoded becomes an `UnreadablePhoto`."""
    origin = file if isinstance(file, Path) else "The photo"
    try:
        with _open(file) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            if _is_other_format(file) and image.format in ("TIFF", "HEIF"):
                raise UnidentifiedImageError
            yield image
    except MirnetError:
        raise
    except Exception as error:  # each decoder has errors of its own
        raise UnreadablePhoto(origin, _reason(file, error)) from error


def turned_upright(image: Image.Image) -> Image.Image:
    """The image as a viewer shows it. Pillow's `exif_transpose` fails if any other tag has an unusual type."""
    image.load()  # a TIFF turns itself as it loads
    code = _orientation(image)
    return image.transpose(_TRANSPOSES[code]) if code in _TRANSPOSES else image


def upright_size(path: Path) -> tuple[int, int]:
    """Width and height as a viewer shows the photo."""
    with open_image(path) as image:
        return _upright_size(image)


def orientation(path: Path) -> int:
    """The EXIF code, 1 to 8, for how the stored pixels must be turned."""
    with open_image(path) as image:
        return _orientation(image)


def further_frames(path: Path) -> str:
    """A warning if the file holds several pictures. Those that a phone adds to a JPEG are previews and depth maps."""
    if path.suffix.lower() in (".jpg", ".jpeg", ".jfif"):
        return ""
    with suppress(UnreadablePhoto), open_image(path) as image:
        if image.format != "MPO" and (count := getattr(image, "n_frames", 1)) > 1:
            return f"holds {count:,} frames, of which only the first is read. Save each as a file of its own."
    return ""


def bounded(photo: Photo, max_side: int) -> Photo:
    """The photo, shrunk if it is longer than `max_side`."""
    size = photo.shape[1], photo.shape[0]
    if max(size) <= max_side:
        return photo
    return np.asarray(cv2.resize(photo, _bounded_size(size, max_side), interpolation=cv2.INTER_AREA))


def encode_mask(mask: Mask) -> bytes:
    """The mask as a 1-bit PNG, the form in which the pipeline stores it."""
    return cv2.imencode(".png", mask.astype(np.uint8) * 255, [cv2.IMWRITE_PNG_BILEVEL, 1])[1].tobytes()


def decode_mask(data: bytes) -> Mask:
    return np.asarray(cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_GRAYSCALE)) > 0


def find_photos(folder: Path) -> list[Path]:
    return find_files(folder, PHOTO_SUFFIXES)


def find_files(folder: Path, suffixes: Collection[str] | None = None) -> list[Path]:
    """Files at any depth, sorted, without hidden ones and what file managers and Office leave behind."""

    def skip(error: OSError) -> None:
        if not isinstance(error, FileNotFoundError):
            _warn_once(f"{error.filename}: {unreadable_folder(error)}.")

    found = []
    for parent, folders, names in os.walk(folder, onerror=skip, followlinks=True):
        here = Path(parent)
        folders[:] = [name for name in folders if not is_junk(name) and not _leads_back(here / name)]
        found += [here / name for name in names if not is_junk(name)]
    return sorted((path for path in found if suffixes is None or path.suffix.lower() in suffixes), key=Path.as_posix)


def unreadable_folder(error: OSError) -> str:
    return f"this folder cannot be read ({error.strerror}), so any photos in it are left out"


def is_junk(name: str) -> bool:
    return name.startswith((".", "~$")) or name.casefold() in _JUNK


def _open(file: Path | BytesIO) -> Image.Image:
    """HEIC is opened without registering its plugin, which would change Pillow for the whole program."""
    with _stream(file) as stream:
        if is_supported(stream):
            return HeifImageFile(file)
        image = Image.open(file, formats=_FORMATS)
        if image.format == "PNG":
            image.info["cicp"] = _cicp(stream)
    try:
        Image.Exif().load(image.info.get("exif", b""))
    except (SyntaxError, struct.error):  # viewers show such a photo as it is stored
        del image.info["exif"]
    return image


def _cicp(png: BinaryIO) -> bytes:
    """The four numbers that name a PNG's colour space, if it has them. Pillow's reader skips their chunk."""
    png.seek(8)  # the signature
    while True:
        name, start, length = ChunkStream(png).read()
        if name in (b"cICP", b"IDAT", b"IEND"):
            return png.read(4) if name == b"cICP" else b""
        png.seek(start + length + 4)


def _stream(file: Path | BytesIO) -> BinaryIO:
    return file.open("rb") if isinstance(file, Path) else BytesIO(file.getvalue())


@cache
def _warn_once(message: str) -> None:
    """Reading a dataset walks its folder several times."""
    warn(message)


def _is_other_format(file: Path | BytesIO) -> bool:
    return isinstance(file, Path) and file.suffix.lower() in OTHER_IMAGE_SUFFIXES


def _bounded_size(size: tuple[int, int], max_side: int) -> tuple[int, int]:
    scale = min(1.0, max_side / max(size))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def _leads_back(folder: Path) -> bool:
    is_link = os.path.islink(folder)  # noqa: PTH114 (pathlib raises where the folder around it is closed to us)
    return is_link and any(parent.resolve().is_relative_to(folder.resolve()) for parent in folder.parents)


def _reason(file: Path | BytesIO, error: Exception) -> str:
    if isinstance(error, Image.DecompressionBombError):
        limit = min(MAX_PIXELS, 2 * (Image.MAX_IMAGE_PIXELS or MAX_PIXELS))  # a calling program may lower Pillow's
        return f"It is over the limit of {limit // 10**6} megapixels. Save a smaller copy."
    if isinstance(error, UnusablePixels):
        return str(error)
    if isinstance(error, FileNotFoundError) and isinstance(file, Path) and file.is_symlink():
        return f"It is a link to {file.readlink()}, which does not exist."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}."
    if not isinstance(error, UnidentifiedImageError | SyntaxError):
        return f"It is truncated or damaged ({str(error).strip()}). Copy it again from the original."
    if _is_other_format(file):
        return "This format is not read. Save it as JPEG or PNG."
    with _stream(file) as stream:
        start = stream.read(64)
    if start.startswith(b"version https://git-lfs"):
        return "It is a Git LFS pointer. Fetch the real file with `git lfs pull`."
    if not start:
        return "The file is empty. Copy it again from the original."
    return "It is truncated, or not a JPEG, PNG, BMP, TIFF, WebP or HEIC image."


def _orientation(image: Image.Image) -> int:
    code = image.getexif().get(ExifTags.Base.Orientation, 1)
    return int(code) if code in range(1, 9) else 1


def _upright_size(image: Image.Image) -> tuple[int, int]:
    sideways = _orientation(image) >= 5 and image.format != "TIFF"  # Pillow reports a TIFF's size already turned
    return (image.height, image.width) if sideways else image.size
