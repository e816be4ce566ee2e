"""Every file that the report stage reads, simulated."""

from contextlib import chdir, contextmanager
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

from mirnet_core.datasets.catalogue import save_records
from mirnet_core.datasets.folds import Fold, save_folds
from mirnet_core.evaluation.postprocess import DecideSettings, PostProcessor
from mirnet_core.evaluation.raters import study_raters
from mirnet_core.evaluation.robustness import robustness
from mirnet_core.evaluation.scorecard import write_metrics
from mirnet_core.files import write_json
from mirnet_core.imaging.camera import CAMERA_CHANGES
from mirnet_core.imaging.colour_reference import SWATCHES, ColourReference, Layer
from mirnet_core.imaging.correction import Correction, Corrector, CorrectSettings, save_corrections
from mirnet_core.imaging.sheets import contact_sheet, save_picture
from mirnet_core.labels.graph import GraphSettings, build_graph
from mirnet_core.labels.table import LabelTable
from mirnet_core.params.nesting import assign
from mirnet_core.report.style import MASK_METRICS
from mirnet_core.segmentation.settings import SegmenterCard, SegmenterSettings
from mirnet_core.study.params_file import ParamsFile
from mirnet_core.training.curves import write_curves
from mirnet_core.training.selection import COLOUR_STATISTICS
from stages import report
from stages.support import paths
from tests.evaluation.simulated import SCHEMA, cohort, outcome, rated
from tools.sync import default_params


@patch("mirnet_core.evaluation.bootstrap.DRAWS", 100)  # the full number takes most of the time
def write_study(
    folder,
    schema=SCHEMA,
    fit=120,
    test=60,
    external=20,
    folds=2,
    synthetic=True,
    labelled=True,
    text="Plain.",
    settings=None,
):
    """`text` goes wherever a user's words reach the report."""
    fitted, tested = cohort(fit, schema), cohort(test + external, schema, seed=1, external=external)
    tested.usable[:1] = fitted.usable[:2] = False
    for each in (fitted, tested):
        each.records["split"] = each.records["fold"] = ""
        each.records[f"covariate:{text}"] = np.where(np.arange(len(each.truth)) % 4, text, "=1")
        each.records["covariate:town"] = np.where(each.records["cluster"] == 3, "patient-village", "city")
    if not labelled:
        tested.truth[:] = -1
    alone = outcome(tested, schema=schema, noise=2).decisions
    bundle = replace(outcome(tested, schema=schema), without_specialists=alone)
    parts = np.array_split(np.arange(fit), folds if folds > 1 else 3)
    splits = [Fold(n, np.setdiff1d(np.arange(fit), parts[n]), parts[n], parts[n]) for n in range(folds)]
    runs = {f"fold{fold.number}-seed0": outcome(fitted, fold.score, schema) for fold in splits}
    counts = {"masks": 0, "synthetic": synthetic}
    sources = {
        "main": {"role": "train", "photos": fit + test + 1, "labelled": fit + test, "fit": fit, "test": test},
        "clinic": {"role": "external", "photos": external, "labelled": external, "fit": 0, "test": external},
    }
    sources["main"]["note"] = text
    if not external:
        del sources["clinic"]
    crops = np.random.default_rng(0).integers(90, 200, (test + external, 1, 1, 3), np.uint8).repeat(8, 1).repeat(8, 2)
    specialist = {"labels": schema.ids[:2], "name": "weakest", "base_f1": 0.41, "specialist_f1": None, "used": False}
    vote = {"labels": schema.ids[:4], "name": COLOUR_STATISTICS, "base_f1": 0.62, "specialist_f1": 0.61, "used": True}

    with chdir(folder):
        write_json(Path("schema.json"), schema.model_dump())
        LabelTable(schema.ids, fitted.truth).save(paths.FIT_LABELS)
        LabelTable(schema.ids, tested.truth).save(paths.TEST_LABELS)
        save_records(tested.records, paths.TEST_RECORDS)
        save_records(fitted.records, paths.FIT_RECORDS)
        paths.USABLE.parent.mkdir(parents=True)
        np.save(paths.USABLE, fitted.usable)
        save_corrections(paths.CORRECTIONS, ["patient-0.jpg"] * 3, [Correction(), Correction(red=1.1), Correction()])
        layer = Layer(weights=np.zeros((3 * SWATCHES, 7)).tolist(), biases=[0] * 7)
        reference = ColourReference(layers=[layer], clear_level=0, tolerances=(1, 1, 1))
        Corrector(settings=CorrectSettings(), reference=reference).save(paths.BUNDLE / "colour")
        SegmenterCard(settings=SegmenterSettings()).save(paths.BUNDLE / "segmenter")
        paths.MASK_REVIEW.mkdir(parents=True)
        pd.DataFrame({"mask_from": ["segmenter"] * fit, "dice_with_given": np.nan}).to_csv(
            paths.MASK_REVIEW / "masks.csv"
        )
        Path("params.yaml").write_text(default_params(), encoding="utf-8")
        with ParamsFile(Path("params.yaml")).editing() as document:
            own = {"split": {"folds": folds}, "specialists": {"colour": True}, "automask": {"enabled": True}}
            own["train"] = {"epochs": 30}
            list(assign(document, own | (settings or {})))
        save_folds(splits, paths.FOLDS)
        problems = [{"source": "main", "kind": "unreadable", "message": f"patient-x.jpg: {text}"}]
        problems += [
            {"source": "", "kind": "rare_label", "message": f"{schema.ids[0]} is rare ({n})."} for n in range(4)
        ]
        write_json(paths.AUDIT, {"sources": {key: counts | sources[key] for key in sources}, "problems": problems})
        build_graph(fitted.truth, schema, GraphSettings()).save(paths.GRAPHS / "fold0.npz")
        write_metrics(
            paths.METRICS,
            schema,
            fit=fitted,
            test=tested,
            bundle=bundle,
            test_runs={name: outcome(tested, None, schema, seed) for seed, name in enumerate(runs)},
            validation_runs=runs,
            summary={"photos": test, "fingerprint": "0123abcd", "synthetic": synthetic},
            bundled=["fold0-seed0"],
        )
        ratings = [
            (rated(each.truth, ["Dr First", "Dr Second", text], schema), each.records) for each in (fitted, tested)
        ]
        write_json(paths.METRICS / "detail/raters.json", study_raters(*ratings, bundle.decisions, schema))
        rates = {"light": 0.12, "framing": None, "distance": -0.01, "sharpness": 0.0}
        harms = {cause: {key: {"extra_errors": rate} for key in schema.groups} for cause, rate in rates.items()}
        write_json(paths.METRICS / "detail/harms.json", harms)
        write_json(paths.METRICS / "detail/unfamiliar.json", {"main": {"answered": test - 1, "unfamiliar": 0}})
        changed = {name: outcome(tested, np.arange(test), schema, seed, 2) for seed, name in enumerate(CAMERA_CHANGES)}
        cameras = robustness(tested.score(bundle).internal(), changed, schema)
        write_json(paths.METRICS / "detail/robustness.json", cameras)
        paths.SUSPECT_LABELS.touch()
        pd.DataFrame({"warnings": ["", "blurred; cut_off", "cut_off"]}).to_csv(paths.MEASUREMENTS)
        write_json(paths.METRICS / "segmentation.json", {"main": dict.fromkeys(MASK_METRICS, 0.987) | {"photos": test}})
        faults = ["", "", "", "ragged outline"]
        drafts = [{"source": "main", "photo": "patient-x.jpg", "from_box": False, "fault": fault} for fault in faults]
        write_json(paths.DRAFT_REVIEW / "drafts.json", drafts)
        bundle.save(paths.OUTCOMES / "test.npz")
        np.save(paths.OUTCOMES / "crops.npy", crops)
        for path in (paths.OUTCOMES / "worst_masks.jpg", paths.RECONSTRUCTIONS / "sheet.jpg"):
            save_picture(path, contact_sheet(list(crops[:4]), ["caption"] * len(crops[:4]), 4))
        curve = [{"epoch": epoch, "loss": 1 / epoch, "validation": 1 - 0.5 / epoch} for epoch in (1, 2, 3)]
        write_curves(paths.CURVES / "train.csv", dict.fromkeys(runs, curve))
        write_curves(paths.CURVES / "pretrain.csv", {})
        write_json(paths.SPECIALISTS / "fold0-seed0" / "choice.json", {"specialists": [specialist, vote]})
        write_json(paths.BUNDLE / "bundle.json", {"runs": ["fold0-seed0"], "provenance": {"remark": text}})
        postprocessor = PostProcessor.fit(4.0 * fitted.truth - 2, fitted.truth, schema, DecideSettings(error_rate=0.07))
        write_json(paths.SPECIALISTS / "fold0-seed0" / "run.json", {"decider": postprocessor.model_dump()})


@contextmanager
def as_the_report_stage(folder, photos=True):
    params = {"schema": "schema.json", "report": {"photos": photos}}
    with (
        chdir(folder),
        patch.object(report, "read_param", params.get),
        patch.object(report, "read_params", lambda model: model(**params[model.section])),
    ):
        yield


def read_study(folder):
    with as_the_report_stage(folder):
        return report.read_study()
