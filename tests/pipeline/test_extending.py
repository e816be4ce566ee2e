"""The examples of docs/extending.md, each added to a copy of the pipeline as one file and one line."""

import json
import re
import shutil

import pandas as pd
from safetensors.torch import load_file

from mirnet_core.settings import read_yaml
from tools.sync import ROOT

PAGE = (ROOT / "docs/extending.md").read_text(encoding="utf-8")
CHECK = """
import json, torch
from mirnet_core import MIRNetLoss, Predictor, load_model
model, loss = load_model("models/bundle"), MIRNetLoss([0.5], "poly", prior=0, poly_epsilon=3)
top = model.backbone.readout(torch.arange(6.0).view(1, 6, 1), None)
labels = Predictor.load("models/bundle").predict(torch.full((99, 99, 3), 99).byte().numpy()).labels
print(json.dumps([loss(torch.zeros(1, 1), torch.ones(1, 1)).item(), top.item(), len(labels) == len(model.labels)]))
"""


def add_examples(root):
    registries = dict(re.findall(r"`([A-Z]+)` in `(\S+)`", PAGE))
    examples = re.findall(r"```python\n# (\S+)\n(.*?)```\s+In `(\w+)`: `(.*?)`", PAGE, re.DOTALL)
    assert [registry for _, _, registry, _ in examples] == [name for name in registries if name != "NETWORKS"]
    for file, code, registry, line in examples:
        (root / file).write_text(code, encoding="utf-8")
        table = root / "mirnet_core" / registries[registry]
        edited = re.sub(rf"({registry} = Registry\([^{{]*{{\n)", rf"\1{line}\n", table.read_text(encoding="utf-8"))
        table.write_text(edited, encoding="utf-8")
    return [file for file, *_ in examples]


def test_each_example_trains_and_predicts_with_its_own_settings(study):
    files, before = add_examples(study.root), read_yaml(study.root / "params.yaml")
    shutil.copytree(ROOT / "tools", study.root / "tools")
    study.run("python", "-m", "tools.sync")
    after = read_yaml(study.root / "params.yaml")
    assert (after["objective"]["poly_epsilon"], after["sources"], after["train"]) == (
        1,
        before["sources"],
        before["train"],
    )
    study.run("python", "-m", "stages.code")
    assert set(files) <= set(study.json("data/code/train.json"))

    study.set(objective={"poly_epsilon": -2})
    assert "objective.poly_epsilon: found -2" in study.run("python", "-m", "stages.settings", fails=True)
    study.set(objective={"poly_epsilon": 2})
    assert "poly_epsilon has no effect, because the loss is asl" in study.run("python", "-m", "stages.settings")

    study.set(loss="poly", backbone={"readout": "top", "top_patches": 2}, strategies={"probe_epochs": 3})
    study.set(head={"kind": "counting"}, specialists={"count": 0})
    assert study.repro("bundle") & {"segmenter", "pretrain", "train"} == {"train"}
    epochs = pd.read_csv(study.root / "metrics/curves/train.csv")["model"].value_counts()
    assert epochs.to_dict() == {"fold0-seed0 probe": 3, "fold0-seed0": 4}
    assert study.json("models/bundle/classifiers/fold0-seed0/head.json")["settings"]["counting_weight"] == 0.1
    (study.root / "check.py").write_text(CHECK)
    loss, top, predicts = json.loads(study.run("python", "-m", "check").splitlines()[-1])
    assert (round(loss, 3), top, predicts) == (round(0.693147 + 3 * 0.5, 3), 4.5, True)

    # The auxiliary loss reaches the backbone: without it, the same seed ends on other weights.
    weights = study.root / "models/classifiers/fold0-seed0/backbone.safetensors"
    with_count = load_file(weights)["network.norm.weight"].clone()
    study.set(head={"counting_weight": 0})
    study.run("python", "-m", "stages.train")
    assert (load_file(weights)["network.norm.weight"] - with_count).abs().max() > 1e-4
