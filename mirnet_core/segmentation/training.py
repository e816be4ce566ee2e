"""Training a segmenter on made-up scenes around real tongues."""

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
from mirnet_core.segmentation.windows import training_views
from mirnet_core.training.curves import Curve
from mirnet_core.training.loop import Schedule, fit

VIEW_SCALE = 1.25  # stored views are larger than the network's input, so that a close look stays sharp
CURVE_POINTS = 20
WEIGHT_DECAY = 0.01
WARMUP = 0.05


class SceneObjective(nn.Module):
    def __init__(self, network: TongueNetwork, size: int) -> None:
        super().__init__()
        self.network = network
        self.size = size

    def forward(self, batch: Batch) -> Float[Tensor, ""]:
        # Half precision is too coarse for pixel coordinates.
        with torch.autocast(batch["close"].device.type, enabled=False):
            scenes, truth = compose(batch, self.size)
        return self.network.loss(scenes, truth)


def train_segmenter(
    examples: Iterable[tuple[Photo, Mask]],
    count: int,
    settings: SegmenterSettings,
    folder: Path,
    yolo_weights: Path | None = None,
    checkpoint: Path | None = None,
) -> Curve:
    """Train on `count` photos with masks, and write the folder that `load_segmenter` reads."""
    torch.manual_seed(settings.seed)
    network = new_network(settings, yolo_weights)
    data = PackedData(**training_views(examples, count, round(VIEW_SCALE * settings.size)))
    epochs = max(parts for parts in range(1, CURVE_POINTS + 1) if settings.steps % parts == 0)
    schedule = Schedule(
        settings.section,
        epochs,
        settings.batch_size,
        settings.learning_rate,
        WEIGHT_DECAY,
        WARMUP,
        settings.seed,
        steps_per_epoch=settings.steps // epochs,
        checkpoint=checkpoint,
    )
    # Every use of a photo is a new scene, so a batch may repeat photos when there are few.
    rows = np.arange(max(count, settings.batch_size)) % count
    curve = fit(SceneObjective(network, settings.size), data, rows, schedule)
    SegmenterCard(settings=settings, normalisation=network.normalisation).save(folder)
    save_weights(network, folder / WEIGHTS)
    return curve
