"""Make the files that stand for the first release: `python -m tests.release.make CHECKOUT`, with 9bcbf7b in CHECKOUT.

They were made once, and a change that breaks them breaks what users keep. Make them again only to cover more.

    released.tar.xz   study/      a finished study, without the outputs that `dvc repro` can make again
                      models/     the study's bundle (graph), its ONNX export, and other bundles with rounded weights
                      photos/     drawn photos, and in answers/ what the release said of them
    interface.json    the commands, settings and Python exports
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
from tests.studies import Study

HERE = Path(__file__).resolve().parent
MAX_BYTES = 1_950_000
# timm gives this model a mean and deviation of 0.5, but the release fed it ImageNet's.
TIMM_MODEL = "test_efficientnet_gn"
COMMON = {
    "holdout": {"test_share": 0.2},
    "split": {"validation_share": 0.3},
    "segmenter": {
        "encoder": TIMM_MODEL,
        "channels": 8,
        "steps": 80,
        "batch_size": 8,
        "learning_rate": 0.006,
        "min_certainty": 0.05,
    },
    "masks": {"review": 2},
    "crop": {"size": 32},
    "pretrain": {"width": 8, "depth": 1, "heads": 2, "decoder_width": 16, "epochs": 3},
    "train": {"epochs": 10, "batch_size": 8, "learning_rate": 0.005},
}
STUDY = {
    "head": {"kind": "graph", "heads": 2, "width": 4},
    "specialists": {"count": 1, "epochs": 2, "retrain": "head", "force": True, "colour": True},
    "tta": {"views": 2},
}
OTHER_BUNDLES = {
    "frozen-mlp": {
        "backbone": {"frozen": True},
        "augment": {"mirror": False},
        "head": {"kind": "mlp", "softmax": True, "cosine": True},
        "train": COMMON["train"] | {"seeds": [0, 1]},
        "specialists": {"count": 0},
        "bundle": {"runs": "all"},
    },
    "regions": {
        "head": {"kind": "regions", "softmax": True},
        "specialists": {"by": "average", "count": 1, "force": True},
        "tta": {"views": 5},
        "decide": {"calibrate": False, "thresholds": "search"},
    },
    "timm": {
        "crop": {"size": 64, "stretch": True, "rim": 0.02},
        "pretrain": {"enabled": False},
        "backbone": {"name": TIMM_MODEL, "weights": "random"},
        "head": {"nodes": "shared", "colour_statistics": True, "heads": 2, "width": 4},
        "train": {"epochs": 15, "batch_size": 8},
        "specialists": {"count": 0},
        "tta": {"views": 3},
        "decide": {"calibrate": False},
    },
}


def make(scratch):
    kept, outside = scratch / "kept", Study(scratch)
    (kept / "models").mkdir(parents=True)

    def record(*arguments):
        return outside.run(sys.executable, "-P", HERE / "record.py", *arguments)

    record("photos", "drawn", kept / "photos")
    (scratch / "drawn/labelled").rename(scratch / "mine")
    (recipe := scratch / "recipe.yaml").write_text(json.dumps(COMMON | STUDY))
    outside.run("mirnet", "init", "kept/study", "--data", "mine", "--recipe", recipe, fork=False)
    study = Study(kept / "study")
    study.run("dvc", "repro", fork=False)
    study.commit()
    shutil.copytree(study.bundle, kept / "models/graph", copy_function=shutil.copyfile)
    study.run("mirnet", "export", study.bundle, "--out", kept / "models/onnx")

    other = study.copy(scratch / "other")
    for name, changes in OTHER_BUNDLES.items():
        recipe.write_text(json.dumps(COMMON | changes))
        other.run("mirnet", "use", recipe)
        other.repro("bundle")
        shutil.copytree(other.bundle, kept / "models" / name, copy_function=shutil.copyfile)
        record("coarsen", kept / "models" / name)
    record("answers", kept)
    record("interface", HERE / "interface.json")
    shrink(study)
    pack(kept, [scratch, HERE.parents[1], os.environ["PYTHONPATH"], sys.prefix, sys.base_prefix])


def shrink(study):
    """Keep what git tracks, the photos and the models. xz stores a file's copies once, if git leaves them plain."""
    study.run("git", "-c", "core.compression=0", "repack", "-adFq", "--window=0")
    study.run("git", "clean", "-dxfq", "--", ":!models", ":!data/raw", ":!.dvc/cache")
    contents = {*study.files("models").values(), *study.files("data/raw").values()}
    for name, content in study.files(".dvc/cache/files").items():
        if content not in contents and not name.endswith(".dir"):
            (study.root / name).unlink()
    for folder in (".git/hooks", ".git/logs"):
        shutil.rmtree(study.root / folder)


def pack(folder, machine_paths):
    for name, content in Study(folder).files(".").items():
        assert not any(os.fsencode(path) in content for path in machine_paths), f"{name} names this machine"

    def anonymous(entry):
        return entry.replace(uid=0, gid=0, uname="", gname="", mtime=int(entry.mtime), deep=False)

    with tarfile.open(HERE / "released.tar.xz", "w:xz", preset=9 | lzma.PRESET_EXTREME) as archive:
        for path in sorted(folder.iterdir()):
            archive.add(path, path.name, filter=anonymous)
    assert (HERE / "released.tar.xz").stat().st_size < MAX_BYTES


if __name__ == "__main__":
    os.environ.update(PYTHONPATH=str(Path(sys.argv[1]).resolve()), HF_HUB_OFFLINE="1", DVC_NO_ANALYTICS="1")
    with TemporaryDirectory() as folder, fork_server():
        make(Path(folder))
