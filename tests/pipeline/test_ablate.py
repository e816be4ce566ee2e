"""`mirnet ablate` and `mirnet compare`, on the tiny study."""

import json
import re

import pandas as pd
import pytest

ALONE = {"specialists": {"count": 0, "colour": False}}


def stages_run(output):
    return set(re.findall(r"Running stage '(.+)'", output))


def table(study):
    return pd.read_csv(study.root / "metrics/ablations/plan/table.csv").set_index("variant")


def validation_of(study, experiment):
    commit = study.run("git", "for-each-ref", "--format=%(objectname)", f"refs/exps/*/*/{experiment}").strip()
    return json.loads(study.run("git", "show", f"{commit}:metrics/validation.json"))


@pytest.mark.long
def test_an_ablation_starts_from_the_studys_own_run_and_repeats_only_what_changed(study):
    (study.root / "plan.yaml").write_text(json.dumps({"variants": {"alone": ALONE}, "metrics": ["macro_f1"]}))
    status, files = study.run("git", "status", "--porcelain"), study.files("models") | study.files("data")

    assert stages_run(study.run("mirnet", "ablate", "plan.yaml")) == {"settings", "specialists", "decide", "validate"}
    assert study.files("models") | study.files("data") == files
    assert study.run("git", "status", "--porcelain").splitlines() == ["?? metrics/ablations/", *status.splitlines()]
    base, alone = table(study).loc["base"], table(study).loc["alone"]
    own, theirs = study.json("metrics/validation.json"), validation_of(study, alone["experiment"])
    assert validation_of(study, base["experiment"]) == own
    assert (base["mean"], alone["mean"]) == pytest.approx((own["macro_f1"], theirs["macro_f1"]), abs=1e-5)
    assert alone["difference"] == pytest.approx(alone["mean"] - base["mean"], abs=1e-5)
    assert f"mine (70 photos). Scored on {own['photos']} validation photos in 1 fold" in alone["note"]
    (shown,) = (line for line in study.run("dvc", "exp", "show", "--csv").splitlines() if alone["experiment"] in line)
    assert str(theirs["macro_pr_auc"])[:8] in shown
    assert str(study.json("metrics/test.json")["macro_pr_auc"])[:8] not in shown
    assert stages_run(study.run("mirnet", "ablate", "plan.yaml")) <= {"settings"}

    card = json.loads(study.run("mirnet", "compare", "HEAD", "alone", "--json"))
    assert card["figures"]["macro_pr_auc"]["difference"] == pytest.approx(theirs["macro_pr_auc"] - own["macro_pr_auc"])

    labels = pd.read_csv(path := study.root / "data/raw/mine/labels.csv", dtype=str)
    labels.loc[:9, "shape.spots"] = labels.loc[:9, "shape.spots"].map({"0": "1", "1": "0"})
    labels.to_csv(path, index=False)
    ran = stages_run(study.run("mirnet", "ablate", "plan.yaml", "--only", "base"))
    assert "train" in ran
    assert not ran & {"segmenter", "masks", "correct", "crop", "pretrain", "evaluate"}

    study.run("mirnet", "ablate", "--adopt", "alone")
    output = study.run("mirnet", "compare", "HEAD")
    assert "from before the change to specialists.colour, specialists.count," in output
    assert "from before the change to data/raw/mine," in output
    assert "HEAD~1 holds no validation results" in study.run("mirnet", "compare", "HEAD~1", fails=True)
