"""What is left of an earlier model after a run that stopped before the bundle."""

import re
import subprocess
import sys
from pathlib import Path

import networkx as nx
import pytest

from mirnet_core import Predictor
from mirnet_core.errors import MirnetError
from mirnet_core.files import write_json
from mirnet_core.report.outdated import refuse_outdated
from mirnet_core.settings import read_yaml
from stages import validate

PIPELINE = """
stages:
  train: {cmd: git hash-object params.yaml > weights, params: [train], outs: [weights]}
  bundle: {cmd: git hash-object weights > models/bundle, deps: [weights], outs: [models/bundle]}
"""


def test_the_bundle_is_refused_after_an_experiment_that_stopped_before_it(tmp_path):
    (tmp_path / "models").mkdir()
    (tmp_path / "dvc.yaml").write_text(PIPELINE)
    (tmp_path / "params.yaml").write_text("train: {loss: asl}")
    script = """
from subprocess import check_call
from dvc.repo import Repo
for command in ("init -q", "config user.name a", "config user.email a@b"):
    check_call(["git", *command.split()])
repo = Repo.init()
repo.reproduce("dvc.yaml")
for command in ("add --all", "commit -qm first"):
    check_call(["git", *command.split()])
repo.experiments.run(targets=["train"], params=["train.loss=bce"], tmp_dir=True, name="tried")
repo.experiments.apply("tried")
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert (tmp_path / "models/bundle").exists()
    with pytest.raises(MirnetError, match=r"present model, since the train stage has run again.*`dvc repro`"):
        refuse_outdated(tmp_path / "models/bundle")


@pytest.mark.parametrize(
    ("params", "frozen", "outdated"),
    [
        ({"train": {"loss": "bce"}, "report": 1}, False, True),
        ({"train": {"loss": "bce"}, "report": 1}, True, False),
        ({"train": {"loss": "asl", "added": 1}, "report": 2}, False, False),
    ],
)
def test_only_the_settings_that_made_the_bundle_outdate_it(tmp_path, params, frozen, outdated):
    weights = [{"path": "weights", "md5": "1"}]
    stages = {
        "train": {"params": {"params.yaml": {"train": {"loss": "asl", "retired": 1}}}, "outs": weights},
        "bundle": {"deps": weights},
        "report": {"params": {"params.yaml": {"report": 1}}},
    }
    write_json(tmp_path / "dvc.lock", {"stages": stages})
    write_json(tmp_path / "dvc.yaml", {"stages": {"train": {"frozen": frozen}}})
    write_json(tmp_path / "params.yaml", params)
    refuse_outdated(tmp_path / "models/copy")
    if outdated:
        with pytest.raises(MirnetError, match=r"made with train.loss: asl, and params.yaml has bce"):
            refuse_outdated(tmp_path / "models/bundle")
    else:
        assert refuse_outdated(tmp_path / "models/bundle") is None


def test_a_studys_report_and_bundle_are_its_own_until_its_settings_change(study):
    key = re.search(r'data-settings="\w+"', (study.root / "metrics/report.html").read_text(encoding="utf-8"))[0]
    assert key in (study.root / "metrics/settings.css").read_text()
    params = study.root / "params.yaml"
    params.write_text(params.read_text(encoding="utf-8").replace("loss: asl", "loss: bce"), encoding="utf-8")
    with pytest.raises(MirnetError, match="made with loss: asl"):
        Predictor.load(study.bundle)


def test_a_run_that_stops_at_validate_keeps_no_earlier_test_figures(study, monkeypatch):
    monkeypatch.chdir(study.root)
    validate.main()
    assert study.json("metrics/test.json") == study.json("metrics/segmentation.json") == {}


def test_every_other_stage_runs_before_the_report():
    stages = read_yaml(Path(__file__).parents[2] / "dvc.yaml")["stages"]
    stages = {name: stage.get("do", stage) for name, stage in stages.items()}
    graph = nx.DiGraph([("demo", "ingest")])  # by a source's path
    for maker, stage in stages.items():
        for out in (*stage.get("outs", []), *stage.get("metrics", [])):
            made = Path(out if isinstance(out, str) else next(iter(out)))
            for name, reader in stages.items():
                if any(made.is_relative_to(dep) or Path(dep).is_relative_to(made) for dep in reader["deps"]):
                    graph.add_edge(maker, name)
    assert nx.ancestors(graph, "report") == set(stages) - {"report"}
