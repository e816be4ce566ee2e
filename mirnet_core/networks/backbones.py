"""Any timm model or the autoencoder's encoder, with one form of output."""

import math
from pathlib import Path
from typing import Any, Self

import numpy as np
import timm
import torch
from jaxtyping import Float
from timm.models import group_parameters
from torch import Tensor, nn

from mirnet_core.errors import MirnetError, suggest
from mirnet_core.files import read_json
from mirnet_core.imaging.arrays import Crops
from mirnet_core.networks.architecture import MAE, BackboneSettings, BackboneSpec, VitShape
from mirnet_core.networks.devices import PackedData, map_rows, on_device
from mirnet_core.networks.mae import build_vit, load_published
from mirnet_core.networks.transforms import normalise, to_unit
from mirnet_core.networks.weights import download_vit, downloading, load_weights, save_network
from mirnet_core.networks.zones import BRANCH_SIZE, ZONES, ZoneBranches

CACHED_GRID = 4


class Backbone(nn.Module):
    """Gives a token that sums up the image, followed by a token per patch."""

    def __init__(self, spec: BackboneSpec, drop_path: float = 0.0, pretrained: bool = False) -> None:
        super().__init__()
        self.spec = spec
        self.network = build_vit(spec.vit, spec.size, drop_path) if spec.vit else _timm(spec, drop_path, pretrained)
        branch = spec.branches and BackboneSpec(name=spec.branches, size=BRANCH_SIZE)
        branches = [_timm(branch, 0.0, pretrained, "branches") for _ in ZONES] if branch else []
        self.branches = ZoneBranches(branches)
        self.width: int = self.network.num_features + sum(branch.head_hidden_size for branch in branches)

    def forward(self, images: Float[Tensor, "batch 3 size size"]) -> Float[Tensor, "batch token width"]:
        """`images` holds values in 0..1."""
        output = self.network.forward_features(images := normalise(images))
        prefix = getattr(self.network, "num_prefix_tokens", 0) if output.ndim == 3 else 0
        if output.ndim == 4:
            channels_last = (
                getattr(self.network, "output_fmt", None) == "NHWC" or output.shape[1] != self.network.num_features
            )
            output = (output if channels_last else output.permute(0, 2, 3, 1)).flatten(1, 2)
        patches = output[:, prefix:]
        # The autoencoder's loss never trains its class token to sum anything up.
        summary = output[:, :1] if prefix and not self.spec.vit else patches.mean(1, keepdim=True)
        tokens = torch.cat([summary, self._pooled(patches)], 1)
        if not self.branches:
            return tokens
        return torch.cat([tokens, self.branches(images)[:, None].expand(-1, tokens.shape[1], -1)], 2)

    def _pooled(self, patches: Float[Tensor, "batch patch width"]) -> Float[Tensor, "batch fewer width"]:
        side = math.isqrt(patches.shape[1])
        if self.spec.max_grid is None or side <= self.spec.max_grid:
            return patches
        grid = patches.mT.unflatten(2, (side, side))
        return nn.functional.adaptive_avg_pool2d(grid, self.spec.max_grid).flatten(2).mT

    def freeze_stages(self, count: int) -> None:
        """Stop training the stem and the first `count` stages (a transformer's blocks)."""
        stages = group_parameters(self.network, self.network.group_matcher(coarse=True), return_values=True)
        if count >= len(stages) - 1:
            raise MirnetError(
                f"params.yaml, train.frozen_stages: {count} would freeze all of {self.spec.name}. "
                "Lower it, or set backbone.frozen."
            )
        for number in sorted(stages)[: count + 1]:
            for parameter in stages[number]:
                parameter.requires_grad_(False)

    def save(self, folder: Path) -> None:
        save_network(self, self.spec, folder / "backbone")

    @classmethod
    def load(cls, folder: Path, drop_path: float = 0.0) -> Self:
        path = folder / "backbone.json"
        backbone = cls(BackboneSpec.parse(read_json(path), path), drop_path)
        load_weights(backbone, folder / "backbone")
        return backbone.eval()

    @staticmethod
    def is_in(folder: Path) -> bool:
        return (folder / "backbone.json").exists()


def starting_backbone(settings: BackboneSettings, size: int, encoder: Path, drop_path: float = 0.0) -> Backbone:
    """The backbone as fine-tuning finds it. `encoder` is the pretrain stage's folder."""
    vit = VitShape.parse(read_json(encoder / "encoder.json"), encoder) if settings.name == MAE else None
    grid = CACHED_GRID if settings.frozen else None
    spec = BackboneSpec(name=settings.name, size=size, vit=vit, branches=settings.branches, max_grid=grid)
    backbone = Backbone(spec, drop_path, pretrained=settings.weights == "default")
    if vit and (encoder / "encoder.safetensors").exists():
        load_weights(backbone.network, encoder / "encoder")
    elif settings.weights not in ("default", "random"):
        with downloading(settings.weights, "backbone.weights"):
            load_published(backbone.network, download_vit(settings.weights))
    return backbone


def _timm(spec: BackboneSpec, drop_path: float, pretrained: bool, key: str = "name") -> Any:
    if not timm.is_model(spec.name):
        hint = suggest(spec.name.split(".")[0], timm.list_models(), otherwise="See timm.list_models().")
        raise MirnetError(f'params.yaml, backbone.{key}: timm has no model "{spec.name}". {hint}')
    options: dict[str, float] = {"drop_path_rate": drop_path} if drop_path else {}
    if getattr(timm.get_pretrained_cfg(spec.name.split(".")[0]), "fixed_input_size", False):
        options["img_size"] = spec.size
    try:
        network = timm.create_model(spec.name, num_classes=0, **options)
    except (TypeError, RuntimeError, AssertionError) as error:
        raise MirnetError(
            f'params.yaml, backbone.{key}: timm cannot build "{spec.name}" with this crop.size and train.drop_path '
            f"({error})."
        ) from error
    if pretrained:
        with downloading(spec.name, f"backbone.{key}"):
            network = timm.create_model(spec.name, pretrained=True, num_classes=0, **options)
    return network


# ~ A backbone's output for every crop, computed once.


def extract_features(
    backbone: Backbone, crops: Crops, dtype: type = np.float16
) -> Float[np.ndarray, "photo token width"]:
    on_device(backbone)
    data, rows = PackedData(pixels=crops), np.arange(len(crops))
    return map_rows(lambda batch: backbone(to_unit(batch["pixels"])), data, rows, "features", dtype)
