"""The one training loop, for the autoencoder, the classifiers and the segmenter."""

import io
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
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
from mirnet_core.networks.devices import PackedData, log_device, mixed_precision, trained_in
from mirnet_core.networks.memory import is_out_of_memory, release_memory
from mirnet_core.progress import progress, warn
from mirnet_core.training import distributed
from mirnet_core.training.accumulation import keeping_statistics, most_parts, parts_that_fit, recompute_activations
from mirnet_core.training.curves import Curve
from mirnet_core.training.modes import Mode, choose_mode, uncompile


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
MOST_OVERFLOWS = 3  # batches, before fp16 is given up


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
        per_epoch, batch = schedule.steps_for(rows), rows[: schedule.batch_size]
        steps, state = schedule.epochs * per_epoch, load_checkpoint(schedule.checkpoint)
        mode = _resumed_mode(state) if state else choose_mode(objective, data, batch, steps)
        trainer = Trainer(objective, data, schedule, groups, mode)
        trainer.fit_memory(batch)
        if state:
            trainer.resume(state)
        for step in progress(range(len(trainer.curve) * per_epoch, steps), schedule.section, unit="step"):
            epoch, position = divmod(step, per_epoch)
            if position == 0:
                batches, seed = schedule.draw_epoch(rows, epoch)
                torch.manual_seed(seed)
                before_epoch(epoch)
                objective.train()
                trainer.note_statistics()
            rate = schedule.rate(step, steps)
            trainer.step(batches[position], step, rate)

            last = position == per_epoch - 1
            if last or step % CHECK_EVERY == 0:
                trainer.check_losses(batch)
            if last:
                trainer.end_epoch(rate, validate)
        return trainer.finish()


def _resumed_mode(state: dict[str, Any]) -> Mode:
    """That of the checkpoint, unless the device has changed, or the user has since asked for float32."""
    mode = Mode(*state["mode"])
    return mode if mode.precision == "float32" else mode._replace(precision=mixed_precision())


class Trainer:
    """The state that changes during training."""

    def __init__(
        self,
        objective: nn.Module,
        data: PackedData,
        schedule: Schedule,
        groups: list[dict[str, Any]] | None,
        mode: Mode,
    ) -> None:
        self.objective, self.data, self.schedule, self.mode = objective, data, schedule, mode
        log_device("training", mixed=mode.precision != "float32")
        self.accelerator = Accelerator(
            mixed_precision="no",  # it would fix one precision for the whole process
            cpu=data.device.type == "cpu",
            device_placement=False,
            kwargs_handlers=[DistributedDataParallelKwargs(find_unused_parameters=True)],
        )
        distributed.synchronise_batch_norm(objective)
        mode.place(objective)
        self.model = self.accelerator.prepare(objective)
        self.optimiser = schedule.new_optimiser(groups or param_groups_weight_decay(objective, schedule.weight_decay))
        self.scaler = torch.amp.GradScaler(data.device.type, enabled=mode.precision == "fp16")
        self.live = {name: value for name, value in objective.state_dict().items() if value.is_floating_point()}
        self.average = _copied(self.live) if schedule.ema else {}
        self.best: Weights = {}
        self.curve: Curve = []
        self.unchecked: list[Tensor] = []  # the latest losses, still on the device
        self.losses: list[float] = []  # this epoch's
        self.statistics: list[tuple[Tensor, Tensor]] = []  # each buffer, and its value before any overflow
        self.overflows = 0
        self.recomputing = False

    def fit_memory(self, batch: np.ndarray) -> None:
        """Only the settings split a batch, since batch normalisation and the prior term see a part at a time."""

        def fits() -> bool:
            with self.mode.forward_pass(self.objective):
                return parts_that_fit(self.objective, self.data, batch) <= self.schedule.accumulate

        if fits():
            return
        recompute_activations(self.objective)
        self.recomputing = True
        if not fits():
            raise MemoryError
        print(f"{self.schedule.section}: memory is short, so activations are computed twice. The result is the same.")

    def step(self, rows: np.ndarray, step: int, rate: float) -> None:
        for group in self.optimiser.param_groups:
            group["lr"] = rate * group.get("lr_scale", 1.0)
        while (loss := self._try_gradient(rows)) is None:
            self.objective.zero_grad()
        self.unchecked.append(loss)
        self.scaler.unscale_(self.optimiser)
        nn.utils.clip_grad_norm_(self.objective.parameters(), MAX_GRADIENT_NORM)
        self.scaler.step(self.optimiser)
        self.scaler.update()
        self.optimiser.zero_grad()
        if self.average:
            torch._foreach_lerp_([*self.average.values()], [*self.live.values()], 1 - self.schedule.ema_decay(step))

    def _try_gradient(self, rows: np.ndarray) -> Tensor | None:
        """The batch's loss, or None if a compiled network failed, and is now to run uncompiled."""
        parts, total = min(self.schedule.accumulate, most_parts(rows)), torch.zeros((), device=self.data.device)
        try:
            for number, part in enumerate(np.array_split(rows, parts), 1):
                with nullcontext() if number == parts else self.accelerator.no_sync(self.model):
                    with self.mode.forward_pass(self.objective):
                        loss = self.model(self.data[part]).float() * (len(part) / len(rows))
                    with keeping_statistics(self.objective) if self.recomputing else nullcontext():
                        self.scaler.scale(loss).backward()
                total += loss.detach()
        except Exception as error:
            # Other processes have gone on, and would not try again.
            if distributed.count() > 1 or is_out_of_memory(error) or not uncompile(self.objective):
                raise
            # A backward pass is compiled late, where torch has no fallback.
            warn(f"torch.compile failed ({str(error).strip()[:200]}), so training goes on without it.")
            return None
        return total

    def check_losses(self, batch: np.ndarray) -> None:
        """A loss that is not finite ends the training, except in fp16, where the scaler has skipped its step."""
        latest, section = torch.stack(self.unchecked).tolist(), self.schedule.section
        finite = [loss for loss in latest if math.isfinite(loss)]
        self.losses += finite
        self.unchecked = []
        if len(finite) == len(latest):
            self.note_statistics()
            return
        if self.mode.precision != "fp16":
            raise MirnetError(
                f"The {section} loss turned NaN in epoch {len(self.curve) + 1}. "
                f"Lower {section}.learning_rate in params.yaml."
            )
        for buffer, before in self.statistics:
            buffer.copy_(before)
        self.overflows += len(latest) - len(finite)
        if self.overflows > MOST_OVERFLOWS or not finite:
            warn(f"{section}: the numbers grew too large for fp16, so training goes on in float32.")
            self.mode = self.mode._replace(precision="float32")
            self.scaler = torch.amp.GradScaler(enabled=False)
            self.fit_memory(batch)

    def note_statistics(self) -> None:
        """The scaler guards the weights from an overflow, but not batch normalisation's running statistics."""
        if self.mode.precision == "fp16":
            names = [name for name, _ in self.objective.named_buffers()]
            buffers = [held[name] for held in (self.live, self.average) for name in names if name in held]
            self.statistics = [(buffer, buffer.clone()) for buffer in buffers]

    def end_epoch(self, rate: float, validate: Callable[[], float] | None) -> None:
        loss = float(np.mean(self.losses or math.nan))
        figures = {"epoch": len(self.curve) + 1, "loss": loss, "learning_rate": rate}
        self.losses = []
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
        state: dict[str, Any] = {"curve": self.curve, "best": self.best, "mode": tuple(self.mode)}
        if len(self.curve) < self.schedule.epochs:
            state |= {"weights": self.objective.state_dict(), "average": self.average}
            state |= {"optimiser": self.optimiser.state_dict(), "scaler": self.scaler.state_dict()}
        save_checkpoint(self.schedule.checkpoint, state)

    def resume(self, state: dict[str, Any]) -> None:
        self.curve, self.best = state["curve"], state["best"]
        print(f"{self.schedule.section}: resuming after epoch {len(self.curve)} of {self.schedule.epochs}.")
        if "weights" in state:
            self.objective.load_state_dict(state["weights"])
            self.average = {name: value.to(self.data.device) for name, value in state["average"].items()}
            self.optimiser.load_state_dict(state["optimiser"])
            if state["scaler"]:  # only fp16 has one
                self.scaler.load_state_dict(state["scaler"])

    def finish(self) -> Curve:
        trained_in.add(self.mode.precision)
        self.objective.eval()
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
