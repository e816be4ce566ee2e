"""The one training loop, for the autoencoder, the classifiers and the segmenter."""

import io
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator, DistributedDataParallelKwargs
from accelerate.utils import broadcast_object_list
from timm.optim import param_groups_weight_decay
from torch import Tensor, nn

from mirnet_core.errors import MirnetError
from mirnet_core.files import replacing
from mirnet_core.networks.devices import PackedData, log_device, mixed_precision, on_cuda
from mirnet_core.networks.memory import is_out_of_memory, release_memory
from mirnet_core.progress import progress, warn
from mirnet_core.training import distributed
from mirnet_core.training.accumulation import keeping_statistics, most_parts, parts_that_fit, recompute_activations
from mirnet_core.training.curves import Curve


@dataclass(frozen=True)
class Schedule:
    """An optimiser with a linear warm-up and a cosine decay."""

    section: str  # of params.yaml, for progress and messages
    epochs: int
    batch_size: int
    learning_rate: float
    weight_decay: float
    warmup: float  # the share of all steps
    seed: int
    steps_per_epoch: int | None = None  # default: one pass over the rows
    optimiser: str = "adamw"  # or "sgd"
    beta2: float = 0.999
    restarts: int = 0
    accumulate: int = 1  # the parts in which a batch passes through the network
    ema: float = 0.0  # decay of the weights' moving average; 0 keeps none
    checkpoint: Path | None = None
    checkpoint_every: int = 1  # epochs
    memory_advice: str = ""

    def new_optimiser(self, groups: list[dict[str, Any]]) -> torch.optim.Optimizer:
        if self.optimiser == "sgd":
            return torch.optim.SGD(groups, momentum=0.9)
        return torch.optim.AdamW(groups, betas=(0.9, self.beta2), fused=True)

    def rate(self, step: int, steps: int) -> float:
        warm = self.warmup * steps
        if step < warm:
            return self.learning_rate * min(1.0, (step + 1) / warm)
        within_cycle = (self.restarts + 1) * (step - warm) / (steps - warm) % 1
        return self.learning_rate * 0.5 * (1 + math.cos(math.pi * within_cycle))

    def ema_decay(self, step: int) -> float:
        """Low at first, or a short run would end on an average of untrained weights."""
        return min(self.ema, (1 + step) / (10 + step))

    def steps_for(self, rows: np.ndarray) -> int:
        return self.steps_per_epoch or max(1, len(rows) // self.batch_size)

    def draw_epoch(self, rows: np.ndarray, epoch: int) -> tuple[np.ndarray, int]:
        """The epoch's rows, a line per step, and a seed for its other randomness. Earlier epochs play no part."""
        random, steps = np.random.default_rng([self.seed, epoch]), self.steps_for(rows)
        seed, wanted = int(random.integers(2**63)), steps * min(self.batch_size, len(rows))
        order = np.concatenate([random.permutation(rows) for _ in range(math.ceil(wanted / len(rows)))])
        return order[:wanted].reshape(steps, -1), seed


Weights = dict[str, Tensor]

CHECK_EVERY = 10  # steps between looks at the loss, each of which makes a GPU wait
MAX_GRADIENT_NORM = 5.0


def fit(
    objective: nn.Module,
    data: PackedData,
    rows: np.ndarray,
    schedule: Schedule,
    *,
    groups: list[dict[str, Any]] | None = None,
    validate: Callable[[], float] | None = None,
    before_epoch: Callable[[int], None] = lambda epoch: None,
) -> Curve:
    """Train `objective`, whose forward pass takes a batch of `data` and returns the loss.

    `groups` are the optimiser's parameter groups, each with an optional `lr_scale`. With `validate`, the weights
    of the epoch that scores highest are the ones left in place. Returns a row of figures per epoch.
    """
    with _explaining_memory(schedule):
        trainer = Trainer(objective, data, schedule, groups)
        trainer.fit_memory(rows[: schedule.batch_size])
        per_epoch = schedule.steps_for(rows)
        steps = schedule.epochs * per_epoch
        for step in progress(range(trainer.resume() * per_epoch, steps), schedule.section, unit="step"):
            epoch, position = divmod(step, per_epoch)
            if position == 0:
                batches, seed = schedule.draw_epoch(rows, epoch)
                torch.manual_seed(seed)
                before_epoch(epoch)
                objective.train()
                total = torch.zeros((), device=data.device)
            total += trainer.step(batches[position], step, rate := schedule.rate(step, steps))

            last = position == per_epoch - 1
            if (last or step % CHECK_EVERY == 0) and not total.isfinite():
                raise MirnetError(
                    f"The {schedule.section} loss turned NaN in epoch {epoch + 1}. "
                    f"Lower {schedule.section}.learning_rate in params.yaml."
                )
            if last:
                figures = {"epoch": epoch + 1, "loss": total.item() / per_epoch, "learning_rate": rate}
                trainer.end_epoch(figures, validate)
        return trainer.finish()


class Trainer:
    """The state that changes during training."""

    def __init__(
        self, objective: nn.Module, data: PackedData, schedule: Schedule, groups: list[dict[str, Any]] | None
    ) -> None:
        self.objective, self.data, self.schedule = objective, data, schedule
        log_device("training", mixed=True)
        self.accelerator = Accelerator(
            mixed_precision=mixed_precision(),
            cpu=data.device.type == "cpu",
            device_placement=False,
            kwargs_handlers=[DistributedDataParallelKwargs(find_unused_parameters=True)],
        )
        distributed.synchronise_batch_norm(objective)
        objective.to(data.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        groups = groups or param_groups_weight_decay(objective, schedule.weight_decay)
        self.model, self.optimiser = self.accelerator.prepare(objective, schedule.new_optimiser(groups))
        self.live = {name: value for name, value in objective.state_dict().items() if value.is_floating_point()}
        self.average = _copied(self.live) if schedule.ema else {}
        self.best: Weights = {}
        self.curve: Curve = []
        self.recomputing = False

    def fit_memory(self, batch: np.ndarray) -> None:
        """Only the settings split a batch, since batch normalisation and the prior term see a part at a time."""
        if parts_that_fit(self.objective, self.data, batch) <= self.schedule.accumulate:
            return
        recompute_activations(self.objective)
        self.recomputing = True
        if parts_that_fit(self.objective, self.data, batch) > self.schedule.accumulate:
            raise MemoryError
        print(f"{self.schedule.section}: memory is short, so activations are computed twice. The result is the same.")

    def step(self, rows: np.ndarray, step: int, rate: float) -> Tensor:
        for group in self.optimiser.param_groups:
            group["lr"] = rate * group.get("lr_scale", 1.0)
        while (total := self._try_gradient(rows)) is None:
            self.objective.zero_grad()
        self.accelerator.clip_grad_norm_(self.model.parameters(), MAX_GRADIENT_NORM)
        self.optimiser.step()
        self.optimiser.zero_grad()
        if self.average:
            torch._foreach_lerp_([*self.average.values()], [*self.live.values()], 1 - self.schedule.ema_decay(step))
        return total

    def _try_gradient(self, rows: np.ndarray) -> Tensor | None:
        """The batch's loss, or None if a compiled network failed, and is now to run uncompiled."""
        parts, total = min(self.schedule.accumulate, most_parts(rows)), torch.zeros((), device=self.data.device)
        try:
            for number, part in enumerate(np.array_split(rows, parts), 1):
                with nullcontext() if number == parts else self.accelerator.no_sync(self.model):
                    loss = self.model(self.data[part]) * (len(part) / len(rows))
                    with keeping_statistics(self.objective) if self.recomputing else nullcontext():
                        self.accelerator.backward(loss)
                total += loss.detach()
        except Exception as error:
            # Other processes have gone on, and would not try again.
            if distributed.count() > 1 or is_out_of_memory(error) or not _uncompile(self.objective):
                raise
            # A backward pass is compiled late, where torch has no fallback.
            warn(f"torch.compile failed ({str(error).strip()[:200]}), so training goes on without it.")
            return None
        return total

    def end_epoch(self, figures: dict[str, float], validate: Callable[[], float] | None) -> None:
        with self._averaged():
            self.objective.eval()
            if validate:
                figures["validation"] = float(validate())
            # Not `>=`: a score is NaN if no validation photo has a label, and the last epoch is then the best guess.
            if not any(figures.get("validation", 0) < row.get("validation", 0) for row in self.curve):
                self.best = _copied(self.objective.state_dict())
        self.curve.append(figures)
        if len(self.curve) % self.schedule.checkpoint_every == 0 or len(self.curve) == self.schedule.epochs:
            self._save()

    def _save(self) -> None:
        state: dict[str, Any] = {"curve": self.curve, "best": self.best}
        if len(self.curve) < self.schedule.epochs:
            scaler = self.accelerator.scaler
            state |= {"weights": self.objective.state_dict(), "average": self.average}
            state |= {"optimiser": self.optimiser.state_dict(), "scaler": scaler and scaler.state_dict()}
        save_checkpoint(self.schedule.checkpoint, state)

    def resume(self) -> int:
        """Take up the checkpoint, if there is one. Returns the number of epochs that are done."""
        if state := load_checkpoint(self.schedule.checkpoint):
            self.curve, self.best = state["curve"], state["best"]
            print(f"{self.schedule.section}: resuming after epoch {len(self.curve)} of {self.schedule.epochs}.")
        if state and "weights" in state:
            self.objective.load_state_dict(state["weights"])
            self.average = {name: value.to(self.data.device) for name, value in state["average"].items()}
            self.optimiser.load_state_dict(state["optimiser"])
            if state["scaler"] and self.accelerator.scaler:  # only fp16 has one, and the device may have changed
                self.accelerator.scaler.load_state_dict(state["scaler"])
        return len(self.curve)

    def finish(self) -> Curve:
        self.accelerator.unwrap_model(self.model, keep_fp32_wrapper=False).eval()
        self.objective.load_state_dict(self.best)
        self.best, self.average = {}, {}
        self.optimiser.state.clear()
        release_memory(self.data.device)
        return self.curve

    @contextmanager
    def _averaged(self) -> Iterator[None]:
        own = _copied(self.live) if self.average else {}
        self.objective.load_state_dict(self.average, strict=False)
        yield
        self.objective.load_state_dict(own, strict=False)


def _copied(weights: Weights) -> Weights:
    return {name: value.clone() for name, value in weights.items()}


@contextmanager
def _explaining_memory(schedule: Schedule) -> Iterator[None]:
    try:
        yield
    except (RuntimeError, MemoryError) as error:
        if not is_out_of_memory(error):
            raise
        advice = schedule.memory_advice or f"lower {schedule.section}.batch_size"
        raise MirnetError(
            f"The {schedule.section} stage ran out of memory. Close other programs, or in params.yaml {advice}."
        ) from error


def save_checkpoint(path: Path | None, state: dict[str, Any]) -> None:
    """The state after the last whole epoch. It is scratch, and no format that users keep."""
    if path and distributed.rank() == 0:
        # Through memory, since torch reports a full disk as an obscure RuntimeError.
        torch.save(state, buffer := io.BytesIO())
        with replacing(path) as partial:
            partial.write_bytes(buffer.getbuffer())


def load_checkpoint(path: Path | None) -> dict[str, Any] | None:
    """The first process reads it for all, so that machines need not share a disk."""
    found = path and distributed.rank() == 0 and path.exists()
    state = torch.load(path, map_location="cpu", weights_only=True) if path and found else None
    return broadcast_object_list([state])[0] if distributed.count() > 1 else state


# Compiling takes about a minute, in which a GPU trains on some 50,000 crops, and saves perhaps a fifth.
REPAID_AFTER = 250_000  # crops


def is_repaid(crops: int) -> bool:
    """Never on a CPU, where results would then depend on whether a C++ compiler is installed."""
    return on_cuda() and crops >= REPAID_AFTER and find_spec("triton") is not None


@contextmanager
def compiled(network: nn.Module | None, crops: int) -> Iterator[None]:
    """torch.compile, where a run is long enough to repay it. If that fails, the network runs as it is."""
    if network is None or not is_repaid(crops):
        yield
        return
    with torch._dynamo.config.patch(suppress_errors=True):
        network.compile()
        try:
            yield
        finally:
            _uncompile(network)


def _uncompile(network: nn.Module) -> bool:
    """Returns whether any part of it was compiled."""
    parts = [part for part in network.modules() if part._compiled_call_impl]
    for part in parts:
        part._compiled_call_impl = None
    return bool(parts)
