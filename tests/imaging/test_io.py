import struct
import subprocess
import sys
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps
from pillow_heif import from_pillow

from mirnet_core.imaging.io import UnreadablePhoto, decode_photo, read_image, read_photo, upright_size
from mirnet_core.imaging.metadata import without_metadata
from tests.datasets.folders import picture

CLEAN = picture(0, (96, 64))
GREY = np.asarray(CLEAN.convert("L"))


@pytest.mark.parametrize(
    ("name", "mode", "tolerance"),
    [
        *((name, "RGB", 0) for name in ("a.png", "a.BMP", "舌 1.tif")),
        *((name, "RGB", 5) for name in ("a.JPG", "a.webp", "a.heic")),
        ("a.png", "RGBA", 0),
        ("a.tif", "CMYK", 0),
        ("a.jpg", "CMYK", 2),
    ],
)
def test_a_form_of_photo_reads_as_the_clean_one(tmp_path, name, mode, tolerance):
    (from_pillow(CLEAN) if name == "a.heic" else CLEAN.convert(mode)).save(
        tmp_path / name, **({"quality": 98} if tolerance else {})
    )
    assert np.abs(read_photo(tmp_path / name, 1024) - np.asarray(CLEAN, int)).mean() <= tolerance


@pytest.mark.parametrize("levels", [GREY, GREY.astype(np.uint16) * 257], ids=["8-bit", "16-bit"])
@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_grey_keeps_its_levels(tmp_path, name, levels):
    Image.fromarray(levels).save(tmp_path / name)
    assert np.array_equal(read_photo(tmp_path / name, 1024), np.dstack([GREY] * 3))


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
@pytest.mark.parametrize(("code", "turns"), [(3, 2), (6, 1), (8, 3)])
def test_exif_rotation_is_applied(tmp_path, name, code, turns):
    (exif := Image.Exif())[274] = code
    Image.fromarray(np.rot90(np.asarray(CLEAN), turns)).save(tmp_path / name, exif=exif)
    assert np.array_equal(read_photo(tmp_path / name, 1024), CLEAN)
    assert upright_size(tmp_path / name) == (96, 64)


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.jpg"])
@pytest.mark.parametrize("code", range(1, 9))
def test_each_orientation_is_read_as_pillow_reads_it(tmp_path, name, code):
    (exif := Image.Exif())[274] = code
    CLEAN.save(path := tmp_path / name, exif=exif)
    with Image.open(path) as ours, path.open("rb") as file:
        expected = ImageOps.exif_transpose(Image.open(file))
        assert np.array_equal(read_photo(path, 1024), expected)
        assert np.array_equal(read_image(ours, 1024), expected)


SIDEWAYS_WITH_A_RESOLUTION_AS_TEXT = struct.pack(
    "<2sHIH HHII HHI4s I", b"II", 42, 8, 2, 274, 3, 1, 6, 282, 2, 3, b"72", 0
)


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.webp"])
@pytest.mark.parametrize(("exif", "turns"), [(bytes(20), 0), (b"II*\0", 0), (SIDEWAYS_WITH_A_RESOLUTION_AS_TEXT, -1)])
def test_faulty_exif_does_not_cost_the_photo(tmp_path, name, exif, turns):
    CLEAN.save(path := tmp_path / name, dpi=(72, 72))
    expected = np.rot90(read_photo(path, 1024), turns)
    CLEAN.save(path, dpi=(72, 72), exif=b"Exif\0\0" + exif)
    assert np.array_equal(read_photo(path, 1024), expected)
    assert np.array_equal(decode_photo(without_metadata(path.read_bytes())), expected)


def test_a_large_photo_is_shrunk_to_the_same_picture(tmp_path):
    CLEAN.resize((1920, 1280)).save(tmp_path / "a.jpg", quality=95)
    assert np.abs(read_photo(tmp_path / "a.jpg", 96) - np.asarray(CLEAN, int)).mean() < 2


def oversized(whole):
    header = b"IHDR" + struct.pack(">2I5B", 20000, 20000, 8, 2, 0, 0, 0)
    return whole[:12] + header + struct.pack(">I", zlib.crc32(header)) + whole[33:]


@pytest.mark.parametrize(
    ("name", "damage", "reason"),
    [
        ("a.jpg", lambda whole: whole[: len(whole) * 2 // 3], "truncated"),
        ("a.png", lambda whole: whole[: len(whole) // 2], "truncated"),
        ("a.jpg", lambda whole: b"", "empty"),
        ("a.jpg", lambda whole: b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        ("a.png", oversized, "over the limit of 120 megapixels"),
    ],
)
def test_an_unreadable_photo_names_the_cause(tmp_path, name, damage, reason):
    CLEAN.save(path := tmp_path / name)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(UnreadablePhoto, match=reason):
        read_photo(path, 1024)


def test_a_truncated_heic_names_the_cause(tmp_path):
    from_pillow(CLEAN).save(path := tmp_path / "a.heic")
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(UnreadablePhoto, match="truncated"):
        read_photo(path, 1024)


def test_importing_and_reading_leave_pillow_as_it_was(tmp_path):
    from_pillow(CLEAN).save(tmp_path / "a.heic")
    program = """
import pathlib, sys
from PIL import Image, PngImagePlugin
state = lambda: (Image.MAX_IMAGE_PIXELS, dict(Image.registered_extensions()), dir(PngImagePlugin.PngStream), Image.open)
before = state()
from mirnet_core.imaging.io import read_photo
read_photo(pathlib.Path(sys.argv[1]), 64)
assert state() == before
"""
    subprocess.run([sys.executable, "-c", program, tmp_path / "a.heic"], check=True)
