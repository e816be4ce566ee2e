"""The ways in which people lay out the same labels all read alike, or stop with the flag that settles them."""

import json
import shutil
from collections import Counter

import openpyxl
import pytest

from mirnet_core.autodetect.draft import recognise
from mirnet_core.autodetect.kinds import label_kind
from mirnet_core.autodetect.survey import Hints
from mirnet_core.errors import MirnetError
from mirnet_core.labels.schema import Schema
from tests.datasets.folders import (
    as_text,
    assert_reads_back,
    checked,
    labels,
    picture,
    problems,
    read,
    write_files,
    write_masks,
    write_photos,
)

NAMES = [f"t{number}.jpg" for number in range(6)]
SIGNS = [["crack"], ["crack", "spots"], ["spots"], ["spots", "teeth"], ["crack"], ["teeth"]]
ROWS = list(zip(NAMES, SIGNS, strict=True))
EXPECTED = {"crack": [1, 1, 0, 0, 1, 0], "spots": [0, 1, 1, 1, 0, 0], "teeth": [0, 0, 0, 1, 0, 1]}

FLAGS = list(zip(NAMES, *EXPECTED.values(), strict=True))


@pytest.fixture
def folder(tmp_path):
    write_photos(tmp_path / "images", NAMES)
    return tmp_path


def answers(found):
    """By the label's own key, whatever its group is called."""
    return {label.partition(".")[2]: values for label, values in labels(found.catalogue).items()}


def guesses(found):
    return "\n".join(line for line in found.as_text().splitlines() if line.startswith("Guess"))


def in_cells(write, header="labels"):
    return {"t.csv": as_text([["photo", header], *([name, write(signs)] for name, signs in ROWS)], "\t")}


def in_columns(names, yes, no, first=("photo",), before=()):
    rows = [[*before, name, *(yes(sign) if sign in signs else no for sign in EXPECTED)] for name, signs in ROWS]
    return {"t.csv": [[*first, *map(names.format, EXPECTED)], *rows]}


SEVERAL_LABELS = {
    "Python lists": in_cells(str),
    "JSON lists": in_cells(json.dumps),
    "NumPy arrays": in_cells(lambda signs: str(signs).replace(",", "")),
    "Label Studio": in_cells(lambda signs: json.dumps({"choices": signs}) if signs[1:] else signs[0], "choice"),
    "bars": in_cells("|".join, "Finding Labels"),
    "Chinese commas": in_cells("、".join, "舌形"),
    "plus": in_cells("+".join),
    "spaces": in_cells(" ".join, "tags"),
    "a bare list": {"list.txt": "".join(f"images/{name} {' '.join(signs)}\n" for name, signs in ROWS)},
    "a row per label": {"t.csv": [["file", "sign"], *([name, sign] for name, signs in ROWS for sign in signs)]},
    "a row per answer": {
        "t.csv": [["file", "sign", "present"], *([n, sign, sign in signs] for n, signs in ROWS for sign in EXPECTED)]
    },
    "a list per sign": {
        f"{sign}_train.txt": "".join(f"{name[:2]} {1 if sign in signs else -1}\n" for name, signs in ROWS)
        for sign in EXPECTED
    },
    "a column per place": {"t.csv": [["photo", "label1", "label2"], *([name, *signs, ""][:3] for name, signs in ROWS)]},
    "R's short header": {"t.txt": as_text([[f'"{sign}"' for sign in EXPECTED], *FLAGS], " ")},
    "R's row numbers": {"t.tsv": as_text([["photo", *EXPECTED], *([n, *row] for n, row in enumerate(FLAGS))], "\t")},
    "CelebA": {"t.txt": as_text([[6], [*EXPECTED, ""], *FLAGS], " ")},
    "flags and classes": {"t.txt": as_text(FLAGS, " "), "classes.txt": "\n".join(EXPECTED)},
    "PaddleClas": {"t.txt": as_text(FLAGS).replace("g,", "g\t"), "label_list.txt": "\n".join(EXPECTED)},
    "Keras boxes": {
        "_annotations.txt": as_text(([n, *(f"2,2,20,20,{[*EXPECTED].index(s)}" for s in ss)] for n, ss in ROWS), " "),
        "_classes.txt": "\n".join(EXPECTED),
    },
    "JSON by photo": {"labels.json": dict(ROWS)},
    "JSON by sign": {"labels.json": {sign: [name for name, signs in ROWS if sign in signs] for sign in EXPECTED}},
    "JSON Lines": {"metadata.jsonl": "\n".join(json.dumps({"file_name": n, "label": signs}) for n, signs in ROWS)},
    "REDCap, raw": in_columns("signs___{}", lambda _: 1, 0, ("nr", "form_complete", "photo"), (7, 2)),
    "REDCap, labels": in_columns("Signs (choice={})", lambda _: "Checked", "Unchecked"),
    "REDCap, choices": in_columns("Signs (choice={})", str, ""),
}


@pytest.mark.parametrize("form", SEVERAL_LABELS)
def test_several_labels_of_a_photo_are_no_exclusive_group(folder, form):
    write_files(folder, SEVERAL_LABELS[form])
    found = checked(folder)
    assert answers(found) == EXPECTED
    assert "broken_rule" not in {problem.kind for problem in found.problems}


def test_a_last_column_without_a_name_shifts_no_header(folder):
    write_files(folder, {"t.csv": [["photo", "crack", "spots"], *FLAGS]})
    assert "has more cells than the header" in problems(folder)[0]


def test_codes_between_spaces_are_a_list_and_row_numbers_are_no_classes(folder):
    write_files(folder, in_cells(lambda signs: " ".join(str([*EXPECTED].index(sign)) for sign in signs), "Target"))
    assert list(answers(checked(folder)).values()) == list(EXPECTED.values())
    assert label_kind("class", Counter(map(str, range(20)))).form == "no label"


@pytest.mark.parametrize(
    ("column", "held", "other", "last"),
    [("fold{}", "val", "train", "test"), ("split_{}", "test", "train", "train"), ("fold_{}", 1, 0, 0)],
)
def test_a_column_for_each_fold(folder, column, held, other, last):
    rows = [[NAMES[n], *(held if n % 3 == k else other for k in range(3))] for n in range(5)]
    write_files(folder, {"t.csv": [["photo", *map(column.format, range(3))], *rows, [NAMES[5], *[last] * 3]]})
    found = checked(folder)
    assert (found.catalogue.records["fold"].tolist(), found.counts) == ([*"01201", ""], {})
    assert found.splits["test"] == (last == "test")


def test_a_subject_below_a_heading_is_no_label(folder):
    header = [["Info", "", "Body", "Coating"], ["Image", "Subject", "Colour", "Colour"]]
    write_files(folder, {"t.csv": header + [[name, n // 2, "red", "white"] for n, name in enumerate(NAMES)]})
    found = checked(folder)
    assert (found.subjects, found.counts) == (3, {})


def test_listed_signs_feed_the_labels_that_a_study_has_in_other_groups(folder):
    write_files(folder, SEVERAL_LABELS["a row per label"])
    schema = Schema(groups={"shape": ["crack"], "surface": ["spots"]})
    assert list(labels(read(folder, schema, extend=False)).values()) == [EXPECTED["crack"], EXPECTED["spots"]]


def test_a_label_of_another_group_is_not_its_namesake(folder):
    write_files(folder, {"t.csv": "photo,coating.thin,signs.crack\nt0.jpg,1,1\nt1.jpg,0,0\n"})
    schema = Schema(groups={"shape": ["thin", "crack"]})
    found = labels(read(folder, schema))
    assert {label: values[0] for label, values in found.items()} == {
        "shape.thin": -1,
        "shape.crack": 1,
        "coating.thin": 1,
    }


def test_an_empty_list_is_no_and_an_empty_cell_is_unknown(folder):
    cells = ["[]", "", "['a']", "['a', 'b']", "['none']", "['b']"]
    write_files(folder, {"t.csv": as_text([["photo", "signs"], *zip(NAMES, cells, strict=True)], ";")})
    assert answers(checked(folder)) == {"a": [0, -1, 1, 1, 0, 0], "b": [0, -1, 0, 1, 0, 1]}


def test_classes_of_two_words_are_no_lists(folder):
    write_files(folder, {"t.csv": [["photo", "label"], *zip(NAMES, ["red", "light red", "dark red"] * 2, strict=True)]})
    assert list(answers(checked(folder))) == ["dark_red", "light_red", "red"]


def test_two_unnamed_opinions_are_not_added_up(folder):
    colours = ["red"] * 9 + ["pale"] * 3
    write_files(folder, {"t.csv": [["photo", "colour"], *zip(NAMES * 2, colours, strict=True)]})
    assert "Error: t.csv, row 11" in problems(folder)[0]
    assert "`rater` and `combine`" in problems(folder)[0]


def sort_into(folder, folders_of):
    for name, folders in zip(NAMES, folders_of, strict=True):
        for each in folders:
            (folder / each).mkdir(parents=True, exist_ok=True)
            shutil.copy(folder / "images" / name, folder / each)


@pytest.mark.parametrize("keeps_all", [False, True])
def test_a_folder_per_sign(folder, keeps_all):
    sort_into(folder, SIGNS)
    if not keeps_all:
        shutil.rmtree(folder / "images")
    found = checked(folder)
    assert (found.photos, found.not_read) == (6, [])
    assert found.counts == {"class.crack": (3, 3, 0), "class.spots": (3, 3, 0), "class.teeth": (2, 4, 0)}


def test_a_list_of_codes_that_ends_in_0_is_no_decimal(folder):
    cells = ["0,1", "2,0", "1", "1,2", "0", "2"]
    write_files(folder, {"t.csv": as_text([["photo", "signs"], *zip(NAMES, cells, strict=True)], ";")})
    assert answers(checked(folder)) == {code: [int(code in cell) for cell in cells] for code in "012"}


def test_a_folder_per_task(folder):
    colours, cracks = ["pale", "red", "red"] * 2, ["crack/yes", "crack/no", "crack/no", "crack/no", "crack/yes"]
    sort_into(folder, [[f"colour/{colour}", *cracks[n : n + 1]] for n, colour in enumerate(colours)])
    shutil.rmtree(folder / "images")
    assert checked(folder).counts == {"colour.pale": (2, 4, 0), "colour.red": (4, 2, 0), "labels.crack": (2, 3, 1)}


@pytest.mark.parametrize("line", ["images/{} {}", "{}\t{}", "{1} {0}", '"{}"   {}'])
def test_lists_without_a_header_give_classes_and_the_split(tmp_path, line):
    names = [name.replace("t", "t ") for name in NAMES] if line.startswith("images") else NAMES
    write_photos(tmp_path / "images", names)
    lines = [line.format(name, n % 3) + "\n" for n, name in enumerate(names)]
    write_files(tmp_path, {"train.txt": "".join(lines[:4]), "test.txt": "".join(lines[4:])})
    found = checked(tmp_path)
    assert answers(found) == {str(code): [int(n % 3 == code) for n in range(6)] for code in range(3)}
    assert found.splits == {"train": 4, "validation": 0, "test": 2}


@pytest.mark.parametrize(
    "column", ["record_id", "Study ID", "sample_id", "病案号", "就诊号", "patient_uid", "患者序号", "pt", "f.eid"]
)
def test_a_subject_column_by_its_usual_names(folder, column):
    write_files(folder, {"t.csv": [[column, "photo", "crack"], *([n // 2, NAMES[n], n % 2] for n in range(6))]})
    found = checked(folder)
    assert (found.subjects, list(found.counts)) == (3, ["labels.crack"])


def test_a_prothrombin_time_is_no_subject_and_shared_ids_are(folder):
    rows = [[NAMES[n], 11.5 + n // 2, f"K{n // 2}0", n % 2] for n in range(6)]
    write_files(folder, {"t.csv": [["photo", "PT", "proband_id", "crack"], *rows]})
    found = checked(folder)
    assert found.subjects == 3
    assert '"proband_id", so it is taken to name the person' in guesses(found)


def test_yes_and_no_as_1_and_2_wait_for_the_flag_that_says_which_is_which(folder):
    rows = [[NAMES[n], [1, 2, 2, 2, 9, ""][n], 1, 1 + n % 2] for n in range(6)]
    write_files(folder, {"t.csv": [["photo", "crack", "spots", "colour"], *rows]})
    with pytest.raises(MirnetError, match=r'^"crack": .*--read-as 1-is-yes or --read-as 2-is-yes'):
        checked(folder)
    colours = {"colour.1": (3, 3, 0), "colour.2": (3, 3, 0)}
    for reading, crack, spots in (("1-is-yes", (1, 3, 2), (6, 0, 0)), ("2-is-yes", (3, 1, 2), (0, 6, 0))):
        assert checked(folder, read_as=(reading,)).counts == {"labels.crack": crack, "labels.spots": spots} | colours
        assert_reads_back(recognise(folder, None, hints=Hints(read_as=(reading,))))
    assert checked(folder, read_as=("classes",)).counts["crack.2"] == (3, 1, 2)


def test_1_and_2_under_any_other_name_are_classes_unless_the_study_has_that_label(folder):
    write_files(folder, {"t.csv": [["photo", "greasy"], *([NAMES[n], 1 + n % 2] for n in range(6))]})
    assert 'two classes in "greasy". If they mean yes and no, give --read-as' in problems(folder)[0]
    with pytest.raises(MirnetError, match="either could mean yes"):
        recognise(folder, Schema(groups={"coating": ["greasy"]}), extend=False)


def test_a_patient_wins_over_a_sample_and_one_study_is_no_subject(folder):
    rows = [[1, n, 5 + n // 3, NAMES[n]] for n in range(6)]
    write_files(folder, {"t.csv": [["study_id", "sample_id", "patient", "photo"], *rows]})
    assert checked(folder).catalogue.records["subject"].tolist() == list("555666")


@pytest.mark.parametrize(
    "forms",
    [
        ["{}_jpg.rf.0a1b", "{}_jpg.rf.9f8e"],
        ["{}", "{}_flip", "{}_rot90_flip"],
        ["{}", "aug_1_{}"],
        ["{} - Copy", "{}"],
        ["{}_orig", "{}_flipH", "{}_gamma"],
        ["{}", "set_original_{}.jpg_0a1b2c3d-0a1b-0a1b-0a1b-0a1b2c3d4e5f"],
    ],
)
def test_augmented_copies_are_of_one_subject(tmp_path, forms):
    write_photos(tmp_path, [f"{form.format(stem)}.jpg" for stem in "abc" for form in forms])
    records = checked(tmp_path).catalogue.records
    assert records["subject"].value_counts().to_dict() == dict.fromkeys("abc", len(forms))


def test_copies_join_their_originals_subject_and_numbered_crops_are_no_copies(tmp_path):
    write_photos(tmp_path / "a", ["x.jpg", "x_flip.jpg", "y.jpg", "z.jpg"])
    write_files(tmp_path / "a", {"t.csv": "photo,patient\nx.jpg,P1\ny.jpg,P1\nz.jpg,P2\n"})
    assert checked(tmp_path / "a").catalogue.records["subject"].tolist() == ["P1", "P1", "P1", "P2"]
    write_photos(tmp_path / "b", [f"tongue_crop_{number}.jpg" for number in range(4)])
    assert checked(tmp_path / "b").subjects == 0


def lists(**rows):
    return {f"{name.replace('__', '/')}.txt": "".join(f"t{n}\n" for n in numbers) for name, numbers in rows.items()}


@pytest.mark.parametrize("form", ["{}_fold{}", "fold{1}__{0}", "{}{}"])
def test_test_lists_that_take_turns_are_folds(folder, form):
    for fold, held in enumerate(["03", "14", "25"]):
        rest = sorted(set("012345") - set(held))
        write_files(folder, lists(**{form.format("test", fold): held, form.format("train", fold): rest}))
    found = checked(folder)
    assert (found.catalogue.records["fold"].tolist(), found.splits["test"]) == (list("012012"), 0)


def test_folders_that_each_hold_every_photo_are_folds(folder):
    sort_into(folder, [[f"fold{k}/{'test' if n % 3 == k else 'train'}" for k in range(3)] for n in range(6)])
    shutil.rmtree(folder / "images")
    found = checked(folder)
    assert (found.photos, found.folds, found.splits["test"]) == (6, {"0": 2, "1": 2, "2": 2}, 0)


def test_a_list_of_classes_names_a_lists_codes(folder):
    write_files(folder, {"all.txt": "".join(f"{NAMES[n]} {n // 4}\n" for n in range(6)), "classes.txt": "red\npale\n"})
    found = checked(folder)
    assert (found.as_json()["labels"], found.not_read) == ({"class.red": 4, "class.pale": 2}, [])


def test_repeated_random_splits_ask_which_to_use(folder):
    write_files(folder, lists(test1="01", train1="2345", test2="12", train2="0345"))
    with pytest.raises(MirnetError, match=r"several splits.*--ignore"):
        recognise(folder, None)
    assert checked(folder, ignore=("*2.txt",)).splits == {"train": 4, "validation": 0, "test": 2}


@pytest.mark.parametrize("more", [{"trainval": "01234", "train": "012"}, {"train_val": "01234"}, {"train": "012345"}])
def test_a_list_that_contains_another_is_no_leak(folder, more):
    write_files(folder, lists(val="34", test="5", **more))
    found = checked(folder)
    assert found.catalogue.records["split"].tolist() == ["train"] * 3 + ["validation"] * 2 + ["test"]
    assert "split_leak" not in {problem.kind for problem in found.problems}


@pytest.mark.parametrize(
    ("first", "second", "hints", "said"),
    [
        ("1 0 -1", "1 -1 -1", {}, "-1 is taken as unknown"),
        ("1 -1 -1", "1 -1 1", {}, "-1 is taken as no"),
        ("1 -1 -1", "1 -1 1", {"unknown": ("-1",)}, "-1 is taken as unknown"),
        ("1 0 9", "1 0 9", {}, "9 is taken as unknown"),
        ("1 0 -999", "yes no 不确定", {}, "不确定 is taken as unknown"),
        ("1 0 2", "1 0 2", {"unknown": ("2",)}, "2 is taken as unknown"),
    ],
)
def test_a_code_means_one_thing_in_the_whole_table_and_is_printed(folder, first, second, hints, said):
    columns = {"crack": first.split() * 2, "spots": second.split() * 2}
    write_files(folder, {"t.csv": [["photo", *columns], *zip(NAMES, *columns.values(), strict=True)]})
    found, code = checked(folder, **hints), 0 if said.endswith("no") else -1
    meanings = {"1": 1, "yes": 1, "0": 0, "no": 0}
    assert answers(found) == {name: [meanings.get(cell, code) for cell in cells] for name, cells in columns.items()}
    assert said in guesses(found)


def test_a_code_is_no_class_but_the_top_of_a_scale_is(folder):
    rows = zip(NAMES, [0, 1, 2, 2, 99, -1], [7, 8, 9] * 2, strict=True)
    write_files(folder, {"t.csv": [["photo", "grade", "score"], *rows]})
    assert list(checked(folder).counts) == ["grade.0", "grade.1", "grade.2", "score.7", "score.8", "score.9"]


@pytest.mark.parametrize(
    "header",
    [
        [["photo", "body", "", "coat"], ["", "colour", "crack", "colour"]],
        [["A title"], ["", "body", "body", "coat"], ["photo", "colour", "crack", "colour"]],
        None,
    ],
    ids=["above", "below a title", "merged"],
)
def test_a_header_of_two_rows(folder, header):
    rows = [[name, ["pale", "red"][n % 2], n // 3, ["white", "yellow"][n // 4]] for n, name in enumerate(NAMES)]
    if header:
        write_files(folder, {"t.csv": header + rows})
    else:
        book = openpyxl.Workbook()
        for row in [["photo", "body", None, "coat"], [None, "colour", "crack", "colour"], *rows]:
            book.active.append(row)
        for cells in ("A1:A2", "B1:C1"):
            book.active.merge_cells(cells)
        book.save(folder / "t.xlsx")
    yes = {"body_colour.pale": 3, "body_colour.red": 3, "labels.body_crack": 3, "coat_colour.white": 4}
    assert checked(folder).as_json()["labels"] == yes | {"coat_colour.yellow": 2}


@pytest.mark.parametrize(
    ("cell", "file"),
    [
        ("/data/upload/7/0a1b2c3d-t_{}.jpg", "set/t ({}).jpg"),
        ("/data/local-files/?d=images%2F%E8%88%8C%20{}.jpg", "images/舌 {}.jpg"),
        ("https://example.org/bucket/t{}.jpg?signature=a/b", "t{}.jpg"),
        ("t{}.jpg", "0a1b2c3d-t{}.jpg"),
        ("t{}.png", "t{}_png.rf.0a1b.jpg"),
    ],
)
def test_names_that_a_tool_changed_find_their_photos(tmp_path, cell, file):
    write_photos(tmp_path, map(file.format, range(3)))
    write_files(tmp_path, {"t.csv": [["image", "crack"], *([cell.format(n), n % 2] for n in range(3))]})
    found = checked(tmp_path)
    assert answers(found) == {"crack": [0, 1, 0]}
    assert "a tool changed the names" in guesses(found)


def test_a_date_before_a_name_is_no_upload_prefix(tmp_path):
    write_photos(tmp_path, ["20240301-a.jpg", "20240301-b.jpg"])
    write_files(tmp_path, {"t.csv": "photo,crack\n20240302-a.jpg,1\n20240301-b.jpg,0\n"})
    assert answers(checked(tmp_path)) == {"crack": [-1, 0]}


def write_stages(folder, whole, cropped):
    write_photos(folder / whole, NAMES[:3])
    (folder / cropped).mkdir(parents=True)
    for seed, name in enumerate(NAMES[:3]):
        picture(seed).crop((8, 8, 40, 36)).save(folder / cropped / name)


@pytest.mark.parametrize("stages", [("orin", "cropped"), ("tongues", "1_resized"), ("a/train/原图", "a/train/裁剪")])
def test_processing_stages_are_no_classes(tmp_path, stages):
    write_stages(tmp_path, *stages)
    found = checked(tmp_path)
    assert (found.photos, found.counts) == (3, {})
    assert [each.file for each in found.not_read] == [f"{stages[1]}/{name}" for name in NAMES[:3]]


def test_folders_that_may_be_stages_or_classes_ask(tmp_path):
    write_stages(tmp_path, "big", "little")
    with pytest.raises(MirnetError, match=r"--ignore FOLDER.*--read-as classes"):
        recognise(tmp_path, None)
    assert checked(tmp_path, ignore=("little",)).photos == 3
    assert list(checked(tmp_path, read_as=("classes",)).counts) == ["class.big", "class.little"]


def test_classes_that_each_number_their_photos_stay_classes(tmp_path):
    write_photos(tmp_path, [f"{colour}/{number}.jpg" for colour in ("pale", "red") for number in range(3)])
    assert checked(tmp_path).as_json()["labels"] == {"class.pale": 3, "class.red": 3}


def test_labelmes_folder_for_each_photo(tmp_path):
    write_photos(tmp_path, [f"{stem}_json/{name}.png" for stem in "abc" for name in ("img", "label_viz")])
    write_masks(tmp_path, [f"{stem}_json/label.png" for stem in "abc"])
    found = checked(tmp_path)
    assert (found.photos, found.masks, found.counts) == (3, 3, {})


@pytest.mark.parametrize(
    "hints", [{"ignore": ("gone",)}, {"tongue": ("x",)}, {"unknown": ("5",)}, {"read_as": ("raters",)}]
)
def test_a_flag_that_settles_nothing_is_refused(folder, hints):
    with pytest.raises(MirnetError, match=r"no such file|has no effect"):
        checked(folder, **hints)
