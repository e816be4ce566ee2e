"""The bundles, exports and studies that each release wrote give their earlier answers. make.py says how."""

import csv
import json
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from sklearn.metrics import f1_score
from typer.testing import CliRunner

from mirnet_core import Predictor
from mirnet_core.cli.main import app
from mirnet_core.labels.table import UNKNOWN, LabelTable
from mirnet_core.params.nesting import flattened
from mirnet_core.settings import read_yaml
from tests.cli.test_sharing_safely import positions_and_phones
from tests.studies import Study

ROOT = Path(__file__).parents[2]
RELEASES = ("9bcbf7b", "dd52fc0")
MODELS = [(release, name) for release in RELEASES for name in ("graph", "onnx")]
# Another processor rounds differently, which can move a pixel of the mask, and so the crop.
TOLERANCE = 0.003


def unpack(folder, release="9bcbf7b"):
    with tarfile.open(Path(__file__).with_name(f"{release}.tar.xz")) as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    return {release: unpack(tmp_path_factory.mktemp(release), release) for release in RELEASES}


def read_table(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize(
    ("release", "name"), MODELS + [("9bcbf7b", name) for name in ("frozen-mlp", "regions", "timm")]
)
def test_a_released_model_predicts_as_it_did(released, release, name):
    folder = released[release]
    answers = json.loads((folder / "answers" / name / "predictions.json").read_bytes())
    assert {answer["status"] for answer in answers.values()} == {"ok", "no_tongue", "unreadable"}
    results = Predictor.load(folder / "models" / name).predict([folder / "photos" / photo for photo in answers])
    for now, then in zip(results, answers.values(), strict=True):
        assert now.status == then["status"]
        assert now.probabilities == pytest.approx(then["probabilities"], abs=TOLERANCE)
        assert (now.labels, list(now.uncertain)) == (then["labels"], then["uncertain"])


@pytest.mark.parametrize(("release", "name"), MODELS)
def test_predict_writes_the_released_columns_and_masks(released, release, name, tmp_path, monkeypatch):
    monkeypatch.chdir(released[release])
    command = ["predict", f"models/{name}", "photos", f"--out={tmp_path}/table.csv", f"--masks={tmp_path}/masks"]
    CliRunner().invoke(app, command, catch_exceptions=False)
    answers = released[release] / "answers" / name
    for now, then in zip(read_table(tmp_path / "table.csv"), read_table(answers / "table.csv"), strict=True):
        for column, cell in then.items():
            if column.endswith(".p") and cell:
                assert float(now[column]) == pytest.approx(float(cell), abs=TOLERANCE)
            elif column in ("photo", "status") or "." in column:
                assert now[column] == cell
        assert then.keys() <= now.keys()
    masks = sorted((answers / "masks").iterdir())
    assert masks
    for path in masks:
        assert (np.asarray(Image.open(tmp_path / "masks" / path.name)) != np.asarray(Image.open(path))).sum() <= 3


def updated(folder, release):
    """The release's study after `mirnet update`, which must keep every setting."""
    study = Study(unpack(folder, release) / "study")
    before = dict(flattened(read_yaml(study.root / "params.yaml")))
    assert "Run `mirnet update` first" in study.run("mirnet", "use", "cpu", fails=True)
    assert study.run("git", "status", "--porcelain") == ""
    study.run("mirnet", "update")
    for name in ("dvc.yaml", "constraints.txt"):
        assert (study.root / name).read_bytes() == (ROOT / name).read_bytes()
    now = dict(flattened(read_yaml(study.root / "params.yaml")))
    assert now.keys() >= {key for key, _ in flattened(read_yaml(ROOT / "params.yaml")) if "sources" not in key}
    assert {key: value for key, value in before.items() if now.get(key, value) != value} == {}
    return study


def test_the_first_releases_study_keeps_its_split_and_its_bundles_score(tmp_path):
    study = updated(tmp_path, "9bcbf7b")
    figures, lock = study.json("metrics/test.json"), read_yaml(study.root / "dvc.lock")["stages"]
    predictor = Predictor.load(study.bundle)
    study.repro("split")
    assert study.json("data/test/summary.json")["fingerprint"] == figures["fingerprint"]
    assert read_yaml(study.root / "dvc.lock")["stages"]["split"]["outs"] == lock["split"]["outs"]

    photos = [
        study.root / "data/raw/mine/photos" / row["name"] for row in read_table(study.root / "data/test/records.csv")
    ]
    truth, results = LabelTable.load(study.root / "data/test/labels.npz"), predictor.predict(photos)
    said = np.array([[result.labels.get(label, False) for label in truth.ids] for result in results])
    known = truth.values != UNKNOWN
    assert f1_score(truth.values[known], said[known]) == pytest.approx(figures["micro_f1"])


@pytest.mark.long
def test_the_second_releases_study_keeps_its_split_and_its_bundles_scores_and_trains_again(tmp_path):
    study = updated(tmp_path, "dd52fc0")
    figures, folds = study.json("metrics/test.json"), study.json("data/folds.json")
    validation = study.json("metrics/validation.json")
    assert {"train", "evaluate", "report"} <= study.repro()
    assert json.loads(study.run("dvc", "status", "--json")) == {}
    assert study.json("data/folds.json") == folds
    assert study.json("metrics/validation.json")["fingerprint"] == validation["fingerprint"]
    # Training repeats itself exactly only on the same processor.
    assert study.json("metrics/test.json")["macro_pr_auc"] == pytest.approx(figures["macro_pr_auc"], abs=0.1)

    study.run("dvc", "remote", "add", "--default", "shared", tmp_path / "remote")
    study.commit()
    study.run("dvc", "push")
    assert positions_and_phones(study.root / "data/originals", "7700 900") == (64, 2)
    assert positions_and_phones(tmp_path / "remote", "7700 900") == (0, 0)
    assert len(study.files("data/manual_masks/mine")) == 3
    assert "synthetic_0" not in study.run("git", "ls-files")

    shutil.rmtree(study.bundle)
    shutil.copytree(tmp_path / "models/graph", study.bundle)
    study.run("python", "-m", "stages.evaluate")
    now = study.json("metrics/test.json")
    assert {key: now[key] for key in figures} == pytest.approx(figures, abs=TOLERANCE)
