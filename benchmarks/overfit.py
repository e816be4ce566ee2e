"""Whether each comparator can learn 32 photos by heart, through its own recipe and the one training loop.

    python -m benchmarks.overfit STUDY [RECIPE...] [--size 32]

All that learns starts from random weights, with no augmentation. Training goes on in rounds until every label
of every photo is right.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from mirnet_core.datasets.folds import Fold, Run
from mirnet_core.labels.graph import build_graph
from mirnet_core.labels.schema import Schema
from mirnet_core.labels.table import UNKNOWN, YES, LabelTable
from mirnet_core.networks.backbones import extract_features, starting_backbone
from mirnet_core.networks.devices import map_rows
from mirnet_core.params.nesting import merged
from mirnet_core.params.recipe import TEMPLATE, load_recipe
from mirnet_core.params.sections import Params
from mirnet_core.settings import read_yaml
from mirnet_core.training.config import TrainingData
from mirnet_core.training.finetuning import Classification, new_classifier
from mirnet_core.training.loop import fit
from mirnet_core.training.losses import MIRNetLoss
from mirnet_core.training.settings import AugmentSettings
from stages.support import paths
from stages.support.trials import train_config

COMPARATORS = ("densenet121", "yolo12-cls", "if-rcnet", "c-gmvae", "faster-rcnn", "lgan-like")
PHOTOS, BATCH, ROUND, MOST_EPOCHS = 32, 16, 20, 200


def overfit(recipe: str, crops: np.ndarray, truth: np.ndarray, schema: Schema) -> None:
    params = Params.parse(merged(read_yaml(TEMPLATE / "params.yaml"), load_recipe(recipe)), recipe)
    config = replace(train_config(params, Path()), augment=AugmentSettings(mirror=False))
    if not params.backbone.frozen:  # a frozen random network would give nearly the same features for all
        config = replace(config, backbone=params.backbone.model_copy(update={"weights": "random"}))
    config = config.phase("", epochs=ROUND, batch_size=BATCH)
    if params.train.optimiser == "sgd":  # from random weights, it hardly moves a deep network in a few hundred steps
        config = config.phase("", optimiser="adamw", learning_rate=1e-4)
    rows, graph = np.arange(len(crops)), build_graph(truth, schema, params.graph)
    data = TrainingData(schema, truth, {0: graph}, crops, np.zeros((len(crops), 0), np.float32), rows >= 0)
    if params.backbone.frozen:
        data = replace(data, features=extract_features(starting_backbone(config.backbone, crops.shape[1]), crops))
    run = Run(Fold(0, rows, rows, rows), 0)
    model, packed = new_classifier(config, data, run), data.packed()
    objective = Classification(
        model, MIRNetLoss.for_schema(schema, graph.prevalence, config.loss, config.objective), config
    )
    for epochs in range(ROUND, MOST_EPOCHS + 1, ROUND):
        fit(objective, packed, rows, config.schedule(replace(run, seed=epochs)))
        wrong = int(((map_rows(model.logits_of, packed, rows, recipe) > 0) != (truth == YES)).sum())
        print(f"{recipe}: {wrong} of {truth.size} labels are wrong after {epochs} epochs.", flush=True)
        if not wrong:
            break


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", type=Path)
    parser.add_argument("recipes", nargs="*", default=COMPARATORS)
    parser.add_argument("--size", type=int, default=32)
    arguments = parser.parse_args()
    truth = LabelTable.load(arguments.study / paths.FIT_LABELS).values
    rows = np.flatnonzero((truth != UNKNOWN).all(1) & np.load(arguments.study / paths.USABLE))[:PHOTOS]
    crops = torch.tensor(np.load(arguments.study / paths.CROPS, mmap_mode="r")[rows]).permute(0, 3, 1, 2).float()
    small = torch.nn.functional.interpolate(crops, arguments.size, mode="area").byte().permute(0, 2, 3, 1).contiguous()
    for recipe in arguments.recipes:
        overfit(recipe, small.numpy(), truth[rows], Schema.load(arguments.study / paths.FIT_SCHEMA))


if __name__ == "__main__":
    main()
