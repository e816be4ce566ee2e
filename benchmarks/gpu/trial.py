"""A short training of the default recipe and of MIRNet's, on a folder of crops that also holds the CPU's scores."""

import shutil
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from PIL import Image

from mirnet_core.datasets.folds import Fold, Run
from mirnet_core.files import read_json, write_json
from mirnet_core.labels.graph import GraphSettings, build_graph
from mirnet_core.labels.schema import Schema
from mirnet_core.labels.table import UNKNOWN, LabelTable
from mirnet_core.networks.devices import only_cpu
from mirnet_core.networks.mae_settings import PretrainSettings
from mirnet_core.params import recipes
from mirnet_core.params.nesting import merged
from mirnet_core.training.config import TrainConfig, TrainingData
from mirnet_core.training.finetuning import train_classifier
from mirnet_core.training.pretraining import pretrain, starting_autoencoder
from tests.training import toys

RECIPES = ("cpu", "mirnet")
PHOTOS, SIZE = 384, 224  # of which a third validates
TOLERANCE = 0.05  # in PR-AUC. A GPU draws other random numbers, so it differs as another seed would
SHORT = {"pretrain": {"epochs": 1, "batch_size": 16}, "train": {"epochs": 2, "batch_size": 16}}
TOY = {"weights": "random", "size": None, "patch": 8, "width": 16, "depth": 2, "heads": 2, "decoder_depth": 1}


class Trial:
    """An empty folder gives drawn patterns, random weights and no comparison. `toy` makes the networks tiny."""

    def __init__(self, folder: Path, toy: bool) -> None:
        self.folder, self.toy = folder, toy
        if (folder / "labels.npz").exists():
            schema, labels = Schema.load(folder / "schema.json"), np.load(folder / "labels.npz")
            crops = np.stack([np.asarray(Image.open(file)) for file in sorted(folder.glob("*.jpg"))])
            graphs = {0: build_graph(labels["truth"], schema, GraphSettings())}
            usable, clusters = np.ones(len(crops), bool), np.arange(len(crops))
            self.data = TrainingData(schema, labels["truth"], graphs, crops, labels["colours"], usable, clusters)
        else:
            self.data = toys.data(32, 80) if toy else toys.data(SIZE, PHOTOS)
        validation, training = np.split(np.arange(len(self.data.crops)), [len(self.data.crops) // 3])
        self.run = Run(Fold(0, training, validation, validation), seed=0)

    def settings(self, recipe: str) -> tuple[PretrainSettings, TrainConfig]:
        """The recipe's, shortened. The published ViT-B is too large to carry along, so it starts at random."""
        sections = merged(yaml.safe_load((recipes.RECIPES / f"{recipe}.yaml").read_bytes()), SHORT)
        sections["pretrain"] |= TOY if self.toy else {"weights": "random"} if recipe == "mirnet" else {}
        autoencoder, start = PretrainSettings(**sections["pretrain"]), self.folder / recipe
        if not start.exists():
            write_json(start / "encoder.json", autoencoder.encoder.model_dump())
        return autoencoder, toys.config_of(sections, start, sections.get("loss", "asl"))

    def scores(self, recipe: str) -> dict[str, float]:
        autoencoder, config = self.settings(recipe)
        if autoencoder.enabled:
            trained, _ = pretrain(self.data.crops, self.run.fold.train, autoencoder)
            trained.save_encoder(autoencoder.encoder, config.encoder)
        last_epoch = train_classifier(config, self.data, self.run)[1][self.run.name][-1]
        return {"loss": last_epoch["loss"], "pr_auc": last_epoch["validation"]}

    def against_cpu(self, recipe: str) -> dict[str, Any]:
        file, gpu = self.folder / "cpu.json", self.scores(recipe)
        cpu = read_json(file)[recipe] if file.exists() else None
        agrees = not cpu or abs(gpu["pr_auc"] - cpu["pr_auc"]) <= TOLERANCE
        return {"gpu": gpu, "cpu": cpu} | ({} if agrees else {"failed": f"The scores differ by over {TOLERANCE}."})


def prepare(study: Path, folder: Path, toy: bool) -> None:
    """Fill the folder with some of a study's labelled crops, the default recipe's weights, and the CPU's scores."""
    crops, truth = np.load(study / "data/crops/crops.npy", "r"), LabelTable.load(study / "data/fit/labels.npz").values
    labelled = np.flatnonzero(np.load(study / "data/crops/usable.npy") & (truth != UNKNOWN).any(1))
    rows, size = np.random.default_rng(0).permutation(labelled)[:PHOTOS], 32 if toy else SIZE
    for number, row in enumerate(rows):
        Image.fromarray(crops[row]).resize((size, size)).save(folder / f"{number:03}.jpg", quality=95)
    np.savez(
        folder / "labels.npz", truth=truth[rows], colours=np.load(study / "data/crops/colour_statistics.npy")[rows]
    )
    shutil.copyfile(study / "data/fit/schema.json", folder / "schema.json")
    trial = Trial(folder, toy)
    autoencoder, config = trial.settings("cpu")
    starting_autoencoder(autoencoder, size).save_encoder(autoencoder.encoder, config.encoder)
    with only_cpu():
        write_json(folder / "cpu.json", {recipe: trial.scores(recipe) for recipe in RECIPES})
    shutil.rmtree(folder / "mirnet")
