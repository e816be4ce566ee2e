"""A training step's peak memory against our estimate, and its speed against the published design and a bare ViT."""

import copy
from collections.abc import Callable
from unittest import SkipTest

import numpy as np
import torch

from benchmarks.gpu.published import published_epoch
from benchmarks.gpu.trial import Trial
from mirnet_core.networks.devices import autocast, best_device, mixed_precision, on_cuda
from mirnet_core.networks.memory import free_memory, release_memory
from mirnet_core.training.cost import measure_step, seconds_of
from mirnet_core.training.finetuning import Classification, new_classifier, parameter_groups
from mirnet_core.training.loop import Trainer
from mirnet_core.training.losses import MIRNetLoss
from mirnet_core.training.modes import REPAID_AFTER, Mode, compiled

ROUNDS = 3  # after one that warms up
ROOMY = 30 * 2**30  # bytes, in which the paper's batch of 200 fits


def _trainer(trial: Trial, recipe: str) -> Trainer:
    config, data = trial.settings(recipe)[1], trial.data
    model = new_classifier(config, data, trial.run)
    loss = MIRNetLoss.for_schema(data.schema, data.graphs[0].prevalence, config.loss, config.objective)
    groups, mode = parameter_groups(model.head, model.backbone, config.train), Mode(mixed_precision())
    return Trainer(Classification(model, loss, config), data.packed(), config.schedule(trial.run), groups, mode)


def _batches(trial: Trial) -> np.ndarray:
    release_memory(best_device())
    shape = (1, 8) if trial.toy else (16, 200) if free_memory(best_device()) > ROOMY else (8, 16)
    return np.resize(trial.run.fold.train, shape)


def peak_memory(trial: Trial, recipe: str) -> dict[str, float]:
    if not on_cuda():
        raise SkipTest("only CUDA records its peak")
    rows, trainer = _batches(trial)[0], _trainer(trial, recipe)
    torch.cuda.reset_peak_memory_stats()
    for step in range(2):  # the second has the optimiser's state too
        trainer.step(rows, step, 1e-4)
    peak = torch.cuda.max_memory_allocated()
    estimate = measure_step(trainer.objective, trainer.data[rows[:4]]).memory(len(rows))
    return {"batch": len(rows), "peak_mb": round(peak / 2**20), "estimate_mb": round(estimate / 2**20)}


def ratios(trial: Trial, compiling: bool) -> dict[str, float]:
    """The three take turns on MIRNet's ViT-B, so that a busy moment slows them all."""
    batches, trainer = _batches(trial), _trainer(trial, "mirnet")
    backbone = trainer.objective.get_submodule("model.backbone")
    vit = backbone.get_submodule("network")
    published = published_epoch(copy.deepcopy(vit), trial.data, batches, trial.folder)
    bare = _bare_epoch(copy.deepcopy(vit), batches, trial.data.crops.shape[1])

    def ours() -> None:
        for step, rows in enumerate(batches):
            trainer.step(rows, step, 1e-4)

    with compiled(backbone, REPAID_AFTER if compiling else 0):
        seconds = np.array([[seconds_of(epoch) for epoch in (ours, published, bare)] for _ in range(ROUNDS + 1)])[1:]
    _, vs_published, vs_bare = np.median(seconds / seconds[:, :1], axis=0).round(2).tolist()
    pace = round(batches.size / np.median(seconds[:, 0]))
    return {"batch": batches.shape[1], "crops_per_second": pace, "vs_published": vs_published, "vs_bare": vs_bare}


def _bare_epoch(vit: torch.nn.Module, batches: np.ndarray, size: int) -> Callable[[], None]:
    """The backbone alone on a ready batch, in our precision and with our optimiser."""
    optimiser = torch.optim.AdamW(vit.parameters(), 1e-4, fused=True)
    images = torch.randn(batches.shape[1], 3, size, size, device=best_device())

    def epoch() -> None:
        for _ in batches:
            with autocast(mixed_precision()):
                loss = vit(images).float().square().mean()
            loss.backward()
            optimiser.step()
            optimiser.zero_grad()

    return epoch
