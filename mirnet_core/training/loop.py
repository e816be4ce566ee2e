"""The one training loop, for the autoencoder, the classifiers and the segmenter."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator
from timm.optim import param_groups_weight_decay
from torch import nn

from mirnet_core.errors import MirnetError
from mirnet_core.networks.batches import PackedData
from mirnet_core.networks.hardware import mixed_precision
from mirnet_core.progress import progress

Curve = list[dict[str, float]]

CHECK_EVERY = 10  # steps between looks at the loss, each of which makes a GPU wait
MAX_GRADIENT_NORM = 5.0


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

    def rate_factor(self, step: int, steps: int) -> float:
        warm = self.warmup * steps
        if step < warm:
            return min(1.0, (step + 1) / warm)
        return 0.5 * (1 + math.cos(math.pi * (step - warm) / (steps - warm)))


def fit(
    objective: nn.Module,
    data: PackedData,
    rows: np.ndarray,
    schedule: Schedule,
    *,
    groups: list[dict[str, Any]] | None = None,
    validate: Callable[[], float] | None = None,
) -> Curve:
    """Train `objective`, whose forward pass takes a batch of `data` and returns the loss.

    `groups` are the optimiser's parameter groups, each with an optional `lr_scale`. With `validate`, the weights
    of the epoch that scores highest are the ones left in place. Returns a row of figures per epoch.
    """
    accelerator = Accelerator(mixed_precision=mixed_precision(), cpu=data.device.type == "cpu")
    objective.to(accelerator.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    groups = groups or param_groups_weight_decay(objective, schedule.weight_decay)
    optimiser = torch.optim.AdamW(groups, betas=(0.9, schedule.beta2), fused=True)
    model, optimiser = accelerator.prepare(objective, optimiser)

    batch_size = min(schedule.batch_size, len(rows))
    per_epoch = schedule.steps_per_epoch or len(rows) // batch_size
    steps = schedule.epochs * per_epoch
    curve: Curve = []
    best_score, best_weights = -math.inf, None
    for step in progress(range(steps), schedule.section, unit="step"):
        epoch, position = divmod(step, per_epoch)
        if position == 0:
            batches = _start_epoch(rows, per_epoch, batch_size, schedule.seed, epoch)
            total = torch.zeros((), device=accelerator.device)
            model.train()
        rate = schedule.learning_rate * schedule.rate_factor(step, steps)
        for group in optimiser.param_groups:
            group["lr"] = rate * group.get("lr_scale", 1.0)
        loss = model(data[batches[position]])
        accelerator.backward(loss)
        accelerator.clip_grad_norm_(model.parameters(), MAX_GRADIENT_NORM)
        optimiser.step()
        optimiser.zero_grad()
        total += loss.detach()

        last = position == per_epoch - 1
        if (last or step % CHECK_EVERY == 0) and not total.isfinite():
            raise MirnetError(
                f"The {schedule.section} loss turned NaN in epoch {epoch + 1}. "
                f"Lower {schedule.section}.learning_rate in params.yaml."
            )
        if last:
            curve.append({"epoch": epoch + 1, "loss": total.item() / per_epoch, "learning_rate": rate})
        if last and validate:
            model.eval()
            curve[-1]["validation"] = score = validate()
            if score >= best_score:
                best_score = score
                best_weights = {name: value.clone() for name, value in objective.state_dict().items()}

    accelerator.unwrap_model(model, keep_fp32_wrapper=False).eval()
    if best_weights:
        objective.load_state_dict(best_weights)
    return curve


def _start_epoch(rows: np.ndarray, steps: int, batch_size: int, seed: int, epoch: int) -> np.ndarray:
    """Seed all randomness from the seed and the epoch alone, and return the epoch's rows, a line per step."""
    random = np.random.default_rng([seed, epoch])
    torch.manual_seed(int(random.integers(2**63)))
    passes = math.ceil(steps * batch_size / len(rows))
    order = np.concatenate([random.permutation(rows) for _ in range(passes)])
    return order[: steps * batch_size].reshape(steps, batch_size)
