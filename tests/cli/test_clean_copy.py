"""A study's copy of a source says what the source does, and holds nothing else."""

import json
from base64 import b64encode
from io import BytesIO
from zipfile import ZipFile

import openpyxl
import pytest

from mirnet_core.autodetect.draft import recognise
from mirnet_core.datasets.layout import Layout
from mirnet_core.datasets.pruning import pruned_export
from mirnet_core.datasets.source import Listing, read_listed
from mirnet_core.errors import MirnetError
from mirnet_core.labels.schema import Schema
from mirnet_core.study.clean_copy import write_clean_copy
from tests.datasets import test_exports as exports
from tests.datasets.folders import as_text, snapshot, write_files, write_photos

SECRET = "Wangxiaoming"
PHOTOS = ["a.jpg", "b.jpg", "c.jpg"]
ROWS = [[photo, f"{SECRET}, {photo[0]}", crack] for photo, crack in zip(PHOTOS, (1, 0, 1), strict=True)]
HEADER = ["photo", "name", "crack"]
SCHEMA = Schema.parse({"groups": {"labels": ["crack"]}}, "")


def contents(folder):
    for content in filter(None, snapshot(folder).values()):
        if content.startswith(b"PK"):
            with ZipFile(BytesIO(content)) as archive:
                yield from map(archive.read, archive.namelist())
        yield content


def cleaned(folder, layout, schema):
    """The copy's catalogue, which must equal the source's. Cleaning the copy again changes nothing."""
    original = Listing(folder, layout, schema)
    copy = write_clean_copy(original, folder.with_name("copy"))
    before, after = read_listed(original), read_listed(copy)
    assert after.records.equals(before.records)
    assert after.labels.values.tolist() == before.labels.values.tolist()
    assert after.problems == before.problems
    assert any(SECRET.encode() in content for content in contents(folder))
    assert not any(SECRET.encode() in content for content in contents(copy.folder))
    assert sorted(contents(write_clean_copy(copy, folder.with_name("again")).folder)) == sorted(contents(copy.folder))
    return after


def tabbed(rows):
    return as_text(rows, "\t")


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        (tabbed([[f"Seen by {SECRET}"], [], HEADER, *ROWS]), {}),
        (tabbed(ROWS), {"header": HEADER}),
        (tabbed([["", "name", "crack"], *ROWS]), {"photo": "unnamed 1"}),
        (tabbed([HEADER[1:], *ROWS]), {"row_names": True, "photo": "unnamed 1"}),
        (
            tabbed([["photo", "seen", ""], ["", "name", "crack"], *ROWS]),
            {"header_rows": 2, "columns": {"crack": "seen crack"}},
        ),
        (as_text([["照片", *HEADER[1:]], *ROWS], ";"), {"separator": ";", "encoding": "gbk", "photo": "照片"}),
        (json.dumps([dict(zip(HEADER, row, strict=True)) for row in ROWS]), {"export": "json"}),
        ("\n".join(json.dumps(dict(zip(HEADER, row, strict=True))) for row in ROWS), {"export": "json"}),
        (json.dumps(ROWS), {"export": "json", "photo": "column_1", "columns": {"crack": "column_3"}}),
        (
            as_text([[row[0], SECRET, row[2]] for row in ROWS], " "),
            {"export": "list", "columns": {"crack": "column_3"}},
        ),
    ],
    ids=["title", "headerless", "index", "row_names", "two_rows", "gbk", "json", "json_lines", "json_rows", "list"],
)
def test_a_table_keeps_only_the_columns_that_are_read(tmp_path, text, keys):
    write_photos(folder := tmp_path / "own", PHOTOS)
    write_files(folder, {"consent.txt": SECRET})
    (folder / "t.txt").write_text(text, encoding=keys.get("encoding", "utf-8"))
    layout = {"tables": [{"file": "t.txt", **keys}], "columns": {"photo": "photo"}, "labels": {"labels.crack": "crack"}}
    assert cleaned(folder, Layout.parse(layout, ""), SCHEMA).labels.values.tolist() == [[1], [0], [1]]


def test_a_workbook_loses_its_other_sheets_and_its_author_and_a_fault_keeps_its_row(tmp_path):
    write_photos(folder := tmp_path / "own", PHOTOS)
    book = openpyxl.Workbook()
    book.properties.creator = SECRET
    for row in ([SECRET], HEADER, *ROWS[:2], [], ["c.jpg", "", "=1+"]):
        book.active.append(row)
    book.create_sheet("phones").append([SECRET])
    book.save(folder / "t.xlsx")
    layout = {"tables": "t.xlsx", "columns": {"photo": "photo"}, "labels": {"labels.crack": "crack"}}
    (problem,) = cleaned(folder, Layout.parse(layout, ""), SCHEMA).problems
    assert problem.message.startswith('t.xlsx, row 6, column "crack": found "=1+"')


def with_patient(files, export):
    """The tool's files, with a patient's name where that tool keeps such things."""
    for name, content in files.items():
        if export is exports.labelme:
            content["imageData"] = SECRET + b64encode(b"a photo").decode()
        elif export is exports.coco:
            for number, thing in enumerate(content["annotations"]):
                thing["attributes"] = {"name of patient": f"{SECRET}{number}"}
            content["images"][0]["patient"] = SECRET
        elif isinstance(content, str):
            header, *lines = content.splitlines()
            files[name] = "\n".join([f"{header},notes", *(f"{line},{SECRET}{n}" for n, line in enumerate(lines))])
        else:
            for number, task in enumerate(content):
                task.get("data", task)["notes"] = f"{SECRET}{number}"
    return files


@pytest.mark.parametrize(
    "export", [exports.labelme, exports.coco, exports.label_studio, exports.label_studio_min, exports.label_studio_csv]
)
def test_an_annotation_tools_files_keep_their_outlines_and_lose_the_rest(tmp_path, export):
    write_photos((folder := tmp_path / "own") / "images", PHOTOS)
    write_files(folder, with_patient(export(boxes=False), export))
    draft = recognise(folder, None)
    assert cleaned(folder, draft.layout, draft.schema).records["mask"].tolist() == ["yes", "yes", ""]


def test_an_unread_field_that_is_named_like_a_part_of_a_mask_leaves_the_mask_whole():
    mask = {"size": [2, 2], "counts": [1, 3]}
    thing = {"image_id": 1, "category_id": 1, "segmentation": mask, "attributes": {"size": "large"}}
    coco = {"images": [{"id": 1, "file_name": "a.jpg"}], "categories": [{"id": 1, "name": "t"}], "annotations": [thing]}
    pruned = json.loads(pruned_export(json.dumps(coco).encode(), "coco", {"photo"}))
    assert pruned["annotations"][0]["segmentation"] == mask


def test_a_name_that_heads_a_list_of_photos_is_not_shared():
    rows = {SECRET: [{"photo": "a.jpg", "crack": 1}], "Li": [{"photo": "b.jpg", "crack": 0}]}
    pruned = json.loads(pruned_export(json.dumps(rows).encode(), "json", {"photo", "crack"}))
    assert pruned == [{"photo": "a.jpg", "crack": 1}, {"photo": "b.jpg", "crack": 0}]


def test_a_flat_export_loses_its_annotators_and_a_field_that_is_named_like_a_boxs_side():
    box = {"x": 1, "y": 2, "width": 30, "height": 40, "rectanglelabels": ["tongue"]}
    rows = [{"image": "a.jpg", "box": [box]}, {"image": "b.jpg"}]  # on b.jpg, the annotator found nothing to draw
    tasks = [row | {"annotation_id": 7, "annotator": f"{SECRET}@example.org", "width": SECRET} for row in rows]
    pruned = json.loads(pruned_export(json.dumps(tasks).encode(), "label_studio", {"photo", "shapes"}))
    assert pruned == [row | {"annotation_id": 7} for row in rows]


def test_an_unread_field_that_cannot_be_taken_out_is_refused():
    value = {"x": 1, "y": 2, "width": 30, "height": 40, "rectanglelabels": ["tongue"], "text": [SECRET]}
    task = {"data": {"image": "a.jpg"}, "annotations": [{"result": [{"from_name": "remark", "value": value}]}]}
    with pytest.raises(MirnetError, match="the field remark is not read, and cannot be taken out"):
        pruned_export(json.dumps([task]).encode(), "label_studio", {"photo", "shapes"})


def test_a_damaged_annotation_file_is_reported_and_not_shared(tmp_path):
    shape = {"label": "tongue", "shape_type": "polygon", "points": [[4, 4], [20, 4], [22, 12], [12, 22], [2, 12]]}
    whole = json.dumps({"doctor": SECRET, "shapes": [shape]})
    write_photos(tmp_path / "own", PHOTOS)
    write_files(tmp_path / "own", {"a.json": whole, "b.json": whole, "c.json": whole[:-9]})
    listing = Listing(tmp_path / "own", Layout.parse({"photos": ".", "masks": "."}, ""), SCHEMA)
    write_clean_copy(listing, tmp_path / "copy")
    assert not any(SECRET.encode() in content for content in contents(tmp_path / "copy"))
    assert any("c.json" in problem.message for problem in listing.problems)


def test_an_export_in_each_patients_folder_is_one_line_of_the_layout(tmp_path):
    for number, person in enumerate(("Eve", "Bob", "Cyd")):
        write_photos((own := tmp_path / "own" / person) / "images", PHOTOS, start=3 * number)
        write_files(own, with_patient(exports.coco(boxes=False), exports.coco))
    draft = recognise(own.parent, None)
    assert "Eve" not in draft.layout_yaml
    assert cleaned(own.parent, draft.layout, draft.schema).records["mask"].tolist() == ["yes", "yes", ""] * 3
