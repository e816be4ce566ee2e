"""Score the bundle and every run on the test pack, and every run on its validation photos."""

import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from mirnet_core.datasets.catalogue import load_records
from mirnet_core.datasets.pack import PhotoPack
from mirnet_core.evaluation.cohort import Cohort
from mirnet_core.evaluation.familiarity import Familiarity, aspects
from mirnet_core.evaluation.metrics import Outcome
from mirnet_core.evaluation.raters import study_raters
from mirnet_core.evaluation.scorecard import write_metrics
from mirnet_core.files import mapped_array, read_json, write_json
from mirnet_core.inference.bundle import BACKBONE, COLOUR, FAMILIARITY, SEGMENTER, Manifest
from mirnet_core.inference.models import Models
from mirnet_core.inference.preparation import Preparer, prepare_pack
from mirnet_core.labels.ratings import Ratings
from mirnet_core.labels.table import LabelTable
from stages.support import paths
from stages.support.cameras import load_inputs, prepare_changed, save_inputs, score_changed
from stages.support.resuming import remembered
from stages.support.running import run
from stages.support.unlabelled import needs_labels

# Training a classifier changes none of these, so an ablation prepares the test photos once.
PREPARED_FROM = paths.TEST_PHOTOS, paths.CROP_SETTINGS, *(paths.BUNDLE / part for part in (SEGMENTER, COLOUR, BACKBONE))


def main() -> None:
    manifest = Manifest.load(paths.BUNDLE)
    bundled, schema = Models(paths.BUNDLE, manifest.runs), manifest.label_schema
    test_truth, test_records = LabelTable.load(paths.TEST_LABELS).values, load_records(paths.TEST_RECORDS)
    with remembered(PREPARED_FROM, partial(prepare, manifest, bundled)) as folder:
        publish(folder)
        inputs, found = load_inputs(folder / "inputs.npz", paths.OUTCOMES / "crops.npy")
        outcome, features = bundled.outcome(inputs, found, schema)
        unfamiliar = np.zeros_like(found)
        looks = aspects(np.load(folder / "looks.npy")[found], features)
        unfamiliar[found] = Familiarity.load(paths.BUNDLE / FAMILIARITY).unfamiliar(looks)
        outcome = replace(outcome, uncertain=outcome.uncertain | unfamiliar[:, None])
        test = Cohort(test_truth, test_records, inputs["colours"], found)
        cameras = score_changed(test.score(outcome), PhotoPack(paths.TEST_PHOTOS), bundled, schema, folder)
    outcome.save(paths.OUTCOMES / "test.npz")

    fit_truth, fit_records = LabelTable.load(paths.FIT_LABELS).values, load_records(paths.FIT_RECORDS)
    fit = Cohort(fit_truth, fit_records, np.load(paths.COLOUR_STATISTICS), np.load(paths.USABLE))
    names = read_json(paths.RUNS)["runs"]
    test_runs = {
        name: outcome if (name,) == manifest.runs else Models(paths.MODELS, [name]).outcome(inputs, found, schema)[0]
        for name in names
    }
    write_metrics(
        paths.METRICS,
        schema,
        fit=fit,
        test=test,
        bundle=outcome,
        test_runs=test_runs,
        validation_runs={name: Outcome.load(paths.VALIDATION / f"{name}.npz") for name in names},
        summary=read_json(paths.TEST_SUMMARY),
        bundled=manifest.runs,
    )
    warned = pd.DataFrame({"answered": found, "unfamiliar": unfamiliar}).groupby(test.records["source"]).sum()
    ratings = (Ratings.load(paths.FIT_RATINGS), fit.records), (Ratings.load(paths.TEST_RATINGS), test.records)
    write_json(paths.METRICS / "detail/unfamiliar.json", warned.to_dict("index"))
    write_json(paths.METRICS / "detail/raters.json", study_raters(*ratings, outcome.decisions, schema))
    write_json(paths.METRICS / "detail/robustness.json", cameras)


def score_masks_alone() -> None:
    with remembered((*PREPARED_FROM, paths.BUNDLE), partial(prepare, Manifest.load(paths.BUNDLE), None)) as folder:
        publish(folder)


def prepare(manifest: Manifest, models: Models | None, folder: Path) -> None:
    """Write the test photos' crops, the scores of their masks, and what the classifiers read of them."""
    pack, size = PhotoPack(paths.TEST_PHOTOS), manifest.crop.size
    preparer = Preparer(paths.BUNDLE, manifest.crop)
    (folder / "outcomes").mkdir()
    crops = mapped_array(folder / "outcomes/crops.npy", (len(pack), size, size, 3))
    found, looks, audit = prepare_pack(pack, preparer, crops)
    write_json(folder / "segmentation.json", audit.summary())
    if audit.summary():
        audit.save_sheet(folder / "outcomes/worst_masks.jpg")
    if models:
        np.save(folder / "looks.npy", looks)
        save_inputs(folder / "inputs.npz", models, crops, found)
        prepare_changed(pack, preparer, size, models, folder)


def publish(folder: Path) -> None:
    """Copy what `prepare` made to the stage's outputs."""
    shutil.copytree(folder / "outcomes", paths.OUTCOMES, dirs_exist_ok=True)
    shutil.copyfile(folder / "segmentation.json", paths.METRICS / "segmentation.json")


if __name__ == "__main__":
    run(needs_labels(main, otherwise=score_masks_alone))
