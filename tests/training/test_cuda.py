"""What only a GPU can show. The other tests of training use the GPU too, where there is one."""

import numpy as np
import pytest
import torch
from sklearn.metrics import average_precision_score

from mirnet_core.networks.devices import PackedData, map_rows, mixed_precision
from mirnet_core.training.finetuning import Classification, finetune, new_classifier
from mirnet_core.training.loop import Trainer
from mirnet_core.training.losses import MIRNetLoss
from mirnet_core.training.modes import Mode
from tests.training import toys
from tests.training.toys import RUN, SCHEMA

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")

DATA = toys.data()


def trained(folder):
    config = toys.config(folder, train={"epochs": 15, "layer_decay": 1}, head={"kind": "graph"})
    finetune(classifier := new_classifier(config, DATA, RUN), config, DATA, RUN)
    return classifier


def precision_of(classifier):
    logits = map_rows(classifier.logits_of, DATA.packed(), RUN.fold.score, "")
    return average_precision_score(DATA.truth[RUN.fold.score], logits)


@pytest.mark.parametrize("resident_share", [0, 0.25])
def test_batches_hold_their_rows_whether_streamed_or_resident(resident_share, monkeypatch):
    monkeypatch.setattr("mirnet_core.networks.devices.RESIDENT_SHARE", resident_share)
    data, draws = PackedData(pixels=DATA.crops), np.random.default_rng(0).integers(80, size=(50, 16))
    batches = torch.stack([data[rows]["pixels"] for rows in draws])
    assert batches.is_cuda
    np.testing.assert_array_equal(batches.cpu(), DATA.crops[draws])


@pytest.mark.parametrize("resident_share", [0, 0.25])
def test_a_training_step_never_waits_for_the_gpu(resident_share, tmp_path, monkeypatch):
    monkeypatch.setattr("mirnet_core.networks.devices.RESIDENT_SHARE", resident_share)
    augment = {"rotate": 9, "hue": 0.1, "randaugment": 8, "geometric_only": False, "erasing": 0.5, "mix": 1}
    config = toys.config(tmp_path, head={"kind": "graph", "softmax": True}, augment=augment, train={"ema": 0.9})
    criterion = MIRNetLoss.for_schema(SCHEMA, DATA.graphs[0].prevalence, "asl", config.objective, [[0, 1, 2]])
    model = Classification(new_classifier(config, DATA, RUN), criterion, config)
    trainer = Trainer(model, DATA.packed(), config.schedule(RUN), None, Mode(mixed_precision()))
    trainer.step(RUN.fold.train, 0, 0.01)
    torch.cuda.set_sync_debug_mode("error")
    try:
        trainer.step(RUN.fold.train, 1, 0.01)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert trainer.unchecked[-1].isfinite()


def test_a_gpu_without_bf16_learns_in_fp16(tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation=True: including_emulation)
    monkeypatch.setattr("accelerate.state.AcceleratorState._shared_state", {})
    assert precision_of(trained(tmp_path)) > 0.85


def test_a_compiled_backbone_learns(tmp_path, monkeypatch):
    monkeypatch.setattr("mirnet_core.training.loop.REPAID_AFTER", 0)
    torch._dynamo.utils.counters.clear()
    assert precision_of(trained(tmp_path)) > 0.85
    assert torch._dynamo.utils.counters["aot_autograd"]["ok"]


def test_a_gpu_predicts_what_a_cpu_does(tmp_path):
    classifier, batch = trained(tmp_path), DATA.packed()[RUN.fold.score]
    on_gpu = map_rows(classifier.logits_of, DATA.packed(), RUN.fold.score, "")
    on_cpu = classifier.cpu().logits_of({name: tensor.cpu() for name, tensor in batch.items()})
    np.testing.assert_allclose(on_gpu, on_cpu.detach(), atol=0.02, rtol=0.01)  # cuDNN may convolve in TF32
