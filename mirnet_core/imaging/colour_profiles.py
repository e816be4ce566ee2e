"""Colour management: from any pixel format and declared colour space to 8-bit sRGB.

LittleCMS converts from an ICC profile. A space that a file only names, by the code points of ITU-T H.273 (HEIC's nclx,
PNG's cICP), by PNG's cHRM and gAMA, or in EXIF, takes a tone curve and a matrix.
"""

import struct
from dataclasses import dataclass
from functools import cache, lru_cache
from io import BytesIO
from itertools import product

import cv2
import numpy as np
from jaxtyping import Float
from PIL import ExifTags, Image, ImageCms

from mirnet_core.imaging.arrays import Photo

Chromaticities = tuple[float, ...]  # x and y of white, red, green and blue, as in PNG's cHRM

LEVELS = np.arange(256) / 255
_ICC_SPACES = {"RGB": "RGB", "L": "GRAY", "CMYK": "CMYK"}  # by Pillow's mode
_D65 = (0.3127, 0.3290)
_SRGB = (*_D65, 0.640, 0.330, 0.300, 0.600, 0.150, 0.060)
_ADOBE_RGB = (*_D65, 0.640, 0.330, 0.210, 0.710, 0.150, 0.060)
_ADOBE_GAMMA = 563 / 256
_UNSPECIFIED = (0, 2, 3)  # H.273's code for it, and the two reserved ones that encoders write in its place
_PRIMARIES: dict[int, Chromaticities] = {
    **dict.fromkeys((1, *_UNSPECIFIED), _SRGB),
    5: (*_D65, 0.640, 0.330, 0.290, 0.600, 0.150, 0.060),  # BT.601, 625 lines
    6: (*_D65, 0.630, 0.340, 0.310, 0.595, 0.155, 0.070),  # BT.601, 525 lines
    9: (*_D65, 0.708, 0.292, 0.170, 0.797, 0.131, 0.046),  # BT.2020
    12: (*_D65, 0.680, 0.320, 0.265, 0.690, 0.150, 0.060),  # Display P3
}


class UnusablePixels(ValueError):
    """The image decodes, but its numbers have no defined colour."""


@dataclass(frozen=True)
class NamedSpace:
    """An RGB colour space that a file declares without an ICC profile."""

    chromaticities: Chromaticities
    light: Float[np.ndarray, "256"]  # the linear value of each 8-bit level, white being 1

    def to_srgb(self, pixels: Photo) -> Photo:
        matrix = np.linalg.solve(_to_xyz(_SRGB), _to_xyz(self.chromaticities))
        matrix /= matrix.sum(1, keepdims=True)  # white stays white
        return transform_light(pixels, self.light.clip(0, 1), matrix)


def to_srgb(image: Image.Image, space: bytes | NamedSpace | None, size: tuple[int, int] | None = None) -> Photo:
    """Convert from a `declared_space`, shrinking to `size` first because converting costs time by the pixel."""
    image = _opaque_eight_bit(image)
    if size and size != image.size:
        pixels = cv2.resize(np.asarray(image), size, interpolation=cv2.INTER_AREA)
        image = Image.frombytes(image.mode, size, pixels.tobytes())
    if isinstance(space, bytes) and (transform := _icc_transform(space, image.mode)):
        image = transform.apply(image if image.mode == transform.input_mode else image.convert(transform.input_mode))
    pixels = np.array(image if image.mode == "RGB" else image.convert("RGB"))
    return space.to_srgb(pixels) if isinstance(space, NamedSpace) else pixels


def declared_space(image: Image.Image) -> bytes | NamedSpace | None:
    """The image's ICC profile or named colour space, or None to take it for sRGB.

    Of several declarations, the first in PNG's order of precedence counts, and EXIF comes last.
    """
    info = image.info
    if cicp := info.get("cicp"):
        return _h273_space(cicp[0], cicp[1], full_range=bool(cicp[3]))
    if info.get("icc_profile"):
        return bytes(info["icc_profile"])
    if image.mode == "CMYK" or "srgb" in info:
        return None
    if nclx := info.get("nclx_profile"):
        codes = nclx["color_primaries"], nclx["transfer_characteristics"]
        if any(code not in _UNSPECIFIED for code in codes):
            return _h273_space(*codes, full_range=True)  # libheif has expanded a narrow range already
    if space := _png_space(info.get("chromaticity"), info.get("gamma")):
        return space
    return NamedSpace(_ADOBE_RGB, LEVELS**_ADOBE_GAMMA) if _exif_says_adobe_rgb(image) else None


def to_linear(encoded: np.ndarray) -> np.ndarray:
    """From sRGB values to linear light, both from 0 to 1."""
    return np.where(encoded <= 0.04045, encoded / 12.92, ((np.maximum(encoded, 0) + 0.055) / 1.055) ** 2.4)


def to_encoded(linear: np.ndarray) -> np.ndarray:
    """The inverse of `to_linear`."""
    return np.where(linear <= 0.0031308, linear * 12.92, 1.055 * np.maximum(linear, 0) ** (1 / 2.4) - 0.055)


def transform_light(photo: Photo, light: Float[np.ndarray, "256"], matrix: np.ndarray) -> Photo:
    """Look up each level's linear `light`, apply a 3 × 3 or affine 3 × 4 matrix, and encode the result as sRGB."""
    levels = cv2.transform(cv2.LUT(photo, light.astype(np.float32)), 65535 * matrix)
    return _encoding()[levels.clip(0, 65535, out=levels).astype(np.uint16)]


@cache
def _encoding() -> np.ndarray:
    """The sRGB byte of each 16-bit level of linear light."""
    return np.rint(255 * to_encoded(np.arange(65536) / 65535)).astype(np.uint8)


def _opaque_eight_bit(image: Image.Image) -> Image.Image:
    if image.mode == "F":
        raise UnusablePixels("Its floating-point pixels have no fixed range. Save it with 8 or 16 bits.")
    if image.mode.startswith("I"):  # Pillow's own conversion clips at 255
        levels = np.asarray(image).clip(0, 65535)
        widened = levels.max() < 256  # 8-bit values in a wider file, which would otherwise turn black
        return Image.fromarray((levels if widened else levels >> 8).astype(np.uint8))
    if image.has_transparency_data:  # on black, like the background of a crop
        opaque = Image.alpha_composite(Image.new("RGBA", image.size, "black"), image.convert("RGBA"))
        return opaque.convert("L" if image.mode in ("L", "LA") else "RGB")
    return image if image.mode in _ICC_SPACES else image.convert("RGB")


@lru_cache(maxsize=16)
def _icc_transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None if the profile is sRGB already, or was left behind by a conversion to another colour space."""
    try:
        source = ImageCms.ImageCmsProfile(BytesIO(profile))
        space = source.profile.xcolor_space.strip()
        mode = "RGB" if (mode, space) == ("L", "RGB") else mode  # the curves of an RGB space hold for its greys
        if space != _ICC_SPACES[mode]:
            return None
        # Without its cache, a transform can be shared by threads.
        srgb, flags = ImageCms.createProfile("sRGB"), ImageCms.Flags.NOCACHE
        transform = ImageCms.buildTransform(source, srgb, mode, "RGB", flags=flags)
    except (OSError, ImageCms.PyCMSError) as error:
        raise UnusablePixels("Its colour profile is damaged. Save it again as sRGB.") from error
    return None if mode != "CMYK" and _only_rounds(transform) else transform


def _only_rounds(transform: ImageCms.ImageCmsTransform) -> bool:
    """Whether the source has sRGB's primaries and tone curves, whatever its name: no probe moves by over a level.

    The probes are every grey and a grid of colours. The grid keeps off the edge of the gamut, where the last digit
    of a primary is worth several levels.
    """
    colours = [*((level,) * 3 for level in range(256)), *product(range(32, 256, 32), repeat=3)]
    probes = Image.fromarray(np.array([colours], np.uint8)).convert(transform.input_mode)
    return bool(np.abs(np.asarray(transform.apply(probes), int) - np.asarray(probes.convert("RGB"))).max() <= 1)


def _exif_says_adobe_rgb(image: Image.Image) -> bool:
    """By the camera standard DCF (uncalibrated, with the index R03), or by the 2 that some cameras write instead."""
    try:
        exif = image.getexif()
        space = exif.get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.ColorSpace)
        if space == 0xFFFF:
            return bool(exif.get_ifd(ExifTags.IFD.Interop).get(ExifTags.Interop.InteropIndex) == "R03")
    except (KeyError, OSError, SyntaxError, TypeError, ValueError, struct.error):  # missing or damaged tags
        return False
    return bool(space == 2)


def _png_space(chromaticities: Chromaticities | None, gamma: float | None) -> NamedSpace | None:
    """From cHRM and gAMA, where sRGB's stand in for one that is missing. As in libpng, impossible ones are ignored."""
    if chromaticities:
        points = np.column_stack([np.reshape(chromaticities, (4, 2)), np.ones(4)])
        if points[0, 1] <= 0 or abs(np.linalg.det(points[1:])) < 1e-3:
            chromaticities = None
    if not chromaticities or np.allclose(chromaticities, _SRGB, atol=1e-3):
        if not gamma or abs(gamma - 1 / 2.2) < 0.005:  # what PNG's standard tells an encoder to write for sRGB
            return None
        chromaticities = _SRGB
    return NamedSpace(chromaticities, LEVELS ** (1 / gamma) if gamma else to_linear(LEVELS))


def _h273_space(primaries: int, transfer: int, full_range: bool) -> NamedSpace | None:
    if primaries not in _PRIMARIES or transfer not in _TRANSFERS or not full_range:
        raise UnusablePixels(
            f"Its colour space (H.273 primaries {primaries}, transfer {transfer}) is one for video. Save it as sRGB."
        )
    if (_PRIMARIES[primaries], _TRANSFERS[transfer]) == (_SRGB, to_linear):
        return None
    return NamedSpace(_PRIMARIES[primaries], _TRANSFERS[transfer](LEVELS))


def _to_xyz(chromaticities: Chromaticities) -> Float[np.ndarray, "3 3"]:
    xy = np.reshape(chromaticities, (4, 2))
    xyz = np.column_stack([xy, 1 - xy.sum(1)])
    white, primaries = xyz[0] / xyz[0, 1], xyz[1:].T
    return primaries * np.linalg.solve(primaries, white)


def _pq_light(signal: np.ndarray) -> np.ndarray:
    """BT.2100's perceptual quantiser, relative to BT.2408's reference white of 203 cd/m²."""
    power = signal ** (32 / 2523)
    return ((power - 107 / 128).clip(0) / (2413 / 128 - 2392 / 128 * power)) ** (8192 / 1305) * 10_000 / 203


def _hlg_light(signal: np.ndarray) -> np.ndarray:
    """The scene light of BT.2100's hybrid log-gamma, relative to BT.2408's reference white at a signal of 75%."""
    upper = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
    return np.where(signal <= 0.5, signal**2 / 3, upper) / 0.26496


# 1, 6, 14 and 15 name the video camera's curve of BT.709, which viewers of still photos show as sRGB's.
_TRANSFERS = {16: _pq_light, 18: _hlg_light, **dict.fromkeys((13, 1, 6, 14, 15, *_UNSPECIFIED), to_linear)}
