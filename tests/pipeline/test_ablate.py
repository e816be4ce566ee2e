import csv
import json

import numpy as np
import pytest


@pytest.mark.long
def test_an_ablation_is_made_of_experiments_resumes_and_leaves_the_workspace_alone(study):
    base = {"split.folds": 2, "backbone.frozen": True, "augment.mirror": False}
    base["specialists"] = {"count": 0, "colour": False}
    (study.root / "plan.yaml").write_text(json.dumps({"base": base, "variants": {"with BCE": {"loss": "bce"}}}))
    before = study.run("git", "status", "--porcelain"), study.files("models"), study.files("data")

    output = study.run("mirnet", "ablate", "plan.yaml")
    assert output.count("Running stage 'features'") == 1
    assert before == (study.run("git", "status", "--porcelain"), study.files("models"), study.files("data"))
    with (study.root / "metrics/ablations/plan/table.csv").open(encoding="utf-8-sig") as file:
        _, variant, *_ = csv.DictReader(file)

    assert "Running" not in study.run("mirnet", "ablate", "plan.yaml")
    study.run("dvc", "exp", "apply", variant["experiment"])
    assert "loss: bce" in (study.root / "params.yaml").read_text(encoding="utf-8")
    folds = study.json("metrics/detail/runs.json")["validation"]["runs"].values()
    assert float(variant["mean"]) == pytest.approx(np.mean([fold["macro_f1"] for fold in folds]), abs=1e-5)
