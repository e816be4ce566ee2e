"""A stage that cannot finish says why, and leaves nothing half written."""

import os
import signal
import subprocess
import time

import pytest
import torch
from safetensors.torch import load_file


def stage_error(study, stage):
    output = study.run("python", "-m", f"stages.{stage}", fails=True)
    assert "Traceback" not in output
    assert output.count("Error:") == 1
    return output


def start(study, *command):
    """A process of its own, not a fork, so that signals reach it."""
    return subprocess.Popen(
        command, cwd=study.root, env=study.environment, stdout=-1, stderr=-2, start_new_session=True
    )


def wait_for_checkpoint(study, process):
    while not list((study.root / ".dvc/tmp/checkpoints").glob("train-*/fold0-seed0.pt")):
        assert process.poll() is None, process.stdout.read()
        time.sleep(0.005)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"train": {"epocs": 3}}, 'train: unknown key "epocs". Did you mean "epochs"?'),
        ({"pretrain": {"mask_ratio": 1.5}}, "pretrain.mask_ratio: found 1.5"),
        ({"sources": {"mine": {"path": "nowhere"}}}, "sources.mine.path: there is no folder nowhere"),
        ({"sources": None}, "no source has the role train. Add one with `mirnet add"),
        ({"strategies": {"teacher": "mistyped"}}, 'strategies.teacher: there is no "mistyped" in data/imported/'),
    ],
)
def test_a_bad_setting_is_named(study, change, message):
    study.set(**change)
    assert message in stage_error(study, "settings")
    assert not (study.root / "data/settings.json").exists()


def test_contradictory_rules_stop_dvc_before_any_other_stage(study):
    rules = "groups: {a: [x, y]}\nrules: {implies: [[a.x, a.y]], excludes: [[a.x, a.y]]}"
    (study.root / "schema.yaml").write_text(rules)
    output = study.run("dvc", "repro", fails=True)
    assert "these rules contradict each other, so a.x can never be true" in output
    assert output.count("Running stage") == 1


def test_a_loss_that_turns_nan_names_the_rate(study):
    study.set(train={"learning_rate": 1e30})
    assert "Lower train.learning_rate" in stage_error(study, "train")
    assert not (study.root / "models/classifiers").exists()


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")  # noqa: PTH110
def test_a_full_disk_is_named(study):
    (study.root / "data/crops/crops.npy").unlink()
    (study.root / "data/crops/crops.npy").symlink_to("/dev/full")
    assert "the disk is full" in stage_error(study, "crop")
    assert not (study.root / "data/crops").exists()


def test_a_setting_edited_while_its_stage_runs_fails_the_stage(study):
    study.set(train={"epochs": 30})
    process = start(study, "python", "-m", "stages.train")
    wait_for_checkpoint(study, process)
    process.send_signal(signal.SIGSTOP)
    study.set(loss="focal")
    process.send_signal(signal.SIGCONT)
    assert b"params.yaml, loss changed while the train stage ran" in process.communicate()[0]
    assert not (study.root / "models/classifiers").exists()
    assert not list((study.root / ".dvc/tmp/checkpoints").glob("*/*"))


@pytest.mark.long
def test_a_killed_run_resumes_and_ends_as_an_unbroken_one(study, tmp_path):
    study.set(train={"epochs": 30, "ema": 0.9})
    unbroken = study.copy(tmp_path / "unbroken")
    process = start(study, "dvc", "repro", "--single-item", "train")
    wait_for_checkpoint(study, process)
    os.killpg(process.pid, signal.SIGKILL)
    process.communicate()

    # The twin finds the checkpoint too, but an edit has made its code another.
    (study.root / ".dvc/tmp/checkpoints").rename(tmp_path / "checkpoints")
    for each in (study, unbroken):
        each.run("cp", "-r", tmp_path / "checkpoints", ".dvc/tmp")
    code = unbroken.root / "mirnet_core/training/loop.py"
    code.write_bytes(code.read_bytes() + b"UNUSED = 1\n")
    unbroken.run("python", "-m", "stages.code")

    assert "resuming after epoch" in study.run("dvc", "repro", "train")
    assert "resuming" not in unbroken.run("python", "-m", "stages.train")
    for folder in ("models/classifiers", "metrics/curves"):
        assert study.files(folder) == unbroken.files(folder)


@pytest.mark.parametrize(
    ("stage", "weights"), [("pretrain", "encoder/encoder"), ("train", "classifiers/fold0-seed0/backbone")]
)
def test_two_processes_train_the_same_model_as_one(study, finished, stage, weights, free_port):
    study.set(distributed={"processes": 2, "port": free_port})
    study.run("python", "-m", f"stages.{stage}")
    shared, alone = (load_file(each.root / f"models/{weights}.safetensors") for each in (study, finished))
    tolerance = 0.02 if torch.cpu._is_avx512_bf16_supported() or torch.cuda.is_available() else 0.001
    apart = torch.cat([(shared[name] - alone[name]).flatten() for name in alone]).abs()
    assert apart.mean() < tolerance / 20
    curves = [(each.root / f"metrics/curves/{stage}.csv").read_text().splitlines()[1:] for each in (study, finished)]
    figures = [[float(cell) for line in curve for cell in line.split(",")[1:] if cell] for curve in curves]
    assert figures[0] == pytest.approx(figures[1], rel=tolerance, abs=tolerance)
