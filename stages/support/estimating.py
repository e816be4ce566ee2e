"""The list of a paper's runs, with an estimate of their time and memory on this machine."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from mirnet_core.datasets.folds import Fold, Run
from mirnet_core.errors import MirnetError
from mirnet_core.experiments.paper import Row
from mirnet_core.files import write_json
from mirnet_core.imaging.arrays import PERCENTILE_COUNT
from mirnet_core.labels.graph import build_graph
from mirnet_core.labels.schema import Schema
from mirnet_core.labels.table import UNKNOWN, LabelTable
from mirnet_core.networks.backbone_settings import MAE
from mirnet_core.networks.backbones import extract_features, starting_backbone
from mirnet_core.networks.devices import PackedData, training_environment
from mirnet_core.networks.mae import MaskedAutoencoder
from mirnet_core.networks.normalisation import Normalisation
from mirnet_core.params.sections import Params
from mirnet_core.training.config import TrainingData
from mirnet_core.training.cost import StepCost, measure_step, timed_photos
from mirnet_core.training.finetuning import Classification, new_classifier, trainable
from mirnet_core.training.losses import MIRNetLoss
from mirnet_core.training.pretraining import Reconstruction
from mirnet_core.training.settings import StrategySettings
from stages.support import paths
from stages.support.trials import BY_BASE_MODEL, train_config

ASSUMED_PHOTOS = 1000
PREDICTING = 1 / 3  # of the time that training takes on a photo


def print_estimate(rows: Mapping[str, Row], runs: int, schema: Schema, most_photos: int | None) -> None:
    """Nothing is downloaded or written. Rows that share their networks are timed once."""
    first = next(iter(rows.values())).params
    known = paths.FIT_LABELS.exists()
    truth = LabelTable.load(paths.FIT_LABELS).values if known else np.zeros((ASSUMED_PHOTOS, 1))
    labelled, folds, choosing = (truth != UNKNOWN).any(1).sum(), first.split.folds, first.split.validation_share
    fitted = labelled * (1 - 1 / folds if folds > 1 else 1)
    train, choose, unlabelled = (
        min(count, most_photos or count)
        for count in (fitted * (1 - choosing), fitted * choosing, len(truth) - labelled)
    )
    width, costs, trained, total = max(map(len, rows)), dict[str, StepCost](), [], 0.0

    def line(name: str, count: int, params: Params, epochs: int, memory: float, seconds: float) -> float:
        size = params.crop.size
        print(f"{name:{width}}  {count:4}  {size:6}  {epochs:6}  {memory / 2**30:7.2f} GiB  {_duration(seconds):>9}")
        return seconds

    print(f"{'Row':{width}}  Runs  Pixels  Epochs       Memory       Time")
    if (pretrain := first.pretrain).enabled:
        cost, crops = _pretraining_cost(first), min(len(truth), most_photos or len(truth))
        seconds = cost.seconds(pretrain.epochs * crops, pretrain.batch_size)
        total += line("autoencoder", 1, first, pretrain.epochs, cost.memory(pretrain.batch_size), seconds)
    for name, row in rows.items():
        params, batch = row.params, row.params.train.batch_size
        network = params.model_dump_json(include={"crop": True, "backbone": True, "head": True, "train": {"lora_rank"}})
        try:
            cost = costs[network] = costs.get(network) or _classifier_cost(params, schema)
        except MirnetError as error:
            print(f"{name:{width}}  would fail: {error}")
            continue
        base = params.model_dump(include=BY_BASE_MODEL), row.shares
        epochs = _further_epochs(params) + (0 if base in trained else _base_epochs(params))
        photos = train * row.shares.photos + choose * PREDICTING + unlabelled * params.strategies.pseudo_labels / 2
        trained.append(base)
        total += line(name, runs, params, epochs, cost.memory(batch), runs * cost.seconds(epochs * photos, batch))
    environment = training_environment()
    print(f"In all about {_duration(total)} on {environment['device']}, in {environment['precision']}.")
    print("That leaves out preparing and scoring the photos, and the libraries' own memory.")
    print("A row with 0 epochs shares another row's networks.")
    if not known:
        print(f"It assumes {ASSUMED_PHOTOS:,} photos. After `dvc repro holdout`, it counts the study's own.")


def _base_epochs(params: Params) -> int:
    return params.train.epochs * (1 + params.strategies.pseudo_labels) + params.strategies.supcon_epochs


def _further_epochs(params: Params) -> int:
    """Those of the specialists, of which boosting trains one."""
    specialists = params.specialists
    return specialists.epochs * (min(specialists.count, 1) if specialists.by == "label" else specialists.count)


def _pretraining_cost(params: Params) -> StepCost:
    settings, crops = params.pretrain, _noise(params.crop.size, params.pretrain.batch_size)
    autoencoder = MaskedAutoencoder(settings.encoder, settings.decoder, params.crop.size, settings.mask_ratio)
    objective = Reconstruction(autoencoder, settings.normalise_patches, Normalisation(), settings.least_area)
    return measure_step(objective, PackedData(pixels=crops)[np.arange(len(crops))])


def _classifier_cost(params: Params, schema: Schema) -> StepCost:
    crops, random = _noise(params.crop.size, params.train.batch_size), np.random.default_rng(0)
    rows, truth = np.arange(len(crops)), random.integers(2, size=(len(crops), len(schema.ids)), dtype=np.int8)
    graph, colours = build_graph(truth, schema, params.graph), random.random((len(crops), PERCENTILE_COUNT), np.float32)
    data = TrainingData(schema, truth, {0: graph}, crops, colours, np.ones(len(crops), bool))
    backbone = params.backbone.model_copy(update={} if params.backbone.name == MAE else {"weights": "random"})
    with TemporaryDirectory() as folder:
        write_json(Path(folder, "encoder.json"), params.pretrain.encoder.model_dump())
        config = replace(train_config(params, Path(folder)), backbone=backbone, strategies=StrategySettings())
        if backbone.frozen:
            frozen = starting_backbone(backbone, params.crop.size, config.encoder)
            data = replace(data, features=extract_features(frozen, crops))
        model = new_classifier(config, data, Run(Fold(0, rows, rows, rows), 0))
    with trainable(model.backbone, params.train, 0):
        return measure_step(Classification(model, MIRNetLoss(graph.prevalence), config), data.packed()[rows])


def _noise(size: int, batch_size: int) -> np.ndarray:
    return np.random.default_rng(0).integers(256, size=(timed_photos(size, batch_size), size, size, 3), dtype=np.uint8)


def _duration(seconds: float) -> str:
    units = (("days", 86400), ("h", 3600), ("min", 60))
    return next((f"{seconds / size:.1f} {unit}" for unit, size in units if seconds >= 2 * size), f"{seconds:.0f} s")
