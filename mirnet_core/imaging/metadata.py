"""Removing a photo's metadata, such as its GPS position, without decoding its pixels.

Image libraries can only save a photo anew, which would change a JPEG's or a HEIC's pixels, and cut 16 bits to 8.
"""

import re
import struct
import zlib
from contextlib import suppress
from io import BytesIO
from itertools import accumulate

from PIL import ExifTags, Image
from pillow_heif import open_heif

from mirnet_core.imaging.io import UnreadablePhoto, open_image, turned_upright

EXIF = b"Exif\0\0"
UNREADABLE_START = 48  # bytes, which are enough to say why a file cannot be read

_JPEG_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd8\xff]")  # of a segment, or the end of the image
_JPEG_KEPT = {0xE0: b"JFIF\0", 0xE2: b"ICC_PROFILE\0", 0xEE: b"Adobe"}  # of the segments for applications
_PNG_KEPT = b"IHDR PLTE IDAT IEND tRNS iCCP sRGB gAMA cHRM cICP sBIT pHYs".split()
_WEBP_KEPT = b"VP8X", b"VP8 ", b"VP8L", b"ALPH", b"ICCP", b"ANIM", b"ANMF"
# The tags that say how to decode the pixels, and the colour profile.
_TIFF_KEPT = {256, 257, 258, 259, 262, 266, 277, 278, 284, 292, 293, 317, 320, 322, 323, 338, 339, 347}
_TIFF_KEPT |= {529, 530, 531, 532, 34675}


def without_metadata(data: bytes) -> bytes:
    """The same pixels, orientation and colour space, and nothing else. Of an unreadable file, only its start."""
    # `open_image` turns any failure within its block into an `UnreadablePhoto`.
    with suppress(UnreadablePhoto), open_image(BytesIO(data)) as image:
        return _cut_out(data, image)
    with suppress(UnreadablePhoto), open_image(BytesIO(data)) as image:
        return _saved_anew(image)
    return data[:UNREADABLE_START]


def _cut_out(data: bytes, image: Image.Image) -> bytes:
    match image.format:
        case "JPEG" | "MPO":
            return _jpeg(data, _needed_exif(image))
        case "PNG":
            has_exif = any(word in data for word in (b"eXIf", b"exif", b"XML:com.adobe.xmp"))
            return _png(data, _needed_exif(image) if has_exif else Image.Exif())  # it costs a PNG's decoding
        case "WEBP":
            return _webp(data, _needed_exif(image))
        case "TIFF":
            return _tiff(data, image)
        case "HEIF":
            return _heif(data, image)
    return data  # a BMP has no metadata


def _saved_anew(image: Image.Image) -> bytes:
    """A lossless file of the upright pixels, for a photo that can be read although its parts are in disorder."""
    file = BytesIO()
    turned_upright(image).copy().save(file, "TIFF", compression="tiff_adobe_deflate")
    return _tiff(file.getvalue(), Image.open(file))


def _needed_exif(image: Image.Image) -> Image.Exif:
    """The orientation, and the two tags by which a camera declares Adobe RGB."""
    own, needed = image.getexif(), Image.Exif()
    if own.get(ExifTags.Base.Orientation) in range(2, 9):
        needed[ExifTags.Base.Orientation] = int(own[ExifTags.Base.Orientation])
    with suppress(KeyError, OSError, SyntaxError, TypeError, ValueError, struct.error):  # missing or damaged tags
        space = own.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.ColorSpace]
        if space == 2:
            needed[ExifTags.IFD.Exif] = {ExifTags.Base.ColorSpace: space}
        elif space == 0xFFFF and own.get_ifd(ExifTags.IFD.Interop)[ExifTags.Interop.InteropIndex] == "R03":
            interop = {ExifTags.Interop.InteropIndex: "R03"}
            needed[ExifTags.IFD.Exif] = {ExifTags.Base.ColorSpace: space, ExifTags.IFD.Interop: interop}
    return needed


def _jpeg(data: bytes, exif: Image.Exif) -> bytes:
    """What follows the image goes too: phones put previews and videos there, with positions of their own."""
    parts: list[bytes] = []
    start = 2
    while marker := _JPEG_MARKER.search(data, start):
        kind = marker[0][1]
        if parts and parts[-1][1] == 0xDA:  # the compressed pixels of a scan
            parts[-1] += data[start : marker.start()]
        if kind == 0xD9:
            parts.append(marker[0])
            break
        start = marker.end() + int.from_bytes(data[marker.end() : marker.end() + 2])
        segment = data[marker.start() : start]
        is_metadata = kind == 0xFE or 0xE0 <= kind <= 0xEF
        if not is_metadata or (kind in _JPEG_KEPT and segment[4:].startswith(_JPEG_KEPT[kind])):
            parts.append(segment)
    else:
        parts.append(data[start:])  # a truncated file stays so
    if exif:
        payload, after_jfif = exif.tobytes(), parts[0][1] == 0xE0
        parts.insert(after_jfif, b"\xff\xe1" + (len(payload) + 2).to_bytes(2) + payload)
    return data[:2] + b"".join(parts)


def _png(data: bytes, exif: Image.Exif) -> bytes:
    chunks, start, kind = [], 8, b""
    while start < len(data) and kind != b"IEND":
        end, kind = start + 12 + int.from_bytes(data[start : start + 4]), data[start + 4 : start + 8]
        if kind in _PNG_KEPT:
            chunks.append(data[start:end])
        start = end
    if exif:
        body = b"eXIf" + exif.tobytes().removeprefix(EXIF)
        chunks.insert(1, (len(body) - 4).to_bytes(4) + body + zlib.crc32(body).to_bytes(4))
    return data[:8] + b"".join(chunks)


def _webp(data: bytes, exif: Image.Exif) -> bytes:
    body, start = bytearray(), 12
    while start < len(data):
        size = int.from_bytes(data[start + 4 : start + 8], "little")
        end = start + 8 + size + size % 2
        if data[start : start + 4] in _WEBP_KEPT:
            body += data[start:end]
        start = end
    if body.startswith(b"VP8X"):
        body[8] = body[8] & ~0b1100 | 0b1000 * bool(exif)  # the flags that announce EXIF and XMP
    if exif:
        payload = exif.tobytes().removeprefix(EXIF)
        body += b"EXIF" + len(payload).to_bytes(4, "little") + payload + bytes(len(payload) % 2)
    return b"RIFF" + (len(body) + 4).to_bytes(4, "little") + b"WEBP" + body


def _tiff(data: bytes, image: Image.Image) -> bytes:
    """A new file of the first page's strips or tiles, as they are."""
    tags, own = _needed_exif(image), image.getexif()
    tags.endian = "<" if data.startswith(b"II") else ">"
    tags.update({tag: own[tag] for tag in sorted(_TIFF_KEPT) if tag in own})
    is_tiled = ExifTags.Base.TileOffsets in own
    offsets, counts = (324, 325) if is_tiled else (273, 279)
    starts, lengths = (image.tag_v2[tag] for tag in (offsets, counts))  # type: ignore[attr-defined]
    tags[counts], tags[offsets] = lengths, (0,) * len(lengths)
    first = len(tags.tobytes().removeprefix(EXIF)) if is_tiled else 0  # Pillow adds that to a strip's offset itself
    tags[offsets] = tuple(accumulate(lengths[:-1], initial=first))
    blocks = (data[start : start + length] for start, length in zip(starts, lengths, strict=True))
    shorter = tags.tobytes().removeprefix(EXIF) + b"".join(blocks)
    if Image.open(BytesIO(shorter)).tobytes() != image.tobytes():
        raise ValueError("its pixels depend on a further tag")
    return shorter


def _heif(data: bytes, image: Image.Image) -> bytes:
    """Each block of metadata is overwritten where it lies, since the file finds its parts by their offsets."""
    needed = _needed_exif(image).tobytes().removeprefix(EXIF)
    for picture in open_heif(BytesIO(data)):
        info = picture.info
        if exif := (info.get("exif") or b"").removeprefix(EXIF):
            data = data.replace(exif, needed.ljust(len(exif), b"\0")[: len(exif)])
        for block in filter(None, [info.get("xmp"), *(each["data"] for each in info.get("metadata", ()))]):
            data = data.replace(block, b" " * len(block))
    return data
