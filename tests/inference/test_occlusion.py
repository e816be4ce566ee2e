"""On drawn tongues, where the cracks' place is known, the occlusion map for cracks lies on them."""

from dataclasses import replace
from functools import partial

import cv2
import numpy as np
import pytest
from scipy.special import expit

from mirnet_core.datasets.demo.drawing import draw_subject
from mirnet_core.datasets.demo.subjects import invent_subject
from mirnet_core.datasets.folds import Fold, Run
from mirnet_core.imaging.crop import CropSettings, mask_crop
from mirnet_core.inference.occlusion import occlusion_maps
from mirnet_core.labels.graph import GraphSettings, build_graph
from mirnet_core.labels.schema import Schema
from mirnet_core.networks.devices import PackedData, map_rows
from mirnet_core.training.config import TrainingData
from mirnet_core.training.finetuning import finetune, new_classifier
from tests.training import toys

SCHEMA, CROP = Schema(groups={"shape": ["cracks"]}), CropSettings(size=64)
PLAIN = frozenset({"body_color.light_red", "coating.thin", "coating_color.white"})  # so that a toy model can learn
RUN = Run(Fold(0, np.arange(200), np.arange(200, 240), np.arange(200, 240)), seed=0)


@pytest.fixture
def drawn():
    random, crops, cracks, truth = np.random.default_rng(0), [], [], []
    for number in range(240):
        signs = PLAIN | {"shape.cracks"} if number % 2 else PLAIN
        each = draw_subject(replace(invent_subject(random), signs=signs), 128, random)
        crops.append(mask_crop(each.photo, each.mask, CROP))
        cracks.append(mask_crop(np.dstack([each.cracks] * 3) * np.uint8(255), each.mask, CROP)[..., 0] > 50)
        truth.append([label in signs for label in SCHEMA.ids])
    crops, truth = np.stack(crops), np.array(truth, np.int8)
    graphs = {0: build_graph(truth, SCHEMA, GraphSettings())}
    return TrainingData(
        SCHEMA, truth, graphs, crops, np.zeros((240, 1), np.float32), np.ones(240, bool), np.arange(240)
    ), cracks


def probabilities(classifier, crops):
    data = PackedData(pixels=crops, colours=np.zeros((len(crops), 1), np.float32))
    return expit(map_rows(classifier.logits_of, data, np.arange(len(crops)), "", np.float64))


def test_the_map_for_cracks_peaks_on_the_cracks(drawn, tmp_path):
    examples, cracks = drawn
    train = {"epochs": 4, "learning_rate": 0.003, "layer_decay": 1}
    recipe = toys.config(tmp_path, "bce", backbone={"name": "test_resnet", "weights": "random"}, train=train)
    finetune(classifier := new_classifier(recipe, examples, RUN), recipe, examples, RUN)

    hits, chance = [], []
    for row in RUN.fold.score[1::2]:
        heat = occlusion_maps(partial(probabilities, classifier), examples.crops[row])[0]
        near = cv2.distanceTransform((~cracks[row]).view(np.uint8), cv2.DIST_L2, 5) <= 6
        hits.append(near.flat[heat.argmax()])
        chance.append(near[examples.crops[row].any(2)].mean())
    assert np.mean(hits) >= 0.7 > 1.5 * np.mean(chance)
