"""What the user is told of her hardware, and commands on a system that is set up otherwise."""

import subprocess

import pytest
import torch

from mirnet_core.cli.doctor import doctor
from mirnet_core.errors import MirnetError
from mirnet_core.networks.devices import cuda_is_usable
from mirnet_core.networks.gpus import Gpu, why_no_gpu
from mirnet_core.study.study import Study

OLD, NEW = Gpu("GTX 1080", 6.1, "580.65"), Gpu("RTX 4090", 8.9, "550.54.14")


@pytest.mark.parametrize(
    ("gpus", "cuda", "system", "reason"),
    [
        ([], "13.0", "Linux", "finds no NVIDIA GPU"),
        ([NEW], None, "Windows", "pip installs on Windows has no CUDA"),
        ([OLD], "13.0", "Linux", "needs compute capability 7.5 (sm_75), and the GTX 1080 has 6.1"),
        ([NEW], "13.0", "Linux", "needs driver 580, and the one installed is 550.54.14"),
        ([NEW], "12.6", "Linux", "should do"),
    ],
)
def test_the_doctor_says_why_a_gpu_is_not_used(gpus, cuda, system, reason, monkeypatch):
    for name in ("MIRNET_DEVICE", "CUDA_VISIBLE_DEVICES"):
        monkeypatch.delenv(name, raising=False)
    assert reason in why_no_gpu(gpus, cuda, system)


def test_the_doctor_shows_what_it_finds(capsys, monkeypatch):
    monkeypatch.setenv("MIRNET_DEVICE", "cpu")
    doctor()
    output = capsys.readouterr().out
    assert all(part in output for part in (f"{torch.__version__}, built", "Trains on:   CPU", "asks for the CPU"))


@pytest.mark.parametrize(("capability", "usable"), [((6, 1), False), ((7, 5), True), ((12, 1), True)])
def test_a_gpu_that_torch_has_no_code_for_is_not_used(capability, usable, monkeypatch):
    answers = {
        "is_available": True,
        "get_arch_list": ["sm_75", "sm_90a", "compute_120"],
        "get_device_capability": capability,
    }
    for name, answer in answers.items():
        monkeypatch.setattr(torch.cuda, name, lambda answer=answer: answer)
    assert cuda_is_usable() == usable


def test_gits_output_is_read_as_utf8_under_any_code_page(tmp_path, monkeypatch):
    monkeypatch.setattr(subprocess, "_text_encoding", lambda: "cp936")
    (tmp_path / "舌象.csv").touch()
    (study := Study(tmp_path)).git("init", "--quiet")
    assert study.git("status", "--porcelain") == "?? 舌象.csv\n"


def test_a_failed_init_tells_its_cause_even_if_its_folder_cannot_be_removed(tmp_path, monkeypatch):
    def refuse(*arguments, **options):
        raise PermissionError("in use by another process")

    def fail(study):
        monkeypatch.setattr("os.rmdir", refuse)
        raise MirnetError("the cause")

    monkeypatch.setattr(Study, "_copy_pipeline", fail)
    with pytest.raises(MirnetError, match="the cause"), Study.create(tmp_path / "study"):
        pass
