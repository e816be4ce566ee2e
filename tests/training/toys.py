"""A small learning task: a crop's colour is one exclusive group, and two marks are labels of their own."""

import numpy as np

from mirnet_core.datasets.folds import Fold, Run
from mirnet_core.evaluation.postprocess import DecideSettings
from mirnet_core.files import write_json
from mirnet_core.labels.graph import GraphSettings, build_graph
from mirnet_core.labels.schema import Schema
from mirnet_core.networks.backbone_settings import BackboneSettings
from mirnet_core.networks.devices import on_device
from mirnet_core.networks.head_settings import HeadSettings
from mirnet_core.training.config import TrainConfig, TrainingData
from mirnet_core.training.settings import AugmentSettings, ObjectiveSettings, StrategySettings, TrainSettings
from mirnet_core.training.specialists import save_specialists

# In full, since the GPU benchmark may lack pydantic, which expands the short form.
HUE = {"exclusive": True, "colour": True, "labels": {"r": {}, "g": {}, "b": {}}}
SCHEMA = Schema(groups={"hue": HUE, "mark": {"labels": {"top": {}, "bottom": {}}}})
RUN = Run(Fold(0, np.arange(48), np.arange(48, 72), np.arange(48, 72)), seed=0)


def data(size=16, photos=80):
    """The last eight photos are unlabelled."""
    random = np.random.default_rng(0)
    hues, marks = random.integers(3, size=photos), random.random((photos, 2)) < 0.4
    crops = random.integers(0, 60, (photos, size, size, 3), np.uint8)
    crops[np.arange(photos), :, :, hues] += 100
    crops[marks[:, 0], : size // 4] = 255
    crops[marks[:, 1], -size // 4 :] = 0
    truth = np.hstack([np.eye(3)[hues], marks]).astype(np.int8)
    truth[-8:] = -1
    graph = build_graph(truth[RUN.fold.train], SCHEMA, GraphSettings())
    colours = crops.mean((1, 2), np.float32) / 255
    return TrainingData(SCHEMA, truth, {0: graph}, crops, colours, np.ones(photos, bool), np.arange(photos))


def config(folder, loss="asl", checkpoints=None, **sections):
    write_json(folder / "encoder.json", {"patch": 4, "width": 16, "depth": 2, "heads": 2})
    sections["train"] = {"epochs": 2, "batch_size": 16, "learning_rate": 0.01} | sections.get("train", {})
    sections["head"] = {"kind": "mlp"} | sections.get("head", {})
    return config_of(sections, folder, loss, checkpoints)


def config_of(sections, folder, loss, checkpoints=None):
    models = BackboneSettings, HeadSettings, ObjectiveSettings, AugmentSettings, TrainSettings, StrategySettings
    settings = {model.section: model(**sections.get(model.section, {})) for model in models}
    return TrainConfig(loss, **settings, encoder=folder, checkpoints=checkpoints)


def decided(base, config, data, settings, folder, views=1):
    """The run's whole model, as the specialists and decide stages make it."""
    # They import scikit-learn, which the GPU benchmark may lack.
    from mirnet_core.networks.ensemble import RunModel
    from mirnet_core.training.selection import Candidates, load_specialists, save_selection

    base.save(folder / "base")
    save_specialists(folder / "base", config, data, RUN, settings, folder / "trained")
    candidates = Candidates(on_device(base), load_specialists(folder / "trained"), data, RUN, settings, views)
    save_selection(candidates.select([], DecideSettings()), folder / "trained", folder / "run")
    return RunModel.load(folder / "base", folder / "run")


def weights(network):
    return {name: value.cpu().clone() for name, value in network.state_dict().items()}


def changed(before, after):
    return {name for name in before if not before[name].equal(after[name])}
