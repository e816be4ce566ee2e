"""Write the report and the page of photos, and print the score and the next step."""

from pathlib import Path

import numpy as np
import pandas as pd

from mirnet_core.datasets.catalogue import load_records
from mirnet_core.datasets.folds import load_folds
from mirnet_core.evaluation.cohort import Scored
from mirnet_core.evaluation.colour import describe_curve
from mirnet_core.evaluation.familiarity import Familiarity
from mirnet_core.evaluation.metrics import Outcome
from mirnet_core.evaluation.postprocess import PostProcessor
from mirnet_core.files import read_json
from mirnet_core.imaging.correction import Corrector, load_corrections
from mirnet_core.inference.bundle import COLOUR, FAMILIARITY, SEGMENTER
from mirnet_core.labels.graph import LabelGraph
from mirnet_core.labels.schema import Schema
from mirnet_core.labels.table import LabelTable
from mirnet_core.params.no_effect import effective_settings
from mirnet_core.params.sections import Params
from mirnet_core.report.advice import closing_lines
from mirnet_core.report.page import write_report
from mirnet_core.report.settings import ReportSettings
from mirnet_core.report.study import Pictures, Preparation, Study
from mirnet_core.segmentation.settings import SegmenterCard
from mirnet_core.settings import read_yaml
from mirnet_core.version import __version__
from stages.support import paths
from stages.support.running import PARAMS, read_param, read_params, run
from stages.support.unlabelled import needs_labels

PAGE = paths.METRICS / "report.html"


def main() -> None:
    study = read_study()
    write_report(study, paths.METRICS)
    print(f"\n{closing_lines(study, PAGE)}")


def without_labels() -> None:
    write_report(read_preparation(), paths.METRICS)
    print(
        f"This study has no labels, so it ran as far as the segmenter and the autoencoder. See {PAGE.as_posix()}.\n"
        "`mirnet segment models/bundle PHOTOS --out DIR` writes masks and crops. `mirnet add` adds a labelled source."
    )


def read_study() -> Study:
    outcome = Outcome.load(paths.OUTCOMES / "test.npz")
    curves = {path.stem: pd.read_csv(path) for path in sorted(paths.CURVES.glob("*.csv"))}
    choices = sorted(paths.SPECIALISTS.glob("*/choice.json"))
    bundle = read_json(paths.BUNDLE / "bundle.json")
    records = [paths.SPECIALISTS / name / "run.json" for name in bundle["runs"]]
    return Study(
        fit_truth=LabelTable.load(paths.FIT_LABELS).values,
        fit_records=load_records(paths.FIT_RECORDS),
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
        warnings=pd.read_csv(paths.MEASUREMENTS, dtype=str)["warnings"],
        flags_unfamiliar=bool(Familiarity.load(paths.BUNDLE / FAMILIARITY).gaussians),
        version=__version__,
        **vars(read_preparation()),
    )


def read_preparation() -> Preparation:
    schema, corrections = Schema.load(Path(read_param("schema"))), load_corrections(paths.CORRECTIONS)
    masks, corrector = pd.read_csv(paths.MASK_REVIEW / "masks.csv"), Corrector.load(paths.BUNDLE / COLOUR)
    return Preparation(
        schema=schema,
        audit=read_json(paths.AUDIT),
        settings=effective_settings(Params.parse(read_yaml(PARAMS), PARAMS), schema),  # dvc.yaml lists them all
        usable=np.load(paths.USABLE),
        segmentation=read_json(paths.METRICS / "segmentation.json"),
        drafts=read_json(paths.DRAFT_REVIEW / "drafts.json"),
        target=SegmenterCard.load(paths.BUNDLE / SEGMENTER).settings.target,
        whole_photos=int(masks["mask_from"].eq("whole_photo").sum()),
        given_masks=int((masks["mask_from"].eq("given") | masks["dice_with_given"].notna()).sum()),
        manual_masks=int(masks["mask_from"].eq("manual").sum()),
        corrects_colour=bool(corrector.reference),
        corrected=sum(each.of_own_light for each in corrections),
        cameras={name: describe_curve(camera.curve) for name, camera in corrector.cameras.items()},
        charted=sum(bool(each.chart) for each in corrections),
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
