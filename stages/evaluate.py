"""Score the bundle and every run on the test pack, and every run on its validation photos."""

import numpy as np

from mirnet_core.datasets.pack import PhotoPack
from mirnet_core.datasets.records import load_records
from mirnet_core.evaluation.cohort import Cohort
from mirnet_core.evaluation.outcome import Outcome
from mirnet_core.evaluation.scoresheet import write_metrics
from mirnet_core.files import mapped_array, read_json, write_json
from mirnet_core.imaging.colour_statistics import colour_statistics
from mirnet_core.inference.bundle import Manifest
from mirnet_core.inference.models import Models
from mirnet_core.inference.pack_preparation import prepare_pack
from mirnet_core.inference.preparation import Preparer
from mirnet_core.labels.table import LabelTable
from mirnet_core.networks.run_model import predict_outcome
from stages import paths
from stages.running import run


def main() -> None:
    manifest, pack, names = Manifest.load(paths.BUNDLE), PhotoPack(paths.TEST_PHOTOS), read_json(paths.RUNS)["runs"]
    schema, size, rows = manifest.label_schema, manifest.crop.size, np.arange(len(pack))
    crops = mapped_array(paths.OUTCOMES / "crops.npy", (len(pack), size, size, 3))
    found, audit = prepare_pack(pack, Preparer(paths.BUNDLE, manifest.crop), crops)
    write_json(paths.METRICS / "segmentation.json", audit.summary())
    if audit.summary():
        audit.save_sheet(paths.OUTCOMES / "worst_masks.jpg")

    bundled, trained = Models(paths.BUNDLE), Models(paths.MODELS)
    data = bundled.inputs(crops)
    outcome = predict_outcome([bundled.run(name) for name in manifest.runs], schema, data, rows, found)
    outcome.save(paths.OUTCOMES / "test.npz")
    test_runs = {
        name: outcome if (name,) == manifest.runs else predict_outcome([trained.run(name)], schema, data, rows, found)
        for name in names
    }
    fit = LabelTable.load(paths.FIT_LABELS).values, load_records(paths.FIT_RECORDS)
    test = LabelTable.load(paths.TEST_LABELS).values, load_records(paths.TEST_RECORDS)
    write_metrics(
        paths.METRICS,
        schema,
        fit=Cohort(*fit, np.load(paths.COLOUR_STATISTICS), np.load(paths.USABLE)),
        test=Cohort(*test, colour_statistics(crops), found),
        bundle=outcome,
        test_runs=test_runs,
        validation_runs={name: Outcome.load(paths.VALIDATION / f"{name}.npz") for name in names},
        summary=read_json(paths.TEST_SUMMARY),
    )


if __name__ == "__main__":
    run(main)
