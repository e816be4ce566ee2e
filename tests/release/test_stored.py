"""Bundles, an export and a study that the first release wrote. make.py says how."""

import csv
import json
import tarfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from mirnet_core import Predictor
from mirnet_core.cli.main import app
from mirnet_core.settings import read_yaml
from tests.release.interface import flattened
from tests.studies import Study

ROOT = Path(__file__).parents[2]
# Another processor rounds differently, which can move a pixel of the mask, and so the crop.
TOLERANCE = 0.003


def unpack(folder):
    with tarfile.open(Path(__file__).with_name("released.tar.xz")) as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    return unpack(tmp_path_factory.mktemp("released"))


def read_table(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def assert_predicts_as_released(model, released, name):
    answers = json.loads((released / "answers" / name / "predictions.json").read_bytes())
    assert {answer["status"] for answer in answers.values()} == {"ok", "no_tongue", "unreadable"}
    results = Predictor.load(model).predict([released / "photos" / photo for photo in answers])
    for now, then in zip(results, answers.values(), strict=True):
        assert now.status == then["status"]
        assert now.probabilities == pytest.approx(then["probabilities"], abs=TOLERANCE)
        assert (now.labels, list(now.uncertain)) == (then["labels"], then["uncertain"])


@pytest.mark.parametrize("name", ["graph", "onnx", "frozen-mlp", "regions", "timm"])
def test_a_released_model_predicts_as_it_did(released, name):
    assert_predicts_as_released(released / "models" / name, released, name)


@pytest.mark.parametrize("name", ["graph", "onnx"])
def test_predict_writes_the_released_columns_and_masks(released, name, tmp_path, monkeypatch):
    monkeypatch.chdir(released)
    command = ["predict", f"models/{name}", "photos", f"--out={tmp_path}/table.csv", f"--masks={tmp_path}/masks"]
    CliRunner().invoke(app, command, catch_exceptions=False)
    answers = released / "answers" / name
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


@pytest.mark.long
def test_a_released_study_updates_and_reproduces(tmp_path):
    study = Study(unpack(tmp_path) / "study")
    params, photos = dict(flattened(read_yaml(study.root / "params.yaml"))), study.files("data/raw")
    before = {name: study.json(f"metrics/{name}.json") for name in ("test", "validation")}
    assert study.run("git", "status", "--porcelain") == ""

    study.run("mirnet", "update")
    assert (study.root / "dvc.yaml").read_bytes() == (ROOT / "dvc.yaml").read_bytes()
    assert_predicts_as_released(study.bundle, tmp_path, "graph")
    assert {"train", "evaluate", "report"} <= study.repro()
    assert json.loads(study.run("dvc", "status", "--json")) == {}

    now = dict(flattened(read_yaml(study.root / "params.yaml")))
    assert {key: now[key] for key in params} == params
    assert study.files("data/raw") == photos
    assert study.json("metrics/test.json")["fingerprint"] == before["test"]["fingerprint"]
    for name, figures in before.items():
        assert figures.keys() <= study.json(f"metrics/{name}.json").keys()
    assert Predictor.load(study.bundle).predict(tmp_path / "photos/a.png").status == "ok"
