"""Declared colour spaces, against the matrices and curves that their standards publish."""

import struct

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageCms
from PIL.PngImagePlugin import PngInfo
from pillow_heif import from_pillow

from mirnet_core.imaging.io import UnreadablePhoto, decode_photo, open_image, read_image, read_photo

# From each space's linear light to sRGB's.
P3 = np.array([[1.2249, -0.2249, 0], [-0.0421, 1.0421, 0], [-0.0196, -0.0786, 1.0983]])
BT2020 = np.array([[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]])
ADOBE = np.array([[1.3984, -0.3984, 0], [0, 1, 0], [0, -0.0429, 1.0429]])
SAME = np.eye(3)
# The colorants of Apple's Display P3 profile, and of HP's sRGB profile.
P3_COLORANTS = (0.5151, 0.2412, -0.001), (0.292, 0.6922, 0.0419), (0.1571, 0.0666, 0.7841)
SRGB_COLORANTS = (0.43607, 0.22249, 0.01392), (0.38515, 0.71687, 0.09708), (0.14307, 0.06061, 0.7141)
XIAOMI = "sRGB EOTF with DCI-P3 Color Gamut"
SRGB_XY = 0.3127, 0.329, 0.64, 0.33, 0.3, 0.6, 0.15, 0.06
ADOBE_XY = 0.3127, 0.329, 0.64, 0.33, 0.21, 0.71, 0.15, 0.06

TONGUE = np.array([[[140, 105, 110], [130, 120, 100], [90, 70, 75], [128, 128, 128]]], np.uint8)
NOISE = np.random.default_rng(0).integers(256, size=(32, 32, 3), dtype=np.uint8)


def srgb_curve(signal):
    return np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)


def pq_curve(signal):
    """By interpolation in BT.2100's forward curve, with white at 203 cd/m²."""
    nits = np.geomspace(0.01, 1000, 2000)
    y = (nits / 10000) ** 0.1593017578125
    return np.interp(signal, ((0.8359375 + 18.8515625 * y) / (1 + 18.6875 * y)) ** 78.84375, nits) / 203


def hlg_curve(signal):
    """Likewise, with white at a signal of 75%, which is a scene light of 0.265."""
    light = np.linspace(0, 1, 5000)
    upper = 0.17883277 * np.log(np.maximum(12 * light - 0.28466892, 1e-9)) + 0.55991073
    return np.interp(signal, np.where(light <= 1 / 12, np.sqrt(3 * light), upper), light) / 0.265


def in_srgb(pixels, matrix, curve):
    linear = curve(np.asarray(pixels) / 255) @ matrix.T
    return np.interp(linear, srgb_curve(np.arange(256) / 255), np.arange(256))


def icc(name, colorants, curve=srgb_curve):
    """LittleCMS's sRGB profile with these tags replaced."""
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    table = np.round(curve(np.linspace(0, 1, 1024)) * 65535).astype(">u2").tobytes()
    tags = {b"desc": struct.pack(">4s4x2I4s2I", b"mluc", 1, 12, b"enUS", 2 * len(name), 28) + name.encode("utf-16-be")}
    for channel, xyz in zip((b"r", b"g", b"b"), colorants, strict=True):
        tags[channel + b"XYZ"] = struct.pack(">4s4x3i", b"XYZ ", *(round(value * 65536) for value in xyz))
        tags[channel + b"TRC"] = struct.pack(">4s4xI", b"curv", 1024) + table
    for tag, data in tags.items():
        struct.pack_into(">2I", profile, profile.index(tag, 128) + 4, len(profile), len(data))
        profile += data + bytes(-len(data) % 4)
    struct.pack_into(">I", profile, 0, len(profile))
    return {"icc_profile": bytes(profile)}


def nclx(primaries, transfer):
    return {"color_primaries": primaries, "transfer_characteristics": transfer, "matrix_coefficients": 6}


def exif(space, index=None):
    tags = Image.Exif()
    tags[ExifTags.Base.Orientation] = 2
    tags[ExifTags.IFD.Exif] = {ExifTags.Base.ColorSpace: space} | ({ExifTags.IFD.Interop: {1: index}} if index else {})
    return {"exif": tags.tobytes()}


def chunks(**values):
    info = PngInfo()
    for name, numbers in values.items():
        fractions = b"".join(round(number * 1e5).to_bytes(4) for number in np.ravel(numbers).tolist())
        info.add(name.encode(), fractions if name in ("gAMA", "cHRM") else bytes(numbers))
    return {"pnginfo": info}


def save(pixels, path, **options):
    image = Image.fromarray(pixels)
    (from_pillow(image) if path.suffix == ".heic" else image).save(path, **options)


def every_reading(path):
    """From the path, from a pack, and from PIL images as users pass them."""
    yield read_photo(path, 1024)
    yield decode_photo(path.read_bytes())
    with open_image(path) as image:
        yield read_image(image, 1024)
        yield read_image(image, 1024)
        yield read_image(image.convert("RGBA"), 1024)


def stored_pixels(path):
    with open_image(path) as image:
        pixels = np.asarray(image.convert("RGB"))
        return pixels[:, ::-1] if image.getexif().get(ExifTags.Base.Orientation) == 2 else pixels


DECLARED = {
    "Xiaomi's P3 named sRGB": ("jpg", icc(XIAOMI, P3_COLORANTS), P3, srgb_curve),
    "Apple's P3": ("png", icc("Display P3", P3_COLORANTS), P3, srgb_curve),
    "linear named sRGB": ("png", icc("sRGB linear", SRGB_COLORANTS, lambda x: x), SAME, lambda x: x),
    "profile before EXIF": ("jpg", icc(XIAOMI, P3_COLORANTS) | exif(2), P3, srgb_curve),
    "nclx P3": ("heic", nclx(12, 13), P3, srgb_curve),
    "nclx P3 with no curve": ("heic", nclx(12, 2), P3, srgb_curve),
    "nclx BT.2020": ("heic", nclx(9, 14), BT2020, srgb_curve),
    "nclx PQ": ("heic", nclx(9, 16), BT2020, pq_curve),
    "nclx HLG": ("heic", nclx(9, 18), BT2020, hlg_curve),
    "EXIF R03": ("jpg", exif(0xFFFF, "R03"), ADOBE, lambda x: x ** (563 / 256)),
    "EXIF 2": ("jpg", exif(2), ADOBE, lambda x: x ** (563 / 256)),
    "cICP P3": ("png", chunks(cICP=(12, 13, 0, 1)), P3, srgb_curve),
    "cICP before a profile": ("png", chunks(cICP=(9, 13, 0, 1)) | icc("P3", P3_COLORANTS), BT2020, srgb_curve),
    "cHRM and gAMA": ("png", chunks(cHRM=ADOBE_XY, gAMA=0.45455), ADOBE, lambda x: x**2.2),
    "gAMA": ("png", chunks(gAMA=1 / 1.8), SAME, lambda x: x**1.8),
}


@pytest.mark.parametrize(("suffix", "options", "matrix", "curve"), DECLARED.values(), ids=DECLARED)
def test_a_declared_colour_space_is_converted_to_srgb(tmp_path, suffix, options, matrix, curve):
    save(TONGUE.repeat(16, 0).repeat(16, 1), path := tmp_path / f"a.{suffix}", **options)
    expected = in_srgb(stored := stored_pixels(path), matrix, curve)
    assert np.abs(expected - stored).max() > 2
    for photo in every_reading(path):
        assert np.abs(photo - expected).max() <= 1


SRGB = {
    "LittleCMS's": ("png", {"icc_profile": ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()}),
    "HP's under another name": ("jpg", icc("c2", SRGB_COLORANTS)),
    "profile before EXIF": ("jpg", icc("sRGB", SRGB_COLORANTS) | exif(2)),
    "nclx sRGB": ("heic", nclx(1, 13)),
    "nclx BT.709": ("heic", nclx(1, 1)),
    "nclx unspecified": ("heic", nclx(2, 2)),
    "EXIF sRGB": ("jpg", exif(1, "R98")),
    "EXIF uncalibrated": ("jpg", exif(0xFFFF)),
    "cICP": ("png", chunks(cICP=(1, 13, 0, 1))),
    "sRGB before gAMA": ("png", chunks(sRGB=(0,), gAMA=1)),
    "the stand-ins for sRGB": ("png", chunks(cHRM=SRGB_XY, gAMA=0.45455)),
    "zeros": ("png", chunks(cHRM=[0] * 8, gAMA=0)),
}


@pytest.mark.parametrize(("suffix", "options"), SRGB.values(), ids=SRGB)
def test_srgb_pixels_stay_untouched(tmp_path, suffix, options):
    save(NOISE, path := tmp_path / f"a.{suffix}", **options)
    for photo in every_reading(path):
        assert np.array_equal(photo, stored_pixels(path))


@pytest.mark.parametrize("mode", ["L", "LA", "P", "I;16"])
def test_the_curve_applies_to_every_pixel_format(tmp_path, mode):
    grey = Image.new(mode, (4, 4), 64 * 257) if mode == "I;16" else Image.new("L", (4, 4), 64).convert(mode)
    grey.save(tmp_path / "a.png", **chunks(gAMA=1))
    assert (read_photo(tmp_path / "a.png", 64) == 137).all()  # 255 (1.055 (64/255)^(1/2.4) − 0.055)


def test_a_tiffs_exif_is_read_from_a_path_and_from_a_loaded_image(tmp_path):
    Image.fromarray(TONGUE).save(
        path := tmp_path / "a.tif", tiffinfo={ExifTags.IFD.Exif: {ExifTags.Base.ColorSpace: 2}}
    )
    with Image.open(path) as image:
        image.load()
    for photo in read_photo(path, 64), read_image(image, 64):
        assert np.abs(photo - in_srgb(TONGUE, ADOBE, lambda x: x**2.2)).max() <= 1


def test_another_white_point_stays_white(tmp_path):
    Image.new("RGB", (4, 4), (128, 128, 128)).save(tmp_path / "a.png", **chunks(cHRM=(0.314, 0.351, *ADOBE_XY[2:])))
    assert (read_photo(tmp_path / "a.png", 64) == 128).all()


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        (chunks(cICP=(1, 9, 0, 1)), "transfer 9"),
        (chunks(cICP=(1, 13, 0, 0)), "for video"),
        ({"icc_profile": b"no profile"}, "profile is damaged"),
    ],
)
def test_colours_that_cannot_be_converted_are_refused(tmp_path, options, reason):
    Image.fromarray(NOISE).save(tmp_path / "a.png", **options)
    with pytest.raises(UnreadablePhoto, match=reason):
        read_photo(tmp_path / "a.png", 64)
