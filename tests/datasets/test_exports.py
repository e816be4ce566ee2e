"""The same drawings, as each annotation tool exports them, give the same masks and labels."""

import csv
import json
from io import StringIO

import numpy as np
import pytest

from mirnet_core.autodetect.draft import recognise
from mirnet_core.datasets.exports import EXPORTS, read_export
from mirnet_core.datasets.pruning import pruned_export
from mirnet_core.datasets.shapes import Faults, fill
from mirnet_core.datasets.source import Listing
from mirnet_core.errors import MirnetError
from tests.datasets.folders import block_mask, checked, labels, read, write_files, write_photos

SIZE, SHARE = np.array([48, 40]), pytest.approx(block_mask().mean())
# The fifth point makes an outline of what would be a box.
TONGUE = np.array([[16, 8], [39, 8], [39, 23], [16, 23], [16, 15]])
CRACK = np.array([[20, 10], [24, 10], [24, 14], [20, 14]])
DRAWN = {"a": {"tongue": TONGUE, "crack": CRACK}, "b": {"tongue": TONGUE}, "c": {"crack": CRACK}}
CLASSES = ["tongue", "crack"]


@pytest.fixture
def folder(tmp_path):
    write_photos(tmp_path / "images", [f"{stem}.jpg" for stem in DRAWN])
    return tmp_path


def labelme(boxes, drawn=DRAWN, **more):
    def shape(label, points):
        kind, points = ("rectangle", points[[0, 2]]) if boxes else ("polygon", points)
        return {"label": label, "points": points.tolist(), "shape_type": kind}

    sizes = {"imageWidth": 48, "imageHeight": 40} | more
    return {f"images/{stem}.json": sizes | {"shapes": [shape(*each) for each in drawn[stem].items()]} for stem in drawn}


def yolo(boxes):
    def line(label, points):
        numbers = np.array([points[:4].mean(0), np.ptp(points, 0)]) if boxes else points
        return " ".join(map(str, [CLASSES.index(label), *(numbers / SIZE).ravel()])) + "\n"

    files = {f"labels/{stem}.txt": "".join(line(*each) for each in shapes.items()) for stem, shapes in DRAWN.items()}
    return files | {"labels/classes.txt": "\n".join(CLASSES)}


def voc(boxes):
    def thing(label, points):
        corners = zip(("xmin", "ymin", "xmax", "ymax"), points[[0, 2]].ravel(), strict=True)
        outline = "".join(f"<x{n}>{x}</x{n}><y{n}>{y}</y{n}>" for n, (x, y) in enumerate(points, 1))
        box = f"<bndbox>{''.join(f'<{key}>{value}</{key}>' for key, value in corners)}</bndbox>"
        return f"<object><name>{label}</name>{box}{'' if boxes else f'<polygon>{outline}</polygon>'}</object>"

    start = "<annotation><size><width>48</width><height>40</height></size>"
    return {
        f"images/{s}.xml": f"{start}{''.join(thing(*each) for each in DRAWN[s].items())}</annotation>" for s in DRAWN
    }


def coco(boxes, tongue=None):
    def thing(stem, label, points):
        outline = [] if boxes else tongue if tongue and label == "tongue" else [points.ravel().tolist()]
        box = [*points[0].tolist(), *np.ptp(points, 0).tolist()]
        return {"image_id": stem, "category_id": CLASSES.index(label) + 1, "bbox": box, "segmentation": outline}

    content = {
        "categories": [{"id": n, "name": name} for n, name in enumerate(["project", *CLASSES])],
        "images": [{"id": stem, "file_name": f"{stem}.jpg", "width": 48, "height": 40} for stem in DRAWN],
        "annotations": [thing(stem, *each) for stem, shapes in DRAWN.items() for each in shapes.items()],
    }
    return {"images/_annotations.coco.json": content}


def regions(stem, boxes):
    for label, points in DRAWN[stem].items():
        percent = 100 * points / SIZE
        box = dict(zip(("x", "y", "width", "height"), [*percent[0], *np.ptp(percent, 0)], strict=True))
        value = box | {"rectanglelabels": [label]} if boxes else {"points": percent.tolist(), "polygonlabels": [label]}
        yield value | {"original_width": 48, "original_height": 40}


def task(stem, *results):
    skipped = {"completed_by": 2, "was_cancelled": True, "result": []}
    annotations = [{"completed_by": 1, "was_cancelled": False, "result": list(results)}, skipped]
    return {"data": {"image": f"/data/upload/1/0a1b2c3d-{stem}.jpg"}, "annotations": annotations}


def result(value, name="label", kind="polygonlabels"):
    sizes = {key: value.pop(key) for key in ("original_width", "original_height") if key in value}
    return {"from_name": name, "type": kind, "value": value} | sizes


def label_studio(boxes):
    return {"project.json": [task(stem, *map(result, regions(stem, boxes))) for stem in DRAWN]}


def label_studio_min(boxes):
    rows = [{"image": f"{s}.jpg", "label": list(regions(s, boxes)), "annotator": 1, "annotation_id": s} for s in DRAWN]
    return {"project.json": rows}


def label_studio_csv(boxes):
    rows, text = label_studio_min(boxes)["project.json"], StringIO()
    csv.writer(text).writerows([rows[0], *((row | {"label": json.dumps(row["label"])}).values() for row in rows)])
    return {"project.csv": text.getvalue()}


def create_ml(boxes):
    def box(points):
        return dict(zip(("x", "y", "width", "height"), [*points[:4].mean(0), *np.ptp(points, 0).tolist()], strict=True))

    things = {s: [{"label": label, "coordinates": box(points)} for label, points in DRAWN[s].items()] for s in DRAWN}
    return {"_annotations.createml.json": [{"image": f"{s}.jpg", "annotations": things[s]} for s in DRAWN]}


def box_table(boxes):
    rows = [[f"{s}.jpg", 48, 40, label, *points[[0, 2]].ravel()] for s in DRAWN for label, points in DRAWN[s].items()]
    return {"_annotations.csv": [["filename", "width", "height", "class", "xmin", "ymin", "xmax", "ymax"], *rows]}


OUTLINING = [labelme, yolo, voc, coco, label_studio, label_studio_min, label_studio_csv]


@pytest.mark.parametrize("export", OUTLINING)
def test_the_tongues_outline_is_the_mask_and_a_signs_is_a_label(folder, export):
    write_files(folder, export(boxes=False))
    found = checked(folder)
    assert found.catalogue.records["mask"].tolist() == ["yes", "yes", ""]
    assert found.mask_share == SHARE
    assert labels(found.catalogue) == {"signs.crack": [1, 0, 1]}
    assert [each for each in found.not_read if not each.part] == []


@pytest.mark.parametrize("export", [*OUTLINING, create_ml, box_table])
def test_the_tongues_box_is_no_mask_and_a_signs_is_a_label(folder, export):
    write_files(folder, export(boxes=True))
    draft = recognise(folder, None)
    listing = Listing(folder, draft.layout, draft.schema)
    assert [(file.mask, bool(file.box)) for file in listing.files] == [(None, True), (None, True), (None, False)]
    assert (draft.schema.ids, listing.annotations.truth.ravel().tolist()) == (("signs.crack",), [1, 0, 1])
    points = listing.files[1].box.shapes[0].points * (SIZE if listing.files[1].box.relative else 1)
    assert [*points.min(0), *points.max(0)] == pytest.approx([16, 8, 39, 23])


@pytest.mark.parametrize(
    "counts",
    # In the text, 648 is "Xd0", 16 is "`0", 24 is "h0", a run as long as the last but one is "0", and 336 - 24 is "h9".
    [[648, *[16, 24] * 23, 16, 336], "Xd0`0h0" + "0" * 45 + "h9"],
    ids=["list", "text"],
)
def test_cocos_run_lengths(folder, counts):
    write_files(folder, coco(False, {"size": [40, 48], "counts": counts}))
    assert checked(folder).mask_share == SHARE


def test_label_studios_brush_and_choices(folder):
    rgba = np.repeat(block_mask().ravel(), 4)
    starts = np.flatnonzero(np.diff(rgba, prepend=~rgba[0]))
    runs = zip(np.diff([*starts, rgba.size]), rgba[starts], strict=True)
    bits = f"{rgba.size:032b}00111{'1111' * 4}" + "".join(f"100{run - 1:016b}{255 * on:08b}" for run, on in runs)
    rle = np.packbits(list(map(int, bits))).tolist()
    brush = {"rle": rle, "brushlabels": ["Tongue"], "original_width": 48, "original_height": 40}
    tasks = [
        task(stem, result(dict(brush), kind="brushlabels"), result({"choices": chosen}, "signs", "choices"))
        for stem, chosen in (("a", ["裂纹", "齿痕"]), ("b", ["裂纹"]))
    ]
    write_files(folder, {"project.json": [*tasks, {"data": {"image": "c.jpg"}, "annotations": []}]})
    found = checked(folder)
    assert (found.masks, found.mask_share) == (2, SHARE)
    assert labels(found.catalogue) == {"signs.裂纹": [1, 1, -1], "signs.齿痕": [1, 0, -1]}


def test_labelmes_flags_are_labels(folder):
    for stem, cracked in zip(DRAWN, (True, False, True), strict=True):
        write_files(folder, labelme(False, {stem: {}}, flags={"__ignore__": False, "crack": cracked}))
    assert labels(checked(folder).catalogue) == {"labels.crack": [1, 0, 1]}


def test_outlines_that_are_named_for_the_tongues_colour_are_masks_and_labels(folder):
    write_files(folder, labelme(False, {"a": {"red": TONGUE, "x": CRACK}, "b": {"pale": TONGUE}, "c": {"red": TONGUE}}))
    found = checked(folder)
    assert (found.masks, found.mask_share) == (3, SHARE)
    assert labels(found.catalogue) == {"signs.pale": [0, 1, 0], "signs.red": [1, 0, 1], "signs.x": [1, 0, 0]}


def test_two_outlines_that_may_be_the_tongue_ask(folder):
    write_files(
        folder,
        labelme(False, {stem: {"one": TONGUE, "two": TONGUE * (1, 1.5)} for stem in DRAWN}),
    )
    with pytest.raises(MirnetError, match="--tongue NAME"):
        recognise(folder, None)
    assert checked(folder, tongue=("one",)).mask_share == SHARE


def test_outlines_stay_with_their_stage_and_leave_the_folders_their_classes(tmp_path):
    for stage in ("original", "cropped"):
        for stem, colour in zip(DRAWN, ("pale", "red", "red"), strict=True):
            write_photos(tmp_path, [f"{stage}/{colour}/{stem}.jpg"], start=ord(stem))
            write_files(tmp_path, {f"{stage}/{colour}/{stem}.json": labelme(False)[f"images/{stem}.json"]})
    found = checked(tmp_path)
    assert found.as_json()["labels"] == {"signs.crack": 2, "class.pale": 1, "class.red": 2}
    assert (found.masks, {each.file.split("/")[0] for each in found.not_read}) == (2, {"cropped"})


def test_a_layout_of_the_first_release_keeps_its_reading(folder):
    write_files(folder, labelme(True) | {"layout.yaml": "format: 1\nphotos: images\nmasks: images\n"})
    assert read(folder).records["mask_share"].tolist() == [SHARE, SHARE, 25 / 1920]


def test_a_cracked_tongue_is_a_tongue_and_a_label(folder):
    drawn = {"a": {"cracked_tongue": TONGUE}, "b": {"normal_tongue": TONGUE}, "c": {"normal_tongue": TONGUE}}
    write_files(folder, labelme(False, drawn))
    found = checked(folder)
    assert (found.masks, labels(found.catalogue)["signs.cracked_tongue"]) == (3, [1, 0, 0])


def test_a_task_that_nobody_annotated_keeps_its_photo_and_stops_no_pruning():
    tasks = [task("a", result({"choices": ["red"]}, "colour", "choices")), {"data": {"image": "b.jpg"}}]
    for each in tasks:
        each["data"]["phone"] = "555-0100"
    pruned = json.loads(pruned_export(json.dumps(tasks).encode(), "label_studio", {"photo", "colour"}))
    assert [each["data"] for each in pruned] == [{"image": "/data/upload/1/0a1b2c3d-a.jpg"}, {"image": "b.jpg"}]


def test_an_unread_attribute_goes_though_the_format_has_a_key_of_its_name():
    (content,) = coco(boxes=True).values()
    content["annotations"][0]["attributes"] = {"name": "Li Na", "colour": "red"}
    pruned = json.loads(pruned_export(json.dumps(content).encode(), "coco", {"photo", "shapes", "colour"}))
    assert (pruned["annotations"][0]["attributes"], pruned["categories"]) == ({"colour": "red"}, content["categories"])


def test_run_lengths_of_a_sideways_photo_are_no_mask(folder):
    write_files(folder, coco(False, {"size": [48, 40], "counts": [648, *[16, 24] * 23, 16, 336]}))
    catalogue = read(folder)
    assert catalogue.records["mask"].tolist() == ["", "", ""]
    assert "its mask of 40 × 48 pixels does not fit the photo" in str(catalogue.problems)


def test_run_lengths_of_a_smaller_copy_are_enlarged_to_the_photo():
    right_half = {"size": [2, 4], "counts": [4, 4]}
    images, things = [{"id": 1, "file_name": "a.jpg"}], [{"image_id": 1, "category_id": 1, "segmentation": right_half}]
    content = {"images": images, "categories": [{"id": 1, "name": "tongue"}], "annotations": things}
    (record,) = EXPORTS["coco"].read(content, Faults())
    assert fill(record, record.shapes, (8, 4)).tolist() == [[False] * 4 + [True] * 4] * 4
    with pytest.raises(ValueError, match="4 × 2 pixels does not fit"):
        fill(record, record.shapes, (8, 8))


def test_a_boxs_own_width_wins_over_its_photos(tmp_path):
    write_files(tmp_path, {"boxes.csv": "filename,width,height,class,x,y,w,h\na.jpg,48,40,tongue,16,8,23,15\n"})
    (record,) = read_export(tmp_path / "boxes.csv", "box_table")
    assert record.shapes[0].points.tolist() == [[16, 8], [39, 23]]


def test_two_photos_with_one_id_do_not_get_each_others_shapes(tmp_path):
    (content,) = coco(boxes=True).values()
    content["images"].append({"id": "a", "file_name": "d.jpg"})
    write_files(tmp_path, {"coco.json": content})
    records = read_export(tmp_path / "coco.json", "coco")
    assert [record.photo for record in records] == ["b.jpg", "c.jpg"]
    assert records[0].faults[1] == "image a is left out: d.jpg shares this id with another photo."
