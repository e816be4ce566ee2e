"""Training and scoring one run of a paper's row, by the stages' own steps but in one process.

Every step's output is kept under a key of its settings, data and code. So rows share what they can, and an interrupted
command does only what is missing.
"""

import hashlib
import json
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from torch import nn

from mirnet_core.datasets.catalogue import load_records
from mirnet_core.datasets.folds import Run, list_runs
from mirnet_core.datasets.pack import PhotoPack
from mirnet_core.datasets.splitting import make_folds
from mirnet_core.datasets.subsets import commonest_labels, some_rows
from mirnet_core.evaluation.cohort import Scored
from mirnet_core.evaluation.comparison import RunFacts
from mirnet_core.evaluation.metrics import Outcome
from mirnet_core.experiments.paper import Row
from mirnet_core.files import checksum, read_json, write_json
from mirnet_core.imaging.colour_statistics import colour_statistics
from mirnet_core.inference.preparation import Preparer
from mirnet_core.labels.graph import build_graph
from mirnet_core.labels.schema import Schema
from mirnet_core.labels.table import UNKNOWN, LabelTable
from mirnet_core.networks.backbones import Backbone, extract_features
from mirnet_core.networks.devices import PackedData, map_rows, on_device
from mirnet_core.networks.ensemble import predict_outcome
from mirnet_core.networks.mirnet import MIRNet
from mirnet_core.params.sections import Params
from mirnet_core.progress import progress
from mirnet_core.training.config import TrainConfig, TrainingData
from mirnet_core.training.finetuning import train_classifier
from mirnet_core.training.pretraining import pretrain
from mirnet_core.training.selection import load_candidates, select
from mirnet_core.training.specialists import save_specialists
from stages.crop import write_crops
from stages.features import cache_features
from stages.pretrain import pretraining_rows
from stages.support import paths

DATA = (paths.FIT_PHOTOS.parent, paths.MASKS, paths.CORRECTIONS, paths.SEGMENTER, paths.COLOUR)
STAGES = (
    "split",
    "masks",
    "crop",
    "graph",
    "pretrain",
    "features",
    "specialists",
    "decide",
)  # whose code can change a result
OTHER_CODE = ("mirnet_core/datasets/subsets.py", "mirnet_core/inference/preparation.py", __file__)
BY_BASE_MODEL = {
    "split",
    "crop",
    "graph",
    "pretrain",
    "backbone",
    "head",
    "loss",
    "objective",
    "augment",
    "train",
    "strategies",
}
PARTIAL, DELETED, CHECKPOINTS, SECONDS = ".partial", "deleted", "checkpoints", "seconds.json"


class Workspace:
    """What the rows share: the study's labels, and a scratch folder. `most_photos` limits each run's photos."""

    def __init__(self, home: Path, most_photos: int | None = None) -> None:
        self.home, self.most_photos = home, most_photos
        self.schema = Schema.load(paths.FIT_SCHEMA)
        self.truth, self.records = LabelTable.load(paths.FIT_LABELS).values, load_records(paths.FIT_RECORDS)
        code = set(map(paths.code_note, STAGES))
        self._inputs = [most_photos, _checksums(*DATA, *map(Path, (*OTHER_CODE, *sorted(code))))]

    @cached_property
    def test_rows(self) -> np.ndarray:
        """Of the test pack, without external sources."""
        return np.flatnonzero(load_records(paths.TEST_RECORDS)["role"] == "train")

    @cached_property
    def test_inputs(self) -> list[str]:
        """Neither an external source nor a corrected test label changes these, and so retrains anything."""
        pack = PhotoPack(paths.TEST_PHOTOS)
        return [hashlib.sha256(pack.encoded(row)[0]).hexdigest() for row in self.test_rows.tolist()]

    def place(self, kind: str, *settings: Any) -> Path:
        text = json.dumps([self._inputs, settings], sort_keys=True, default=lambda each: each.model_dump(mode="json"))
        return self.home / kind / hashlib.sha256(text.encode()).hexdigest()[:20]

    def thinned(self, rows: np.ndarray, share: float = 1.0) -> np.ndarray:
        count = max(2, round(share * min(len(rows), self.most_photos or len(rows))))
        return some_rows(rows, self.records["cluster"].to_numpy(), count)

    def crops(self, params: Params) -> Path:
        return _made(self.place("crops", params.crop), lambda folder: write_crops(params.crop, folder))

    def test_crops(self, params: Params) -> Path:
        """The test photos, prepared exactly as in prediction."""

        def prepare(folder: Path) -> None:
            pack, size = PhotoPack(paths.TEST_PHOTOS), params.crop.size
            crops, found = np.zeros((len(self.test_rows), size, size, 3), np.uint8), np.zeros(len(self.test_rows), bool)
            preparer = Preparer(paths.MODELS, params.crop)
            for number, row in enumerate(progress(self.test_rows.tolist(), "test photos")):
                (prepared,) = preparer([pack.photo(row)])
                crops[number], found[number] = prepared.crop, prepared.found
            np.save(folder / paths.CROPS.name, crops)
            np.save(folder / paths.USABLE.name, found)
            np.save(folder / paths.COLOUR_STATISTICS.name, colour_statistics(crops))

        return _made(self.place("crops", params.crop, self.test_inputs), prepare)

    def encoder(self, params: Params) -> Path:
        def train(folder: Path) -> None:
            if not params.pretrain.enabled:
                write_json(folder / "encoder.json", params.pretrain.encoder.model_dump())
                return
            crops, _, usable = _arrays(self.crops(params))
            rows = self.thinned(pretraining_rows(params.pretrain, usable))
            model, _ = pretrain(crops, rows, params.pretrain, folder / CHECKPOINTS / "mae.pt")
            model.save_encoder(params.pretrain.encoder, folder)

        return _made(self.place("encoders", params.crop, params.pretrain), train)

    def features(self, params: Params) -> Path:
        def extract(folder: Path) -> None:
            crops = _arrays(self.crops(params))[0]
            cache_features(params.backbone, crops, self.encoder(params), folder / paths.FEATURES.name, folder)

        return _made(self.place("crops", params.crop, params.pretrain, params.backbone), extract)

    def clear(self, kind: str) -> None:
        """Moved away first, since a folder that is half deleted would pass for a finished one."""
        with suppress(OSError):
            (self.home / kind).rename(self.home / DELETED)
        shutil.rmtree(self.home / DELETED, ignore_errors=True)


@dataclass(frozen=True)
class Trial:
    """The run of a row that has this `number` among its seeds and folds. With one fold, the test photos score it."""

    workspace: Workspace
    row: Row
    number: int

    def result(self) -> tuple[Scored, RunFacts]:
        """It is trained first, if need be."""
        try:
            folder = _made(self._result_folder, self._score)
        finally:
            shutil.rmtree(self._result_folder.with_suffix(PARTIAL), ignore_errors=True)
            vars(self).pop("_training", None)  # it maps files that are deleted later
        truth, records = self.workspace.truth, self.workspace.records
        if self._is_tested:
            rows = self.workspace.test_rows
            truth, records = (
                LabelTable.load(paths.TEST_LABELS).values[rows],
                load_records(paths.TEST_RECORDS).iloc[rows],
            )
        scored = Scored.align(truth[:, self._columns], records, Outcome.load(folder / "outcome.npz"))
        return scored, RunFacts.parse(read_json(folder / "facts.json"), folder)

    @property
    def is_done(self) -> bool:
        return self._result_folder.exists()

    @property
    def was_killed(self) -> bool:
        return self._result_folder.with_suffix(PARTIAL).exists()

    @property
    def models(self) -> str:
        """The kind of scratch that holds the weights of all rows' runs of this number."""
        return f"models/{self.number}"

    @cached_property
    def schema(self) -> Schema:
        return commonest_labels(self.workspace.schema, self.workspace.truth, self.row.shares.labels)

    @cached_property
    def _columns(self) -> list[int]:
        return [self.workspace.schema.ids.index(label) for label in self.schema.ids]

    @property
    def _is_tested(self) -> bool:
        return self.row.params.split.folds == 1

    @cached_property
    def _base_key(self) -> list[Any]:
        params, teacher = self.row.params, self._teacher
        sections = params.model_dump(mode="json", include=BY_BASE_MODEL)
        return [sections, self.number, self.row.shares.photos, self.schema.ids, teacher and teacher._base_key]

    @cached_property
    def _result_folder(self) -> Path:
        params, test = self.row.params, self._is_tested and self.workspace.test_inputs
        return self.workspace.place("results", self._base_key, params.specialists, params.tta, params.decide, test)

    @cached_property
    def _teacher(self) -> "Trial | None":
        return replace(self, row=self.row.teacher) if self.row.teacher else None

    @cached_property
    def _training(self) -> tuple[TrainingData, Run]:
        workspace, params = self.workspace, self.row.params
        crops, colours, usable = _arrays(workspace.crops(params))
        folds = make_folds(workspace.records, workspace.truth, params.split)
        run, truth = list_runs(folds, params.train.seeds, usable)[self.number], workspace.truth[:, self._columns]
        train = workspace.thinned(run.fold.train, self.row.shares.photos)
        choose, score = map(workspace.thinned, (run.fold.choose, run.fold.score))
        # As in the graph stage, the labels of photos with no tongue count too.
        counted = np.union1d(train, np.setdiff1d(folds[run.fold.number].train, run.fold.train))
        graphs = {run.fold.number: build_graph(truth[counted], self.schema, params.graph)}
        unlabelled = np.flatnonzero(usable & (workspace.truth == UNKNOWN).all(1))
        usable[np.setdiff1d(unlabelled, workspace.thinned(unlabelled))] = False  # so these get no pseudo-labels
        data = TrainingData(self.schema, truth, graphs, crops, colours, usable)
        if params.backbone.frozen:
            data = replace(data, features=np.load(workspace.features(params) / paths.FEATURES.name, mmap_mode="r"))
        if self._teacher:
            data = replace(data, teacher=self._teacher._logits())
        return data, replace(run, fold=replace(run.fold, train=train, choose=choose, score=score))

    def _base(self) -> Path:
        def train(folder: Path) -> None:
            config, (data, run) = self._config(folder), self._training
            start = time.monotonic()
            train_classifier(config, data, run)[0].save(folder)
            write_json(folder / SECONDS, time.monotonic() - start)

        return _made(self.workspace.place(self.models, self._base_key), train)

    def _specialists(self) -> Path:
        def train(folder: Path) -> None:
            base, start = self._base(), time.monotonic()
            save_specialists(base, self._config(folder), *self._training, self.row.params.specialists, folder)
            write_json(folder / SECONDS, time.monotonic() - start)

        return _made(self.workspace.place(self.models, self._base_key, self.row.params.specialists), train)

    def _logits(self) -> np.ndarray:
        """The base model's, for every fit photo."""

        def predict(folder: Path) -> None:
            model, data = on_device(MIRNet.load(self._base())), self._training[0]
            logits = map_rows(model.logits_of, data.packed(), np.arange(len(data.truth)), "teacher")
            np.save(folder / paths.TEACHER.name, logits)

        return np.load(_made(self.workspace.place(self.models, self._base_key, "logits"), predict) / paths.TEACHER.name)

    def _score(self, folder: Path) -> None:
        params, (data, run) = self.row.params, self._training
        trained = [self._base(), *([self._specialists()] if params.specialists.count else [])]
        candidates = load_candidates(trained[1]) if params.specialists.count else []
        base = on_device(MIRNet.load(trained[0]))
        model = select(base, candidates, data, run, params.specialists, params.decide, params.tta.views).model()
        frozen = Backbone.load(self.workspace.features(params)) if params.backbone.frozen else None

        packed, rows, usable = data.packed(), run.fold.score, data.usable
        if self._is_tested:
            crops, colours, usable = _arrays(self.workspace.test_crops(params))
            images = {"features": extract_features(frozen, crops, np.float32)} if frozen else {"pixels": crops}
            packed, rows = PackedData(colours=colours, **images), np.arange(len(crops))
        predict_outcome([model], self.schema, packed, rows, usable[rows])[0].save(folder / "outcome.npz")
        facts = RunFacts(
            parameters=sum(
                each.numel() for each in nn.ModuleList([model.ensemble, frozen or nn.Identity()]).parameters()
            ),
            photos=len(run.fold.train),
            specialists=len(model.ensemble.specialists),
            seconds=sum(read_json(each / SECONDS) for each in trained),
        )
        write_json(folder / "facts.json", facts.model_dump())

    def _config(self, folder: Path) -> TrainConfig:
        params = self.row.params
        # The checkpoint of a single epoch would be written only when there is nothing left to resume.
        checkpoints = folder / CHECKPOINTS if params.train.epochs > 1 else None
        return train_config(params, self.workspace.encoder(params), checkpoints)


def train_config(params: Params, encoder: Path, checkpoints: Path | None = None) -> TrainConfig:
    sections = params.backbone, params.head, params.objective, params.augment, params.train, params.strategies
    return TrainConfig(params.loss, *sections, encoder, checkpoints)


def _made(folder: Path, make: Callable[[Path], None]) -> Path:
    """`folder`, which `make` fills unless it exists. An interrupted `make` finds its own checkpoints again."""
    if not folder.exists():
        (partial := folder.with_suffix(PARTIAL)).mkdir(parents=True, exist_ok=True)
        make(partial)
        shutil.rmtree(partial / CHECKPOINTS, ignore_errors=True)
        partial.rename(folder)
    return folder


def _arrays(folder: Path) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The crops, their colour statistics, and where a tongue was found."""
    colours, usable = (np.load(folder / path.name) for path in (paths.COLOUR_STATISTICS, paths.USABLE))
    return np.load(folder / paths.CROPS.name, mmap_mode="r"), colours, usable


def _checksums(*places: Path) -> list[str]:
    files = (path for place in places for path in (sorted(place.rglob("*")) if place.is_dir() else [place]))
    return [checksum(path) for path in files if path.is_file() and not path.name.startswith(".")]
