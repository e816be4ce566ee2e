"""The inputs that the train, specialists and decide stages share."""

from pathlib import Path

import numpy as np

from mirnet_core.datasets.folds import Run, list_runs, load_folds
from mirnet_core.files import read_json
from mirnet_core.labels.graph import LabelGraph
from mirnet_core.labels.schema import Schema
from mirnet_core.labels.table import LabelTable
from mirnet_core.networks.backbone_settings import BackboneSettings
from mirnet_core.networks.head_settings import HeadSettings
from mirnet_core.training.config import TrainConfig, TrainingData
from mirnet_core.training.settings import AugmentSettings, ObjectiveSettings, StrategySettings, TrainSettings
from stages.support import paths
from stages.support.running import read_param, read_params


def load_config(checkpoints: Path) -> TrainConfig:
    return TrainConfig(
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


def load_data() -> tuple[TrainingData, list[Run]]:
    """The features and teacher stages write their arrays only if they are switched on."""
    folds = load_folds(paths.FOLDS)
    data = TrainingData(
        schema=Schema.load(paths.FIT_SCHEMA),
        truth=LabelTable.load(paths.FIT_LABELS).values,
        graphs={fold.number: LabelGraph.load(paths.GRAPHS / f"fold{fold.number}.npz") for fold in folds},
        crops=np.load(paths.CROPS, mmap_mode="r"),
        colours=np.load(paths.COLOUR_STATISTICS),
        usable=np.load(paths.USABLE),
        clusters=np.load(paths.FIT_CLUSTERS),
        rim=read_json(paths.CROP_SETTINGS)["rim"],
        teacher=np.load(paths.TEACHER) if paths.TEACHER.exists() else None,
        features=np.load(paths.FEATURES, mmap_mode="r") if paths.FEATURES.exists() else None,
    )
    return data, list_runs(folds, read_params(TrainSettings).seeds, data.usable)
