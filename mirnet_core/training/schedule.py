"""How long a network trains, on which rows, and at what rate."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np


@dataclass(frozen=True)
class Schedule:
    """AdamW with a linear warm-up and a cosine decay."""

    section: str  # of params.yaml, for progress and messages
    epochs: int
    batch_size: int
    learning_rate: float
    weight_decay: float
    warmup: float  # the share of all steps
    seed: int
    steps_per_epoch: int | None = None  # default: one pass over the rows
    beta2: float = 0.999
    restarts: int = 0
    accumulate: int = 1  # the parts in which a batch passes through the network
    ema: float = 0.0  # decay of the weights' moving average; 0 keeps none
    checkpoint: Path | None = None
    checkpoint_every: int = 1  # epochs
    memory_advice: str = ""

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
