"""Backbones, with one form of output: any timm model, the autoencoder's encoder or a comparator. And read-outs."""

import math
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from jaxtyping import Float
from timm.models import group_parameters
from timm.models.vision_transformer import VisionTransformer
from torch import Tensor, nn

from mirnet_core.errors import MirnetError
from mirnet_core.files import read_json
from mirnet_core.imaging.arrays import Crops
from mirnet_core.networks.backbone_settings import MAE, NETWORKS, READOUTS, BackboneSettings, BackboneSpec, BackboneView
from mirnet_core.networks.devices import PackedData, map_rows, on_device
from mirnet_core.networks.hub import downloading
from mirnet_core.networks.mae import build_vit, load_published
from mirnet_core.networks.mae_settings import EncoderSpec
from mirnet_core.networks.normalisation import Normalisation
from mirnet_core.networks.transforms import AdaptivePool, Shrink, to_unit, trim
from mirnet_core.networks.weights import (
    download_vit,
    keep_frozen_statistics,
    load_weights,
    published_heads,
    save_network,
    timm_network,
    timm_normalisation,
)
from mirnet_core.networks.zones import BRANCH_SIZE, ZONES, ColourFusion, ZoneBranches
from mirnet_core.progress import warn

CACHED_GRID = 4


class Backbone(nn.Module):
    """Turns images in 0..1 into tokens: a summary of the image, which the read-out makes, then one per patch."""

    pixel_statistics: Tensor  # the mean and sd of the network, then of the branches. They travel in a `state_dict`

    def __init__(
        self, spec: BackboneSpec, drop_path: float = 0.0, pretrained: tuple[str, ...] = (), key: str = "backbone.name"
    ) -> None:
        """`pretrained` lists the fields, "name" or "branches", whose networks start from timm's weights.

        `key` is the setting that an error about the name points to.
        """
        super().__init__()
        self.use_spec(spec)
        side = spec.shrink_to or spec.size
        self.shrink = Shrink(spec.size, side)
        if spec.vit:
            self.network = build_vit(spec.vit, side, drop_path)
        elif spec.name in NETWORKS:
            self.network = NETWORKS[spec.name](side)
            if "name" in pretrained:
                self.network.load_pretrained()
        else:
            self.network = timm_network(spec.name, side, key, "name" in pretrained, drop_path, NETWORKS)
            if spec.blocks and not isinstance(self.network, VisionTransformer):
                raise MirnetError(f"params.yaml, specialists.blocks: {spec.name} is no plain ViT. Set it to null.")
            if spec.blocks:
                self.network.blocks = self.network.blocks[: spec.blocks]
        branches = [
            timm_network(spec.branches, BRANCH_SIZE, "backbone.branches", "branches" in pretrained)
            for _ in ZONES
            if spec.branches
        ]
        self.branches = ZoneBranches(branches)
        self.fusion = ColourFusion(branches[0].head_hidden_size) if branches and spec.colour_fusion else None
        self.readout: Readout = READOUTS[spec.readout](spec, self.network.num_features)
        self.width: int = self.network.num_features + sum(branch.head_hidden_size for branch in branches)

    def use_spec(self, spec: BackboneSpec) -> None:
        self.spec = spec
        statistics = [
            each
            for expected in (spec.normalisation, spec.branch_normalisation)
            for each in (expected.mean, expected.std)
        ]
        self.register_buffer("pixel_statistics", torch.tensor(statistics))

    def forward(self, images: Float[Tensor, "batch 3 _height _width"]) -> Float[Tensor, "batch token width"]:
        mean, std, branch_mean, branch_std = self.pixel_statistics[..., None, None]
        images = self._as_seen(images.to(mean.dtype))
        output = self.network.forward_features((images - mean) / std)
        prefix = getattr(self.network, "num_prefix_tokens", 0) if output.ndim == 3 else 0
        if output.ndim == 4:
            channels_last = (
                getattr(self.network, "output_fmt", None) == "NHWC" or output.shape[1] != self.network.num_features
            )
            output = (output if channels_last else output.permute(0, 2, 3, 1)).flatten(1, 2)
        patches = output[:, prefix:]
        summary = self.readout(patches, output[:, 0] if prefix else None)
        tokens = torch.cat([summary[:, None], self._pooled(patches)], 1)
        if not self.branches:
            return tokens
        zones = self.branches((images - branch_mean) / branch_std)
        zones = self.fusion(zones, images) if self.fusion else zones
        return torch.cat([tokens, zones.flatten(1)[:, None].expand(-1, tokens.shape[1], -1)], 2)

    def textures(self, images: Float[Tensor, "batch 3 _height _width"]) -> Float[Tensor, "batch feature"]:
        """The mean of a timm network's last stage but one, which knows more of a surface than the last does.

        Any other network gives its summary.
        """
        if self.spec.vit or self.spec.name in NETWORKS or not hasattr(self.network, "forward_intermediates"):
            return self(images)[:, 0]
        mean, std = self.pixel_statistics[:2, :, None, None]
        images = (self._as_seen(images) - mean) / std
        stages = self.network.forward_intermediates(images, indices=2, intermediates_only=True)
        return stages[0].mean((2, 3))

    def take_own_loss(self) -> Tensor | float:
        """The last batch's loss on the network's own task, such as a detector's. It is given once, and else is 0."""
        loss: Tensor | float = vars(self.network).pop("own_loss", 0.0)
        return loss

    def new_layers(self) -> nn.Module:
        """The layers that we add to the pretrained network. They start at random."""
        return nn.ModuleList([self.readout, self.fusion] if self.fusion else [self.readout])

    def _as_seen(self, images: Tensor) -> Tensor:
        if self.spec.trim:
            images = trim(images, self.spec.trim)
        return self.shrink(images)

    def _pooled(self, patches: Float[Tensor, "batch patch width"]) -> Float[Tensor, "batch fewer width"]:
        side = math.isqrt(patches.shape[1])
        if self.spec.max_grid is None or side <= self.spec.max_grid:
            return patches
        grid = patches.mT.unflatten(2, (side, side))
        return AdaptivePool(self.spec.max_grid)(grid).flatten(2).mT

    def freeze_stages(self, count: int, section: str = "train") -> None:
        """Stop training the stem and the first `count` stages (a transformer's blocks), as this section asks."""
        stages = group_parameters(self.network, self.network.group_matcher(coarse=True), return_values=True)
        if count >= len(stages) - 1:
            raise MirnetError(
                f"params.yaml, {section}.frozen_stages: {count} would freeze all of {self.spec.name}. "
                "Lower it, or set backbone.frozen."
            )
        for number in sorted(stages)[: count + 1]:
            for parameter in stages[number]:
                parameter.requires_grad_(False)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        keep_frozen_statistics(self)
        return self

    def save(self, folder: Path) -> None:
        save_network(self, self.spec, folder / "backbone", _stored_name)

    @classmethod
    def load(cls, folder: Path, drop_path: float = 0.0) -> Self:
        path = folder / "backbone.json"
        backbone = cls(BackboneSpec.parse(read_json(path), path), drop_path)
        load_weights(backbone, folder / "backbone", _stored_name)
        return backbone.eval()

    @staticmethod
    def is_in(folder: Path) -> bool:
        return (folder / "backbone.json").exists()


class Readout(nn.Module):
    """Sums an image up in one vector, as wide as a patch's. `spec.readout_settings` holds a variant's own settings."""

    def __init__(self, spec: BackboneSpec, width: int) -> None:
        super().__init__()
        self.spec = spec

    def forward(
        self, patches: Float[Tensor, "batch patch width"], class_token: Float[Tensor, "batch width"] | None
    ) -> Float[Tensor, "batch width"]:
        raise NotImplementedError

    def auxiliary_loss(self, outputs: Any, targets: Float[Tensor, "batch label"]) -> Tensor | float:
        """A term that training adds to the loss, as a head's `auxiliary_loss` is."""
        return 0.0


class MeanReadout(Readout):
    """Global average pooling, with which the ablation study reads every backbone."""

    def forward(
        self, patches: Float[Tensor, "batch patch width"], class_token: Float[Tensor, "batch width"] | None
    ) -> Float[Tensor, "batch width"]:
        return patches.mean(1)


class AutoReadout(Readout):
    """The class token of a timm transformer, else the mean. The autoencoder's loss never trains its class token."""

    def forward(
        self, patches: Float[Tensor, "batch patch width"], class_token: Float[Tensor, "batch width"] | None
    ) -> Float[Tensor, "batch width"]:
        return patches.mean(1) if class_token is None or self.spec.vit else class_token


def starting_backbone(
    settings: BackboneSettings,
    size: int,
    encoder: Path = Path(),
    drop_path: float = 0.0,
    view: BackboneView | None = None,
) -> Backbone:
    """The backbone as fine-tuning finds it, with the normalisation that its weights expect.

    `encoder` is the pretrain stage's folder, which the mae backbone starts from. It may hold a bundle's backbone.
    Only a specialist's own network has a `view`.
    """
    if encoder != Path() and Backbone.is_in(encoder):
        return _taken_over(encoder, size, settings.frozen, drop_path)
    spec = BackboneSpec(
        name=settings.name,
        size=size,
        branches=settings.branches,
        colour_fusion=settings.colour_fusion,
        max_grid=CACHED_GRID if settings.frozen else None,
        readout=settings.readout,
        readout_settings=settings.own_values(settings.readout),
        **(view or BackboneView()).model_dump(),
    )
    if settings.name == MAE:
        backbone, expected = _from_encoder(spec, encoder, drop_path)
    else:
        key = "specialists.backbone" if view else "backbone.name"
        backbone, expected = _from_published(spec, settings.weights, drop_path, key)
    if settings.frozen and list(backbone.new_layers().parameters()):
        part = "colour_fusion" if backbone.fusion else f"the read-out {settings.readout}"
        raise MirnetError(f"params.yaml, backbone.frozen: {part} has weights to learn.")
    _warn_of_unseen_pixels(backbone.network, backbone.spec.shrink_to or size)

    changes: dict[str, Any] = {"normalisation": expected}
    if backbone.branches and settings.weights != "random":
        changes["branch_normalisation"] = timm_normalisation(backbone.branches[0])
    if spec.readout == "auto" and _has_only_registers(backbone.network):
        changes["readout"] = "mean"  # `auto` would take the first of them for a class token
        backbone.readout = MeanReadout(spec, backbone.network.num_features)
    backbone.use_spec(backbone.spec.model_copy(update=changes))
    return backbone


def _has_only_registers(network: nn.Module) -> bool:
    """Whether a transformer has tokens before its patches, and no class token among them."""
    has_class_token = any(name.endswith("cls_token") for name, _ in network.named_parameters())
    return bool(getattr(network, "num_prefix_tokens", 0)) and not has_class_token


def _from_encoder(spec: BackboneSpec, folder: Path, drop_path: float) -> tuple[Backbone, Normalisation]:
    encoder = EncoderSpec.parse(read_json(folder / "encoder.json"), folder)
    network = {"name": encoder.timm_name, "blocks": encoder.blocks} if encoder.timm_name else {"vit": encoder.shape}
    backbone = Backbone(spec.model_copy(update={**network, "shrink_to": encoder.size}), drop_path, ("branches",))
    if (folder / "encoder.safetensors").exists():
        load_weights(backbone.network, folder / "encoder")
    return backbone, encoder.normalisation


def _from_published(spec: BackboneSpec, weights: str, drop_path: float, key: str) -> tuple[Backbone, Normalisation]:
    # A hub repository holds no weights for the branches, so they take timm's.
    pretrained = {"random": (), "default": ("name", "branches")}.get(weights, ("branches",))
    backbone = Backbone(spec, drop_path, pretrained, key)
    if spec.name in NETWORKS:
        return backbone, backbone.network.normalisation
    if weights == "default":
        return backbone, timm_normalisation(backbone.network)
    if weights == "random":
        return backbone, Normalisation()
    with downloading(weights, "backbone.weights"):
        tensors, expected = download_vit(weights)
        load_published(backbone.network, tensors)
        theirs, _ = published_heads(weights)
    ours = {layer.num_heads for layer in backbone.network.modules() if hasattr(layer, "num_heads")}
    if theirs and ours != {theirs}:
        raise MirnetError(
            f'params.yaml, backbone.weights: "{weights}" has {theirs} attention heads, and {spec.name} has not. '
            "Give backbone.name a timm model of the same shape."
        )
    return backbone, expected


def extract_features(
    backbone: Backbone, crops: Crops, dtype: type = np.float16
) -> Float[np.ndarray, "photo token width"]:
    """The backbone's tokens for every crop."""
    on_device(backbone)
    data, rows = PackedData(pixels=crops), np.arange(len(crops))
    return map_rows(lambda batch: backbone(to_unit(batch["pixels"])), data, rows, "features", dtype)


def _warn_of_unseen_pixels(network: nn.Module, size: int) -> None:
    cut = getattr(getattr(network, "patch_embed", None), "proj", None)
    if isinstance(cut, nn.Conv2d) and cut.stride == cut.kernel_size and (rest := size % (patch := cut.stride[0])):
        warn(
            f"The crops' side ({size}) is no multiple of the backbone's patch ({patch}), so the network never sees "
            f"the last {rest} rows and columns of a crop. Use {size - rest} or {size - rest + patch}."
        )


def _taken_over(folder: Path, size: int, frozen: bool, drop_path: float) -> Backbone:
    spec = BackboneSpec.parse(read_json(folder / "backbone.json"), folder)
    backbone = Backbone(spec.model_copy(update={"size": size, "max_grid": CACHED_GRID if frozen else None}), drop_path)
    try:
        load_weights(backbone, folder / "backbone", _stored_name)
    except MirnetError as error:
        if size == spec.size:
            raise
        raise MirnetError(f"params.yaml, crop.size: the bundle's backbone takes only {spec.size}.") from error
    _warn_of_unseen_pixels(backbone.network, spec.shrink_to or size)
    return backbone


def _stored_name(name: str) -> str:
    return "" if name == "pixel_statistics" else name
