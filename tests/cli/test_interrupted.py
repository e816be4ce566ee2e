"""Each writing command is killed, or meets a full disk, at several of its writes, in a fork of this process."""

import errno
import os
import re
import shutil
import sys
import traceback
from pathlib import Path

import numpy as np
import pytest

from mirnet_core.autodetect.survey import Hints
from mirnet_core.datasets.pack import PhotoPack
from mirnet_core.evaluation.ablation import VariantScores
from mirnet_core.experiments import ablation
from mirnet_core.files import write_json
from mirnet_core.imaging.io import encode_mask
from mirnet_core.inference import evaluate, export
from mirnet_core.report import page
from mirnet_core.study import study
from mirnet_core.study.study import Study
from mirnet_core.web.review import Review
from tests.cli.clinic import mirnet, write_batch
from tests.datasets.folders import snapshot

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs fork")

STEP = int(os.environ.get("MIRNET_TEST_EVERY_NTH_WRITE", 0))  # for a thorough run, which takes minutes
NEEDS_SPACE = ("open", "os.mkdir", "os.link")
WRITES = (*NEEDS_SPACE, "os.rename", "os.remove", "os.rmdir", "subprocess.Popen")


def in_fork(action, root, stop_at=None, kill=False):
    """The number of writes below `root`. Where they are stopped, a file that was being opened is left empty."""
    count, inside, (reader, writer) = 0, False, os.pipe()

    def watch(event, arguments):
        nonlocal count, inside
        if inside or event not in WRITES or isinstance(arguments[0], int):
            return
        if event == "open" and not arguments[2] & (os.O_WRONLY | os.O_RDWR):
            return
        if os.path.isabs(path := os.fsdecode(arguments[0])) and not path.startswith(str(root)):  # noqa: PTH117
            return
        count += 1
        if stop_at and count >= stop_at and (kill or event in NEEDS_SPACE):
            inside = True
            if event == "open" and arguments[2] & os.O_TRUNC and Path(path).parent.is_dir():
                Path(path).write_bytes(b"")
            inside = False
            if kill:
                os._exit(9)
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    if not (child := os.fork()):
        try:
            sys.addaudithook(watch)
            action()
            os.write(writer, str(count).encode())
        except BaseException:
            if not stop_at:
                traceback.print_exc()
        finally:
            os._exit(0)
    os.close(writer)
    os.waitpid(child, 0)
    with open(reader) as answer:  # noqa: PTH123
        return int(answer.read() or 0)


def visible(folder):
    """The files, less those of git and DVC themselves."""
    files = {path.relative_to(folder): content for path, content in snapshot(folder).items() if content is not False}
    return {path: content for path, content in files.items() if not {".git", ".dvc"} & set(path.parts)}


def survives(action, root, tmp_path_factory, inputs=()):
    """However `action` is stopped, its inputs stay, git stages no copy, and a rerun ends as an unbroken run does."""
    Study(root).git("init", "--quiet")
    start, place = shutil.copytree(root, tmp_path_factory.mktemp("start"), dirs_exist_ok=True), Path.cwd()
    given = [snapshot(path) for path in inputs]
    writes, expected = in_fork(action, root), visible(root)
    assert writes, "the unbroken run failed"
    assert expected != visible(start)
    rounds = [[(at, kill)] for at in range(1, writes + 1, STEP) for kill in (True, False)] if STEP else []
    for stops in rounds or [[(writes // 3 + 1, True), (writes // 2, False), (writes * 4 // 5 + 1, True)]]:
        shutil.rmtree(root)
        shutil.copytree(start, root)
        os.chdir(place)
        for stop in stops:
            finished = in_fork(action, root, *stop)
            assert [snapshot(path) for path in inputs] == given
            for repository in (root, place):
                staged = Study(repository).git("ls-files", "--others", "--exclude-standard").split()
                assert [name for name in staged if re.search(r"(raw/|mirnet\.).*(\.jpg|/\d+)$", name)] == []
            if (params := root / "new/params.yaml").exists():
                assert "data/demo" not in params.read_text(encoding="utf-8")
        if not finished:
            action()
        assert visible(root) == expected, f"stopped at {stops} of {writes} writes"


@pytest.mark.parametrize(
    "command",
    [
        "init ../new --data ../more",
        "add more ../more",
        "add first ../more --force",
        "add first ../more --append",
        "use cpu",
    ],
)
def test_a_study_command(clinic, tmp_path, tmp_path_factory, command):
    more = write_batch(tmp_path / "more", [5, 6], cracked=[5])
    (more / "labels.csv").write_text("photo,crack,spots\n5.jpg,1,0\n6.jpg,0,1\n")
    survives(lambda: mirnet(*command.split()), tmp_path, tmp_path_factory, [more, tmp_path / "first"])


@pytest.mark.parametrize("command", ["init ../new --data ../first --from", "use --from"])
def test_starting_from_a_bundle(finished, clinic, tmp_path, tmp_path_factory, command):
    inputs = [tmp_path / "first", finished.bundle]
    survives(lambda: mirnet(*command.split(), finished.bundle), tmp_path, tmp_path_factory, inputs)


@pytest.mark.parametrize("options", ["", "--adopt BCE"])
def test_ablate(clinic, tmp_path, tmp_path_factory, monkeypatch, options):
    def scores(name):  # DVC runs the variants, and tests/pipeline kills a stage under it
        runs = {f"fold{k}-seed0": {"macro_f1": (1 + k) / len(name), "rule_violations": 0} for k in range(2)}
        return VariantScores(name, 1, runs)

    finished = ablation.Ablation({name: scores(name) for name in ("base", "BCE")}, data="Data: mine.")
    monkeypatch.setattr(ablation, "run_ablation", lambda *arguments: finished)
    monkeypatch.setattr("mirnet_core.report.ablation.render", lambda *arguments: "<svg>Corrected 95% intervals</svg>")
    (plan := tmp_path / "plan.yaml").write_text(
        "base: {split.folds: 2}\nvariants: {BCE: {loss: bce}}\nmetrics: [macro_f1]"
    )
    survives(lambda: mirnet("ablate", plan, *options.split()), tmp_path, tmp_path_factory, [clinic.root / "data"])


def test_update(clinic, tmp_path, tmp_path_factory, monkeypatch):
    names, files = zip(*study._pipeline_files().items(), strict=True)
    monkeypatch.setattr(study, "_pipeline_files", lambda: dict(zip(names[1:], files, strict=False)))
    survives(lambda: mirnet("update"), tmp_path, tmp_path_factory, [clinic.root / "data"])


@pytest.mark.parametrize(
    "command",
    [
        "predict --out a.csv --masks masks",
        "segment --out out",
        "measure --out a.csv",
        "evaluate --out a.json",
        "export",
    ],
)
def test_a_model_command(finished, clinic, tmp_path, tmp_path_factory, monkeypatch, command):
    def tracing(*arguments):  # which takes long, and writes nothing
        *_, folder = (each for each in arguments if isinstance(each, Path))
        write_json(folder / "networks.json", {})
        return 0.0

    for name in ("_export_segmenter", "_export_classifiers"):
        monkeypatch.setattr(export, name, tracing)
    (tmp_path / "first/labels.csv").write_text("photo,shape.cracks\n1.jpg,1\n2.jpg,0\n3.jpg,0\n4.jpg,1\n")
    name, *options = command.split()
    arguments = [name, finished.bundle, *[tmp_path / "first"] * (name != "export"), *options]
    if name == "evaluate":  # scoring and drawing take long too
        batch = evaluate.evaluate_batch(tmp_path / "first", finished.bundle, None, Hints())
        monkeypatch.setattr(evaluate, "evaluate_batch", lambda *arguments, **options: batch)
        monkeypatch.setattr(page, "draw_batch_figures", lambda batch: {})
    survives(lambda: mirnet(*arguments), tmp_path, tmp_path_factory, [tmp_path / "first", finished.bundle])


def test_review(finished, clinic, tmp_path, tmp_path_factory):
    def save():
        review, name = Review(clinic.root, None), f"{first.source}/{first.name}"
        review.save(name, None, replace=review.show(name)["version"])

    first = PhotoPack(finished.root / "data/fit/photos.zip").entries[0]
    masks, earlier = clinic.root / "data/manual_masks", f"{Path(first.name).stem}.png"
    shutil.copytree(finished.root / "data/fit", clinic.root / "data/fit")
    (masks / earlier).write_bytes(encode_mask(np.eye(96, dtype=bool)))
    survives(save, tmp_path, tmp_path_factory)
