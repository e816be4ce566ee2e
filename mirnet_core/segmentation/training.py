"""Training a segmenter on synthetic scenes around real tongues, with an optional round of self-training."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeAlias

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor, nn

from mirnet_core.imaging.arrays import Mask, Photo
from mirnet_core.networks.devices import Batch, PackedData
from mirnet_core.networks.weights import save_weights
from mirnet_core.segmentation.building import new_network
from mirnet_core.segmentation.network import TongueNetwork
from mirnet_core.segmentation.segmenter import SearchingSegmenter, Segmenter
from mirnet_core.segmentation.settings import WEIGHTS, SegmenterCard, SegmenterSettings
from mirnet_core.segmentation.synthesis import compose
from mirnet_core.segmentation.windows import training_views
from mirnet_core.training.curves import Curve
from mirnet_core.training.loop import Schedule, fit

Pairs: TypeAlias = Iterable[tuple[Photo, Mask]]

VIEW_SCALE = 1.25  # stored views are larger than the network's input, so that a close look stays sharp
CURVE_POINTS = 20
WEIGHT_DECAY = 0.01
WARMUP = 0.05
HARD_STEPS = 1000  # a shorter run gets fewer hard scenes, which it has no time to learn


class SceneObjective(nn.Module):
    """The network's loss on a scene composed afresh from each photo of the batch."""

    def __init__(self, network: TongueNetwork, size: int, difficulty: float = 1.0) -> None:
        super().__init__()
        self.network = network
        self.size = size
        self.difficulty = difficulty

    def forward(self, batch: Batch) -> Float[Tensor, ""]:
        # Half precision is too coarse for pixel coordinates.
        with torch.autocast(batch["close"].device.type, enabled=False):
            scenes, truth = compose(batch, self.size, self.difficulty)
        return self.network.loss(scenes, truth)


def train_segmenter(
    examples: Pairs,
    count: int,
    settings: SegmenterSettings,
    folder: Path,
    yolo_weights: Path | None = None,
    checkpoints: Path | None = None,
    second_round: Callable[[Segmenter], tuple[Pairs, int]] | None = None,
) -> Curve:
    """Train on `count` photos with masks, and write the folder that `load_segmenter` reads.

    `second_round` is self-training: halfway through the steps it is given the segmenter so far, and returns more
    photos with masks, and their number. These then make up at most half of the scenes.
    """
    torch.manual_seed(settings.seed)
    network = new_network(settings, yolo_weights)
    side = round(VIEW_SCALE * settings.size)
    views, rows = training_views(examples, count, side), np.arange(count)
    later = settings.steps // 2 if second_round else 0
    curve = _train(network, views, rows, settings, settings.steps - later, checkpoints and checkpoints / "first.pt")
    if second_round and later:
        so_far = SearchingSegmenter(
            network.look, settings.size, settings.min_certainty, thread_safe=network.thread_safe
        )
        pairs, added = second_round(so_far)
        views = {name: np.concatenate([views[name], new]) for name, new in training_views(pairs, added, side).items()}
        rows = np.concatenate([np.resize(rows, max(count, added)), count + np.arange(added)])
        more = _train(network, views, rows, settings, later, checkpoints and checkpoints / "second.pt")
        curve = curve + [point | {"epoch": point["epoch"] + len(curve)} for point in more]
    SegmenterCard(settings=settings, normalisation=network.normalisation, thorough=True).save(folder)
    save_weights(network, folder / WEIGHTS)
    return curve


def _train(
    network: TongueNetwork,
    views: dict[str, np.ndarray],
    rows: np.ndarray,
    settings: SegmenterSettings,
    steps: int,
    checkpoint: Path | None,
) -> Curve:
    epochs = max(parts for parts in range(1, CURVE_POINTS + 1) if steps % parts == 0)
    schedule = Schedule(
        settings.section,
        epochs,
        settings.batch_size,
        settings.learning_rate,
        WEIGHT_DECAY,
        WARMUP,
        settings.seed,
        steps_per_epoch=steps // epochs,
        checkpoint=checkpoint,
    )
    # Every use of a photo is a new scene, so a batch may repeat photos when there are few.
    rows = np.resize(rows, max(len(rows), settings.batch_size))
    objective = SceneObjective(network, settings.size, min(1, settings.steps / HARD_STEPS) ** 2)
    return fit(objective, PackedData(**views), rows, schedule)
