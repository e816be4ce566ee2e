"""Whatever shows that two photos are of one person keeps them on one side of a split."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from mirnet_core.autodetect.draft import recognise
from mirnet_core.autodetect.subjects import subject_in_name
from mirnet_core.autodetect.survey import Hints, Survey
from mirnet_core.datasets.duplicates import connected, subject_pairs
from mirnet_core.datasets.names import subjects_in_names
from mirnet_core.datasets.source import Listing
from tests.datasets.folders import assert_reads_back, checked, write_files, write_photos

PEOPLE = ["ann_lee", "bo_chan", "cy_diaz", "di_eng", "张三", "李四"]
IN_PAIRS = [n // 2 for n in range(12)]


def people(folder):
    """A number for each photo's person, in the order of the photos' names, and the guesses."""
    draft = recognise(folder, None)
    assert_reads_back(draft)
    listing = Listing(folder, draft.layout, draft.schema)
    records = pd.DataFrame(listing.annotations.facts).assign(source="", role="train")
    guesses = [problem.message for problem in draft.problems]
    return connected(len(records), subject_pairs(records)).tolist(), "\n".join(guesses)


def table(folder, names, **columns):
    write_photos(folder, names)
    rows = zip(names, np.arange(len(names)) % 2, *columns.values(), strict=True)
    write_files(folder, {"t.csv": [["photo", "crack", *columns], *rows]})


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("finer", "person"),
    [("case_id", "patient_id"), ("case_id", "record_id"), ("sample_id", "id"), ("就诊号", "病案号")],
)
def test_of_several_id_columns_the_one_that_joins_most_photos_is_the_subject(tmp_path, finer, person, order):
    columns = [(finer, [f"C{n}" for n in range(11)] + ["C10"]), (person, IN_PAIRS)][::order]
    table(tmp_path, [f"{n:02}.png" for n in range(12)], **dict(columns))
    found, guesses = people(tmp_path)
    assert found == IN_PAIRS
    assert f'"{person}" is taken to name the person, and not "{finer}"' in guesses


def test_two_studies_or_two_namesakes_are_not_one_person(tmp_path):
    patients = [n // 2 for n in range(44)]
    names = [f"name {n // 4}" for n in range(44)]
    table(tmp_path, [f"{n:02}.png" for n in range(44)], study_id=[7, 8] * 22, patient_name=names, patient=patients)
    assert people(tmp_path)[0] == patients


@pytest.mark.parametrize(
    "form",
    [
        "P{0:03}_visit{1}",
        "sub-{0:02}_ses-{1}_tongue",
        "202403{0:02}_patient{0}_{1}",
        "IMG_P{0}_{1}",
        "{0}_{1}",
        "HX{0:04}-{2}",
        "{0:03}{2}",
        "患者{0}_{1}",
        "{3}_visit{1}",
        "{3} ({1})",
        "{3}_2024030{1}_{2}",
        "{3}_{1}_{2}",
        "{3}_{2}",
        "202403{0:02}{1}_{3}",
        "case{0}{1}_patient{0}",
        "S1_P{0:03}_{1}",
        "P{0:03}/IMG_{0}{1}",
        "{3}/IMG_{0}{1}",
    ],
)
@pytest.mark.parametrize("numbered", [False, True])
def test_a_subject_that_names_or_folders_show_is_read_and_printed(tmp_path, form, numbered):
    names = [form.format(1 + n // 2, 1 + n % 2, "ab"[n % 2], PEOPLE[n // 2]) + ".png" for n in range(12)]
    table(tmp_path, names, **{"sample_id": range(12)} if numbered else {})
    found, guesses = people(tmp_path)
    assert found == IN_PAIRS
    assert "are of 6 people" in guesses or "is taken as one person's" in guesses
    assert not any(person in recognise(tmp_path, None).layout_yaml for person in PEOPLE)


@pytest.mark.parametrize(("form", "labels"), [("{1}/{2}", ()), ("{0}/{1}/{2}", ("class.pale", "class.red"))])
def test_folders_that_are_named_after_people_give_no_labels(tmp_path, form, labels):
    write_photos(tmp_path, [form.format(("pale", "red")[n // 6], PEOPLE[n // 2], n) + ".png" for n in range(12)])
    assert people(tmp_path)[0] == IN_PAIRS
    assert recognise(tmp_path, None).schema.ids == labels
    assert any("ann_lee" in label for label in checked(tmp_path, read_as=("classes",)).counts)


def test_namesakes_in_the_folders_of_visits_are_one_person(tmp_path):
    write_photos(tmp_path, [f"visit{visit}/{n:03}.png" for visit in (1, 2) for n in range(6)])
    assert people(tmp_path)[0] == [*range(6)] * 2


@pytest.mark.parametrize(
    "form",
    [
        "IMG_{0:04}",
        "IMG_{1:04} ({2})",
        "TE{0:07}",
        "P101{0:04}",
        "IMG_202403{1:02}_1015{0:02}",
        "202403{1:02}_1015{0:02}",
        "2024-03-{1:02} 10.15.{0:02}",
        "微信图片_202403011015{1:02}_{2}",
        "batch{1}_{2}",
        "{3}_{0}",
        "{2}_{0}",
        "{3}/{1}",
        "{3}/p{1}",
    ],
)
def test_the_names_of_cameras_batches_and_classes_show_no_subject(tmp_path, form):
    write_photos(tmp_path, [form.format(n, 1 + n // 2, n % 2, ("pale", "red")[n % 2]) + ".png" for n in range(12)])
    assert people(tmp_path)[0] == list(range(12))


def test_one_id_in_several_spellings_is_one_person(tmp_path):
    ids = ["P001", "p-001", "P1", "P 01", "P10", "P1-1", "P11"]
    table(tmp_path, [f"{n}.png" for n in range(7)], patient=ids)
    found, guesses = people(tmp_path)
    assert found == [0, 0, 0, 0, 1, 2, 3]
    assert "P001 = p-001 = P1 = P 01" in guesses


def test_a_prefix_sets_a_sources_subjects_apart(tmp_path):
    table(tmp_path, ["a.png", "b.png", "c.png"], patient=[1, 2, ""])
    draft = recognise(tmp_path, None)
    listing = Listing(tmp_path, draft.layout.model_copy(update={"subject_prefix": "north"}), draft.schema)
    assert listing.annotations.facts["subject"] == ["north/1", "north/2", ""]


def test_a_burst_of_many_photos_is_of_one_person():
    names = [f"P{person:03}_{frame}.jpg" for person in range(10) for frame in range(30)]
    pattern = subject_in_name(names, [], None, Survey(Path(), Hints()))
    assert len(set(subjects_in_names(names, pattern))) == 10


def test_first_visits_name_their_subjects_so_that_another_source_can_share_them(tmp_path):
    write_photos(tmp_path, [f"P{n:03}_visit1.png" for n in range(3)])
    assert checked(tmp_path).subjects == 3


@pytest.mark.parametrize("names", [("Zhang San", "LiSi", "Sunqi"), ("张三", "李四", "欧阳修")])
def test_a_few_large_folders_with_surnames_are_people(tmp_path, names):
    write_photos(tmp_path, [f"{name}/{at}{n}.png" for at, name in enumerate(sorted(names)) for n in range(6)])
    assert people(tmp_path)[0] == [n // 6 for n in range(18)]
    assert recognise(tmp_path, None).schema.ids == ()


@pytest.mark.parametrize("other", ["{}/thumbs_json/label_viz.png", "{}/cropped/{}.png"])
def test_what_is_ignored_in_each_patients_folder_is_not_listed_by_her_name(tmp_path, other):
    write_photos(tmp_path, [f"{person}/original/{n}.png" for n, person in enumerate(PEOPLE)])
    write_photos(tmp_path, [other.format(person, n) for n, person in enumerate(PEOPLE)], start=10)
    assert checked(tmp_path).photos == 6
    assert not any(person in recognise(tmp_path, None).layout_yaml for person in PEOPLE)


def test_a_column_of_patients_names_is_no_label_whatever_it_is_called(tmp_path):
    table(tmp_path, [f"{n}.png" for n in range(9)], who=["张三", "李四", "欧阳修"] * 3)
    draft = recognise(tmp_path, None)
    assert (draft.schema.ids, draft.layout.covariates) == (("labels.crack",), ())


def test_findings_in_the_names_are_no_people():
    findings = ["pale", "red", "pale_thick", "red_cracked", "淡红舌", "黄苔"]
    names = [f"{n:04}_{findings[n // 2]}.jpg" for n in range(12)]
    assert subject_in_name(names, [], None, Survey(Path(), Hints())) == ""


def test_folders_of_patients_win_over_a_column_that_is_mostly_unknown(tmp_path):
    names = [f"patient{n // 2}/{'abcdefghijkl'[n]}.png" for n in range(12)]
    table(tmp_path, names, patient=["A", "B", *["NA"] * 10])
    assert people(tmp_path)[0] == IN_PAIRS
