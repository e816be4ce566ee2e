"""Stage: a label graph for each fold."""

from mirnet_core.datasets.folds import load_folds
from mirnet_core.labels.graph import GraphSettings, build_graph
from mirnet_core.labels.schema import Schema
from mirnet_core.labels.table import LabelTable
from stages.support import paths
from stages.support.running import read_params, run
from stages.support.unlabelled import needs_labels


def main() -> None:
    """Count which labels appear together in each fold's training rows."""
    settings = read_params(GraphSettings)
    schema = Schema.load(paths.FIT_SCHEMA)
    labels = LabelTable.load(paths.FIT_LABELS)
    for fold in load_folds(paths.FOLDS):
        build_graph(labels.values[fold.train], schema, settings).save(paths.GRAPHS / f"fold{fold.number}.npz")


if __name__ == "__main__":
    run(needs_labels(main))
