"""`mirnet reproduce` on the tiny study, with made-up papers whose figures the study or an ablation must match."""

import json
import os
import re
import sys

import pandas as pd
import pytest

from mirnet_core import libraries
from mirnet_core.datasets.demo.writing import DemoSettings, write_demo
from mirnet_core.errors import MirnetError
from mirnet_core.experiments.paper import Paper
from mirnet_core.experiments.reproduction import Reproduction
from mirnet_core.experiments.runner import Runner
from mirnet_core.experiments.snapshot import Snapshot
from mirnet_core.study.study import Study
from tests.studies import LABELS, STAND_INS


@pytest.fixture
def reproduction(study, monkeypatch):
    """Makes the reproduction of a paper that has one plan and one table. It runs in this process."""
    if STAND_INS in os.environ:
        monkeypatch.setattr(sys, "executable", f"{os.environ[STAND_INS]}/python")

    def make(plan, kind):
        (study.root / "plan.yaml").write_text(json.dumps(plan))
        tables = {"main": {"kind": kind, "title": "Main", "rows": ["base", *plan["variants"]]}}
        own = {"plans": [str(study.root / "plan.yaml")], "tables": tables, "both_protocols": False}
        paper = Paper(**Paper.find("mirnet").model_dump() | own | {"base": {}, "names": {}})
        monkeypatch.setattr(Paper, "find", lambda name: paper)
        return Reproduction(Study(study.root), "made-up", "full")

    return make


def table(study, name="made-up/main"):
    return pd.read_csv(study.root / f"metrics/papers/{name}.csv")


@pytest.mark.long
def test_a_row_gets_the_ablations_figures_although_photos_are_added_meanwhile(study, reproduction, monkeypatch):
    plan = {"base": {"split.folds": 2, "specialists.count": 0}, "variants": {"BCE": {"loss": "bce"}}}
    paper = reproduction(plan, "variants")
    study.run("mirnet", "ablate", "plan.yaml")
    ablated = pd.read_csv(study.root / "metrics/ablations/plan/table.csv").set_index(["metric", "variant"])

    write_demo(new := study.root.with_name("new"), DemoSettings(photos=8, unlabelled=0, size=96, seed=1))
    labels = pd.read_csv(new / "labelled/labels.csv", dtype=str)
    labels[["photo", *LABELS]].to_csv(new / "labelled/labels.csv", index=False)
    records, run = study.files("data/fit"), Runner.run

    def add_and_run(runner, job):
        monkeypatch.setattr(Runner, "run", run)
        study.run("mirnet", "add", "another", new / "labelled")
        study.repro("split")
        run(runner, job)

    monkeypatch.setattr(Runner, "run", add_and_run)
    paper.run(["BCE"])
    assert study.files("data/fit") != records
    (row,) = table(study).to_dict("records")
    for metric in ("macro_f1", "weighted_f1"):
        assert [row[metric], row[f"{metric}_sd"]] == ablated.loc[(metric, "BCE"), ["mean", "sd"]].tolist()
    assert "base: not run yet." in row["note"]


@pytest.mark.long
def test_the_studys_own_row_gets_its_test_figures_and_outlives_a_failed_row(study, reproduction, monkeypatch, capfd):
    broken = {"backbone": {"name": "no_such_network"}, "pretrain.enabled": False}
    paper = reproduction({"variants": {"broken": broken}}, "metrics")
    with pytest.raises(MirnetError, match=r"These rows failed, and the tables lack them: broken\."):
        paper.run(["base", "broken"])
    assert "Running stage 'train'" not in capfd.readouterr().out.partition("Run 1 of 1: broken")[0]
    (row,), expected = table(study).to_dict("records"), study.json("metrics/test.json")
    for metric in ("example_f1", "micro_f1", "macro_f1", "macro_precision", "macro_recall"):
        assert row[metric] == pytest.approx(expected[metric], abs=1e-5)
    assert row["start"] == "random, then the autoencoder"

    (job,) = paper.jobs(paper.rows["base"])
    monkeypatch.setattr(libraries, "LIBRARIES", (*libraries.LIBRARIES, "pytest"))  # as if one had been upgraded
    with Snapshot.take(paper.study, "upgraded", job.settings) as snapshot:
        assert not Runner(snapshot).folder(job).exists()
        snapshot.repro("--dry", "automask")
    assert "Running stage 'automask'" in capfd.readouterr().out


@pytest.mark.long
def test_rows_with_a_teacher_or_with_fewer_photos_or_labels(study):
    command = "mirnet", "reproduce", "ablation-study", "--budget", "toy"
    rows = "distillation", "half of the photos", "half of the labels"
    output = study.run(*command, *(word for row in rows for word in ("--only", row)))
    assert re.findall("^Run 1 of 1: (.*)", output, re.MULTILINE) == list(rows)
    assert "Running stage 'teacher'" in output
    assert table(study, "ablation-study/strategies")["model"].tolist() == ["ConvNeXt-T", "distillation"]
    assert table(study, "ablation-study/training_size")["training_photos"].tolist() == [8, 16]
    assert table(study, "ablation-study/label_count")["labels"].tolist() == [3, 6]
    assert not study.run("git", "status", "--porcelain")

    tables = study.files("metrics/papers")
    assert "No row of" in study.run("mirnet", "reproduce", "ablation-study", "--finished", fails=True)
    assert study.files("metrics/papers") == tables


def test_a_variant_that_would_change_a_frozen_stage_is_refused(study):
    study.run("dvc", "freeze", "pretrain")
    output = study.run("mirnet", "ablate", "parts", "--only", "without pretraining", fails=True)
    assert "without pretraining: This needs the frozen stage pretrain to run again" in output


def test_a_dry_run_lists_only_the_stages_that_each_row_adds(finished):
    rows = "--only", "without specialists", "--only", "without pretraining"
    lines = finished.run("mirnet", "ablate", "parts", "--dry-run", *rows).splitlines()
    stages = {line.partition("  ")[0]: line.rpartition("  ")[2] for line in lines if " GiB" in line}
    assert stages == {
        "base": "none",
        "without specialists": "decide",
        "without pretraining": "train, specialists, decide",
    }
