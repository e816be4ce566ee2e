"""The inputs that the train and specialists stages share."""

import numpy as np

from mirnet_core.datasets.folds import load_folds
from mirnet_core.datasets.runs import Run, list_runs
from mirnet_core.labels.graph import LabelGraph
from mirnet_core.labels.schema import Schema
from mirnet_core.labels.table import LabelTable
from mirnet_core.networks.architecture import BackboneSettings, HeadSettings
from mirnet_core.training.finetuning import Examples, Recipe
from mirnet_core.training.settings import AugmentSettings, ObjectiveSettings, TrainSettings
from stages import paths
from stages.running import read_param, read_params


def load_inputs() -> tuple[Recipe, Examples, list[Run]]:
    recipe = Recipe(
        loss=read_param("loss"),
        backbone=read_params(BackboneSettings),
        head=read_params(HeadSettings),
        objective=read_params(ObjectiveSettings),
        augment=read_params(AugmentSettings),
        train=read_params(TrainSettings),
        encoder=paths.ENCODER,
    )
    folds = load_folds(paths.FOLDS)
    examples = Examples(
        schema=Schema.load(paths.FIT_SCHEMA),
        truth=LabelTable.load(paths.FIT_LABELS).values,
        graphs={fold.number: LabelGraph.load(paths.GRAPHS / f"fold{fold.number}.npz") for fold in folds},
        crops=np.load(paths.CROPS, mmap_mode="r"),
        colours=np.load(paths.COLOUR_STATISTICS),
        features=np.load(paths.FEATURES, mmap_mode="r") if recipe.backbone.frozen else None,
    )
    return recipe, examples, list_runs(folds, recipe.train.seeds, np.load(paths.USABLE))
