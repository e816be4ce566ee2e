"""A backbone and a head."""

from pathlib import Path
from typing import Self

from jaxtyping import Float
from torch import Tensor, nn

from mirnet_core.networks.backbones import Backbone
from mirnet_core.networks.devices import Batch, on_device
from mirnet_core.networks.head import Head
from mirnet_core.networks.transforms import to_unit


class Classifier(nn.Module):
    """Takes batches of `colours` with `pixels` or, if it has no backbone of its own, with ready-made `features`."""

    def __init__(self, backbone: Backbone | None, head: Head) -> None:
        super().__init__()
        self.backbone, self.head = backbone, head

    def features(self, batch: Batch) -> Float[Tensor, "batch token width"]:
        return self.backbone(to_unit(batch["pixels"])) if self.backbone else batch["features"]

    def forward(self, batch: Batch) -> Float[Tensor, "batch label"]:
        return self.head(self.features(batch), batch["colours"])

    def save(self, folder: Path) -> None:
        self.head.save(folder)
        if self.backbone:
            self.backbone.save(folder)

    @classmethod
    def load(cls, folder: Path, drop_path: float = 0.0) -> Self:
        backbone = Backbone.load(folder, drop_path) if Backbone.is_in(folder) else None
        return on_device(cls(backbone, Head.load(folder)))
