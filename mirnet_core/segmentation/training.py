"""Training a segmenter on synthetic scenes around real tongues."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor, nn

from mirnet_core.imaging.arrays import Mask, Photo
from mirnet_core.networks.devices import Batch, PackedData
from mirnet_core.networks.weights import save_weights
from mirnet_core.segmentation.building import new_network
from mirnet_core.segmentation.network import TongueNetwork
from mirnet_core.segmentation.settings import WEIGHTS, SegmenterCard, SegmenterSettings
from mirnet_core.segmentation.synthesis import compose
from mirnet_core.segmentation.windows import GRID, training_views
from mirnet_core.training.curves import Curve
from mirnet_core.training.loop import Schedule, fit

VIEW_SCALE = 1.25  # stored views are larger than the network's input, so that a close look stays sharp
CURVE_POINTS = 20
WEIGHT_DECAY = 0.01
WARMUP = 0.05
FIRST_SHARE = 0.45  # of the full size, at which training starts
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
            scenes = compose(batch, self.size, self.difficulty)
        return self.network.loss(*scenes)


def train_segmenter(
    examples: Iterable[tuple[Photo, Mask]],
    count: int,
    settings: SegmenterSettings,
    folder: Path,
    yolo_weights: Path | None = None,
    checkpoints: Path | None = None,
) -> Curve:
    """Train on `count` photos with masks, and write the folder that `load_segmenter` reads."""
    torch.manual_seed(settings.seed)
    network = new_network(settings, yolo_weights)
    views = training_views(examples, count, round(VIEW_SCALE * settings.size))
    epochs = _epochs(settings.steps)
    schedule = Schedule(
        settings.section,
        epochs,
        settings.batch_size,
        settings.learning_rate,
        WEIGHT_DECAY,
        WARMUP,
        settings.seed,
        steps_per_epoch=settings.steps // epochs,
        checkpoint=checkpoints and checkpoints / "segmenter.pt",
    )
    # Every use of a photo is a new scene, so a batch may repeat photos when there are few.
    rows = np.resize(np.arange(count), max(count, settings.batch_size))
    objective = SceneObjective(network, settings.size, min(1, settings.steps / HARD_STEPS) ** 2)
    sizes = scene_sizes(settings)

    def set_size(epoch: int) -> None:
        objective.size = sizes[epoch]

    curve = fit(objective, PackedData(**views), rows, schedule, before_epoch=set_size)
    SegmenterCard(settings=settings, normalisation=network.normalisation, thorough=True).save(folder)
    save_weights(network, folder / WEIGHTS)
    return curve


def scene_sizes(settings: SegmenterSettings) -> list[int]:
    """Progressive resizing: the scenes' side in each epoch, which grows from half of the network's size to all."""
    shares = np.linspace(1, FIRST_SHARE, _epochs(settings.steps))[::-1]
    return [GRID * max(2, round(share * settings.size / GRID)) for share in shares.tolist()]


def _epochs(steps: int) -> int:
    """The most equal parts, up to the points of a curve, into which the steps divide."""
    return max(parts for parts in range(1, CURVE_POINTS + 1) if steps % parts == 0)
