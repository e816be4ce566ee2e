"""Compiling may fail, and the GPU benchmark runs."""

import os
import subprocess
import sys

import numpy as np
import pytest
import torch

from benchmarks.gpu import __main__ as benchmark
from mirnet_core.files import read_json, write_json
from mirnet_core.labels.table import LabelTable
from mirnet_core.training.modes import compiled
from tests.training import toys
from tools.sync import ROOT

ABSENT = """
    chardet cv2 dvc jaxtyping matplotlib pandas peft pillow_heif pydantic ruamel scipy
    segmentation_models_pytorch skimage sklearn threadpoolctl transformers ultralytics xmltodict pytest
"""


def test_training_goes_on_where_compiling_fails(monkeypatch):
    monkeypatch.setattr("mirnet_core.training.modes.is_repaid", lambda crops: True)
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


def test_the_gpu_benchmark_runs_without_mirnets_other_libraries_and_agrees_with_the_cpu(tmp_path, monkeypatch):
    data, crops, out = toys.data(32), tmp_path / "crops.zip", tmp_path / "gpu.json"
    write_json(tmp_path / "data/fit/schema.json", toys.SCHEMA.model_dump())
    LabelTable(toys.SCHEMA.ids, data.truth).save(tmp_path / "data/fit/labels.npz")
    (tmp_path / "data/crops").mkdir()
    for name, array in {"crops": data.crops, "colour_statistics": data.colours, "usable": data.usable}.items():
        np.save(tmp_path / f"data/crops/{name}.npy", array)
    monkeypatch.setenv("MIRNET_PRECISION", "float32")
    monkeypatch.setattr(benchmark, "configure_process", lambda: None)
    monkeypatch.setattr(sys, "argv", ["gpu", str(crops), "--prepare", str(tmp_path), "--pretend"])
    benchmark.main()

    (tmp_path / "sitecustomize.py").write_text(f"import sys; sys.modules.update(dict.fromkeys({ABSENT.split()}))")
    command = [sys.executable, "-m", "benchmarks.gpu", crops, "--pretend", "--out", out]
    subprocess.run(command, cwd=ROOT, env=os.environ | {"PYTHONPATH": str(tmp_path)}, check=True)
    parts = read_json(out)["parts"]
    for training in (parts["training, cpu"], parts["training, mirnet"]):
        assert training["gpu"] == pytest.approx(training["cpu"], abs=0.01)
    assert parts["speed"]["vs_published"] > 0
    assert list(parts["test_a_gpu_predicts_what_a_cpu_does"]) == ["seconds"]


FAILING_WORKER = """
import os, pathlib, sys
from benchmarks.gpu import __main__ as benchmark
absent = pathlib.Path.home() / "Li Wei.txt"
parts = {"error": absent.read_bytes, "crash": lambda: os._exit(9), "last": lambda: {"a": 1}}
benchmark.parts = lambda folder, toy: parts
benchmark.work(None, pathlib.Path(sys.argv[1]), True)
"""


def test_the_gpu_benchmark_goes_on_after_an_error_and_a_crash_and_records_no_path(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    out = tmp_path / "gpu.json"
    assert not benchmark.supervise([sys.executable, "-c", FAILING_WORKER, out], out)
    results = read_json(out)
    assert (results["finished"], results["failed"], results["parts"]["last"]["a"]) == (True, ["error", "crash"], 1)
    assert results["parts"]["error"]["failed"] == "FileNotFoundError: [Errno 2] No such file or directory: 'PATH'"
