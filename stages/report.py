"""Write the report and its figures."""

from pathlib import Path

import numpy as np
import pandas as pd

from mirnet_core.datasets.catalogue import load_records
from mirnet_core.datasets.folds import load_folds
from mirnet_core.evaluation.cohort import Scored
from mirnet_core.evaluation.metrics import Outcome
from mirnet_core.evaluation.postprocess import PostProcessor
from mirnet_core.files import read_json
from mirnet_core.imaging.correction import CORRECTOR_FILE, TABLE_FILE
from mirnet_core.inference.bundle import COLOUR
from mirnet_core.labels.graph import LabelGraph
from mirnet_core.labels.schema import Schema
from mirnet_core.labels.table import LabelTable
from mirnet_core.params.no_effect import effective_settings
from mirnet_core.params.sections import Params
from mirnet_core.report.page import write_report, write_unlabelled_report
from mirnet_core.report.settings import ReportSettings
from mirnet_core.report.study import Pictures, Preparation, Study
from mirnet_core.settings import read_yaml
from mirnet_core.version import __version__
from stages.support import paths
from stages.support.running import PARAMS, read_param, read_params, run
from stages.support.unlabelled import needs_labels


def main() -> None:
    outcome = Outcome.load(paths.OUTCOMES / "test.npz")
    curves = {path.stem: pd.read_csv(path) for path in sorted(paths.CURVES.glob("*.csv"))}
    choices = sorted(paths.SPECIALISTS.glob("*/choice.json"))
    bundle = read_json(paths.BUNDLE / "bundle.json")
    records = [paths.SPECIALISTS / name / "run.json" for name in bundle["runs"]]
    schema = Schema.load(Path(read_param("schema")))
    study = Study(
        schema=schema,
        audit=read_json(paths.AUDIT),
        fit_truth=LabelTable.load(paths.FIT_LABELS).values,
        fit_records=load_records(paths.FIT_RECORDS),
        usable=np.load(paths.USABLE),
        folds=load_folds(paths.FOLDS),
        graph=LabelGraph.load(paths.GRAPHS / "fold0.npz"),
        test=Scored.align(LabelTable.load(paths.TEST_LABELS).values, load_records(paths.TEST_RECORDS), outcome),
        fingerprint=read_json(paths.METRICS / "test.json")["fingerprint"],
        postprocessor=PostProcessor.merged([PostProcessor.parse(read_json(path)["decider"], path) for path in records]),
        detail={path.stem: read_json(path) for path in (paths.METRICS / "detail").glob("*.json")},
        specialists={path.parent.name: read_json(path)["specialists"] for path in choices},
        curves={stage: curve for stage, curve in curves.items() if curve["loss"].notna().any()},
        provenance=bundle["provenance"],
        bundled=bundle["runs"],
        settings=effective_settings(Params.parse(read_yaml(PARAMS), PARAMS), schema),  # dvc.yaml lists them all
        version=__version__,
        **vars(_preparation()),
    )
    write_report(study, paths.METRICS / "report.html")


def without_labels() -> None:
    write_unlabelled_report(_preparation(), paths.METRICS / "report.html")
    print(
        "This study has no labels, so it ran as far as the segmenter and the autoencoder. See metrics/report.html.\n"
        "`mirnet segment models/bundle PHOTOS --out DIR` writes masks and crops. `mirnet add` adds a labelled source."
    )


def _preparation() -> Preparation:
    return Preparation(
        segmentation=read_json(paths.METRICS / "segmentation.json"),
        drafts=read_json(paths.DRAFT_REVIEW / "drafts.json"),
        corrects_colour=bool(read_json(paths.BUNDLE / COLOUR / CORRECTOR_FILE)["reference"]),
        charted=int(pd.read_csv(paths.CORRECTIONS / TABLE_FILE).filter(like="chart_").notna().any(axis=1).sum()),
        pictures=_pictures() if read_params(ReportSettings).photos else None,
    )


def _pictures() -> Pictures:
    def sheets(folder: Path, pattern: str = "*.jpg") -> list[bytes]:
        return [path.read_bytes() for path in sorted(folder.glob(pattern))]

    return Pictures(
        test_crops=np.load(paths.OUTCOMES / "crops.npy", mmap_mode="r"),
        worst_masks=sheets(paths.OUTCOMES, "worst_masks.jpg"),
        kept_drafts=sheets(paths.DRAFT_REVIEW, "kept.jpg"),
        rejected_drafts=sheets(paths.DRAFT_REVIEW, "rejected.jpg"),
        mask_review=sheets(paths.MASK_REVIEW),
        colour_review=sheets(paths.COLOUR_REVIEW),
        reconstructions=sheets(paths.RECONSTRUCTIONS),
    )


if __name__ == "__main__":
    run(needs_labels(main, otherwise=without_labels))
