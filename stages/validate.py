"""Score every run on its validation photos. An experiment that stops here never looks at a test photo."""

from pathlib import Path

import numpy as np

from mirnet_core.datasets.catalogue import load_records
from mirnet_core.datasets.pack import PhotoPack
from mirnet_core.evaluation.cohort import Cohort
from mirnet_core.evaluation.metrics import Outcome
from mirnet_core.evaluation.validation import Validation
from mirnet_core.files import write_json
from mirnet_core.labels.schema import Schema
from mirnet_core.labels.table import LabelTable
from stages.support import paths
from stages.support.running import run
from stages.support.unlabelled import needs_labels


def main() -> None:
    truth, records = LabelTable.load(paths.FIT_LABELS).values, load_records(paths.FIT_RECORDS)
    fit = Cohort(truth, records, np.load(paths.COLOUR_STATISTICS), np.load(paths.USABLE))
    runs = {path.stem: Outcome.load(path) for path in sorted(paths.VALIDATION.glob("fold*.npz"))}
    synthetic = any(entry.synthetic for entry in PhotoPack(paths.FIT_PHOTOS).entries if entry.role == "train")
    summary = Validation(Schema.load(paths.FIT_SCHEMA), fit, runs).summary()
    write_json(paths.METRICS / "validation.json", summary | {"synthetic": synthetic})
    # These are of the model before. They are emptied, since `dvc exp apply` brings back what an experiment has removed.
    for path in filter(Path.exists, (paths.METRICS / "test.json", paths.METRICS / "segmentation.json")):
        write_json(path, {})


if __name__ == "__main__":
    run(needs_labels(main))
