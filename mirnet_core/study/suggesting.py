"""Handing out the photos that a study should have labelled next, with an empty sheet for them."""

import json
import shutil
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from mirnet_core.datasets.catalogue import load_records, save_table
from mirnet_core.datasets.holdout import note_suggested, read_suggested
from mirnet_core.datasets.layout import Layout
from mirnet_core.datasets.listing import photos_and_masks
from mirnet_core.errors import MirnetError
from mirnet_core.evaluation.active_learning import pick, worth
from mirnet_core.files import scratch_folder
from mirnet_core.inference.bundle import Manifest
from mirnet_core.labels.table import UNKNOWN, LabelTable
from mirnet_core.study.study import Study

CHUNK = 1024  # crops in memory at once


@dataclass(frozen=True)
class Suggestion:
    """What `suggest` has written."""

    photos: int
    source: str  # whose columns the sheet has
    by_model: bool  # false if there was no classifier yet, and variety alone decided


def suggest(study: Study, count: int, out: Path) -> Suggestion:
    """Copy the photos into `out`/photos, write `out`/labels.csv, and keep them out of the test set for good."""
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise MirnetError(f"--out {out} is not empty. Give a new or empty folder.")
    if json.loads(study.dvc("status", "--json", "--with-deps", "bundle")).keys() - {"code", "settings"}:
        raise MirnetError("The study's model is not up to date. Run `dvc repro` first.")
    records = load_records(study.root / "data/fit/records.csv")
    truth = LabelTable.load(study.root / "data/fit/labels.npz").values
    labelled = (truth != UNKNOWN).any(1)
    handed_out = records["digest"].isin(read_suggested(study.root)).to_numpy()
    rows = np.flatnonzero(np.load(study.root / "data/crops/usable.npy") & ~labelled & ~handed_out)
    if not len(rows):
        raise MirnetError(
            "Every photo has a label, or has been suggested. Add more with `mirnet add NAME PATH --role unlabelled`."
        )

    worths, features = _worth_and_features(study.root, rows)
    picked = records.iloc[np.sort(rows[pick(worths, features, records["cluster"].to_numpy()[rows], count)])]
    training = [name for name, source in study.params.sources().items() if source.role == "train"]
    source = max(training, key=Counter(records["source"][labelled]).__getitem__)
    with scratch_folder(out.parent) as folder:
        _write_photos_and_sheet(study, picked, source, folder)
        note_suggested(study.root, picked["digest"])
        out.mkdir(exist_ok=True)
        for path in sorted(folder.iterdir()):  # .gitignore first. A copy of the folder would keep its private mode
            shutil.move(path, out)
    return Suggestion(len(picked), source, bool(labelled.any()))


def _worth_and_features(root: Path, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each photo's worth and features. Only the bundle's first run is asked, since a pool may be large."""
    colours, bundle = np.load(root / "data/crops/colour_statistics.npy")[rows], root / "models/bundle"
    if not (runs := Manifest.load(bundle).runs):
        return np.ones(len(rows)), colours
    from mirnet_core.inference.models import Models  # imports torch

    models, crops = Models(bundle, runs[:1]), np.load(root / "data/crops/crops.npy", mmap_mode="r")
    answers = [models.predict(crops[rows[start : start + CHUNK]]) for start in range(0, len(rows), CHUNK)]
    probabilities, summaries = map(np.concatenate, zip(*answers, strict=True))
    return worth(probabilities), np.hstack([colours, summaries])


def _write_photos_and_sheet(study: Study, picked: pd.DataFrame, target: str, folder: Path) -> None:
    sources = study.params.sources()
    layouts = {name: Layout.load(study.root / source.layout) for name, source in sources.items()}
    # Two sources may each have a photo of one name.
    clashing = picked["name"].duplicated(keep=False) & (picked["source"] != target)
    names = "photos/" + picked["name"].mask(clashing, picked["source"] + "/" + picked["name"])
    for source, own in picked.groupby("source"):
        found = photos_and_masks(study.root / sources[source].path, layouts[source])[0]
        files = {name: path for path, name in found.items()}
        for name, place in zip(own["name"], names[own.index], strict=True):
            (folder / place).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(files[name], folder / place)

    sheet, layout = pd.DataFrame({"photo": names}), layouts[target]
    if layout.columns.subject:
        sheet[layout.columns.subject] = picked["subject"]
    for label in layout.labels.values():
        sheet[label.column] = ""
    save_table(sheet, folder / "labels.csv")
    (folder / ".gitignore").write_bytes(b"*\n")  # the folder may lie in the study, and its names may be patients'
