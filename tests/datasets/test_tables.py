"""A table as people save it reads as its clean twin, or gets a message that names the cause."""

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mirnet_core.datasets import tables
from mirnet_core.datasets.layout import TableFile
from mirnet_core.errors import MirnetError
from tests.datasets.folders import as_text, labels, problems, read, write_photos

NAMES = [f"00{number}.jpg" for number in range(1, 7)]
HEADER = ["photo", "crack", "colour", "age", "sex"]
ROWS = [
    ["001.jpg", "1", "red", "31", "F"],
    ["002.jpg", "0", "pale", "45", "M"],
    ["003.jpg", "", "red", "52", "F"],
    ["004.jpg", "1", "", "28", "M"],
    ["005.jpg", "0", "pale", "67", "F"],
    ["006.jpg", "0", "red", "40", "M"],
]
CLEAN = [HEADER, *ROWS]
CRACK, PALE, RED = [1, 0, -1, 1, 0, 0], [0, 1, 0, -1, 1, 0], [1, 0, 1, -1, 0, 1]
EXPECTED = {"labels.crack": CRACK, "colour.pale": PALE, "colour.red": RED}


def changed(column, change):
    return [HEADER, *([change(cell) if at == column and cell else cell for at, cell in enumerate(row)] for row in ROWS)]


def spelt(yes, no):
    return as_text(changed(1, {"1": yes, "0": no}.get)).encode()


FORMS = {
    "clean": as_text(CLEAN).encode(),
    "BOM and CRLF": as_text(CLEAN, end="\r\n").encode("utf-8-sig"),
    "Excel's Unicode text": as_text(CLEAN, "\t", "\r\n").encode("utf-16"),
    "tabs": as_text(CLEAN, "\t").encode(),
    "semicolons": as_text(CLEAN, ";").encode(),
    "Excel's separator line": ("sep=;\n" + as_text(CLEAN, ";")).encode(),
    "a title": as_text([["Tongue study 2026"], [], *CLEAN]).encode(),
    "empty rows": as_text([HEADER, *ROWS[:2], [], [""] * 5, *ROWS[2:], []]).encode(),
    "a pandas index": as_text([["", *HEADER], *([number, *row] for number, row in enumerate(ROWS))]).encode(),
    "another order": as_text([row[::-1] for row in [HEADER, *ROWS[::-1]]]).encode(),
    "a repeated row": as_text([*CLEAN, ROWS[0]]).encode(),
    "1.0": spelt("1.0", "0.0"),
    "NumPy's 1.0": spelt("1.000000e+00", "0.000000e+00"),
    "yes": spelt("yes", "No"),
    "TRUE": spelt("TRUE", "FALSE"),
    "是": spelt("是", "否"),
    "spaces and case": as_text([[f" {cell.upper()} " for cell in row] for row in CLEAN]).encode(),
    "a full stop": as_text(CLEAN).replace("pale,45", "pale.,45").replace("1,red", "1.,Red。").encode(),
    "columns padded far to the right": (as_text(CLEAN, end="," * 3000 + " \n")).encode(),
    "no extension": as_text(changed(0, lambda name: name[:3])).encode(),
    "leading zeros lost": as_text(changed(0, lambda name: name[2])).encode(),
    "backslashes": as_text(changed(0, lambda name: f"D:\\study\\images\\{name}")).encode(),
}


@pytest.fixture
def folder(tmp_path):
    write_photos(tmp_path / "images", NAMES)
    return tmp_path


@pytest.mark.parametrize("form", FORMS)
def test_a_form_of_the_table_reads_as_the_clean_one(folder, form):
    (folder / "labels.csv").write_bytes(FORMS[form])
    catalogue = read(folder)
    assert labels(catalogue) == EXPECTED
    assert catalogue.records["age"].tolist() == ["31", "45", "52", "28", "67", "40"]
    assert catalogue.records["sex"].tolist() == ["female", "male"] * 3


def test_a_workbook_with_a_title_and_typed_cells_reads_as_the_clean_table(folder):
    book = openpyxl.Workbook()
    for row in [["Tongue study"], [], HEADER]:
        book.active.append(row)
    for number, (_, crack, colour, age, sex) in enumerate(ROWS, 1):
        book.active.append([number, crack == "1" if crack else None, colour or None, float(age), sex])
    book.active["XFD5"] = " "
    book.save(folder / "labels.xlsx")
    assert labels(read(folder)) == EXPECTED
    assert {len(row) for _, row in tables.read_sheets(folder, TableFile(file="labels.xlsx"))[0].rows} == {len(HEADER)}
    book.active["XFD5"] = "x"
    book.save(folder / "labels.xlsx")
    assert "cell XFD5 lies beyond the limit" in problems(folder)[0]


@pytest.mark.parametrize(
    ("cell", "said"),
    [
        ("red?", 'Error: labels.csv, row 7, column "colour": found "red?". Use pale or red'),
        ("(red)", 'Error: labels.csv, row 7, column "colour": found "(red)"'),
        ("redd", '"redd" is taken as a class of its own. If it means "red"'),
    ],
)
def test_a_slip_of_the_pen_is_no_class_in_silence(folder, cell, said):
    (folder / "labels.csv").write_text(as_text(CLEAN).replace("red,40", f"{cell},40").replace(",,28", ",red,28"))
    assert said in "\n".join(problems(folder))


@pytest.mark.parametrize("encoding", ["gbk", "utf-8", "utf-16"])
def test_chinese_headers_and_values(folder, encoding):
    words = {"1": "是", "0": "否", "red": "红", "pale": "淡白", "F": "女", "M": "男"}
    rows = [["图片名", "裂纹", "舌色", "年龄", "性别"], *([words.get(cell, cell) for cell in row] for row in ROWS)]
    (folder / "标签.csv").write_bytes(as_text(rows).encode(encoding))
    assert labels(read(folder)) == {"labels.裂纹": CRACK, "舌色.淡白": PALE, "舌色.红": RED}


def test_every_problem_is_listed_in_one_pass_with_its_place(folder):
    rows = [HEADER, ROWS[0], ["002.jpg", "maybe", "pale", "45", "M"], *ROWS[2:5], ["001.jpg", "0"], ["gone.jpg", "1"]]
    (folder / "labels.csv").write_text(as_text(rows))
    found = "\n".join(problems(folder))
    assert 'Error: labels.csv, row 3, column "crack": found "maybe". Use 1 or 0' in found
    assert 'Error: labels.csv, row 7, column "crack": "0" disagrees with labels.csv, row 2' in found
    assert 'Warning: labels.csv, row 8: no photo is called "gone.jpg"' in found
    assert "Warning: 006.jpg: no row names this photo" in found


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'photo,crack\n001.jpg,"1\n002.jpg,0\n', "row 2: a quote is never closed"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (b"\xd0\xcf\x11\xe0 old", "Save it as plain .xlsx"),
        (b"PK\x03\x04 cut short", "not a readable workbook"),
        (b"photo," + b"x," * 2001, "over the limit of 200,000 rows or 2,000 columns"),
    ],
    ids=["quote", "lfs", "xls", "damaged", "wide"],
)
def test_an_unreadable_table_names_the_cause(folder, content, cause):
    (folder / "labels.csv").write_bytes(content)
    assert any(line.startswith("Error: labels.csv") and cause in line for line in problems(folder))


def test_a_table_over_the_size_limit_is_refused(tmp_path):
    with (tmp_path / "labels.csv").open("wb") as file:
        file.truncate(tables.MAX_BYTES + 1)
    with pytest.raises(MirnetError, match="over the limit of 50 MB"):
        tables.read_sheets(tmp_path, TableFile(file="labels.csv"))


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.lists(st.text('ab1舌 ,;"', max_size=6), min_size=1, max_size=4), st.sampled_from(",;\t"))
def test_quoted_cells_come_back_whatever_they_hold(tmp_path_factory, cells, separator):
    folder = tmp_path_factory.mktemp("table")
    rows = [["photo", "note"], *([f"{n}.jpg", '"' + cell.replace('"', '""') + '"'] for n, cell in enumerate(cells))]
    (folder / "t.csv").write_text(as_text(rows, separator), encoding="utf-8")
    table = tables.read_table(folder, TableFile(file="t.csv"), "photo")
    assert [row[1] for _, row in table.rows] == [cell.strip() for cell in cells]


def test_an_age_is_read_with_its_unit_and_a_band_is_unknown_with_a_warning(folder):
    ages = {"31": "31 yrs", "45": "45歲", "52": "5-9", "28": "2.800000e+01", "67": "６７．５", "40": "NA"}
    (folder / "labels.csv").write_text(as_text(changed(3, ages.get)), encoding="utf-8")
    catalogue = read(folder)
    assert catalogue.records["age"].tolist() == ["31", "45", "", "28", "67.5", ""]
    assert [problem.message for problem in catalogue.problems] == [
        'labels.csv, row 4, column "age": "5-9" is no age in years, so the age is unknown.'
    ]
