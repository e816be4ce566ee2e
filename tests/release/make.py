"""Make the archive that stands for a release: `python -m tests.release.make CHECKOUT NAME`, with it in CHECKOUT.

Each was made once, and a change that breaks one breaks what users keep. NAME.tar.xz holds:

    study/      a finished study, without the outputs that `dvc repro` can make again
    models/     the study's bundle (graph) and its ONNX export
    photos/     drawn photos, and in answers/ what the release said of them

9bcbf7b.tar.xz also holds three other kinds of bundle. This file as of dd52fc0 made it.
"""

import json
import lzma
import os
import shutil
import sys
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.forking import fork_server
from tests.studies import LABELS, Study

HERE = Path(__file__).resolve().parent
MAX_BYTES = 1_950_000
RECIPE = {
    "holdout": {"test_share": 0.2},
    "split": {"validation_share": 0.3},
    "segmenter": {
        "encoder": "test_efficientnet_gn",
        "channels": 8,
        "steps": 80,
        "batch_size": 8,
        "learning_rate": 0.006,
        "min_certainty": 0.05,
    },
    "masks": {"review": 2},
    "crop": {"size": 32},
    "pretrain": {"width": 8, "depth": 1, "heads": 2, "decoder_width": 16, "epochs": 3},
    "head": {"kind": "graph", "heads": 2, "width": 4},
    "train": {"epochs": 10, "batch_size": 8, "learning_rate": 0.005},
    "specialists": {"count": 1, "epochs": 2, "retrain": "head", "force": True, "colour": True},
    "robustness": {"photos": 0},
}


def make(scratch, name):
    kept, outside = scratch / "kept", Study(scratch)
    (kept / "models").mkdir(parents=True)

    def record(*arguments):
        return outside.run(sys.executable, "-P", HERE / "record.py", *arguments)

    record("photos", kept / "photos", *LABELS)
    (recipe := scratch / "recipe.yaml").write_text(json.dumps(RECIPE))
    outside.run("mirnet", "init", "kept/study", "--data", "mine", "--recipe", recipe)
    study = Study(kept / "study")
    study.run("mirnet", "add", "other", scratch / "other")
    shutil.copytree(scratch / "manual", study.root / "data/manual_masks", dirs_exist_ok=True)
    study.repro()
    study.commit()
    shutil.copytree(study.bundle, kept / "models/graph", copy_function=shutil.copyfile)
    study.run("mirnet", "export", study.bundle, "--out", kept / "models/onnx")
    record("answers", kept)
    shrink(study)
    pack(kept, HERE / f"{name}.tar.xz", [scratch, HERE.parents[1], os.environ["PYTHONPATH"], sys.prefix])


def shrink(study):
    """Keep what git tracks, the photos and the folds. xz stores copies once, if git leaves them plain."""
    kept = ("data/raw", "data/folds.json")
    study.run("git", "-c", "core.compression=0", "repack", "-adFq", "--window=0")
    study.run("git", "clean", "-dxfq", "--", *(f":!{name}" for name in (*kept, ".dvc/cache")))
    contents = set(study.files("data").values())
    for name, content in study.files(".dvc/cache/files").items():
        if content not in contents and not name.endswith(".dir"):
            (study.root / name).unlink()
    for folder in (".git/hooks", ".git/logs", ".dvc/cache/runs"):
        shutil.rmtree(study.root / folder)


def pack(folder, target, machine_paths):
    for name, content in Study(folder).files(".").items():
        assert not any(os.fsencode(path) in content for path in machine_paths), f"{name} names this machine"

    def anonymous(entry):
        return entry.replace(uid=0, gid=0, uname="", gname="", mtime=int(entry.mtime), deep=False)

    with tarfile.open(target, "w:xz", preset=9 | lzma.PRESET_EXTREME) as archive:
        for path in sorted(folder.iterdir()):
            archive.add(path, path.name, filter=anonymous)
    assert target.stat().st_size < MAX_BYTES


if __name__ == "__main__":
    os.environ.update(PYTHONPATH=str(Path(sys.argv[1]).resolve()), HF_HUB_OFFLINE="1", DVC_NO_ANALYTICS="1")
    with TemporaryDirectory() as folder, fork_server():
        make(Path(folder), sys.argv[2])
