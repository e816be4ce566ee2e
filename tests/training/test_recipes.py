"""The papers' recipes train, from random weights and on small crops, and the speed benchmark runs."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch

from mirnet_core.cli.params_file import load_recipe
from mirnet_core.datasets.folds import Fold
from mirnet_core.files import write_json
from mirnet_core.networks.mae_settings import PretrainSettings
from mirnet_core.training.finetuning import finetune, new_classifier
from mirnet_core.training.loop import compiled
from mirnet_core.training.pretraining import pretrain
from tests.training import toys
from tools.sync import ROOT

RUN = replace(toys.RUN, fold=Fold(0, np.arange(8), np.arange(8, 16), np.arange(8, 16)))


@pytest.mark.parametrize(("name", "size"), [("mirnet", 32), ("convnext", 32), ("dinov2-lora", 28)])
def test_a_published_recipe_trains_for_a_few_steps(name, size, tmp_path):
    sections, examples = load_recipe(name), toys.data(size)
    sections["train"] |= {"epochs": 1, "batch_size": 4}
    if "backbone" in sections:
        sections["backbone"] |= {"weights": "random"}
    config = toys.config(tmp_path, **sections | {"head": {"kind": "graph"} | sections["head"]})
    if name == "mirnet":
        settings = PretrainSettings(**sections["pretrain"] | {"epochs": 1, "batch_size": 4})
        assert 0 < pretrain(examples.crops, RUN.fold.train, settings)[1][0]["loss"] < 100
        write_json(tmp_path / "encoder.json", settings.encoder.model_dump())
    before = toys.weights(classifier := new_classifier(config, examples, RUN))
    assert 0 < finetune(classifier, config, examples, RUN)[0]["loss"] < 1000
    assert {name.partition(".")[0] for name in toys.changed(before, toys.weights(classifier))} == {"backbone", "head"}


def test_training_goes_on_where_compiling_fails(monkeypatch):
    monkeypatch.setattr("mirnet_core.training.loop.is_repaid", lambda crops: True)
    attempts = []

    def broken(graph, inputs):
        attempts.append(graph)
        raise RuntimeError("no compiler")

    network = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(4, 1))
    wrapper = type("Wrapper", (torch.nn.Module,), {"forward": lambda self, x: network(x) * 2})()
    monkeypatch.setattr(wrapper, "compile", lambda: torch.nn.Module.compile(wrapper, backend=broken))
    with compiled(wrapper, 1):
        assert wrapper(torch.ones(1, 4)).equal(2 * network(torch.ones(1, 4)))
    assert attempts


def test_the_speed_benchmark_runs_without_mirnets_other_libraries():
    absent = ["pydantic", "jaxtyping", "ruamel", "cv2", "typer", "pandas", "sklearn", "dvc", "peft"]
    code = f"import sys; sys.modules.update(dict.fromkeys({absent})); from benchmarks.speed import main; main()"
    command = [sys.executable, "-c", code, "--quick", "--json", "--rounds=1"]
    results = json.loads(subprocess.run(command, cwd=ROOT, stdout=-1, check=True).stdout)
    assert all(results[key] > 0 for key in ("head_vs_published", "step_vs_published", "loop_vs_bare"))
