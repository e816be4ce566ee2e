"""Without its metadata, a photo has the same pixels, orientation and colours, and names neither place nor person."""

from io import BytesIO

import cv2
import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import ExifTags, Image, ImageCms, PngImagePlugin

from mirnet_core.imaging.io import UnreadablePhoto, decode_photo, open_image
from mirnet_core.imaging.metadata import without_metadata
from tests.datasets.folders import picture

SECRET = "Greenwich"
XMP = f'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:Description exif:GPSAreaInformation="{SECRET}"/></x:xmpmeta>'.encode()
ICC = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


def phone_exif(orientation=1, adobe=False):
    exif = Image.Exif()
    exif.update({ExifTags.Base.Orientation: orientation, ExifTags.Base.Artist: SECRET})
    exif[ExifTags.IFD.GPSInfo] = {ExifTags.GPS.GPSLatitude: (51.0, 28.0, 40.0), ExifTags.GPS.GPSMapDatum: SECRET}
    if adobe:
        exif[ExifTags.IFD.Exif] = {ExifTags.Base.ColorSpace: 0xFFFF, ExifTags.IFD.Interop: {1: "R03"}}
    return exif.tobytes()


def saved(kind, **options):
    file = BytesIO()
    if kind == "HEIF":
        pillow_heif.from_pillow(picture(0, (96, 64))).save(file, **options)
    else:
        picture(0, (96, 64)).save(file, kind, **options)
    return file.getvalue()


def cleaned(data):
    clean = without_metadata(data)
    assert SECRET.encode() in data
    assert SECRET.encode() not in clean
    np.testing.assert_array_equal(decode_photo(clean), decode_photo(data))
    assert without_metadata(clean) == clean
    return clean


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "HEIF"])
@pytest.mark.parametrize(("orientation", "colour"), [(1, "icc"), (6, "adobe"), (3, "")])
def test_each_format_keeps_what_is_read_and_loses_the_rest(kind, orientation, colour):
    profile = {"icc_profile": ICC} if colour == "icc" else {}
    data = saved(kind, exif=phone_exif(orientation, colour == "adobe"), xmp=XMP, **profile)
    with open_image(BytesIO(cleaned(data))) as now, open_image(BytesIO(data)) as then:
        assert not now.getexif().get_ifd(ExifTags.IFD.GPSInfo)
        assert now.getexif().get(ExifTags.Base.Orientation, 1) == then.getexif().get(ExifTags.Base.Orientation, 1)
        assert now.info.get("icc_profile") == then.info.get("icc_profile")


def test_comments_and_what_follows_a_jpeg_go_too():
    cleaned(saved("JPEG", progressive=True, restart_marker_blocks=1, comment=SECRET) + SECRET.encode())
    cleaned(saved("MPO", save_all=True, append_images=[picture(1)], exif=phone_exif(8)))
    (text := PngImagePlugin.PngInfo()).add_text("Author", SECRET)
    cleaned(saved("PNG", pnginfo=text))


@pytest.mark.parametrize(
    "options", [{"tile": (16, 16)}, {"byteorder": ">", "rowsperstrip": 7}, {"compression": "zlib"}]
)
def test_a_tiff_keeps_all_16_bits(options):
    pixels, file = np.random.default_rng(0).integers(65536, size=(40, 48, 3), dtype=np.uint16), BytesIO()
    tifffile.imwrite(file, pixels, description=SECRET, **options)
    np.testing.assert_array_equal(tifffile.imread(BytesIO(cleaned(file.getvalue()))), pixels)


def test_a_photo_without_metadata_is_left_as_it_is():
    for data in (saved("JPEG"), saved("BMP"), cv2.imencode(".png", np.eye(8, dtype=np.uint16))[1].tobytes()):
        assert without_metadata(data) == data


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
def test_a_truncated_photo_stays_unreadable_and_loses_its_position(kind):
    data = saved(kind, exif=phone_exif())
    for length in (len(data) // 4, len(data) * 9 // 10):
        clean = without_metadata(data[:length])
        assert SECRET.encode() not in clean
        with pytest.raises(UnreadablePhoto):
            decode_photo(clean)


def test_a_readable_photo_whose_parts_are_in_disorder_keeps_its_pixels():
    whole, byte_counts = saved("TIFF", description=SECRET), (279).to_bytes(2, "little") + b"\4\0"
    assert whole.count(byte_counts) == 1
    cleaned(whole.replace(byte_counts, (280).to_bytes(2, "little") + b"\4\0"))


def test_a_mask_in_a_fax_format_keeps_its_pixels():
    file = BytesIO()
    picture(0).convert("1").save(file, "TIFF", compression="group3", tiffinfo={292: 1, 270: SECRET})
    cleaned(file.getvalue())
