"""The inputs that the train and specialists stages share."""

from pathlib import Path

import numpy as np

from mirnet_core.datasets.folds import load_folds
from mirnet_core.datasets.runs import Run, list_runs
from mirnet_core.labels.graph import LabelGraph
from mirnet_core.labels.schema import Schema
from mirnet_core.labels.table import LabelTable
from mirnet_core.networks.architecture import BackboneSettings, HeadSettings
from mirnet_core.training.recipe import Examples, Recipe
from mirnet_core.training.settings import AugmentSettings, ObjectiveSettings, TrainSettings
from mirnet_core.training.strategy_settings import StrategySettings
from stages import paths
from stages.running import read_param, read_params


def load_inputs(checkpoints: Path) -> tuple[Recipe, Examples, list[Run]]:
    recipe = Recipe(
        loss=read_param("loss"),
        backbone=read_params(BackboneSettings),
        head=read_params(HeadSettings),
        objective=read_params(ObjectiveSettings),
        augment=read_params(AugmentSettings),
        train=read_params(TrainSettings),
        strategies=read_params(StrategySettings),
        encoder=paths.ENCODER,
        checkpoints=checkpoints,
    )
    folds = load_folds(paths.FOLDS)
    examples = Examples(
        schema=Schema.load(paths.FIT_SCHEMA),
        truth=LabelTable.load(paths.FIT_LABELS).values,
        graphs={fold.number: LabelGraph.load(paths.GRAPHS / f"fold{fold.number}.npz") for fold in folds},
        crops=np.load(paths.CROPS, mmap_mode="r"),
        colours=np.load(paths.COLOUR_STATISTICS),
        usable=np.load(paths.USABLE),
        teacher=np.load(paths.TEACHER) if recipe.strategies.teacher else None,
        features=np.load(paths.FEATURES, mmap_mode="r") if recipe.backbone.frozen else None,
    )
    return recipe, examples, list_runs(folds, recipe.train.seeds, examples.usable)
