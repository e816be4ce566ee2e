"""Training and prediction keep every tensor on the GPU, shown with one that is only pretended."""

import numpy as np
import pytest
import torch

from mirnet_core import Predictor
from mirnet_core.datasets.demo.drawing import draw_photo
from mirnet_core.networks.ensemble import predict_outcome
from mirnet_core.networks.mae_settings import PretrainSettings
from mirnet_core.segmentation.settings import SegmenterSettings
from mirnet_core.segmentation.training import train_segmenter
from mirnet_core.training.finetuning import train_classifier
from mirnet_core.training.pretraining import pretrain
from mirnet_core.training.specialist_settings import SpecialistSettings
from tests.pretend_gpu import pretending
from tests.training import toys
from tests.training.toys import RUN, SCHEMA

pytestmark = pytest.mark.skipif(torch.cuda.is_available(), reason="the other tests use the real GPU")

DATA = toys.data()
AUGMENT = {
    "least_area": 0.5,
    "rotate": 9,
    "blur": 0.05,
    "hue": 0.1,
    "randaugment": 8,
    "geometric_only": False,
    "erasing": 0.5,
    "mix": 1,
}


@pytest.fixture
def gpu(monkeypatch):
    monkeypatch.setattr("mirnet_core.segmentation.segmenter.in_threads", map)  # a mode holds for one thread only
    with pretending():
        yield


def test_the_pretended_gpu_refuses_what_a_real_one_does(gpu):
    there, here = torch.ones(2, device="cuda"), torch.ones(2)
    assert ((2 * there[:1] + here.sum()).is_cuda, there.cpu().is_cuda, here.is_cuda) == (True, False, False)
    for wrong in (lambda: there + here, there.numpy, lambda: here[there.long()], lambda: torch.nn.Linear(2, 1)(there)):
        with pytest.raises(AssertionError, match="GPU"):
            wrong()


@pytest.mark.parametrize(
    "sections",
    [
        {"head": {"kind": "graph", "softmax": True}, "augment": AUGMENT, "train": {"ema": 0.9}},
        {"strategies": {"supcon_epochs": 1, "curriculum_epochs": 1, "pseudo_labels": True}},
        {"head": {"kind": "regions", "colour_task": 0.1, "colour_statistics": True}},
        {"head": {"kind": "graph", "nodes": "shared"}},
        *({"head": {"kind": kind}} for kind in ("queries", "ml-decoder", "c-gmvae", "lgan")),
    ],
)
def test_a_classifier_trains_and_resumes(sections, gpu, tmp_path):
    sections = sections | {"train": {"epochs": 1} | sections.get("train", {})}
    config = toys.config(tmp_path, checkpoints=tmp_path, **sections)
    first, again = (train_classifier(config, DATA, RUN)[0] for _ in range(2))
    assert first.head.bias.is_cuda
    assert again.head.bias.equal(first.head.bias)


def test_streamed_specialists_votes_and_views_give_an_outcome(gpu, tmp_path, monkeypatch):
    monkeypatch.setattr("mirnet_core.networks.devices.RESIDENT_SHARE", 0)
    config, settings = toys.config(tmp_path), SpecialistSettings(count=1, epochs=1, force=True, colour=True)
    model = toys.decided(train_classifier(config, DATA, RUN)[0], config, DATA, settings, tmp_path, views=5)
    outcome, _ = predict_outcome([model], SCHEMA, DATA.packed(), RUN.fold.score, DATA.usable[RUN.fold.score])
    assert (outcome.decisions[:, :3] == DATA.truth[RUN.fold.score, :3]).mean() > 0.9


def test_the_autoencoder_trains_and_shows_its_examples(gpu):
    model, _ = pretrain(DATA.crops, RUN.fold.train, PretrainSettings(patch=4, epochs=1, least_area=0.2))
    np.testing.assert_allclose(model.examples(DATA.crops[:2])[0], DATA.crops[:2], atol=1)


def test_the_segmenter_trains(gpu, tmp_path):
    drawn = [draw_photo(seed=0, index=index, size=64) for index in range(2)]
    settings = SegmenterSettings(encoder="test_resnet", channels=8, steps=2, batch_size=2)
    curve = train_segmenter(((each.photo, each.mask) for each in drawn), 2, settings, tmp_path)
    assert np.isfinite(curve[-1]["loss"])


def test_a_bundle_predicts_as_on_the_cpu(finished, request):
    photo = draw_photo(seed=0, index=0, size=96).photo
    expected = Predictor.load(finished.bundle).predict(photo)
    request.getfixturevalue("gpu")
    assert Predictor.load(finished.bundle).predict(photo, explain=True).probabilities == pytest.approx(
        expected.probabilities, abs=1e-5
    )
