"""Estimates of a training's time and memory, from one timed step of the untrained network on this machine."""

import time
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import nn

from mirnet_core.networks.devices import Batch, best_device, mixed_precision
from mirnet_core.networks.memory import free_memory, kept_bytes
from mirnet_core.training.accumulation import LATER_COPIES
from mirnet_core.training.modes import Mode

MOST_TIMED = {"cpu": 16, "cuda": 64, "mps": 32}  # photos in a step
STEP_SECONDS = 1.5  # of a step that is long enough to run at its usual pace


@dataclass(frozen=True)
class StepCost:
    """What one photo adds to a step, and what a step costs whatever its size."""

    photo_seconds: float
    photo_bytes: float
    fixed_seconds: float
    fixed_bytes: float
    frozen_seconds: float = 0.0  # for a frozen backbone to give one photo's features, which the step leaves out

    def seconds(self, photos: float, batch_size: int) -> float:
        return photos * (self.photo_seconds + self.fixed_seconds / batch_size)

    def memory(self, photos_at_once: float) -> float:
        return self.fixed_bytes + photos_at_once * self.photo_bytes


def batch_to_time(batch_size: int) -> int:
    """How many photos to give `measure_step`."""
    return max(2, min(batch_size, MOST_TIMED[best_device().type]))


def measure_step(objective: nn.Module, batch: Batch) -> StepCost:
    """Time `objective`, which takes a batch and returns its loss, on two photos, and on more if that was quick.

    A photo's memory is what the backward pass keeps of it.
    """
    mode = Mode(mixed_precision())
    mode.place(objective.train())
    weights = list(objective.parameters())
    optimiser = torch.optim.AdamW([each for each in weights if each.requires_grad], lr=0, fused=True)

    def step(photos: int) -> None:
        with mode.forward_pass(objective):
            loss = objective({name: tensor[:photos] for name, tensor in batch.items()})
        loss.backward()

    photo_bytes = kept_bytes(lambda: step(2), weights) / 2  # the first step of each size is slow, and is not timed
    photo_seconds = seconds_of(lambda: step(2)) / 2
    given = len(next(iter(batch.values())))
    more = int(min(given, STEP_SECONDS / photo_seconds, free_memory(best_device()) / 2 / max(photo_bytes, 1)))
    if more >= 4:
        step(more)
        photo_seconds = seconds_of(lambda: step(more)) / more
    optimiser.step()
    fixed_bytes = sum(each.nbytes * (1 + LATER_COPIES if each.requires_grad else 2) for each in weights)
    return StepCost(photo_seconds, photo_bytes, seconds_of(optimiser.step), fixed_bytes)


def seconds_of(work: Callable[[], object]) -> float:
    """The time that `work` takes, with what it leaves a GPU to finish."""

    def now() -> float:
        getattr(torch, best_device().type).synchronize()
        return time.perf_counter()

    start = now()
    work()
    return now() - start
