"""Experiments, and a colleague's clone."""

import json
import re

import pytest

from tests.cli.test_sharing_safely import in_git
from tests.studies import Study

FROM_TRAIN = {"settings", "train", "specialists", "decide", "validate", "familiarity", "bundle", "evaluate"}


def stages(output):
    return set(re.findall(r"Running stage '(.+)'", output))


@pytest.mark.long
def test_a_clone_reruns_nothing_and_an_experiment_reruns_from_train(study, finished, tmp_path):
    study.run("dvc", "remote", "add", "--default", "shared", tmp_path / "remote")
    study.commit()
    study.run("dvc", "push")
    assert not re.search(r"synthetic_\d|S0\d{4}", in_git(study)), "git holds a photo's name or a subject's id"
    study.run("git", "clone", "--quiet", ".", tmp_path / "clone")
    study.root.rename(tmp_path / "gone")

    clone = Study(tmp_path / "clone")
    clone.run("dvc", "pull")
    assert stages(clone.run("dvc", "repro")) == set()
    assert clone.run("git", "status", "--porcelain") == ""
    assert clone.files("models") == finished.files("models")

    output = clone.run("dvc", "exp", "run", "-S", "loss=bce", "evaluate")
    assert stages(output) == FROM_TRAIN
    difference = json.loads(clone.run("dvc", "metrics", "diff", "--json"))
    assert difference["metrics/validation.json"]["macro_pr_auc"]["diff"] != 0


def test_every_training_curve_reaches_dvc_plots(study):
    plots = json.loads(study.run("dvc", "plots", "show", "--json"))
    assert not plots.get("errors")
    for stage in ("segmenter", "pretrain", "train", "specialists"):
        (plot,) = plots["data"][f"metrics/curves/{stage}.csv"]
        assert float(plot["content"]["data"]["values"][0]["loss"]) > 0
