import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn
from torch.testing import assert_close

from mirnet_core import process
from mirnet_core.errors import MirnetError
from mirnet_core.networks.devices import PackedData, best_device, map_rows
from mirnet_core.training.accumulation import parts_that_fit
from mirnet_core.training.finetuning import train_classifier
from mirnet_core.training.loop import Schedule, fit
from tests.training import toys

pytestmark = pytest.mark.usefixtures("float32")

ROWS = np.arange(24)
SCHEDULE = Schedule("train", epochs=4, batch_size=12, learning_rate=0.1, weight_decay=0, warmup=0, seed=0)


class Regression(nn.Module):
    def __init__(self, dropout=0.0):
        super().__init__()
        self.weight, self.dropout, self.seen = nn.Parameter(torch.zeros(3)), nn.Dropout(dropout), []

    def forward(self, batch):
        self.seen.append(self.weight.detach().clone())
        return (self.dropout(batch["x"]) @ self.weight - batch["x"].sum(1)).square().mean()


def trained(model=None, validate=None, **changes):
    model, data = model or Regression(), PackedData(x=np.random.default_rng(0).normal(size=(24, 3)).astype("f"))
    return model, fit(model, data, ROWS, replace(SCHEDULE, **changes), validate=validate)


def test_the_rate_follows_torchs_cosine_with_warm_restarts():
    optimiser = torch.optim.SGD([torch.zeros(1)], lr=0.1)
    theirs = torch.optim.lr_scheduler.CosineAnnealingWarmRestarts(optimiser, T_0=10)
    ours = replace(SCHEDULE, restarts=2, warmup=0.25)
    assert [ours.rate(step, 40) for step in (0, 4, 9)] == pytest.approx([0.01, 0.05, 0.1])
    for step in range(10, 40):
        assert ours.rate(step, 40) == pytest.approx(theirs.get_last_lr()[0])
        optimiser.step()
        theirs.step()


def test_an_epoch_shows_each_row_once_in_a_new_order():
    first, second = (SCHEDULE.draw_epoch(ROWS, epoch)[0] for epoch in (0, 1))
    assert sorted(first.ravel()) == sorted(second.ravel()) == list(ROWS)
    assert (first != second).any()


def test_accumulating_uneven_parts_equals_the_whole_batch():
    assert_close(trained(accumulate=5)[0].weight, trained()[0].weight)


def test_the_epoch_that_validates_best_is_kept():
    scores = iter([0.1, 0.7, 0.3, 0.2])
    model, curve = trained(validate=lambda: next(scores))
    assert [row["validation"] for row in curve] == [0.1, 0.7, 0.3, 0.2]
    assert_close(model.weight, model.seen[4])  # as the third epoch found it


def test_the_moving_average_warms_up_and_is_what_training_leaves():
    plain, _ = trained()
    average = torch.zeros(3)
    for step, weight in enumerate([*plain.seen[1:], plain.weight.detach()]):
        decay = min(0.4, (1 + step) / (10 + step))
        average = decay * average + (1 - decay) * weight.cpu()
    assert_close(trained(ema=0.4)[0].weight.detach().cpu(), average)


@pytest.mark.parametrize("epochs_done", [1, 3, 4])
def test_resuming_gives_exactly_the_unbroken_result(epochs_done, tmp_path):
    def run(stop_after, **changes):
        model, calls = Regression(dropout=0.3), iter(range(stop_after))
        return trained(model, lambda: next(calls) * 0 + model.weight.sum().item(), ema=0.5, **changes)

    unbroken, curve = run(4)
    with pytest.raises(StopIteration) if epochs_done < 4 else np.errstate():
        run(epochs_done, checkpoint=tmp_path / "state.pt")
    resumed, resumed_curve = run(4 - epochs_done, checkpoint=tmp_path / "state.pt")
    assert resumed.weight.equal(unbroken.weight)
    assert resumed_curve == curve


def test_sparser_checkpoints_resume_from_the_last_one(tmp_path, capsys):
    calls, sparse = iter(range(3)), {"checkpoint": tmp_path / "state.pt", "checkpoint_every": 2}
    with pytest.raises(StopIteration):
        trained(None, lambda: 0 * next(calls), **sparse)
    assert trained(None, lambda: 0, **sparse)[0].weight.equal(trained()[0].weight)
    assert "resuming after epoch 2 of 4" in capsys.readouterr().out


def cramped(most_rows):
    model, forward = Regression(), Regression.forward

    def limited(batch):
        if len(batch["x"]) > most_rows:
            torch.empty(2**60, dtype=torch.uint8, device=batch["x"].device)
        return forward(model, batch)

    model.forward = limited
    return model


def test_running_out_of_memory_never_splits_a_batch_unasked():
    with pytest.raises(MirnetError, match="ran out of memory"):
        trained(cramped(most_rows=3))
    assert_close(trained(cramped(most_rows=3), accumulate=4)[0].weight, trained()[0].weight)


def test_short_memory_gives_the_same_weights_and_batch_statistics(tmp_path, monkeypatch, capsys):
    sections = {"backbone": {"name": "efficientnet_b0", "weights": "random"}, "train": {"epochs": 1, "drop_path": 0.2}}

    def weights(free):
        monkeypatch.setattr("mirnet_core.training.accumulation.free_memory", lambda device: free)
        return toys.weights(train_classifier(toys.config(tmp_path, **sections), toys.data(64), toys.RUN)[0])

    assert not toys.changed(weights(2**40), weights(130_000_000))
    assert capsys.readouterr().out.count("computed twice") == 1
    with pytest.raises(MirnetError, match=r"raise train.accumulate to 2"):
        weights(50_000_000)


@pytest.mark.parametrize(("free", "parts"), [(2**30, 1), (25_000_000 + 16_000_000, 3), (0, 6)])
def test_the_parts_are_estimated_from_the_free_memory_and_the_trial_changes_nothing(free, parts, monkeypatch):
    class Wide(nn.Sequential):
        def forward(self, batch):
            return super().forward(batch["x"]).repeat(1, 1000).exp().mean()  # keeps 4 MB for each row

    monkeypatch.setattr("mirnet_core.training.accumulation.free_memory", lambda device: free + 8_000_000)
    model = Wide(nn.Linear(3, 1000), nn.Linear(1000, 1000), nn.BatchNorm1d(1000)).to(best_device())
    assert parts_that_fit(model, PackedData(x=np.ones((12, 3), "f")), ROWS[:12]) == parts  # 12 · 4 MB · 1.4 = 67 MB
    assert not model[2].running_mean.any()


def test_prediction_takes_fewer_rows_at_once_after_running_out_of_memory():
    data, model = PackedData(x=np.arange(72, dtype="f").reshape(24, 3)), cramped(most_rows=5).to(best_device())
    doubled = map_rows(lambda batch: 2 * batch["x"] + 0 * model(batch), data, ROWS, "")
    np.testing.assert_array_equal(doubled, 2 * np.arange(72).reshape(24, 3))


def test_training_goes_on_where_a_compiled_backward_pass_fails(capsys):
    def failing_backward(batch):
        (loss := Regression.forward(model, batch)).register_hook(lambda gradient: 1 / 0)
        return loss

    (model := Regression())._compiled_call_impl = failing_backward
    assert_close(trained(model)[0].weight, trained()[0].weight)
    assert "torch.compile failed (division by zero)" in capsys.readouterr().err


def test_running_out_of_memory_names_the_key_to_lower():
    model = Regression()
    model.forward = lambda batch: torch.empty(2**60, dtype=torch.uint8, device=batch["x"].device)
    with pytest.raises(MirnetError, match=r"ran out of memory.* in params.yaml lower train.batch_size"):
        trained(model)


@pytest.mark.skipif(sys.platform != "linux", reason="only glibc is set up")
@pytest.mark.parametrize(("limit", "calls"), [(-1, 2), (2**40, 0)])
def test_freed_memory_goes_back_to_the_system_under_a_limit_on_addresses(monkeypatch, limit, calls):
    made = []
    monkeypatch.setattr("resource.getrlimit", lambda kind: (limit, limit))
    monkeypatch.setattr("platform.libc_ver", lambda: ("glibc", "2.36"))
    monkeypatch.setattr("ctypes.CDLL", lambda _: SimpleNamespace(mallopt=lambda *option: made.append(option)))
    process._keep_freed_memory()
    assert len(made) == calls
