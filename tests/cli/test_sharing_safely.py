"""What git and a DVC remote get of a study, and inputs that DVC would not see."""

import shutil
import sys
from io import BytesIO
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image

from mirnet_core import MirnetError
from mirnet_core.datasets.layout import Layout
from mirnet_core.datasets.source import Listing
from mirnet_core.files import write_json
from mirnet_core.imaging.io import read_photo
from mirnet_core.imaging.metadata import without_metadata
from mirnet_core.labels.schema import Schema
from stages.support import running
from tests.cli.clinic import mirnet, write_batch
from tests.cli.test_clean_copy import contents
from tests.datasets.folders import picture, snapshot, write_files, write_masks, write_photos
from tests.imaging.test_metadata import SECRET, phone_exif
from tests.studies import Study

NAMES = [f"{name}.jpg" for name in ("Zhangsan", "Lisi", "Wangwu", "Zhaoliu", "Sunqi", "Zhouba")]
PHONE = "1380013800"
ROOT = Path(__file__).parents[2]


def write_patients(folder, names=NAMES):
    """Photos with their patients' names and positions, and a table with phone numbers."""
    folder.mkdir()
    for name in names:
        picture(100 + NAMES.index(name)).save(folder / name, exif=phone_exif(orientation=6))
    rows = [[name, f"{PHONE}{NAMES.index(name)}", NAMES.index(name) % 2] for name in names]
    write_files(folder, {"labels.csv": [["photo", "phone", "crack"], *rows], "consent.txt": PHONE})
    return folder


def in_git(study):
    """The name and content of every file of every commit."""
    return study.run("git", "log", "--all", "--patch", "--text", "--", ":!mirnet_core", ":!stages")


def positions_and_phones(folder, phone=PHONE):
    """How many files hold a GPS position, and how many a phone number."""
    found = list(contents(folder))
    photos = [Image.open(BytesIO(content)) for content in found if content.startswith(b"\xff\xd8")]
    assert photos
    return (
        sum(bool(photo.getexif().get_ifd(ExifTags.IFD.GPSInfo)) for photo in photos),
        sum(phone.encode() in content for content in found),
    )


def test_git_gets_no_name_and_the_remote_no_position_or_unread_column(tmp_path):
    own = write_patients(tmp_path / "own", NAMES[:4])
    before = snapshot(own)
    Study(tmp_path).run("mirnet", "init", "study", "--data", own, "--recipe", "small")
    study = Study(tmp_path / "study")
    study.run("mirnet", "add", "own", write_patients(tmp_path / "more", NAMES[4:5]), "--append")
    study.run("mirnet", "add", "linked", write_patients(tmp_path / "linked", NAMES[5:]), "--in-place")
    write_masks(study.root / "data/manual_masks", ["own/Lisi.png"])
    study.run("dvc", "remote", "add", "--default", "shared", tmp_path / "remote")
    study.repro("ingest", "data/manual_masks.dvc")
    study.commit()
    study.run("dvc", "push", "--recursive", "data", "ingest")

    assert not any(word in in_git(study) for word in (SECRET, PHONE, *(Path(name).stem for name in NAMES)))
    assert positions_and_phones(own) == (4, 2)
    assert positions_and_phones(tmp_path / "remote") == (0, 0)
    shared = set(contents(tmp_path / "remote"))
    assert (study.root / "data/manual_masks/own/Lisi.png").read_bytes() in shared
    assert without_metadata((tmp_path / "linked" / NAMES[5]).read_bytes()) in shared
    assert snapshot(own) == before
    for name in NAMES[:4]:
        np.testing.assert_array_equal(read_photo(study.root / "data/raw/own" / name, 99), read_photo(own / name, 99))


def test_a_column_that_is_named_later_comes_with_the_next_add(clinic, tmp_path):
    mirnet("add", "own", own := write_patients(tmp_path / "own"))
    assert "0 added, 0 removed, 0 relabelled." in mirnet("add", "own", own, "--append")
    assert "0 added, 0 removed, 0 relabelled." in mirnet("add", "own", own)
    layout = Path("layouts/own.yaml")
    layout.write_text(layout.read_text() + "covariates: [phone]\n")
    mirnet("add", "own", own)
    assert PHONE in Path("data/raw/own/labels.csv").read_text()


def test_update_cleans_an_older_copy_sets_it_aside_and_still_knows_the_users_edit(clinic, tmp_path):
    mirnet("add", "own", own := write_patients(tmp_path / "own"))
    shutil.copytree(own, copy := Path("data/raw/own"), dirs_exist_ok=True)
    write_json(Path("data/raw/own.copied.json"), {"format": 1})
    (copy / "labels.csv").write_text((own / "labels.csv").read_text().replace(f"{PHONE}0,0", f"{PHONE}0,1"))
    whole = sorted(contents(copy))
    mirnet("update")
    assert positions_and_phones(copy) == (0, 0)
    assert sorted(contents(Path("data/originals/own"))) == whole
    assert "originals" not in clinic.git("status", "--porcelain")
    with pytest.raises(MirnetError, match=r"labels\.csv"):
        mirnet("add", "own", own)


def test_an_experiment_in_a_copy_sees_a_mask_that_was_only_put_in_its_folder(clinic):
    study = Study(clinic.root)
    command = "ls data/manual_masks > seen.txt"
    stage = {"cmd": command, "deps": ["data/manual_masks"], "outs": [{"seen.txt": {"cache": False}}]}
    write_json(study.root / "dvc.yaml", {"stages": {"look": stage}})
    study.commit()
    write_masks(study.root / "data/manual_masks", ["1.png"])
    study.run("dvc", "exp", "run", "--temp", "--name", "trial")
    experiment = study.run("git", "for-each-ref", "--format=%(objectname)", "refs/exps/*/*/trial").strip()
    assert "1.png" in study.run("git", "show", f"{experiment}:seen.txt")
    assert (study.root / "data/manual_masks/1.png").exists()


@pytest.fixture
def stage(tmp_path, monkeypatch):
    """Runs an empty stage by this name in a folder `copy`, as `dvc exp run --temp` would for the folder `study`."""
    (tmp_path / "copy").mkdir()
    shutil.copy(ROOT / "dvc.yaml", tmp_path / "copy")
    write_files(tmp_path / "copy", {"params.yaml": "schema: s\nsources: {own: {path: data/raw/own, layout: l}}"})
    monkeypatch.chdir(tmp_path / "copy")
    monkeypatch.setenv("DVC_ROOT", str(tmp_path / "study"))
    monkeypatch.setattr(running, "_print_log", lambda: None)

    def run(*command):
        monkeypatch.setattr(sys, "argv", list(command))
        running.definition._expand.cache_clear()
        running.run(lambda: pytest.fail("The stage ran."))

    return run


def test_an_experiment_in_a_copy_stops_if_it_lacks_a_manual_mask(stage, tmp_path):
    write_masks(tmp_path / "study/data/manual_masks", ["a.png"])
    with pytest.raises(SystemExit, match=r"would lack data/manual_masks/a\.png\. Run `mirnet update`"):
        stage("segmenter.py")


def test_a_folder_that_is_linked_into_a_source_stops_ingest(stage, tmp_path):
    write_batch(Path("data/raw/own"), [1])
    Path("data/raw/own/photos/more").symlink_to(write_batch(tmp_path / "more", [2]))
    with pytest.raises(SystemExit, match="photos/more is a link to a folder"):
        stage("ingest.py", "own")


def test_add_never_writes_through_a_link_in_the_copy(clinic, tmp_path):
    Path("data/raw/first/photos/more").symlink_to(more := write_batch(tmp_path / "more", [7]))
    before = snapshot(more)
    with pytest.raises(MirnetError, match="is a link to a folder"):
        mirnet("add", "first", tmp_path / "first", "--force")
    assert snapshot(more) == before


def test_a_folder_that_the_user_has_moved_into_data_raw_is_cleaned_and_nothing_of_it_is_lost(clinic):
    own = write_patients(Path("data/raw/own"))
    for kept in ("own", "own.2"):
        whole = sorted(contents(own))
        mirnet("add", "own", own)
        assert positions_and_phones(own) == (0, 0)
        assert sorted(contents(Path("data/originals", kept))) == whole
        picture(7).save(own / "Qianjiu.jpg", exif=phone_exif())


def test_a_copy_that_was_not_pulled_loses_no_photo_unasked(clinic, tmp_path):
    shutil.rmtree("data/raw/first")
    with pytest.raises(MirnetError, match=r"dvc pull data/raw/first\.dvc"):
        mirnet("add", "first", write_batch(tmp_path / "fewer", [1, 2]))
    mirnet("add", "first", tmp_path / "first")
    assert len(list(Path("data/raw/first/photos").iterdir())) == 4


def test_patients_folders_with_a_table_each_leave_no_name_in_git_as_they_grow(clinic, tmp_path):
    def write(folder, people, visit):
        for number, person in enumerate(people):
            write_photos(folder, [f"{person}/{visit}.jpg"], start=100 * visit + len(person) + 10 * number)
            write_files(folder, {f"{person}/labels.csv": [["photo", "crack"], [f"{visit}.jpg", number % 2]]})
        return folder

    people = ["Zhang San", "Li Si", "Wang Wu", "Zhao Liu"]
    mirnet("add", "own", write(tmp_path / "own", people[:3], 1))
    mirnet("add", "own", write(tmp_path / "more", people[2:], 2), "--append")
    assert not any(
        person in Path(file).read_text() for person in people for file in ("layouts/own.yaml", "schema.yaml")
    )
    listing = Listing(Path("data/raw/own"), Layout.load(Path("layouts/own.yaml")), Schema.load(Path("schema.yaml")))
    assert listing.annotations.facts["subject"] == ["Li Si", "Wang Wu", "Wang Wu", "Zhang San", "Zhao Liu"]
    assert listing.annotations.truth.tolist() == [[1], [0], [0], [0], [1]]
