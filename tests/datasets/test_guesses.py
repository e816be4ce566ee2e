"""Cells outrank names, every guess is printed, and a command that stops leaves a draft of the layout."""

import re
import shutil
import tempfile
from pathlib import Path

import pytest

from mirnet_core.autodetect.draft import recognise
from mirnet_core.autodetect.survey import Hints
from mirnet_core.datasets.catalogue import covariates
from mirnet_core.datasets.source import Listing
from mirnet_core.errors import MirnetError
from mirnet_core.labels.schema import Schema
from mirnet_core.study.checking import check_folder
from mirnet_core.study.clean_copy import write_clean_copy
from tests.datasets import test_exports as tools
from tests.datasets.folders import (
    CLINIC,
    CRACK,
    as_text,
    checked,
    clinic,
    labels,
    read,
    snapshot,
    write_files,
    write_masks,
    write_photos,
)
from tests.datasets.test_kinds import guesses, lists, write_stages


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return tmp_path / "own"


def test_yes_and_no_are_labels_whatever_their_column_is_called(folder):
    names = ["DR", "X", "Y", "W", "H", "center_crack", "age_spots", "mask", "time", "医生复核"]
    words = {name: ["yes", "no"] * 3 for name in ("split", "fold", "camera")}
    zones = {"Center Coating": ["thin", "thick"] * 3, "centre_zone": ["pale", "red"] * 3}
    found = checked(clinic(folder, **dict.fromkeys(names, CRACK), **words, **zones))
    assert list(found.counts.values()) == [(3, 3, 0)] * 17


def test_a_decision_by_a_name_is_printed(folder):
    found = checked(clinic(folder, crack=CRACK, site=CRACK, hospital=[*"AB"] * 3, patient=[*"112233"]))
    assert list(found.counts) == ["labels.crack"]
    assert '"patient" as the subject' in guesses(found)
    assert 'taken as no labels: "site", "hospital"' in guesses(found)


def test_a_phrase_with_the_word_test_is_no_split(folder):
    found = checked(clinic(folder / "cells", reason=["blood test", "weight training"] * 3))
    write_photos(folder / "folders", [f"{kind} test/{kind}{n}.jpg" for kind in ("blood", "breath") for n in range(3)])
    (clinic(folder / "file", crack=CRACK) / "labels.csv").rename(folder / "file/blood test.csv")
    for each in (found, checked(folder / "folders"), checked(folder / "file")):
        assert (any(each.splits.values()), bool(each.counts)) == (False, True)


@pytest.mark.parametrize(
    ("name", "header", "separator"),
    [
        ("list_eval_partition.txt", [], " "),
        ("p.csv", [["image_id", "partition"]], ","),
        ("train_val_split.csv", [], ","),
    ],
)
def test_a_split_in_codes_is_no_label(folder, name, header, separator):
    write_files(clinic(folder, crack=CRACK), {name: as_text([*header, *zip(CLINIC, "000012", strict=True)], separator)})
    found = checked(folder)
    assert (found.splits, list(found.counts)) == ({"train": 4, "validation": 1, "test": 1}, ["labels.crack"])
    assert "0 as train" in guesses(found)


@pytest.mark.parametrize(
    ("name", "cells"), [("phase", ["train"] * 4 + ["eval"] * 2), ("set", ["tr"] * 5 + ["te"]), ("partition", CRACK)]
)
def test_a_split_in_unknown_words_stops_and_is_no_label(folder, name, cells):
    found = check_folder(clinic(folder, **{name: cells}), Hints())[0]
    assert (found.usable, found.counts) == (False, {})
    assert f"split: {name}" in found.as_text()


def test_columns_that_pandas_has_numbered_describe_their_own_photos(folder):
    write_photos(folder, [f"{name}.jpg" for name in "abcd"])
    write_files(folder, {"t.csv": "photo,crack,photo.1,crack.1\na.jpg,1,b.jpg,\nc.jpg,0,d.jpg,1\n"})
    found, draft = checked(folder), recognise(folder, None)
    assert (labels(found.catalogue), found.subjects) == ({"labels.crack": [1, -1, 0, 1]}, 2)
    copy = write_clean_copy(Listing(folder, draft.layout, draft.schema), folder.with_name("copy"))
    assert copy.annotations.truth.ravel().tolist() == [1, -1, 0, 1]


def test_a_long_class_is_a_class_and_remarks_are_none(folder):
    long = "a red body with a thick and greasy yellow coating"
    found = checked(clinic(folder, label=["pale", "red", long] * 2, seen=[f"{long} {n}" for n in range(6)]))
    assert [yes for yes, _, _ in found.counts.values()] == [2, 2, 2]


@pytest.mark.parametrize(("form", "group"), [("dx_{}", "dx"), ("skin type={}", "skin_type"), ("舌色{}", "舌色")])
def test_columns_with_one_prefix_and_exactly_one_yes_are_an_exclusive_group(folder, form, group):
    columns = {form.format(name): [int(n % 3 == at) for n in range(6)] for at, name in enumerate("abc")}
    clinic(folder, **columns, has_crack=CRACK, has_spots=[1, 1, 0, 1, 0, 1])
    schema = recognise(folder, None).schema
    assert {key: (each.exclusive, list(each.labels)) for key, each in schema.groups.items()} == {
        group: (True, ["a", "b", "c"]),
        "labels": (False, ["has_crack", "has_spots"]),
    }
    assert labels(read(folder, schema, extend=False))[f"{group}.b"] == [0, 1, 0, 0, 1, 0]


@pytest.mark.parametrize("with_id", [True, False])
def test_a_row_with_two_photos_is_one_person_and_a_sides_column_describes_that_side(folder, with_id):
    write_photos(folder, [f"{name}.jpg" for name in "abcdef"])
    header = ["ID", "Left-Photo", "Right-Photo", "spots", "left_crack", "right_crack", "left notes", "right notes"]
    rows = [
        [1, "a.jpg", "b.jpg", 1, 1, 0, "x", ""],
        [2, "c.jpg", "d.jpg", 0, 0, 0, "", "y"],
        [3, "e.jpg", "f.jpg", 0, 0, 1, "", ""],
    ]
    write_files(folder, {"t.csv": [row[1 - with_id :] for row in [header, *rows]]})
    found, draft = checked(folder), recognise(folder, None)
    assert labels(found.catalogue) == {"labels.spots": [1, 1, 0, 0, 0, 0], "labels.crack": [1, 0, 0, 0, 0, 1]}
    assert found.subjects == 3
    assert not write_clean_copy(Listing(folder, draft.layout, draft.schema), folder.with_name("copy")).problems


@pytest.mark.parametrize(
    ("header", "words"),
    [
        (["signs___crack", "signs___spots", "colour", "exam_complete"], {}),
        (["Signs (choice=Crack)", "Signs (choice=Spots)", "Colour", "Complete?"], {0: "Unchecked", 1: "Checked"}),
    ],
)
def test_a_redcap_form_that_nobody_opened_is_unknown(folder, header, words):
    write_photos(folder, CLINIC)
    forms = [(1, 0, "red", 2), (0, 0, "", 2), (0, 1, "", 0), (0, 0, "pale", 0), (0, 0, "", 0), (0, 0, "", "")]
    status = {0: "Incomplete", 2: "Complete"} if words else {}
    rows = [
        [n, CLINIC[n], words.get(a, a), words.get(b, b), c, status.get(d, d)] for n, (a, b, c, d) in enumerate(forms)
    ]
    write_files(folder, {"t.csv": [["record_id", "photo", *header], *rows]})
    draft = recognise(folder, None)
    copy = write_clean_copy(Listing(folder, draft.layout, draft.schema), folder.with_name("copy"))
    assert copy.annotations.truth[:, 0].tolist() == [1, 0, 0, 0, -1, -1]


def test_a_visit_is_a_covariate_and_a_date_only_on_request(folder):
    clinic(
        folder, crack=CRACK, 就诊次数=[1, 2] * 3, seen=[f"{10 + n}/03/2024" for n in range(6)], dob=["1960-01-02"] * 6
    )
    assert recognise(folder, None).layout.covariates == ("就诊次数",)
    kept = covariates(checked(folder, dates=True).catalogue.records)
    assert kept.iloc[0].to_dict() == {"就诊次数": "1", "seen": "2024-03-10"}


def test_further_masks_and_labelmes_exports_are_no_photos(folder):
    write_photos(folder / "a", ["x.png", "y.png", "z.png"])
    write_masks(
        folder / "a",
        ["x_mask.png", "y_mask.png", "z_mask.png", "x_mask_1.png", "y_mask (2).png", "z_seg.png", "z_coating.png"],
    )
    write_photos(folder / "b", ["images/a.jpg", "images/b.jpg", "images/c.jpg", "images/a/img.png", "out/b/img.png"])
    write_masks(folder / "b", ["images/a/label.png", "out/b/label.png"])
    write_files(folder / "b", tools.labelme(False))
    assert [(found.photos, found.masks) for found in map(checked, (folder / "a", folder / "b"))] == [(3, 3), (3, 2)]


SHEETS = {
    "gbk": ["体质", "湿热", "气虚"],
    "big5": ["舌色", "淡紅", "紅"],
    "cp932": ["舌の色", "淡い", "赤い"],
    "cp1252": ["Färbung", "blaß", "rötlich"],
    "cp1251": ["цвет", "бледный", "красный"],
    "cp949": ["설색", "담백", "담홍"],
}


def write_sheet(folder, encoding):
    name, *classes = SHEETS[encoding]
    table = clinic(folder, **{name: classes * 3}) / "labels.csv"
    table.write_bytes(table.read_text(encoding="utf-8").encode(encoding))
    return {f"{name}.{each}".casefold(): 3 for each in classes}


@pytest.mark.parametrize("encoding", list(SHEETS)[:-1])
def test_an_encoding_is_printed_as_a_guess_and_written_down(folder, encoding):
    expected, found = write_sheet(folder, encoding), checked(folder)
    assert found.as_json()["labels"] == expected
    assert re.search(rf"its encoding is taken as \w+: its headings are photo, {SHEETS[encoding][0]}", guesses(found))
    assert recognise(folder, None).layout.tables[0].encoding


def test_an_encoding_in_doubt_waits_for_the_flag(folder):
    expected = write_sheet(folder, "cp949")
    with pytest.raises(MirnetError, match=r"in cp949 it says 설색.*--encoding"):
        checked(folder)
    assert checked(folder, encoding="cp949").as_json()["labels"] == expected
    with pytest.raises(MirnetError, match='no encoding "korea"'):
        checked(folder, encoding="korea")


@pytest.mark.parametrize(
    ("encoding", "word"), [*(("gbk", word) for word in ["红", "白", "是", "舌色", "√"]), ("cp1252", "pâle")]
)
def test_an_earlier_layout_names_no_encoding_and_reads_as_it_did(folder, encoding, word):
    layout = {"layout.yaml": "tables: t.csv\ncolumns: {photo: photo}\nlabels: {signs: sign}"}
    write_photos(folder, ["a.jpg"])
    write_files(folder, layout)
    (folder / "t.csv").write_bytes(f"photo,sign\na.jpg,{word}\n".encode(encoding))
    assert labels(read(folder, Schema(groups={"signs": {"labels": {"x": word}}}))) == {"signs.x": [1]}


def test_files_for_each_photo_share_one_encoding(folder):
    write_photos(folder / "images", [f"{stem}.jpg" for stem in tools.DRAWN])
    for name, text in tools.voc(False).items():
        (folder / name).write_bytes(text.replace("tongue", "舌頭").replace("crack", "裂紋").encode("big5"))
    found = checked(folder)
    assert (found.masks, labels(found.catalogue)) == (2, {"signs.裂紋": [1, 0, 1]})


def two_outlines(folder):
    write_photos(folder / "images", [f"{stem}.jpg" for stem in tools.DRAWN])
    write_files(
        folder, tools.labelme(False, {s: {"one": tools.TONGUE, "two": tools.TONGUE * 1.1} for s in tools.DRAWN})
    )


def two_splits(folder):
    write_photos(folder, [f"t{n}.jpg" for n in range(6)])
    write_files(folder, lists(test1="01", train1="2345", test2="12", train2="0345"))


def two_tables(folder):
    write_files(clinic(folder, crack=CRACK), {"new.csv": [["photo", "crack"], *([name, 1] for name in CLINIC)]})


@pytest.mark.parametrize(
    ("write", "line"),
    [
        (two_outlines, "mask_label: [two]"),
        (two_splits, "ignore: [test2.txt, train2.txt]"),
        (two_tables, "rater: new"),
        (lambda folder: write_stages(folder, "big", "little"), "photos: big"),
        (lambda folder: clinic(folder, crack=[1, 2] * 3), "'1': yes, '2': no"),
        (lambda folder: write_sheet(folder, "cp949"), "encoding: gb18030"),
    ],
)
def test_a_stop_leaves_a_draft_that_works_and_names_the_line_to_change(folder, write, line):
    write(folder)
    before = snapshot(folder)
    with pytest.raises(MirnetError) as stop:
        recognise(folder, None)
    assert snapshot(folder) == before
    layout = Path(re.search(r"draft of the layout is (.+layout\.yaml)\.", str(stop.value))[1])
    named = re.findall(r"line (\d+): (.+)", str(stop.value))
    assert any(line in text for _, text in named)
    assert all(layout.read_text().splitlines()[int(number) - 1].strip() == text for number, text in named)
    shutil.copytree(layout.parent, folder, dirs_exist_ok=True)
    assert checked(folder).photos >= 3


def test_a_saved_draft_adds_its_labels_to_those_of_a_study(folder):
    study = Schema(groups={"shape": ["spots"]})
    with pytest.raises(MirnetError):
        recognise(clinic(folder, crack=[1, 2] * 3), study)
    shutil.copytree(next(folder.parent.glob("mirnet-draft-*")), folder, dirs_exist_ok=True)
    assert labels(read(folder, study)) == {"shape.spots": [-1] * 6, "labels.crack": CRACK}


def test_check_names_the_line_of_a_column_with_an_error(folder):
    found = check_folder(clinic(folder, spots=CRACK, crack=[*CRACK[:5], "maybe"]), Hints())[0]
    assert re.search(r"The lines to change:\n  line \d+: labels.crack: crack\n", found.as_text())


def test_circled_digits_are_grades(folder):
    assert checked(clinic(folder, grade=[*"①①①①②③"])).as_json()["labels"] == {"grade.1": 4, "grade.2": 1, "grade.3": 1}


def test_a_column_counts_in_every_table_however_it_is_spelt(folder):
    write_photos(folder, CLINIC)
    first = [["photo", "tip_red", "tip_dry"], *([name, n % 2, 1 - n % 2] for n, name in enumerate(CLINIC[:4]))]
    second = [["photo", "Tip Red", "Tip Dry"], [CLINIC[4], 1, 1], [CLINIC[5], 0, 0]]
    write_files(folder, {"a.csv": first, "b.csv": second})
    assert checked(folder).counts == {"labels.tip_red": (3, 3, 0), "labels.tip_dry": (3, 3, 0)}
