"""Divide the labelled fit photos into training and validation rows."""

from pathlib import Path

from mirnet_core.datasets.catalogue import load_records
from mirnet_core.datasets.folds import save_folds
from mirnet_core.datasets.holdout import read_suggested
from mirnet_core.datasets.settings import SplitSettings
from mirnet_core.datasets.splitting import make_folds
from mirnet_core.labels.table import LabelTable
from stages.support import paths
from stages.support.running import read_params, run
from stages.support.unlabelled import needs_labels


def main() -> None:
    records, labels = load_records(paths.FIT_RECORDS), LabelTable.load(paths.FIT_LABELS)
    folds = make_folds(records, labels.values, read_params(SplitSettings), read_suggested(Path()))
    save_folds(folds, paths.FOLDS)


if __name__ == "__main__":
    run(needs_labels(main))
