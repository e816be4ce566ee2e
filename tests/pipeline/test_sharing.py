"""The tutorial's second half: a prediction, an experiment, and a colleague's clone."""

import json
import re
import shutil

import pandas as pd
import pytest

from tests.cli.test_sharing_safely import in_git
from tests.studies import Study, follow, tutorial_steps

FROM_TRAIN = {"settings", "train", "specialists", "decide", "validate", "familiarity", "bundle", "evaluate"}
FROM_TRAIN |= {"suspects", "report"}


def stages(output):
    return set(re.findall(r"Running stage '(.+)'", output))


@pytest.mark.long
def test_the_tutorial_predicts_tries_a_change_and_shares_a_study_that_reruns_nothing(study, finished, tmp_path):
    shutil.copytree(study.root / "data/raw/mine/photos", tmp_path / "new_photos")
    outputs = follow(tutorial_steps()[1], study.root, tmp_path)

    def printed(start):
        (output,) = (output for line, output in outputs.items() if line.startswith(start))
        return output

    assert len(pd.read_csv(tmp_path / "predictions.csv")) == 70
    assert stages(printed("dvc exp run")) == FROM_TRAIN
    assert re.search(r"macro_pr_auc +0\.\d+ +0\.\d+ +-?\d", printed("dvc metrics diff"))
    assert re.search(r"0\.\d+ +bce", printed("dvc exp show"))
    assert max(map(len, printed("dvc exp show").splitlines())) < 100
    assert not re.search(r"synthetic_\d|S0\d{4}", in_git(study)), "git holds a photo's name or a subject's id"

    clone = Study(tmp_path / "their_study")
    assert stages(printed("dvc repro")) == set()
    assert clone.run("git", "status", "--porcelain") == ""
    assert clone.files("models") == study.files("models") == finished.files("models")
    assert study.files("metrics") == finished.files("metrics")


def test_every_training_curve_reaches_dvc_plots(study):
    plots = json.loads(study.run("dvc", "plots", "show", "--json"))
    assert not plots.get("errors")
    for stage in ("segmenter", "pretrain", "train", "specialists"):
        (plot,) = plots["data"][f"metrics/curves/{stage}.csv"]
        assert float(plot["content"]["data"]["values"][0]["loss"]) > 0
