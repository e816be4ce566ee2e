"""`add` and `update` in a study's second week: they say what changes, and undo none of the user's work."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest

from mirnet_core import MirnetError
from mirnet_core.cli import study_commands
from mirnet_core.study import study
from tests.cli.clinic import mirnet, write_batch
from tests.datasets.folders import snapshot, write_files, write_photos

COPY = Path("data/raw/first")


def found():
    result = json.loads(mirnet("check", COPY, "--json"))
    assert not any("labels." in line and ".csv" in line for line in result["problems"])
    return result["photos"], result["labels"]["labels.crack"], result["unknown"]["labels.crack"]


def test_a_refresh_says_what_changes_and_the_way_back_works_without_a_commit(clinic, tmp_path):
    mirnet("add", "first", write_batch(tmp_path / "second", [5], cracked=[5]), "--append")
    before = snapshot(COPY), snapshot(Path("layouts"))
    third = write_batch(tmp_path / "third", [1, 2, 3, 6], cracked=[2])
    write_photos(third, ["photos/3.jpg"], start=30)
    said = mirnet("add", "first", third, "--force")
    assert "from 5 to 4 photos: 1 added, 2 removed, 2 relabelled, 1 replaced" in said
    assert "Removed: 4.jpg, 5.jpg" in said
    assert "Tables: labels.csv\n" in said  # the appended one has gone
    assert found() == (4, 1, 0)
    git, dvc = re.search(r"run `git (.*)` and then `dvc (.*)`", said).groups()
    clinic.git(*shlex.split(git))
    clinic.dvc(*shlex.split(dvc))
    assert (snapshot(COPY), snapshot(Path("layouts"))) == before


def test_no_photo_is_removed_unasked_in_a_script_or_on_a_terminal(clinic, tmp_path, monkeypatch):
    before, fewer = snapshot(Path("data")), write_batch(tmp_path / "fewer", [1, 2, 3])
    with pytest.raises(MirnetError, match=r"take 1 of its photos out of first.*--append.*--force"):
        mirnet("add", "first", fewer)
    monkeypatch.setattr(study_commands, "_on_terminal", lambda: True)
    with pytest.raises(MirnetError, match="Nothing was changed"):
        mirnet("add", "first", fewer, typed="n\n")
    assert snapshot(Path("data")) == before
    assert "Go on?" in mirnet("add", "first", fewer, typed="y\n")
    assert found() == (3, 0, 0)


@pytest.mark.parametrize(
    ("table", "rows", "tables"), [("labels.csv", None, 2), ("week2.tsv", None, 2), ("labels.csv", range(1, 7), 1)]
)
def test_appending_keeps_the_earlier_photos_and_labels_and_may_be_repeated(clinic, tmp_path, table, rows, tables):
    for cracked in ([1, 5], [1, 5, 6]):  # the second time, with a correction
        said = mirnet("add", "first", write_batch(tmp_path / "more", [5, 6], cracked, table, rows), "--append")
    assert "0 added, 0 removed, 1 relabelled" in said
    assert found() == (6, 3, 0)
    assert len(list(COPY.glob("*.*"))) == tables


def test_a_name_that_windows_would_take_for_another_sources_is_refused(clinic, tmp_path):
    with pytest.raises(MirnetError, match='"First" differs from the source "first" only in case'):
        mirnet("add", "First", write_batch(tmp_path / "more", [5, 6]))


def test_appending_stops_at_another_photo_of_the_same_name(clinic, tmp_path):
    write_photos(more := write_batch(tmp_path / "more", [4, 5]), ["photos/4.jpg"], start=40)
    with pytest.raises(MirnetError, match=r"by these names: photos/4\.jpg.*--force"):
        mirnet("add", "first", more, "--append")


@pytest.mark.parametrize("arranged_alike", [True, False])
def test_a_filled_in_sheet_of_suggestions_labels_the_sources_own_photos_and_brings_the_others(
    clinic, tmp_path, arranged_alike
):
    folder, column = ("photos", "photo") if arranged_alike else ("scans", "file")
    write_photos(own := tmp_path / "own", [f"{folder}/{number}.jpg" for number in (1, 2, 3)], start=20)
    write_files(own, {"sheet.csv": [[column, "crack"], ["1.jpg", 1], ["2.jpg", 0], ["3.jpg", ""]]})
    mirnet("add", "own", own)
    write_photos(batch := tmp_path / "next", ["photos/1.jpg", "photos/9.jpg"], start=50)  # of an unlabelled source
    shutil.copy(own / folder / "3.jpg", batch / "photos")
    for last in (0, 1):  # the second time, with a correction
        rows = [["photo", "crack"], ["photos/1.jpg", 0], ["photos/3.jpg", 1], ["photos/9.jpg", last]]
        write_files(batch, {"labels.csv": rows, ".gitignore": "*"})
        mirnet("add", "own", batch, "--append")
        result = json.loads(mirnet("check", "data/raw/own", "--json"))
        assert result["usable"]
        assert (result["photos"], result["labels"]["labels.crack"], result["unknown"]["labels.crack"]) == (
            5,
            2 + last,
            0,
        )


EDITS = {
    "labels.csv": lambda path: path.write_text(path.read_text().replace("2.jpg,0", "2.jpg,1")),
    "notes.txt": lambda path: path.write_text("Ask about 3.jpg."),
    "photos/4.jpg": Path.unlink,
}


def test_edits_of_the_copy_stop_a_refresh_even_after_dvc_has_taken_them_in(clinic, tmp_path):
    for name, edit in EDITS.items():
        edit(COPY / name)
    mirnet("add", "first", write_batch(tmp_path / "more", [5]), "--append")
    before = snapshot(COPY)
    with pytest.raises(MirnetError, match="--force") as error:
        mirnet("add", "first", tmp_path / "first")
    assert all(name in str(error.value) for name in EDITS)
    assert snapshot(COPY) == before
    assert "To go back" in mirnet("add", "first", tmp_path / "first", "--force")
    assert found() == (4, 1, 0)


def test_without_a_record_of_what_was_copied_no_file_is_replaced_unasked(clinic, tmp_path):
    Path(f"{COPY}.copied.json").unlink()
    mirnet("add", "first", tmp_path / "first")
    Path(f"{COPY}.copied.json").unlink()
    with pytest.raises(MirnetError, match=r"labels\.csv.*--force"):
        mirnet("add", "first", write_batch(tmp_path / "first", [1, 2, 3, 4], cracked=[4]))


def test_a_photo_moved_to_another_class_is_relabelled_and_the_schema_keeps_its_comments(clinic, tmp_path):
    schema = Path("schema.yaml")
    schema.write_text(schema.read_text() + "# As agreed in May.\n")
    write_photos(tmp_path / "colours", ["pale/1.jpg", "pale/2.jpg", "red/1.jpg", "red/3.jpg"], start=10)
    mirnet("add", "colours", tmp_path / "colours")
    assert "As agreed in May" in schema.read_text()
    (tmp_path / "colours/pale/2.jpg").rename(tmp_path / "colours/red/2.jpg")
    assert "0 added, 0 removed, 1 relabelled" in mirnet("add", "colours", tmp_path / "colours")


def test_an_empty_list_of_sources_can_be_added_to_and_a_dangling_link_is_named(clinic, tmp_path):
    with clinic.params.editing() as document:
        document["sources"] = None
    assert "4 photos" in mirnet("check", COPY)
    (tmp_path / "first/photos/5.jpg").symlink_to("nowhere.jpg")
    with pytest.raises(MirnetError, match=r"5\.jpg is a link to nothing"):
        mirnet("add", "first", tmp_path / "first", "--in-place")
    assert "5.jpg: a link to nothing" in mirnet("add", "first", tmp_path / "first")
    assert list(clinic.params.sources()) == ["first"]


def test_update_removes_only_its_own_files_and_stops_at_one_of_hers(clinic, monkeypatch):
    hers = {"stages/look.ipynb": "{}", "stages/support/mine.py": "", "stages/new.py": "# Hers."}
    write_files(clinic.root, hers | {".git/info/exclude": "*.ipynb\nnew.py\n"})
    files = study._pipeline_files()
    newer = {name.replace("split", "new"): path for name, path in files.items()}
    monkeypatch.setattr(study, "_pipeline_files", lambda: newer)
    with pytest.raises(MirnetError, match=r"stages/new\.py.*--force"):
        mirnet("update")
    mirnet("update", "--force")
    assert {path.as_posix() for path in Path("stages").rglob("*.*")} == newer.keys() | hers.keys()
    monkeypatch.setattr(study, "_pipeline_files", lambda: files)
    mirnet("update")  # what the last one wrote needs no commit
    assert not Path("stages/new.py").exists()
