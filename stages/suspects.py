"""Rank the fit photos' labels by how probably they are wrong."""

from pathlib import Path

import numpy as np
import torch

from mirnet_core.datasets.catalogue import load_records, photo_table, save_table
from mirnet_core.evaluation.metrics import Outcome
from mirnet_core.evaluation.suspects import cross_validated, rank_labels, with_runs
from mirnet_core.labels.schema import Schema
from mirnet_core.labels.table import UNKNOWN, LabelTable
from mirnet_core.networks.backbone_settings import BackboneSettings
from mirnet_core.networks.backbones import starting_backbone
from mirnet_core.networks.devices import PackedData, autocast, map_rows, on_device
from mirnet_core.networks.quick_start import fold_batch_norms
from mirnet_core.networks.transforms import to_unit
from stages.support import paths
from stages.support.resuming import remembered
from stages.support.running import read_params, run
from stages.support.unlabelled import needs_labels


def main() -> None:
    schema, truth = Schema.load(paths.FIT_SCHEMA), LabelTable.load(paths.FIT_LABELS).values
    records = load_records(paths.FIT_RECORDS)
    rows = np.flatnonzero(np.load(paths.USABLE) & (truth != UNKNOWN).any(1))
    with remembered((paths.CROPS.parent, paths.ENCODER, paths.FEATURES.parent), write_features) as folder:
        features = np.load(folder / "features.npy")[rows], np.load(paths.COLOUR_STATISTICS)[rows]
    probabilities = np.full(truth.shape, np.nan)
    probabilities[rows] = cross_validated(truth[rows], features, records["cluster"].to_numpy()[rows], schema)
    outcomes = [Outcome.load(path) for path in sorted(paths.VALIDATION.glob("*.npz"))]
    lines = rank_labels(truth, with_runs(probabilities, outcomes), schema)
    sheet = photo_table(records.iloc[lines.pop("row")].reset_index(drop=True), lines)
    save_table(sheet[list(dict.fromkeys(["photo", *lines, *sheet]))], paths.SUSPECT_LABELS)


def write_features(folder: Path) -> None:
    """Describe the crops by the backbone before fine-tuning, which does not yet know the wrong labels by heart."""
    if paths.FEATURES.exists():
        np.save(folder / "features.npy", np.load(paths.FEATURES, mmap_mode="r")[:, 0].astype(np.float32))
        return
    torch.manual_seed(0)  # for a backbone with random weights
    crops = np.load(paths.CROPS, mmap_mode="r")
    backbone = on_device(starting_backbone(read_params(BackboneSettings), crops.shape[1], paths.ENCODER))
    fold_batch_norms(backbone)
    with autocast():
        data, rows = PackedData(pixels=crops), np.arange(len(crops))
        features = map_rows(lambda batch: backbone.textures(to_unit(batch["pixels"])), data, rows, "features")
    np.save(folder / "features.npy", features)


if __name__ == "__main__":
    run(needs_labels(main))
