import json

import numpy as np
import pytest
from PIL import Image

from mirnet_core.autodetect.draft import recognise
from mirnet_core.datasets.mask_files import BadMask, read_mask
from mirnet_core.datasets.pack import PhotoPack
from mirnet_core.datasets.source import read_source
from tests.datasets.folders import block_mask, checked, picture, read, write_files, write_masks, write_photos

MASK, SIZE = block_mask(), (48, 40)
CORNERS = [[16, 8], [39, 8], [39, 23], [16, 23]]


def grey(level, mask=MASK):
    return Image.fromarray(mask.astype(np.uint8) * level)


def palette(path):
    image = grey(1)
    image.putpalette([0, 0, 0, 128, 0, 0])
    image.save(path)


def labelme(path):
    shapes = [{"label": "tongue", "points": CORNERS, "shape_type": "polygon"}]
    path.write_text(json.dumps({"shapes": shapes, "imageWidth": 48, "imageHeight": 40}))


def classes(background, *colours):
    """A rim of the first colour, around stripes of the others."""
    pixels = np.where(MASK[..., None], colours[0], background).astype(np.uint8)
    for at, colour in enumerate(colours[1:]):
        pixels[12 + 3 * at : 14 + 3 * at, 20:36] = colour
    return Image.fromarray(pixels)


FORMS = {
    "four colours.png": classes([0, 0, 0], [48, 112, 32], [250, 50, 83], [51, 221, 255]).save,
    "four greys.png": classes([0] * 3, [60] * 3, [170] * 3, [255] * 3).convert("L").save,
    "dark palette.png": classes([0, 0, 0], [0, 0, 60], [250, 50, 83]).quantize().save,
    "viridis.png": classes([68, 1, 84], [33, 145, 140], [253, 231, 37]).save,
    "red on white.png": classes([255] * 3, [255, 0, 0]).save,
    "soft edge.png": Image.fromarray(
        np.where(MASK, 255, 64 * np.roll(MASK, 1, 0) + 30 * np.roll(MASK, 1, 1)).astype(np.uint8)
    ).save,
    "255.png": grey(255).save,
    "1.png": grey(1).save,
    "1-bit.bmp": Image.fromarray(MASK).save,
    "rgb.png": grey(255).convert("RGB").save,
    "16-bit.png": Image.fromarray(MASK.astype(np.uint16) * 65535).save,
    "lossy.jpg": lambda path: grey(255).save(path, quality=50),
    "palette.png": palette,
    "labelme.json": labelme,
    "yolo.txt": lambda path: path.write_text("0 " + " ".join(f"{x / 48:.5f} {y / 40:.5f}" for x, y in CORNERS)),
}


@pytest.mark.parametrize("name", FORMS)
def test_a_form_of_mask_reads_as_the_clean_one(tmp_path, name):
    FORMS[name](tmp_path / name)
    assert np.array_equal(read_mask(tmp_path / name, SIZE), MASK)


def test_bad_masks_are_named_and_left_out_while_their_photos_stay(tmp_path):
    write_photos(tmp_path / "images", [f"{name}.jpg" for name in "abcdefg"])
    write_masks(tmp_path / "masks", [f"{name}.png" for name in "defg"])
    for name, image in {"a": grey(0), "b": grey(255, ~MASK), "c": grey(255).resize((24, 20))}.items():
        image.save(tmp_path / f"masks/{name}.png")
    catalogue = read(tmp_path)
    assert catalogue.records["mask"].tolist() == ["", "", ""] + ["yes"] * 4
    assert [(problem.kind, problem.message[:11]) for problem in catalogue.problems] == [
        ("empty_mask", "masks/a.png"),
        ("inverted_mask", "masks/b.png"),
        ("mask_size", "masks/c.png"),
    ]


@pytest.mark.parametrize(
    ("legend", "hints"),
    [
        ({"labelmap.txt": "# label:color_rgb::\nbackground:0,0,0::\ntongue:1,1,1::\nlips:2,2,2::\n"}, {}),
        ({"masks/_classes.csv": "Pixel Value, Class\n0, background\n1, tongue\n2, lips\n"}, {}),
        ({"class_names.txt": "_background_\ntongue\nlips\n"}, {}),
        ({}, {"tongue": ("1",)}),
    ],
    ids=["CVAT", "Roboflow", "LabelMe", "flag"],
)
def test_a_class_that_is_not_the_tongue_stays_out_of_the_mask(tmp_path, legend, hints):
    write_photos(tmp_path / "images", ["a.jpg", "b.jpg"])
    write_masks(tmp_path / "masks", ["a.png", "b.png"])
    for path in (tmp_path / "masks").iterdir():
        Image.fromarray(np.where(MASK, 1, 2 * np.roll(MASK, 6, 0)).astype(np.uint8)).save(path)
    write_files(tmp_path, legend)
    found = checked(tmp_path, **hints)
    assert (found.mask_share, found.not_read) == (MASK.mean(), [])


@pytest.mark.parametrize("mode", ["P", "RGB"])
def test_the_border_of_pascal_voc_is_not_the_tongue(tmp_path, mode):
    write_photos(tmp_path / "images", ["a.jpg"])
    write_masks(tmp_path / "masks", ["a.png"])
    image = Image.fromarray(np.where(MASK, 1, 255 * np.roll(MASK, 2, 0)).astype(np.uint8))
    image.putpalette([0, 0, 0, 128, 0, 0, *[0] * 759, 224, 224, 192])
    image.convert(mode).save(tmp_path / "masks/a.png")
    assert checked(tmp_path).mask_share == MASK.mean()


def test_a_folder_of_masks_for_each_class_gives_the_tongues(tmp_path):
    write_photos(tmp_path / "images", ["a.jpg", "b.jpg"])
    write_masks(tmp_path / "masks", ["crack/a.png", "crack/b.png", "tongue/a.png", "tongue/b.png"])
    assert [each.file for each in checked(tmp_path).not_read] == ["masks/crack/a.png", "masks/crack/b.png"]


def test_a_yolo_box_is_no_mask(tmp_path):
    (tmp_path / "a.txt").write_text("0 0.5 0.5 0.2 0.2")
    with pytest.raises(BadMask, match="a box, not an outline"):
        read_mask(tmp_path / "a.txt", SIZE)


@pytest.mark.parametrize("drawn_on", ["stored", "upright"])
def test_the_mask_of_a_turned_photo_stays_on_its_tongue(tmp_path, drawn_on):
    (data := tmp_path / "data").mkdir()
    upright = np.where(MASK[..., None], 255, np.asarray(picture(0)) // 2).astype(np.uint8)
    (exif := Image.Exif())[274] = 6  # to be shown a quarter turn clockwise
    Image.fromarray(np.rot90(upright)).save(data / "a.jpg", exif=exif, quality=100, subsampling=0)
    grey(255, np.rot90(MASK) if drawn_on == "stored" else MASK).save(data / "a_mask.png")
    draft = recognise(data, None)
    read_source(data, draft.layout, draft.schema, pack=tmp_path / "pack.zip")
    pack = PhotoPack(tmp_path / "pack.zip")
    assert np.array_equal(pack.mask(0), MASK)
    assert np.array_equal(pack.photo(0).min(2) > 200, MASK)
