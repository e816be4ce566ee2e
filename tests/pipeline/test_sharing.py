"""Experiments, and a colleague's clone."""

import json
import re

import pytest

from tests.studies import Study

FROM_TRAIN = {"settings", "train", "specialists", "decide", "familiarity", "bundle", "evaluate"}


def stages(output):
    return set(re.findall(r"Running stage '(.+)'", output))


def test_an_experiment_changes_the_metrics_and_reruns_from_train(study):
    output = study.run("dvc", "exp", "run", "-S", "loss=bce")
    assert stages(output) == FROM_TRAIN | {"report"}
    difference = json.loads(study.run("dvc", "metrics", "diff", "--json"))
    assert difference["metrics/validation.json"]["macro_pr_auc"]["diff"] != 0


@pytest.mark.long
def test_a_clone_reruns_nothing_and_can_experiment(study, finished, tmp_path):
    study.run("dvc", "remote", "add", "--default", "shared", tmp_path / "remote")
    study.commit()
    study.run("dvc", "push")
    study.run("git", "clone", "--quiet", ".", tmp_path / "clone")
    study.root.rename(tmp_path / "gone")

    clone = Study(tmp_path / "clone")
    clone.run("dvc", "pull")
    assert stages(clone.run("dvc", "repro")) == set()
    assert clone.files("models") == finished.files("models")

    output = clone.run("dvc", "exp", "run", "--temp", "--name", "bce", "-S", "loss=bce", "evaluate")
    assert stages(output) == FROM_TRAIN
    difference = json.loads(clone.run("dvc", "metrics", "diff", "--json", "HEAD", "bce"))
    assert difference["metrics/validation.json"]["macro_pr_auc"]["diff"] != 0
    assert clone.run("git", "status", "--porcelain") == ""


def test_every_training_curve_reaches_dvc_plots(study):
    plots = json.loads(study.run("dvc", "plots", "show", "--json"))
    assert not plots.get("errors")
    for stage in ("segmenter", "pretrain", "train", "specialists"):
        (plot,) = plots["data"][f"metrics/curves/{stage}.csv"]
        assert float(plot["content"]["data"]["values"][0]["loss"]) > 0
