"""Whatever a folder holds, each file and column is either used or listed as not read."""

import errno
import os
import random

import openpyxl
import pytest
from PIL import Image

from mirnet_core.autodetect.draft import recognise
from mirnet_core.autodetect.inspection import inspect
from mirnet_core.datasets.source import read_source
from mirnet_core.errors import MirnetError
from tests.datasets.folders import assert_reads_back, checked, picture, problems, write_files, write_masks, write_photos

COLUMNS = {
    "crack": ["0", "1"],
    "spots": ["yes", "no", "-1"],
    "colour": ["pale", "red"],
    "tags": ["a", "b", "a;b"],
    "patient": ["P1", "P2", "P3"],
    "sample_id": ["S1", "S2"],
    "年龄": ["30", "41"],
    "notes": ["fine", "blurred"],
    "taken": ["2024-01-01", "2024-02-02"],
    "weight": ["61.5", "70.2"],
    "empty": [""],
    "Complete?": ["Complete", "Incomplete"],
}
STRAYS = {
    "README.txt": 'Photos of "tongues',
    "paper.pdf": "%PDF",
    "more.zip": "PK",
    ".DS_Store": "",
    "codebook.csv": "code,meaning\nx,unknown\n",
    "settings.json": {"version": 1},
    "broken.json": "{",
    "scripts/train.py": "pass",
    "images/cut short.jpg": "",
    "masks/nobody.png": "",
}


def generate(folder, chance):
    """Photos, with some of: masks, outlines, previews, a table of some columns, and stray files."""
    stems = [f"p{number}" for number in range(chance.randint(3, 4))]
    place = chance.choice(["", "images/", "train/images/"])
    write_photos(folder, [f"{place}{stem}.jpg" for stem in stems])
    if chance.random() < 0.4:
        form = chance.choice(["masks/{}.png", place + "{}_mask.png"])
        write_masks(folder, map(form.format, stems[1:]))
    elif chance.random() < 0.5:
        write_files(folder, {f"labels/{stem}.txt": f"{n % 2} .5 .5 .2 .2\n" for n, stem in enumerate(stems[1:])})
    if chance.random() < 0.3:
        write_photos(folder, [f"{place}{stems[0]}_preview.jpg"], start=50)
    columns = chance.sample(sorted(COLUMNS), chance.randint(0, 5))
    if columns:
        rows = [[f"{stem}.jpg", *(chance.choice(COLUMNS[name]) for name in columns)] for stem in stems]
        write_files(folder, {"t.csv": [["photo", *columns], *rows]})
    write_files(folder, dict(chance.sample(sorted(STRAYS.items(), key=str), chance.randint(0, 4))))
    return columns


def reading(folder, draft):
    """All that the pipeline would get from the folder through this layout."""
    try:
        found = read_source(folder, draft.layout, draft.schema)
    except MirnetError:
        return None
    return any(each.fatal for each in found.problems), found.records.to_csv(), found.labels.values.tolist()


@pytest.mark.parametrize("seed", range(8))
def test_what_is_not_listed_changes_the_reading_and_what_is_listed_does_not(tmp_path, seed):
    """Use is measured, by taking things away, and not asked of the code that keeps the accounts."""
    chance = random.Random(seed)
    columns = generate(tmp_path, chance)
    draft = recognise(tmp_path, None)
    whole, listed = reading(tmp_path, draft), inspect(tmp_path, draft).not_read
    assert_reads_back(draft)
    assert all(each.reason for each in listed)

    for name in columns:
        text = (tmp_path / "t.csv").read_text(encoding="utf-8")
        write_files(tmp_path, {"t.csv": text.replace(name, "gone", 1)})
        is_listed = any(each.part == f'column "{name}"' for each in listed)
        assert (reading(tmp_path, draft) == whole) == is_listed, name
        write_files(tmp_path, {"t.csv": text})

    unread = {tmp_path / each.file for each in listed if not each.part}
    for path in unread:
        path.unlink()
    assert reading(tmp_path, draft) == whole
    for path in [path for path in tmp_path.rglob("*") if path.is_file()]:
        hidden = path.rename(path.with_name(".hidden"))
        assert reading(tmp_path, draft) != whole, path
        hidden.rename(path)


def test_sheets_titles_and_files_that_fail_are_listed_with_their_reasons(tmp_path):
    write_photos(tmp_path / "images", ["a.jpg", "b.jpg", "c.jpg"])
    write_masks(tmp_path / "masks", ["a.png", "b.png", "c.png"])
    Image.new("L", (48, 40)).save(tmp_path / "masks/b.png")
    (tmp_path / "images/c.jpg").write_bytes(b"")
    book = openpyxl.Workbook()
    for row in [["A title"], ["photo", "crack", "notes"], ["a.jpg", 1, "x"], ["b.jpg", 0, "y"]]:
        book.active.append(row)
    book.create_sheet("Codes").append(["1 is yes"])
    book.save(tmp_path / "t.xlsx")
    assert checked(tmp_path).as_json()["not_read"] == [
        't.xlsx, sheet "Sheet", column "notes": no label, by its name.',
        't.xlsx, sheet "Sheet", row 1: above the header.',
        't.xlsx, sheet "Codes": hidden, or no table of the photos.',
        "images/c.jpg: unreadable. The file is empty. Copy it again from the original.",
        "masks/b.png: the mask is empty. Draw it again, or remove it.",
        "masks/c.png: its photo is unreadable.",
    ]


def test_a_users_own_layout_is_accounted_for_too(tmp_path):
    write_photos(tmp_path, ["images/a.jpg", "more/b.jpg"])
    layout = "photos: images\ntables: t.csv\ncolumns: {photo: photo}\n"
    write_files(tmp_path, {"t.csv": "photo,crack\na.jpg,1\n", "layout.yaml": layout})
    assert inspect(tmp_path, recognise(tmp_path, None)).as_json()["not_read"] == [
        't.csv, column "crack": the layout does not name it.',
        "more/b.jpg: the layout finds no use for it.",
    ]


def test_a_text_that_lists_mostly_missing_photos_is_a_table(tmp_path):
    write_photos(tmp_path, ["t0.jpg", "t1.jpg"])
    write_files(tmp_path, {"labels.txt": "".join(f"t{n} {'ab'[n % 2]}\n" for n in range(40))})
    assert checked(tmp_path).as_json()["labels"] == {"class.a": 1, "class.b": 1}


def test_numbers_that_name_photos_by_chance_are_no_table(tmp_path):
    write_photos(tmp_path / "images", [f"{number}.jpg" for number in range(4)])
    box = "0 .5 .5 .2 .2"
    write_files(
        tmp_path, {"labels/0.txt": box, "labels/9.txt": box, "key.txt": "0 red\n1 pale\n", "classes.json": ["a"]}
    )
    found = checked(tmp_path)
    assert ([each.file for each in found.not_read], found.counts) == (["classes.json", "key.txt", "labels/9.txt"], {})


def test_a_closed_folder_further_frames_and_other_formats_are_named(tmp_path, monkeypatch, capsys):
    def scandir(path, real=os.scandir):  # permissions would not stop an administrator
        if str(path).endswith("closed"):
            raise PermissionError(errno.EACCES, "Permission denied", str(path))
        return real(path)

    write_photos(tmp_path, ["a.jpg", "b.jpg", "c.gif", "closed/d.jpg"])
    picture(5).save(tmp_path / "e.tif", save_all=True, append_images=[picture(6)])
    monkeypatch.setattr(os, "scandir", scandir)
    found = "\n".join(problems(tmp_path))
    for said in ("closed: this folder cannot be read (Permission denied)", "e.tif: holds 2 frames", "c.gif: not read"):
        assert f"Warning: {said}" in found
    assert capsys.readouterr().err.count("closed: this folder cannot be read") == 1  # as `predict` is told
