"""How long a study's stages take on this machine, from one timed step of each network with random weights."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median_high
from tempfile import TemporaryDirectory

import numpy as np
import torch

from mirnet_core.datasets.demo.drawing import draw_photo
from mirnet_core.datasets.folds import Fold, Run
from mirnet_core.files import write_json
from mirnet_core.imaging.arrays import PERCENTILE_COUNT, Crops
from mirnet_core.labels.graph import build_graph
from mirnet_core.labels.schema import Schema
from mirnet_core.networks.backbone_settings import MAE
from mirnet_core.networks.backbones import extract_features, starting_backbone
from mirnet_core.networks.devices import PackedData, best_device
from mirnet_core.params.sections import Params
from mirnet_core.segmentation.building import new_network
from mirnet_core.segmentation.training import VIEW_SCALE, SceneObjective, scene_sizes
from mirnet_core.segmentation.windows import training_views
from mirnet_core.training.config import TrainConfig, TrainingData
from mirnet_core.training.cost import StepCost, batch_to_time, measure_step, seconds_of
from mirnet_core.training.finetuning import Classification, new_classifier, trainable
from mirnet_core.training.losses import MIRNetLoss
from mirnet_core.training.pretraining import starting_autoencoder
from mirnet_core.training.settings import StrategySettings
from mirnet_core.training.specialists import with_own_backbone

# What is not timed, in seconds on 2 cores (see benchmarks/stages.py).
STARTING = 150  # DVC, the stages' imports and the report, whatever the number of photos
PREPARING = 0.02  # reading, correcting, cropping or measuring one photo
DRAFTING = {"cpu": 2.5, "mps": 1.0, "cuda": 0.3}  # one mask
PREDICTING = 1 / 3  # of the time that training takes on a photo
SEGMENTER_LOOKS = 2  # forward passes, to find one tongue
CAMERA_CHANGES = 6

_measured: dict[str, StepCost] = {}  # by the settings of the network


@dataclass(frozen=True)
class PhotoCounts:
    """A study's photos. `labelled` and `unlabelled` are those that are fitted on, and `masks` of them have a mask."""

    labelled: int
    unlabelled: int = 0
    test: int = 0
    masks: int = 0

    @property
    def fit(self) -> int:
        return self.labelled + self.unlabelled


@dataclass(frozen=True)
class Cost:
    """A stage's time, and the bytes that one step of its training needs."""

    seconds: float
    memory: float = 0.0


def estimate(params: Params, schema: Schema, photos: PhotoCounts, stages: Collection[str] = ()) -> dict[str, Cost]:
    """The cost of the named stages, or of all, with every fold and seed. Nothing is downloaded."""
    study = _Costs(params, schema, photos)
    costs: dict[str, Callable[[], Cost]] = {
        "settings": lambda: Cost(STARTING),
        "ingest": lambda: Cost(PREPARING * (photos.fit + photos.test)),
        "automask": study.automask,
        "segmenter": study.segmenter,
        "masks": lambda: Cost(photos.fit * study.finding_a_tongue()),
        "correct": lambda: Cost(PREPARING * photos.fit),
        "crop": lambda: Cost(PREPARING * photos.fit),
        "measure": lambda: Cost(PREPARING * photos.fit + photos.test * study.finding_a_tongue()),
        "pretrain": study.pretrain,
        "features": study.features,
        "train": study.train,
        "specialists": study.specialists,
        "decide": study.decide,
        "evaluate": study.evaluate,
    }
    with torch.random.fork_rng([]):
        return {stage: costs[stage]() for stage in stages or costs}


def duration(seconds: float) -> str:
    for unit, length in (("days", 86400), ("hours", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{seconds:.0f} s"


class _Costs:
    """A method for each stage whose cost depends on a network."""

    def __init__(self, params: Params, schema: Schema, photos: PhotoCounts) -> None:
        self.params, self.schema, self.photos = params, schema, photos
        folds, share = params.split.folds, params.split.validation_share
        per_run = photos.labelled * (1 - 1 / folds if folds > 1 else 1)
        self.choosing, self.scored = per_run * share, photos.labelled - per_run
        self.epoch = per_run - self.choosing + self.choosing * PREDICTING  # in photos trained on
        self.runs = folds * len(params.train.seeds) if photos.labelled and schema.ids else 0
        count = params.specialists.count
        self.specialist_count = min(count, 1) if params.specialists.by in ("label", "groups") else count

    def automask(self) -> Cost:
        settings = self.params.automask
        drafts = min(settings.photos, self.photos.fit - self.photos.masks) if settings.enabled else 0
        return Cost(drafts * DRAFTING[best_device().type])

    def segmenter(self) -> Cost:
        settings = self.params.segmenter
        if settings.from_bundle or settings.model == "none":
            return Cost(0)
        return _training(self._segmenter_step(), settings.steps * settings.batch_size, settings.batch_size)

    def finding_a_tongue(self) -> float:
        if self.params.segmenter.model == "none":
            return PREPARING
        return PREPARING + SEGMENTER_LOOKS * PREDICTING * self._segmenter_step().photo_seconds

    def pretrain(self) -> Cost:
        settings = self.params.pretrain
        if not settings.enabled:
            return Cost(0)
        crops = self.photos.fit if settings.photos == "all" else self.photos.unlabelled
        step = self._step(_pretraining_step, "crop", "pretrain")
        return _training(step, settings.epochs * crops, settings.batch_size)

    def features(self) -> Cost:
        return Cost(self.photos.fit * self._classifier_step().frozen_seconds if self.runs else 0)

    def train(self) -> Cost:
        epochs, strategies = self.params.train.epochs, self.params.strategies
        photos = self.epoch * (epochs + strategies.supcon_epochs + strategies.curriculum_epochs)
        if strategies.pseudo_labels:
            photos += epochs * (self.epoch + self.photos.unlabelled)
        return self._finetuning(photos)

    def specialists(self) -> Cost:
        settings = self.params.specialists
        if self.specialist_count and settings.retrain == "head" and not self.params.backbone.frozen:
            return self._finetuning(self.photos.fit * PREDICTING)  # the features are computed once
        return self._finetuning(self.specialist_count * settings.epochs * self.epoch, of_specialists=True)

    def decide(self) -> Cost:
        """The cost of `decide`, and of the later stages that pass the fit photos through one network."""
        if not self.runs:
            return Cost(0)
        once = self.photos.labelled * PREDICTING * self._classifier_step().photo_seconds
        return Cost(self.runs * (self.choosing + self.scored) * self._predicting() + once)

    def evaluate(self) -> Cost:
        if not self.runs:
            return Cost(0)
        test = self.photos.test
        changed = CAMERA_CHANGES * min(test, self.params.robustness.photos)
        bundled = self.runs if self.params.bundle.runs == "all" else 1
        preparing = test * self.finding_a_tongue() + (test + changed) * self._classifier_step().frozen_seconds
        return Cost(preparing + changed * PREPARING + (test * self.runs + changed * bundled) * self._predicting())

    def _predicting(self) -> float:
        """Seconds for one run's models to answer for one crop."""
        seconds = self._classifier_step().photo_seconds
        if self.specialist_count and self.params.specialists.retrain != "head":
            seconds += self.specialist_count * self._classifier_step(of_specialists=True).photo_seconds
        return self.params.tta.views * PREDICTING * seconds

    def _finetuning(self, photos: float, of_specialists: bool = False) -> Cost:
        if not (self.runs and photos):
            return Cost(0)
        return _training(self._classifier_step(of_specialists), self.runs * photos, self.params.train.batch_size)

    def _segmenter_step(self) -> StepCost:
        return self._step(_segmenter_step, "segmenter")

    def _classifier_step(self, of_specialists: bool = False) -> StepCost:
        has_own = of_specialists and bool(self.params.specialists.backbone)
        sections = ["crop", "pretrain", "backbone", "head", "augment", "train", *["specialists"] * has_own]
        return self._step(lambda params: _classifier_step(params, self.schema, has_own), *sections)

    def _step(self, measure: Callable[[Params], StepCost], *sections: str) -> StepCost:
        key = self.params.model_dump_json(include=set(sections))
        if key not in _measured:
            _measured[key] = measure(self.params)
        return _measured[key]


def _training(step: StepCost, photos: float, batch_size: int) -> Cost:
    return Cost(step.seconds(photos, batch_size), step.memory(batch_size))


def _segmenter_step(params: Params) -> StepCost:
    settings = params.segmenter.model_copy(update={"pretrained": False})
    count, drawn = batch_to_time(settings.batch_size), draw_photo(0, 0, 96)
    views = training_views([(drawn.photo, drawn.mask)] * count, count, round(VIEW_SCALE * settings.size))
    objective = SceneObjective(new_network(settings, None), median_high(scene_sizes(settings)))
    return measure_step(objective, PackedData(**views)[np.arange(count)])


def _pretraining_step(params: Params) -> StepCost:
    crops = _noise(params.crop.size, params.pretrain.batch_size)
    objective = starting_autoencoder(params.pretrain, params.crop.size, download=False)
    return measure_step(objective, PackedData(pixels=crops)[np.arange(len(crops))])


def _classifier_step(params: Params, schema: Schema, of_specialists: bool) -> StepCost:
    crops, random = _noise(params.crop.size, params.train.batch_size), np.random.default_rng(0)
    rows = np.arange(len(crops))
    truth = random.integers(2, size=(len(crops), len(schema.ids)), dtype=np.int8)
    colours = random.random((len(crops), PERCENTILE_COUNT), np.float32)
    graph = build_graph(truth, schema, params.graph)
    data = TrainingData(schema, truth, {0: graph}, crops, colours, np.ones(len(crops), bool), np.arange(len(crops)))
    frozen_seconds = 0.0
    with TemporaryDirectory() as folder:
        write_json(Path(folder, "encoder.json"), params.pretrain.encoder.model_dump())
        sections = params.backbone, params.head, params.objective, params.augment, params.train, StrategySettings()
        config = TrainConfig(params.loss, *sections, Path(folder))
        if of_specialists:
            config = with_own_backbone(config, params.specialists, params.crop.size, params.crop.rim)
        # Beside the autoencoder's encoder, branches could not be built without their download.
        offline = {"branches": None, "colour_fusion": False} if config.backbone.name == MAE else {"weights": "random"}
        backbone = config.backbone.model_copy(update=offline)
        config = replace(config, backbone=backbone)
        if backbone.frozen:
            frozen = starting_backbone(backbone, params.crop.size, config.encoder)
            data = replace(data, features=extract_features(frozen, crops[:2])[rows % 2])
            frozen_seconds = seconds_of(lambda: extract_features(frozen, crops[:2])) / 2
        model = new_classifier(config, data, Run(Fold(0, rows, rows, rows), 0))
    with trainable(model.backbone, config.train, 0):
        step = measure_step(Classification(model, MIRNetLoss(graph.prevalence), config), data.packed()[rows])
    return replace(step, frozen_seconds=frozen_seconds)


def _noise(size: int, batch_size: int) -> Crops:
    return np.random.default_rng(0).integers(256, size=(batch_to_time(batch_size), size, size, 3), dtype=np.uint8)
