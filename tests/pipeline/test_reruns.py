"""Only the stages whose result can change run again."""

import csv
import json
import shutil

import pytest
from PIL import Image, ImageOps

from mirnet_core.datasets.demo.writing import DemoSettings, write_demo
from mirnet_core.datasets.pack import PhotoPack

FITTING = {"segmenter", "masks", "correct", "crop", "graph", "pretrain", "features", "teacher", "train", "specialists"}
FITTING |= {"decide", "familiarity"}


def edit_labels(study, names):
    """Flip the label "cracks" of these photos."""
    (path,) = (study.root / "data/raw/mine").glob("*.csv")
    with path.open(newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    column = next(number for number, name in enumerate(header) if "cracks" in name)
    edited = [row for row in rows if set(row) & set(names)]
    assert len(edited) == len(names)
    for row in edited:
        row[column] = "0" if row[column] == "1" else "1"
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])


def names(study, side):
    return [entry.name for entry in PhotoPack(study.root / f"data/{side}/photos.zip").entries]


# DVC reruns the stages that it finds changed, and then those that read their outputs. `loss` is in test_sharing.
@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"train": {"epochs": 1}}, {"train", "specialists", "decide"}),
        ({"graph": {"percentile": 60}}, {"graph"}),
        ({"specialists": {"count": 0}}, {"specialists", "decide"}),
        ({"pretrain": {"mask_ratio": 0.5}}, {"pretrain"}),
        ({"correct": {"dehaze": False}}, {"correct"}),
        ({"segmenter": {"steps": 61}}, {"segmenter", "masks"}),
    ],
    ids=["train", "graph", "specialists", "pretrain", "correct", "segmenter"],
)
def test_a_setting_changes_its_own_stage_and_none_before(study, change, expected):
    study.set(**change)
    assert set(json.loads(study.run("dvc", "status", "--json"))) == {
        "settings",
        "report",
        *expected,
    }


def test_post_processing_the_port_and_checkpoints_retrain_nothing(study):
    study.set(decide={"error_rate": 0.3, "thresholds": "half"}, tta={"views": 2}, specialists={"force": False})
    study.set(distributed={"port": 29501}, train={"checkpoint_every": 2}, pretrain={"checkpoint_every": 2})
    assert study.repro("bundle") == {"decide", "familiarity", "bundle"}
    assert study.json("models/bundle/specialists/fold0-seed0/run.json")["decider"]["error_rate"] == 0.3


def test_a_teacher_and_min_certainty_keep_the_trained_segmenter(study):
    shutil.copytree(study.bundle, study.root / "data/imported/teacher")
    study.set(strategies={"teacher": "teacher"}, segmenter={"min_certainty": 0.01})
    assert study.repro("masks", "teacher") == {"imports", "holdout", "masks", "teacher"}
    assert study.json("models/segmenter/segmenter.json")["settings"]["min_certainty"] == 0.01


def test_a_borrowed_segmenter_is_taken_again_when_its_files_change(study):
    shutil.copytree(study.bundle, study.root / "data/imported/other")
    study.set(segmenter={"from_bundle": "other"})
    study.repro("segmenter")
    card = study.root / "data/imported/other/segmenter/segmenter.json"
    card.write_bytes(card.read_bytes().replace(b'"min_certainty": 0.0', b'"min_certainty": 0.02'))
    assert study.repro("masks") == {"imports", "segmenter", "masks"}
    assert study.json("models/segmenter/segmenter.json")["settings"]["min_certainty"] == 0.02


def test_evaluate_prepares_the_test_photos_again_under_another_image_library(study):
    def prepared():
        study.run("python", "-m", "stages.evaluate")
        return [folder.name for folder in (study.root / ".dvc/tmp/evaluate").iterdir()]

    before = [folder.name for folder in (study.root / ".dvc/tmp/evaluate").iterdir()]
    assert prepared() == before
    (study.root / "pillow-99.dist-info").mkdir()  # the study's folder is first on a stage's path
    (study.root / "pillow-99.dist-info/METADATA").write_text("Name: pillow\nVersion: 99\n")
    assert prepared() != before


def test_a_corrected_label_reruns_nothing_that_only_sees_photos(study):
    edit_labels(study, names(study, "fit")[:1])
    assert study.repro("train") == {"ingest@mine", "holdout", "split", "graph", "train"}


def test_a_new_external_source_is_only_evaluated(study, tmp_path):
    write_demo(tmp_path / "other", DemoSettings(photos=8, unlabelled=0, size=96, seed=5))
    before = study.json("metrics/segmentation.json")
    study.run("mirnet", "add", "other", tmp_path / "other/labelled", "--role", "external")
    assert study.repro("evaluate") == {"ingest@other", "holdout", "evaluate"}
    after = study.json("metrics/segmentation.json")
    assert after["mine"] == before["mine"]
    assert after["other"]["photos"] == 8


def test_comments_and_docstrings_rerun_nothing_and_an_edit_of_code_only_its_stage(study):
    for path in (study.root / "mirnet_core").rglob("*.py"):
        path.write_bytes(path.read_bytes().replace(b'"""', b'"""Reworded. ', 1) + b"# A comment.\n")
    path = study.root / "stages/validate.py"
    path.write_bytes(path.read_bytes() + b"UNUSED = 1\n")
    assert study.repro() == {"validate"}


def test_a_stage_refuses_code_that_the_code_stage_has_not_seen(study):
    path = study.root / "mirnet_core/labels/graph.py"
    path.write_bytes(path.read_bytes() + b"UNUSED = 1\n")
    assert "labels/graph.py changed after" in study.run("dvc", "repro", "--single-item", "--force", "graph", fails=True)


@pytest.mark.long
def test_other_test_photos_and_labels_change_no_trained_weight(study, finished):
    """Every stage is forced to run again, so this also shows that two runs give the same bytes."""
    tested = names(study, "test")
    edit_labels(study, tested)
    for name in tested:
        (path,) = (path for path in (study.root / "data/raw/mine").rglob(name) if "mask" not in path.parent.name)
        ImageOps.solarize(Image.open(path), 200).save(path)
    assert study.repro("--force", "evaluate") >= FITTING
    assert study.files("data/test") != finished.files("data/test")
    assert study.files("models") == finished.files("models")
    assert study.json("metrics/validation.json") == finished.json("metrics/validation.json")
    assert study.json("metrics/test.json") != finished.json("metrics/test.json")
