"""Boxes around the tongue are read as prompts, and never as masks."""

import json

import pytest
from PIL import ExifTags, Image

from mirnet_core.autodetect.draft import recognise
from mirnet_core.datasets.pack import PhotoPack
from mirnet_core.datasets.source import read_source
from tests.datasets.folders import picture, problems, write_photos

EDGES = (0.2, 0.25, 0.6, 0.75)  # x from 12 to 36 of 48, and y from 8 to 24 of 40


def labelme(kind="rectangle", points=((36, 24), (12, 8))):
    shapes = [{"label": "tongue", "points": points, "shape_type": kind}]
    return json.dumps({"shapes": shapes, "imageWidth": 48, "imageHeight": 40})


def voc(width=48):
    def thing(name, *edges):
        corners = zip(("xmin", "ymin", "xmax", "ymax"), edges, strict=True)
        return f"<object><name>{name}</name><bndbox>{''.join(f'<{k}>{v}</{k}>' for k, v in corners)}</bndbox></object>"

    size = f"<size><width>{width}</width><height>40</height></size>"
    return f"<annotation>{size}{thing('face', 0, 0, 48, 40)}{thing('Tongue', 12, 8, 36, 24)}</annotation>"


def write(folder, files):
    write_photos(folder, ["images/a.jpg", "images/b.jpg"])
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)


def packed(folder, tmp_path):
    draft = recognise(folder, None)
    read_source(folder, draft.layout, draft.schema, pack=tmp_path / "photos.zip")
    return [(entry.box, entry.has_mask) for entry in PhotoPack(tmp_path / "photos.zip").entries]


@pytest.mark.parametrize(
    "files",
    [
        {"labels/a.txt": "0 .5 .4 .5 .4\n"},
        {"labels/a.txt": "0 .5 .5 1 1\n1 .5 .4 .5 .4 .93\n", "data.yaml": "names: [face, tongue]"},
        {"images/a.json": labelme()},
        {"Annotations/a.xml": voc()},
    ],
    ids=["YOLO", "YOLO with classes", "LabelMe", "VOC"],
)
def test_a_box_reaches_the_pack_and_is_no_mask(tmp_path, files):
    write(tmp_path / "data", files)
    assert packed(tmp_path / "data", tmp_path) == [(EDGES, False), (None, False)]


def test_a_labelme_folder_may_mix_boxes_and_outlines(tmp_path):
    triangle = labelme("polygon", [(12, 8), (36, 8), (24, 24)])
    write(tmp_path / "data", {"images/a.json": labelme(), "images/b.json": triangle})
    assert packed(tmp_path / "data", tmp_path) == [(EDGES, False), (None, True)]


def test_a_box_on_the_stored_pixels_turns_with_its_photo(tmp_path):
    write(tmp_path / "data", {"Annotations/a.xml": voc()})
    (exif := Image.Exif())[ExifTags.Base.Orientation] = 6  # a quarter turn clockwise: the top becomes the right
    picture(0).save(tmp_path / "data/images/a.jpg", exif=exif)
    assert packed(tmp_path / "data", tmp_path)[0] == ((0.25, 0.4, 0.75, 0.8), False)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (
            {"labels/a.txt": "0 .5 .4 .5 .4\n1 .5 .5 .1 .1\n", "labels/b.txt": ""},
            "is the tongue, give --tongue NAME",
        ),
        ({"labels/a.txt": "0 .5 .4 .5 .4\n", "labels/b.txt": "0 24 16 24 16\n"}, "b.txt: unreadable as YOLO text"),
        ({"xml/a.xml": voc(), "xml/b.xml": "<annotation>"}, "b.xml: unreadable as Pascal VOC XML"),
        ({"xml/a.xml": voc(width=90)}, "drawn on 90 × 40 pixels, but its photo is 48 × 40"),
    ],
)
def test_a_box_that_cannot_be_used_is_reported(tmp_path, files, message):
    write(tmp_path, files)
    assert message in "\n".join(problems(tmp_path))
