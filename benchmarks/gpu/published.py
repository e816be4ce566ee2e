"""The baseline: MIRNet's training step as its authors' code runs it, written from the paper and their description.

The graph layers are called once per image, every JPEG is decoded by PIL in every epoch, and only CUDA gets autocast.
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image
from timm.models.vision_transformer import VisionTransformer
from torch import Tensor, nn
from torch.utils.data import DataLoader
from torch_geometric.nn import GATv2Conv
from torchvision.datasets import ImageFolder

from mirnet_core.networks.devices import best_device
from mirnet_core.training.config import TrainingData

HEADS, WIDTH, VISUAL, PHOTO = 8, 64, 128, (635, 540)


class PerImageHead(nn.Module):
    edge_index: Tensor
    edge_weight: Tensor

    def __init__(self, features: int, edges: np.ndarray, weights: np.ndarray) -> None:
        super().__init__()
        state, self.labels = HEADS * WIDTH, len(edges)
        self.first, self.second = (
            GATv2Conv(inputs, WIDTH, HEADS, dropout=0.1, add_self_loops=False, edge_dim=1)
            for inputs in (features + self.labels, state)
        )
        self.visual = nn.Linear(features + self.labels, VISUAL)
        self.mlp = nn.Sequential(nn.Linear(state + VISUAL, 320), nn.ReLU(), nn.Linear(320, 1))
        self.register_buffer("edge_index", torch.tensor(np.argwhere(edges).T[::-1].copy()))
        self.register_buffer("edge_weight", torch.tensor(weights[edges], dtype=torch.float32)[:, None])

    def forward(self, features: Tensor) -> Tensor:
        codes, logits = torch.eye(self.labels, device=features.device), []
        for image in nn.functional.normalize(features, dim=1):
            nodes = torch.cat([image.expand(self.labels, -1), codes], 1)
            state = self.first(nodes, self.edge_index, self.edge_weight).relu()
            state = (state + self.second(state, self.edge_index, self.edge_weight)).relu()
            logits.append(self.mlp(torch.cat([state, self.visual(nodes)], 1))[:, 0])
        return torch.stack(logits)


def published_epoch(
    vit: VisionTransformer, data: TrainingData, batches: np.ndarray, folder: Path
) -> Callable[[], None]:
    """A function that trains on these batches of rows, from JPEGs that are written into `folder`."""
    for row, crop in enumerate(data.crops):  # in a folder each, so that a photo's class is its row
        (own := folder / f"photos/{row:04}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(crop).resize(PHOTO).save(own / "photo.jpg", quality=90)
    size, graph, device, cuda = data.crops.shape[1], data.graphs[0], best_device(), torch.cuda.is_available()
    augment = timm.data.create_transform(size, True, auto_augment="rand-m9-mstd0.5-inc1", re_prob=0.25, re_mode="pixel")
    photos, rows = ImageFolder(folder / "photos", augment), batches.tolist()
    loader = DataLoader(photos, batch_sampler=rows, num_workers=8 * cuda, pin_memory=cuda, persistent_workers=cuda)
    model = nn.Sequential(vit, PerImageHead(vit.num_features, graph.edges, graph.weights)).to(device)
    optimiser, scaler = torch.optim.AdamW(model.parameters(), 1e-4), torch.amp.GradScaler(enabled=cuda)

    def epoch() -> None:
        for images, rows in loader:
            truth = torch.tensor(data.truth[rows.numpy()] > 0).float().to(device, non_blocking=cuda)
            with torch.autocast("cuda", enabled=cuda):
                p = model(images.to(device, non_blocking=cuda)).float().sigmoid()
            shifted = (p - 0.05).clamp(min=0)
            loss = -(truth * p.clamp(min=1e-8).log() + (1 - truth) * shifted**4 * (1 - shifted).log()).sum(1).mean()
            optimiser.zero_grad()
            scaler.scale(loss).backward()
            scaler.step(optimiser)
            scaler.update()

    return epoch
