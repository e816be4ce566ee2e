"""Fine-tuning a bundle on 200 photos from another camera, against training on them afresh.

python -m benchmarks.transfer STUDY OUT [--longer EPOCHS]

STUDY is a finished study with the `cpu` recipe. Its test photos, which its bundle never trained on, go through every
change of imaging/camera.py. 200 of them make a new study in OUT, and the others are that study's test set. All sides
have the same recipe, network and segmenter, so that only the classifier's starting weights differ. Since 200 photos
make few steps, `--longer` also trains afresh for more epochs. A second call goes on where the first stopped.
"""

import shutil
import sys
from functools import reduce
from pathlib import Path

import numpy as np
import pandas as pd
import typer
from PIL import Image

from mirnet_core.datasets.catalogue import load_records
from mirnet_core.datasets.pack import PhotoPack
from mirnet_core.evaluation.bootstrap import paired_differences
from mirnet_core.evaluation.metrics import Outcome, macro_f1
from mirnet_core.files import write_json
from mirnet_core.imaging.camera import CAMERA_CHANGES
from mirnet_core.inference.bundle import Manifest
from mirnet_core.inference.predictor import Predictor
from mirnet_core.labels.schema import Schema
from mirnet_core.labels.table import YES, LabelTable
from mirnet_core.study.study import Study

PHOTOS = 200
TUNED = "fine-tuned"
EPOCHS = {TUNED: 8, "afresh": 8}
RECIPE = {
    "extends": "cpu",
    "split": {"folds": 1, "validation_share": 0.15},
    "augment": {"blur": 0.0},  # this camera's photos are blurred already
    "robustness": {"photos": 0},
}


def write_clinic(source: Path, folder: Path) -> None:
    """The first study's own test photos as another camera would have taken them, with a table and the schema."""
    pack, truth = PhotoPack(source / "data/test/photos.zip"), LabelTable.load(source / "data/test/labels.npz").values
    schema = Manifest.read(source / "models/bundle").label_schema
    rows = [row for row, entry in enumerate(pack.entries) if entry.role == "train"]
    (folder / "photos").mkdir(parents=True)
    table = []
    for number, row in enumerate(np.random.default_rng(0).permutation(rows).tolist()):
        photo = reduce(lambda photo, change: change.apply(photo, 1), CAMERA_CHANGES.values(), pack.photo(row))
        Image.fromarray(photo).save(folder / f"photos/{row}.png", compress_level=1)
        labels = dict(label.split(".") for label, value in zip(schema.ids, truth[row], strict=True) if value == YES)
        table.append({"photo": f"{row}.png", "split": "train" if number < PHOTOS else "test", **labels})
    pd.DataFrame(table).to_csv(folder / "labels.csv", index=False)
    write_json(folder / "schema.yaml", schema.model_dump(mode="json"))


def train(study: Study, bundle: str | None, epochs: int) -> None:
    with study.params.editing() as document:
        document["pretrain"]["from_bundle"] = bundle
        document["train"]["epochs"] = epochs
    study.watch(sys.executable, "-m", "dvc", "repro", "evaluate")


def main(source: Path, out: Path, longer: int | None = None) -> None:
    out, bundle = out.resolve(), source.resolve() / "models/bundle"
    study = Study(out / "study")
    if not study.root.exists():
        write_clinic(source, out / "clinic")
        write_json(out / "recipe.yaml", RECIPE)
        flags = "--data", "clinic", "--recipe", "recipe.yaml", "--from", str(bundle)
        Study(out).watch(sys.executable, "-m", "mirnet_core.cli.main", "init", "study", *flags)

    further = {f"afresh for {longer} epochs": longer} if longer else {}
    outcomes = {}
    for side, epochs in (EPOCHS | further).items():
        if not (kept := out / f"{side}.npz").exists():
            train(study, study.params.read()["segmenter"]["from_bundle"] if side == TUNED else None, epochs)
            shutil.copyfile(study.root / "data/outcomes/test.npz", kept)
        outcomes[side] = Outcome.load(kept)

    truth = LabelTable.load(study.root / "data/test/labels.npz").values
    subjects = load_records(study.root / "data/test/records.csv")["cluster"].to_numpy()
    print(f"Macro F1 on {len(truth)} photos, and what fine-tuning gains, with its paired 95% interval:")
    for side, outcome in outcomes.items():
        gain = paired_differences(truth, outcomes[TUNED], outcome, subjects)["macro_f1"]
        interval = "" if side == TUNED else ", {difference:+.3f} [{low:+.3f}, {high:+.3f}]".format(**gain)
        print(f"{side}: {macro_f1(truth, outcome.decisions):.3f}{interval}")
    predictor, labels = Predictor.load(bundle), Schema.load(study.root / "data/fit/schema.json").ids
    answers = predictor.predict_many(PhotoPack(study.root / "data/test/photos.zip"))
    unchanged = np.array([[bool(each.labels.get(label)) for label in labels] for each in answers])
    print(f"the bundle as it is: {macro_f1(truth, unchanged):.3f}")


if __name__ == "__main__":
    typer.run(main)
