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
from mirnet_core.evaluation.familiarity import WARNING, Familiarity, Verdict
from mirnet_core.evaluation.metrics import Outcome
from mirnet_core.evaluation.raters import study_raters
from mirnet_core.evaluation.robustness import robustness
from mirnet_core.evaluation.scorecard import write_metrics
from mirnet_core.files import read_json, write_json
from mirnet_core.imaging.camera import CAMERA_CHANGES
from mirnet_core.imaging.correction import SWATCHES_FILE
from mirnet_core.inference.bundle import BACKBONE, COLOUR, FAMILIARITY, SEGMENTER, Manifest
from mirnet_core.inference.models import Models
from mirnet_core.labels.ratings import Ratings
from mirnet_core.labels.table import LabelTable
from stages.support import paths
from stages.support.batches import write_batches
from stages.support.cameras import AS_TAKEN, PreparedSet, chosen_rows, prepare_sets
from stages.support.resuming import remembered
from stages.support.running import run
from stages.support.unlabelled import needs_labels

# Training a classifier changes none of these, so an ablation prepares the test photos once.
PREPARED_FROM = paths.TEST_PHOTOS, paths.CROP_SETTINGS, *(paths.BUNDLE / part for part in (SEGMENTER, COLOUR, BACKBONE))
WORST_MASKS = "worst_masks.jpg"


def main() -> None:
    manifest, familiarity = Manifest.load(paths.BUNDLE), Familiarity.load(paths.BUNDLE / FAMILIARITY)
    bundled, schema, names = Models(paths.BUNDLE, manifest.runs), manifest.label_schema, read_json(paths.RUNS)["runs"]
    chosen = chosen_rows(PhotoPack(paths.TEST_PHOTOS))
    with remembered(PREPARED_FROM, partial(prepare, manifest, bundled)) as folder:
        publish(folder)
        taken, swatches = PreparedSet.load(folder, AS_TAKEN), np.load(folder / SWATCHES_FILE)
        outcome, verdicts = taken.answer(bundled, familiarity, schema)
        changed = {
            name: replace(PreparedSet.load(folder, name).answer(bundled, familiarity, schema)[0], rows=chosen)
            for name in CAMERA_CHANGES
            if len(chosen)
        }
        test_runs = {
            name: outcome
            if (name,) == manifest.runs
            else Models(paths.MODELS, [name]).outcome(taken.inputs, taken.found, schema)[0]
            for name in names
        }
    outcome.save(paths.OUTCOMES / "test.npz")

    test_truth, test_records = LabelTable.load(paths.TEST_LABELS).values, load_records(paths.TEST_RECORDS)
    test = Cohort(test_truth, test_records, taken.inputs["colours"], taken.found)
    fit_truth, fit_records = LabelTable.load(paths.FIT_LABELS).values, load_records(paths.FIT_RECORDS)
    fit = Cohort(fit_truth, fit_records, np.load(paths.COLOUR_STATISTICS), np.load(paths.USABLE))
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
    ratings = (Ratings.load(paths.FIT_RATINGS), fit.records), (Ratings.load(paths.TEST_RATINGS), test.records)
    scored = test.score(outcome)
    cameras = robustness(scored.where(np.isin(scored.outcome.rows, chosen)), changed, schema) if changed else {}
    write_json(paths.METRICS / "detail/unfamiliar.json", count_unfamiliar(verdicts, taken.found, test.records))
    write_json(paths.METRICS / "detail/harms.json", familiarity.model_dump()["harms"])
    write_json(paths.METRICS / "detail/raters.json", study_raters(*ratings, outcome.decisions, schema))
    write_json(paths.METRICS / "detail/robustness.json", cameras)
    write_batches(fit, scored, swatches, schema)


def count_unfamiliar(verdicts: list[Verdict], found: np.ndarray, records: pd.DataFrame) -> dict[str, dict[str, int]]:
    unfamiliar = np.zeros_like(found)
    unfamiliar[found] = [WARNING in verdict.warnings() for verdict in verdicts]
    return pd.DataFrame({"answered": found, "unfamiliar": unfamiliar}).groupby(records["source"]).sum().to_dict("index")


def score_masks_alone() -> None:
    with remembered((*PREPARED_FROM, paths.BUNDLE), partial(prepare, Manifest.load(paths.BUNDLE), None)) as folder:
        publish(folder)


def prepare(manifest: Manifest, models: Models | None, folder: Path) -> None:
    """Write the test photos' crops, the scores of their masks, and what the classifiers read of them."""
    pack = PhotoPack(paths.TEST_PHOTOS)
    sets, audit = prepare_sets(pack, manifest.crop, chosen_rows(pack) if models else np.arange(0), folder)
    write_json(folder / "segmentation.json", audit.summary())
    if audit.summary():
        audit.save_sheet(folder / WORST_MASKS)
    if models:
        for name, prepared in sets.items():
            prepared.save(folder, name, models)


def publish(folder: Path) -> None:
    """Copy what `prepare` made to the stage's outputs."""
    paths.OUTCOMES.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(folder / f"{AS_TAKEN}.npy", paths.OUTCOMES / "crops.npy")
    shutil.copyfile(folder / "segmentation.json", paths.METRICS / "segmentation.json")
    if (folder / WORST_MASKS).exists():
        shutil.copyfile(folder / WORST_MASKS, paths.OUTCOMES / WORST_MASKS)


if __name__ == "__main__":
    run(needs_labels(main, otherwise=score_masks_alone))
