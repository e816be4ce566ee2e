"""`mirnet reproduce` at the toy budget, on the tiny study."""

import pandas as pd
import pytest

from mirnet_core.evaluation.metrics import summarise
from mirnet_core.experiments.paper import Paper, Row
from mirnet_core.params.sections import Params
from mirnet_core.settings import read_yaml
from stages.support.trials import Trial, Workspace


def tables(study, paper):
    folder = study.root / "metrics/papers" / paper
    names = Paper.find(paper).tables
    assert {path.name for path in folder.iterdir()} >= {f"{n}.{end}" for n in names for end in ("csv", "md", "tex")}
    return {name: pd.read_csv(folder / f"{name}.csv") for name in names}


@pytest.mark.long
def test_mirnets_tables_survive_a_failed_row_and_then_train_only_that(study):
    command = "mirnet", "reproduce", "mirnet", "--budget", "toy"
    (extra := study.root / "ultralytics.py").write_text("raise ImportError")  # as if it were not installed
    assert "These rows failed, and the tables lack them: YOLO12-cls." in study.run(*command, fails=True)
    assert len(tables(study, "mirnet")["comparison"]) == 7
    assert "mirnet[yolo]" in (study.root / "metrics/papers/mirnet/index.html").read_text(encoding="utf-8")

    extra.unlink()
    assert [line for line in study.run(*command).splitlines() if line.startswith("Run ")] == ["Run 1 of 1: YOLO12-cls"]
    found = tables(study, "mirnet")
    assert found["comparison"]["model"].tolist() == list(Paper.find("mirnet").tables["comparison"].rows)
    assert found["comparison"]["macro_f1"].between(0, 1).all()
    assert len(found["controls"]) == 5  # so the rows start from the paper's recipe, and not from this study's MLP head
    for table in found.values():
        assert all(part in table["note"][0] for part in ("test photos", "toy budget", "Made by: mirnet reproduce"))
    assert not study.run("git", "status", "--porcelain")


@pytest.mark.long
def test_the_ablation_studys_tables_have_every_row_that_the_data_allows(study):
    output = study.run("mirnet", "reproduce", "ablation-study", "--budget", "toy")
    found, specs = tables(study, "ablation-study"), Paper.find("ablation-study").tables
    left_out = {line.split(": ")[1] for line in output.splitlines() if "left out" in line}
    assert all("pseudo-labels" in name or name in ("no LDAM", "BCE on sigmoids") for name in left_out)
    for name in ("backbones", "losses", "augmentation", "strategies", "ensembles"):
        assert found[name]["model"].tolist() == [row for row in specs[name].rows if row not in left_out]
        assert found[name]["weighted_f1"].between(0, 1).all()
    assert "out-of-fold photos" in found["losses"]["note"][0]
    assert found["training_size"]["training_photos"].tolist() == [2, 4, 8, 16]
    assert found["label_count"]["labels"].is_monotonic_increasing


def test_a_row_with_the_studys_own_settings_gets_the_pipelines_own_figures(finished, tmp_path, monkeypatch):
    monkeypatch.chdir(finished.root)
    trial = Trial(Workspace(tmp_path), Row(Params.parse(read_yaml(finished.root / "params.yaml"), "params.yaml")), 0)
    scored, _ = trial.result()
    figures, expected = summarise(scored.truth, scored.outcome, trial.schema), finished.json("metrics/test.json")
    assert figures == pytest.approx({key: expected[key] for key in figures})
