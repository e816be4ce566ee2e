"""Folders as they are published or kept are understood without a conversion script."""

import openpyxl
import pytest

from mirnet_core.autodetect.draft import recognise
from mirnet_core.datasets.layout import BUILT_IN, Layout
from mirnet_core.errors import MirnetError
from mirnet_core.labels.schema import Schema
from tests.datasets.folders import as_text, labels, read, write_masks, write_photos

DX_SIGNS = ["TonguePale", "TipSideRed", "Spot", "Ecchymosis", "Crack", "Toothmark", "FurThick", "FurYellow"]
DX_ORGANS = ["Heart", "Lung", "Spleen", "Liver", "Kidney"]


def tonguexpert(folder):
    write_photos(folder / "TongueImage/Raw", ["TE1.jpg", "TE2.jpg"], start=100)
    write_masks(folder / "TongueImage/Mask", ["TE1.jpg", "TE2.png"])
    (folder / "Phenotypes").mkdir()
    tables = {
        "L2_Labels_Predict": [
            ["SID", "coating_label", "tai_label", "zhi_label", "fissure_label", "tooth_mk_label"],
            ["TE1", "greasy_thick", "light_yellow", "light", "NaN", "severe"],
            ["TE2", "greasy", "white", "dark", "light", "NaN"],
        ],
        "L1_Labels_Manual": [
            ["SID", "labels_tai", "labels_zhi", "labels_fissure", "labels_tooth_mk"],
            ["TE1", "white", "NA", "NA", "NA"],
        ],
        "P11_Tg_Color": [["SID", "tg_avg"], ["TE1", "1"], ["TE2", "0"]],
    }
    for name, rows in tables.items():
        (folder / f"Phenotypes/{name}.txt").write_text(as_text(rows, "\t"))
    return folder


def tonguedx(folder):
    paths = [f"0001_1000/{subject}_1.jpg" for subject in range(1, 6)]
    write_photos(folder / "origin", [*paths, "test/9_2.jpg"])
    write_masks(folder / "seg", paths)
    (folder / "list").mkdir()
    header = ["id", "Gender", "Age", *DX_SIGNS, "Age_Group", "image_path", *DX_ORGANS]
    rows = [[n, "Male", "？" if n == 2 else 30, *[n % 2] * 8, 2, path, *[1] * 5] for n, path in enumerate(paths, 1)]
    tables = {f"val_fold{n}": [header, row] for n, row in enumerate(rows, 1)}
    tables |= {f"train_fold{n}": [header, *(other for other in rows if other != row)] for n, row in enumerate(rows, 1)}
    tables["test"] = [["Pulse", *header[::-1]], ["弦", *[9, "Female", 50, *[0] * 8, 3, "test/9_2.jpg", *[0] * 5][::-1]]]
    for name, table in tables.items():
        (folder / f"list/{name}.csv").write_text(as_text(table), encoding="utf-8")
    return folder


def true_labels(catalogue, row):
    return {label for label, values in labels(catalogue).items() if values[row] == 1}


def test_tonguexpert_is_read_from_its_full_table_where_nan_means_absent(tmp_path):
    catalogue = read(tonguexpert(tmp_path))
    assert true_labels(catalogue, 0) == {
        *("coating.greasy_thick", "coating_color.light_yellow", "body_color.light"),
        *("fissure.none", "tooth_marks.severe"),
    }
    assert catalogue.labels.values.shape == (2, 15)
    assert catalogue.records["mask"].tolist() == ["yes", "yes"]
    assert "predicted" in catalogue.note


def test_tonguedx_keeps_its_subjects_folds_and_test_set(tmp_path):
    catalogue = read(tonguedx(tmp_path))
    assert len(catalogue.labels.ids) == 13
    assert labels(catalogue)["shape.cracks"] == [1, 0, 1, 0, 1, 0]
    assert catalogue.records["subject"].tolist() == list("123459")
    assert catalogue.records["fold"].tolist() == [*"12345", ""]
    assert (catalogue.records["split"] == "test").tolist() == [False] * 5 + [True]
    assert catalogue.records["age"].tolist() == ["30", "", "30", "30", "30", "50"]


def test_tongueatlas_is_read_from_its_workbook_with_its_rules(tmp_path):
    write_photos(tmp_path / "舌图", ["a.jpg", "b.jpg"])
    columns = [spec.column for spec in Layout.load(BUILT_IN / "tongueatlas.yaml").labels.values()]
    book = openpyxl.Workbook()
    book.active.append(["图片名", *columns])
    book.active.append(["a.jpg", *(int(name in ("淡白舌", "裂纹舌")) for name in columns)])
    book.active.append(["b.jpg", *(int(name in ("厚苔", "薄苔")) for name in columns)])
    book.save(tmp_path / "标注.xlsx")
    catalogue = read(tmp_path)
    assert true_labels(catalogue, 0) == {"body_color.pale", "shape.cracks"}
    (problem,) = catalogue.problems
    assert problem.kind == "broken_rule"
    assert "标注.xlsx, row 3" in problem.message


def test_tonguexpert_merges_into_tonguedx_with_eight_labels_unknown(tmp_path):
    merged = labels(read(tonguexpert(tmp_path / "b"), recognise(tonguedx(tmp_path / "a"), None).schema))
    assert {label: values for label, values in merged.items() if values != [-1, -1]} == {
        "body_color.pale": [1, 0],
        "shape.cracks": [0, 1],
        "shape.teeth_marks": [1, 0],
        "coating.thick": [1, 0],
        "coating_color.yellow": [1, 0],
    }
    assert len(merged) == 13


def test_a_second_source_reuses_labels_and_only_a_training_source_adds_any(tmp_path):
    write_photos(tmp_path, ["a.jpg", "b.jpg"])
    (tmp_path / "t.csv").write_text("file,Crack,ulcer\na.jpg,1,0\nb.jpg,0,1\n")
    schema = Schema(groups={"shape": ["crack", "spots"]})
    known = {"shape.crack": [1, 0], "shape.spots": [-1, -1]}
    assert labels(read(tmp_path, schema, extend=False)) == known
    assert labels(read(tmp_path, schema)) == known | {"labels.ulcer": [0, 1]}


def test_a_folder_per_class_inside_the_users_own_split(tmp_path):
    write_photos(tmp_path, ["test/pale/1.jpg", "test/red/2.jpg", "train/pale/3.JPG", "train/red/舌 4.png"])
    (tmp_path / "train/pale/._3.JPG").write_bytes(b"resource fork")
    (tmp_path / "train/red/Thumbs.db").write_bytes(b"thumbnails")
    catalogue = read(tmp_path)
    assert labels(catalogue) == {"class.pale": [1, 0, 1, 0], "class.red": [0, 1, 0, 1]}
    assert catalogue.records["split"].tolist() == ["test", "test", "train", "train"]
    assert catalogue.problems == []


@pytest.mark.parametrize(
    ("photos", "masks"),
    [("images/{}.jpg", "masks/{}.png"), ("{}.jpg", "{}_mask.png"), ("{}.jpg", "{}.png"), ("x/{}.jpg", "y/{}.bmp")],
)
def test_photos_and_masks_with_no_labels(tmp_path, photos, masks):
    write_photos(tmp_path, map(photos.format, "abc"))
    write_masks(tmp_path, map(masks.format, "abc"))
    catalogue = read(tmp_path)
    assert catalogue.records[["name", "mask"]].to_numpy().tolist() == [[f"{name}.jpg", "yes"] for name in "abc"]
    assert labels(catalogue) == {}


def test_codes_become_a_group_and_ids_subjects_and_splits_are_no_labels(tmp_path):
    write_photos(tmp_path, [f"{n}.jpg" for n in range(6)])
    rows = [[n, f"{n}.jpg", f"P{n // 2}", "val" if n < 2 else "train", n % 3, n % 2] for n in range(6)]
    (tmp_path / "t.csv").write_text(as_text([["id", "image", "patient_id", "split", "grade", "sex"], *rows]))
    catalogue = read(tmp_path)
    assert labels(catalogue) == {f"grade.{code}": [int(n % 3 == code) for n in range(6)] for code in range(3)}
    assert catalogue.records["subject"].tolist() == ["P0", "P0", "P1", "P1", "P2", "P2"]
    assert catalogue.records["split"].tolist() == ["validation"] * 2 + ["train"] * 4


@pytest.mark.parametrize("dataset", [tonguexpert, tonguedx])
def test_what_is_written_down_reads_back_as_what_was_understood(tmp_path, dataset):
    draft = recognise(dataset(tmp_path / "data"), None)
    (tmp_path / "layout.yaml").write_text(draft.layout_yaml, encoding="utf-8")
    (tmp_path / "schema.yaml").write_text(draft.schema_yaml, encoding="utf-8")
    assert Layout.load(tmp_path / "layout.yaml") == draft.layout
    assert Schema.load(tmp_path / "schema.yaml").model_dump() == draft.schema.model_dump()


def test_a_folder_without_photos_says_what_it_holds(tmp_path):
    (tmp_path / "photos.zip").write_bytes(b"PK")
    with pytest.raises(MirnetError, match=r"photos\.zip: not read\. Unpack it first"):
        recognise(tmp_path, None)


@pytest.mark.parametrize(
    ("text", "message"),
    [("format: 2\nnew: 1", "newer than this MIRNet"), ("photo: a", 'mean "photos"'), ("masks: ../m", "lies outside")],
)
def test_a_bad_layout_is_refused(tmp_path, text, message):
    (tmp_path / "layout.yaml").write_text(text)
    with pytest.raises(MirnetError, match=message):
        recognise(tmp_path, None)
