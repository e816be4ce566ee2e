"""Choosing a precision and a memory layout, and fp16's overflows."""

import itertools

import numpy as np
import pytest
import torch
from torch import nn

from mirnet_core.errors import MirnetError
from mirnet_core.networks import devices
from mirnet_core.networks.devices import PackedData, mixed_precision
from mirnet_core.networks.quickest import quickest
from mirnet_core.networks.transforms import to_unit
from mirnet_core.training.loop import Schedule, fit
from mirnet_core.training.modes import Mode
from tests.training import toys

ROWS = np.arange(24)
PIXELS = np.random.default_rng(0).integers(256, size=(24, 8, 8, 3), dtype=np.uint8)


class Network(nn.Sequential):
    """The passes whose numbers are `overflowing` get inputs that are too large for fp16."""

    def __init__(self, overflowing=()):
        torch.manual_seed(0)
        super().__init__(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.Conv2d(4, 4, 3))
        self.overflowing, self.seen = overflowing, []

    def forward(self, batch):
        output = super().forward(to_unit(batch["pixels"]) * (1e6 if len(self.seen) in self.overflowing else 1))
        self.seen.append((output.dtype, output.is_contiguous()))
        return output.float().square().mean()


def trained(network, validate=None, checkpoint=None):
    schedule = Schedule("train", 4, 4, 0.01, 0, 0, 0, ema=0.5, checkpoint=checkpoint)
    return fit(network, PackedData(pixels=PIXELS), ROWS, schedule, validate=validate)


@pytest.fixture(autouse=True)
def new_machine(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("MIRNET_DEVICE", "cpu")
    monkeypatch.delenv("MIRNET_PRECISION", raising=False)
    monkeypatch.setattr("accelerate.state.AcceleratorState._shared_state", {})


@pytest.fixture
def takes(monkeypatch):
    """Ways of working that take these seconds, by a clock that only they move."""
    clock = [0.0]
    monkeypatch.setattr("time.process_time", lambda: sum(clock))
    return lambda **seconds: {name: lambda time=time: clock.append(time) for name, time in seconds.items()}


def test_another_way_must_be_clearly_quicker_and_is_then_remembered(takes):
    assert quickest("a close race", takes(usual=1.0, other=0.9)) == "usual"
    assert quickest("a clear one", takes(usual=1.0, other=0.8)) == "other"
    assert quickest("a clear one", takes(usual=1.0, other=5.0)) == "other"


def test_a_machine_that_cannot_remember_takes_the_usual_way(takes, tmp_path):
    (tmp_path / "cache").touch()
    assert quickest("a task", takes(usual=1.0, other=0.1)) == "usual"


def test_the_measuring_run_a_rerun_and_a_resumed_run_give_the_same_weights(monkeypatch, tmp_path):
    monkeypatch.setattr(devices, "_cpu_precision", lambda: "bf16")
    monkeypatch.setattr("mirnet_core.training.modes.FEWEST_STEPS", 0)
    times = itertools.accumulate(itertools.cycle([0, 9, 0, 9, 0, 9, 0, 1]))  # of four modes, the last is quickest
    monkeypatch.setattr("time.process_time", lambda: next(times))
    first, again, resumed = Network(), Network(), Network()
    trained(first)
    trained(again)
    assert len(set(first.seen)) == 4
    assert set(again.seen) == {(torch.float32, True)}

    with pytest.raises(StopIteration):
        trained(Network(), iter([0]).__next__, tmp_path / "state.pt")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "emptied"))
    trained(resumed, lambda: 0, tmp_path / "state.pt")
    assert set(resumed.seen) == {(torch.float32, True)}
    for other in (again, resumed):
        assert not toys.changed(toys.weights(first), toys.weights(other))


def test_depthwise_gradients_stay_in_float32_in_a_cpus_bf16():
    torch.manual_seed(0)
    depthwise, pointwise = nn.Conv2d(4, 4, 5, stride=2, groups=4), nn.Conv2d(4, 4, 1)
    network, maps, mode = nn.ModuleList([depthwise, pointwise]), torch.rand(2, 4, 9, 9).bfloat16(), Mode("bf16")
    mode.place(network)
    with mode.forward_pass(network):
        outputs = depthwise(maps), pointwise(maps)
    outputs[0].sum().backward()
    assert [output.dtype for output in outputs] == [torch.bfloat16] * 2
    # The gradient of a weight is the sum of the pixels that it met, which bf16 would round at the third digit.
    met = maps.float().unfold(2, 5, 2).unfold(3, 5, 2).sum((0, 2, 3))
    torch.testing.assert_close(depthwise.weight.grad[:, 0], met)


def test_a_stride_over_one_pixel_has_the_right_gradients_in_a_cpus_bf16():
    torch.manual_seed(0)
    layer, maps, mode = nn.Conv2d(32, 48, 3, stride=2, padding=1), torch.rand(16, 32, 1, 1).bfloat16(), Mode("bf16")
    mode.place(layer)
    with mode.forward_pass(layer):
        output = layer(maps)
    output.sum().backward()
    # Only the kernel's centre meets a pixel.
    met = nn.functional.pad(maps.float().sum(0), (1, 1, 1, 1))
    torch.testing.assert_close(layer.weight.grad, met.expand(48, -1, -1, -1))


@pytest.mark.parametrize(
    ("name", "capability", "precision"),
    [
        ("NVIDIA GeForce RTX 4090", (8, 9), "bf16"),
        ("NVIDIA RTX A2000", (8, 6), "bf16"),
        ("Tesla T4", (7, 5), "fp16"),
        ("Quadro RTX 4000", (7, 5), "fp16"),
        ("NVIDIA GeForce GTX 1660 Ti", (7, 5), "float32"),
        ("NVIDIA T400 4GB", (7, 5), "float32"),
        ("Quadro T2000 with Max-Q Design", (7, 5), "float32"),
        ("NVIDIA GeForce GTX 1080", (6, 1), "float32"),
    ],
)
def test_each_card_gets_a_precision_that_it_can_train_in(name, capability, precision, monkeypatch):
    monkeypatch.setattr(devices, "best_device", lambda: torch.device("cuda"))
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda: name)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: capability)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation: capability >= (8, 0))
    assert mixed_precision() == precision
    monkeypatch.setenv("MIRNET_PRECISION", "Float32")
    assert mixed_precision() == "float32"
    monkeypatch.setenv("MIRNET_PRECISION", "fp32")
    with pytest.raises(MirnetError, match="Set it to float32"):
        mixed_precision()


@pytest.mark.parametrize(
    ("overflowing", "ends_in"), [([5], torch.float16), ([3, 7, 8, 14], torch.float32), ([0], torch.float32)]
)
def test_fp16_outlives_an_overflow_and_gives_way_after_several(overflowing, ends_in, monkeypatch, capsys):
    monkeypatch.setattr(devices, "_cpu_precision", lambda: "fp16")
    curve = trained(network := Network(overflowing))
    assert (network.seen[0][0], network.seen[-1][0]) == (torch.float16, ends_in)
    assert ("goes on in float32" in capsys.readouterr().err) == (ends_in == torch.float32)
    assert curve[-1]["loss"] < curve[0]["loss"] / 2
    assert all(value.isfinite().all() for value in network.state_dict().values())


def test_a_checkpoint_from_fp16_resumes_in_float32_if_the_user_asks(monkeypatch, tmp_path):
    monkeypatch.setattr(devices, "_cpu_precision", lambda: "fp16")
    with pytest.raises(StopIteration):
        trained(Network(), iter([0]).__next__, tmp_path / "state.pt")
    monkeypatch.setenv("MIRNET_PRECISION", "float32")
    trained(network := Network(), lambda: 0, tmp_path / "state.pt")
    assert [dtype for dtype, _ in network.seen] == [torch.float32] * 18


@pytest.mark.parametrize(("device", "non_blocking"), [("cuda", True), ("mps", False)])
def test_only_cuda_gets_copies_that_do_not_wait(device, non_blocking, monkeypatch):
    monkeypatch.setattr(torch.Tensor, "to", lambda tensor, device, non_blocking: non_blocking)
    assert devices.send(torch.ones(1), torch.device(device)) == non_blocking
