"""Every key of an export is read or listed, a shape keeps its own answers, and a bad part costs only itself."""

import csv
import json
import re
from base64 import b64encode
from copy import deepcopy
from io import BytesIO, StringIO

import numpy as np
import pytest
import xmltodict
from PIL import Image

from mirnet_core.autodetect.draft import recognise
from mirnet_core.autodetect.inspection import inspect
from mirnet_core.datasets.accounting import Reasons, not_read
from mirnet_core.datasets.source import Listing
from mirnet_core.errors import MirnetError
from mirnet_core.study.clean_copy import write_clean_copy
from tests.datasets import test_exports as tools
from tests.datasets.folders import block_mask, checked, labels, problems, read, write_files, write_photos
from tests.datasets.test_exports import CRACK, DRAWN, SHARE, SIZE, TONGUE, result, task

COCO = "images/_annotations.coco.json"
SIZES = {"original_width": 48, "original_height": 40}


@pytest.fixture
def folder(tmp_path):
    write_photos(tmp_path / "own/images", [f"{stem}.jpg" for stem in DRAWN])
    return tmp_path / "own"


def objects_in(value):
    if isinstance(value, dict):
        yield value
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from objects_in(item)


def said(folder):
    """The drafted layout, and all that it reads short of opening the photos."""
    draft = recognise(folder, None)
    listing = Listing(folder, draft.layout, draft.schema)
    marks = [each for file in listing.files for each in (file.mask, file.box)]
    drawn = [each and [(shape.label, shape.points.tolist()) for shape in each.shapes] for each in marks]
    return listing, (draft.layout_yaml, draft.schema.ids, listing.annotations.truth.tolist(), drawn)


@pytest.mark.parametrize(
    "export", [tools.labelme, tools.voc, tools.coco, tools.label_studio, tools.label_studio_min, tools.create_ml]
)
def test_an_unknown_key_anywhere_changes_nothing_and_is_listed_and_not_shared(folder, export):
    write_files(folder, files := export(boxes=export is tools.create_ml))
    expected, (name, content) = said(folder)[1], next(iter(files.items()))
    content = xmltodict.parse(content)["annotation"] if export is tools.voc else content
    values = ["Lotus", ["Lotus", "x"], {"label": "Lotus", "points": [[1, 2]]}, [{"name": "Lotus"}], 7, True]
    for at in range(len(list(objects_in(content)))):
        changed = deepcopy(content)
        list(objects_in(changed))[at]["zzz"] = values[at % 4 if export is tools.label_studio_min else at % len(values)]
        write_files(folder, {name: xmltodict.unparse({"annotation": changed}) if export is tools.voc else changed})
        listing, found = said(folder)
        assert found == expected, changed
        assert "zzz" in " ".join(each.part for each in not_read(listing, Reasons())), changed
        if at % 5 == 0:
            assert "Lotus" not in (write_clean_copy(listing, folder.with_name(f"copy{at}")).folder / name).read_text()


ANSWERS = {
    "a": [("tongue", TONGUE, "pale"), ("coating", CRACK, "white"), ("coating", CRACK + 2, "yellow")],
    "b": [("coating", CRACK, "white"), ("tongue", TONGUE, "red")],
    "c": [("tongue", TONGUE, "red")],
}


def region(points, number, **value):
    return result({"points": (100 * points / SIZE).tolist()} | value | SIZES, *value.keys() or ["tongue"]) | {
        "id": number
    }


def attributes_in(tool):
    files, things = {}, []
    for stem, shapes in ANSWERS.items():
        own = []
        for number, (label, points, colour) in enumerate(shapes):
            shape = {"attributes": {"colour": colour, "occluded": number == 1}}
            if tool == "X-AnyLabeling":
                own.append(shape | {"label": label, "points": points.tolist()})
            elif tool == "COCO":
                things.append(
                    shape | {"image_id": stem, "category_id": label, "segmentation": [points.ravel().tolist()]}
                )
            elif tool == "VOC":
                box = dict(zip(("xmin", "ymin", "xmax", "ymax"), points[[0, 2]].ravel().tolist(), strict=True))
                own.append(
                    {"name": label, "bndbox": box, "attributes": {"attribute": {"name": "colour", "value": colour}}}
                )
            elif tool == "CSV":
                things.append([label, *points[0], *np.ptp(points, 0), f"{stem}.jpg", colour])
            else:
                answer = region(points, number, **{tool: [["hue", colour]] if tool == "taxonomy" else [colour]})
                own += [region(points, number, polygonlabels=[label]), answer | {"from_name": "colour"}]
        things += [task(stem, *own)] * (tool in ("choices", "taxonomy"))
        files[stem] = own
    header = ["label_name", "bbox_x", "bbox_y", "bbox_width", "bbox_height", "image_name", "colour"]
    coco = tools.coco(False)[COCO] | {"categories": [{"id": name, "name": name} for name in ("tongue", "coating")]}
    return {
        "X-AnyLabeling": lambda: {f"images/{stem}.json": {"shapes": own} for stem, own in files.items()},
        "VOC": lambda: {f"xml/{s}.xml": xmltodict.unparse({"annotation": {"object": files[s]}}) for s in files},
        "COCO": lambda: {COCO: coco | {"annotations": things}},
        "CSV": lambda: {"boxes.csv": [header, *things]},
    }.get(tool, lambda: {"project.json": things})()


@pytest.mark.parametrize("tool", ["X-AnyLabeling", "VOC", "COCO", "CSV", "choices", "taxonomy"])
def test_each_shape_keeps_its_own_answer_also_in_the_studys_copy(folder, tool):
    write_files(folder, attributes_in(tool))
    assert labels(checked(folder).catalogue) == {
        "signs.coating": [1, 1, 0],
        "tongue_colour.pale": [1, 0, 0],
        "tongue_colour.red": [0, 1, 1],
        "coating_colour.white": [1, 1, 0],
        "coating_colour.yellow": [1, 0, 0],
    }
    listing = said(folder)[0]
    assert (write_clean_copy(listing, folder.with_name("copy")).annotations.truth == listing.annotations.truth).all()


def test_a_control_without_labels_names_its_region_and_a_bitmask_is_a_mask(folder):
    pixels, png = np.zeros((40, 48, 4), np.uint8), BytesIO()
    pixels[..., 3] = 255 * block_mask()  # Label Studio paints black on nothing
    Image.fromarray(pixels).save(png, "PNG")
    bitmask = {"imageDataURL": f"data:image/png;base64,{b64encode(png.getvalue()).decode()}"} | SIZES
    regions = region(TONGUE, 1), result(bitmask | {"bitmasklabels": ["Tongue"]}), result(dict(bitmask), "tongue")
    write_files(folder, {"project.json": list(map(task, DRAWN, regions))})
    found = checked(folder)
    assert (found.masks, found.mask_share, found.counts) == (3, SHARE, {})


def test_a_taxonomys_leaves_are_the_labels_and_namesakes_keep_their_headings(folder):
    paths = [["body", "red"], ["shape"], ["shape", "crack"]], [["tip", "red"], ["shape", "crack"]], [["body", "red"]]
    write_files(
        folder, {"p.json": [task(s, result({"taxonomy": own}, "signs")) for s, own in zip(DRAWN, paths, strict=True)]}
    )
    assert checked(folder).as_json()["labels"] == {"signs.body_red": 2, "signs.crack": 2, "signs.tip_red": 1}


def spoil_labelme(files):
    files["images/a.json"]["shapes"].append({"label": "tongue", "points": [[1, "x"]]})
    files["images/b.json"] |= {"imageWidth": 0}
    del files["images/c.json"]["imageWidth"]


@pytest.mark.parametrize(
    ("export", "spoil", "named"),
    [
        (tools.labelme, spoil_labelme, "a.json: shape 3 is left out.*b.json: the size of the photo is given as 0 × 40"),
        (tools.yolo, lambda files: files.update({"labels/b.txt": files["labels/b.txt"] + "1 7"}), "b.txt: line 2 is"),
        (
            tools.voc,
            lambda files: files.update({"images/a.xml": files["images/a.xml"].replace(">48<", ">0<")}),
            "0 × 40",
        ),
        (
            tools.coco,
            lambda files: files[COCO]["annotations"].append({"image_id": "x", "category_id": 1}),
            "of image x",
        ),
        (
            tools.label_studio,
            lambda files: files["project.json"][1]["annotations"][0]["result"].append(result({"points": []} | SIZES)),
            "b.jpg is left out: it has no points",
        ),
    ],
    ids=["LabelMe", "YOLO", "VOC", "COCO", "Label Studio"],
)
def test_a_bad_part_costs_only_itself_and_is_named(folder, export, spoil, named):
    spoil(files := export(boxes=False))
    write_files(folder, files)
    found = checked(folder)
    assert (found.masks, found.mask_share, labels(found.catalogue)) == (2, SHARE, {"signs.crack": [1, 0, 1]})
    assert re.search(named, found.as_text(), re.S)


TURNED = np.array([[20, 6], [40, 16], [34, 28], [14, 18]])


@pytest.mark.parametrize(
    "files",
    [
        {"images/a.json": {"shapes": [{"label": "tongue", "points": TURNED.tolist(), "shape_type": "rotation"}]}},
        {"images/a.json": {"shapes": [{"label": "tongue", "points": [*TURNED.tolist(), [20, 6]]}]}},
        {"labels/a.txt": "0 " + " ".join(map(str, (TURNED / SIZE).ravel()))},
        {COCO: tools.coco(False, [TONGUE[:4].ravel().tolist()])[COCO]},
        {"t.csv": "ImageID;LabelName;XMin;XMax;YMin;YMax\na;tongue;0.2;0.8;0.1;0.7\n"},
        {
            "xml/a.xml": "<annotation><object><name>tongue</name><robndbox><cx>24</cx><cy>20</cy><w>20</w><h>10</h>"
            "<angle>0.4</angle></robndbox></object></annotation>"
        },
    ],
    ids=["X-AnyLabeling", "closed polygon", "YOLO OBB", "COCO", "Open Images", "roLabelImg"],
)
def test_four_corners_are_a_box_and_no_mask(folder, files):
    write_files(folder, files)
    found = checked(folder)
    assert (found.masks, bool(said(folder)[0].files[0].box)) == (0, True)
    assert not [each for each in found.problems if each.kind in ("unreadable_box", "box_size")]


def test_an_image_without_any_annotation_is_unknown(folder):
    content = tools.coco(False)[COCO]
    content["annotations"] = [thing for thing in content["annotations"] if thing["image_id"] != "c"]
    write_files(folder, {COCO: content})
    assert labels(checked(folder).catalogue) == {"signs.crack": [1, 0, -1]}


def test_classes_that_differ_in_case_are_one(folder):
    drawn = {"a": {"Tongue": TONGUE, "tooth mark": CRACK}, "b": {"tongue": TONGUE}, "c": {"Tooth_Mark": CRACK}}
    write_files(folder, tools.labelme(True, drawn))
    assert list(labels(checked(folder).catalogue).values()) == [[1, 0, 1]]
    assert [bool(file.box) for file in said(folder)[0].files] == [True, True, False]


@pytest.mark.parametrize(
    ("name", "content", "named"),
    [
        ("via.json", {f"{s}.jpg9": {"filename": f"{s}.jpg", "file_attributes": {"x": s}} for s in DRAWN}, "VIA"),
        ("via.csv", "filename,file_attributes,region_count\na.jpg,{},1\nb.jpg,{},0\n", "VIA"),
        ("images/a.json", {"info": {"description": "ISAT"}, "objects": []}, "ISAT"),
        ("out/17", json.dumps({"id": 17, "result": [{"from_name": "x"}], "task": {}}), "target storage"),
        ("annotations.xml", "<annotations><version>1.1</version></annotations>", "CVAT"),
        ("boxes.csv", "a.jpg,10,10,30,30,tongue\nb.jpg,10,10,30,30,crack\n", "without a header"),
        ("new.json", [{"file": f"{s}.jpg", "done": s < "b", "marks": [{"kind": s}]} for s in DRAWN], "no known tool"),
    ],
)
def test_an_unknown_form_is_named_and_gives_no_label(folder, name, content, named):
    write_files(folder, {name: content})
    found = inspect(folder, recognise(folder, None))
    assert (found.usable, found.counts, [each.file for each in found.not_read]) == (False, {}, [name])
    assert named in problems(folder)[0]
    write_files(folder, {"t.csv": "photo,crack\na.jpg,1\nb.jpg,0\nc.jpg,0\n"})
    assert list(checked(folder).counts) == ["labels.crack"]


def test_an_earlier_layout_keeps_its_masks_its_noes_and_its_one_column_for_an_attribute(folder):
    content = attributes_in("COCO")[COCO]
    content["annotations"] = content["annotations"][:-1]
    content["annotations"][0]["segmentation"] = [TONGUE[:4].ravel().tolist()]
    layout = f"""
        photos: images
        masks: {COCO}
        mask_label: [tongue]
        tables: [{{file: {COCO}, export: coco}}]
        columns: {{photo: photo}}
        labels: {{signs: {{column: shapes, values: {{tongue: no}}}}, colour: colour}}
    """
    schema = "groups: {signs: [coating], colour: {exclusive: true, labels: [red, yellow]}}"
    write_files(folder, {COCO: content, "layout.yaml": layout, "schema.yaml": schema})
    found = read(folder)
    assert found.records["mask"].tolist() == ["yes", "yes", ""]
    assert labels(found) == {"signs.coating": [1, 1, 0], "colour.red": [0, 1, -1], "colour.yellow": [1, 0, -1]}
    assert 'differ in "colour"' in found.problems[0].message


@pytest.mark.parametrize("is_min", [False, True])
def test_what_came_with_label_studios_tasks_is_no_label_unless_it_is_asked_for(folder, is_min):
    tasks = []
    for stem, colour, queue in zip(DRAWN, ("pale", "red", "red"), "xxy", strict=True):
        data = {"image": f"{stem}.jpg", "queue": queue, "patient": queue + "1"}
        full = task(stem, result({"choices": [colour]}, "colour")) | {"data": data}
        flat = data | {"id": stem, "colour": colour, "annotator": 1, "annotation_id": stem, "seen": queue == "x"}
        tasks.append(flat if is_min else full)
    write_files(folder, {"p.json": tasks})
    found = checked(folder)
    assert (list(found.counts), found.subjects) == (["colour.pale", "colour.red"], 2)
    assert 'column "queue"' in [each.part for each in found.not_read]
    assert "queue.x" in checked(folder, labels=("queue",)).counts


def test_classes_with_answers_of_their_own_do_not_share_a_group(folder):
    write_photos(folder, ["images/d.jpg"], start=9)
    answers = {"a": ("tongue", "pale"), "b": ("tongue", "red"), "c": ("coating", "white"), "d": ("coating", "grey")}
    for stem, (label, colour) in answers.items():
        shape = {"label": label, "points": TONGUE.tolist(), "attributes": {"colour": colour}}
        write_files(folder, {f"images/{stem}.json": {"shapes": [shape]}})
    assert labels(checked(folder).catalogue)["tongue_colour.pale"] == [1, 0, -1, -1]


def test_a_class_that_is_listed_twice_or_in_the_plural_is_one(folder):
    lines = {f"labels/{stem}.txt": f"0 .5 .5 .5 .5\n{n} .4 .4 .1 .1" for n, stem in enumerate(DRAWN)}
    write_files(folder, lines | {"classes.txt": "tongue\ncrack\nCracks"})
    assert labels(checked(folder).catalogue) == {"signs.crack": [0, 1, 1]}


@pytest.mark.parametrize(
    ("files", "named"),
    [
        ({"b.csv": "photo,x0,y0,x1,y1\na.jpg,9,9,30,30\nb.jpg,9,9,20,20\n"}, "its boxes are not read"),
        ({"lines.json": [{"photo": f"{s}.jpg", "xs": [3, 9, 4 + (s < "b")]} for s in DRAWN]}, "No table gives a label"),
    ],
)
def test_coordinates_in_a_table_are_named_and_are_no_labels(folder, files, named):
    write_files(folder, files)
    assert recognise(folder, None).schema.ids == ()
    assert named in " ".join(problems(folder))


def test_a_title_above_a_table_of_boxes_changes_nothing_and_is_not_shared(folder):
    write_files(folder, files := tools.box_table(True))
    expected = said(folder)[1]
    write_files(folder, {name: [["Drawn for Lotus"], [], *rows] for name, rows in files.items()})
    listing, found = said(folder)
    assert found == expected
    assert "above the header" in str(not_read(listing, Reasons()))
    assert "Lotus" not in (write_clean_copy(listing, folder.with_name("copy")).folder / "_annotations.csv").read_text()


def test_yolos_key_points_are_no_outlines(folder):
    write_files(
        folder, {"labels/a.txt": "0 .5 .5 .4 .5 .5 .3 .4 .6", "data.yaml": "kpt_shape: [2, 2]\nnames: [tongue]"}
    )
    with pytest.raises(MirnetError, match="key points are not read"):
        recognise(folder, None)


@pytest.mark.parametrize("with_shapes", [False, True])
@pytest.mark.parametrize(
    "header",
    [
        "annotation_id annotator colour created_at id image label lead_time updated_at queue",
        "queue annotation_id annotator colour created_at id image label lead_time updated_at",
        "image queue id colour label annotator annotation_id created_at updated_at lead_time",
    ],
)
def test_a_column_where_label_studios_csv_has_no_answers_is_no_label(folder, header, with_shapes):
    header, text = [name for name in header.split() if with_shapes or name != "label"], StringIO()
    writer = csv.DictWriter(text, header, restval="1", extrasaction="ignore")
    writer.writeheader()
    for stem, colour, queue in zip(DRAWN, ("pale", "red", "red"), "xxy", strict=True):
        shapes = json.dumps([next(tools.regions("a", boxes=False))])
        writer.writerow({"image": f"{stem}.jpg", "colour": colour, "queue": queue, "label": shapes})
    write_files(folder, {"p.csv": text.getvalue()})
    found = checked(folder)
    assert (list(found.counts), found.masks) == (["colour.pale", "colour.red"], 3 * with_shapes)
    assert 'column "queue"' in [each.part for each in found.not_read]
    assert 'columns "colour" are taken as the annotators\' answers' in found.as_text()
    assert "queue.x" in checked(folder, labels=("queue",)).counts


@pytest.mark.parametrize(
    ("suffix", "text", "usable"),
    [
        ("txt", "imagesource:camera\ngsd:null\n10 10 30 10 30 30 10 30 tongue 0\n", False),
        ("txt", "tongue 0.00 0 -1.57 10.0 10.0 30.0 30.0 0 0 0 0 0 0 0\n", False),
        ("json", '{"things": [{"kind": "tongue", "bbox": {"left": 1}}]}', False),
        ("txt", "A pale tongue, taken on 2024-03-01 10:15:00.\n", True),
    ],
    ids=["DOTA", "KITTI", "JSON", "captions"],
)
def test_shapes_in_an_unknown_file_for_each_photo_are_an_error_and_captions_are_not(folder, suffix, text, usable):
    write_files(folder, {f"labels/{stem}.{suffix}": text for stem in DRAWN})
    found = inspect(folder, recognise(folder, None))
    assert (found.usable, found.counts, len(found.not_read)) == (usable, {}, 3)
    assert checked(folder, ignore=("labels",)).photos == 3
