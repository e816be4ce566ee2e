"""The baseline: MIRNet's training step as its authors' code runs it, written from the paper and their description.

The graph layers are called once per image, every JPEG is decoded by PIL in every epoch, and only CUDA gets autocast.
"""

import warnings
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset

with warnings.catch_warnings(action="ignore", category=FutureWarning):  # of its own use of torch.jit
    from torch_geometric.nn import GATv2Conv

HEADS, WIDTH, VISUAL = 8, 64, 128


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


class Jpegs(Dataset[tuple[Tensor, Tensor]]):
    def __init__(self, files: Sequence[Path], truth: np.ndarray, size: int) -> None:
        self.files, self.truth = files, torch.tensor(truth, dtype=torch.float32)
        self.transform = timm.data.create_transform(
            size, is_training=True, auto_augment="rand-m9-mstd0.5-inc1", re_prob=0.25, re_mode="pixel"
        )

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, row: int) -> tuple[Tensor, Tensor]:
        with Image.open(self.files[row]) as image:
            return self.transform(image.convert("RGB")), self.truth[row]


def published_epoch(backbone: nn.Module, head: PerImageHead, photos: Jpegs, batch: int) -> Callable[[], None]:
    """A function that trains for one pass over the photos."""
    cuda = torch.cuda.is_available()
    model = nn.Sequential(backbone, head).to("cuda" if cuda else "cpu")
    optimiser, scaler = torch.optim.AdamW(model.parameters(), 1e-4), torch.amp.GradScaler(enabled=cuda)
    loader = DataLoader(photos, batch, shuffle=True, num_workers=8 * cuda, pin_memory=cuda, persistent_workers=cuda)

    def epoch() -> None:
        for images, truth in loader:
            if cuda:
                images, truth = images.cuda(non_blocking=True), truth.cuda(non_blocking=True)
            with torch.autocast("cuda", enabled=cuda):
                p = model(images).float().sigmoid()
            shifted = (p - 0.05).clamp(min=0)
            loss = -(truth * p.clamp(min=1e-8).log() + (1 - truth) * shifted**4 * (1 - shifted).log()).sum(1).mean()
            optimiser.zero_grad()
            scaler.scale(loss).backward()
            scaler.step(optimiser)
            scaler.update()

    return epoch
