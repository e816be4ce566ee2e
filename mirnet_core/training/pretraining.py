"""Pretraining the masked autoencoder on tongue crops."""

from pathlib import Path

import numpy as np
import torch
from jaxtyping import Float
from timm.models.vision_transformer import VisionTransformer
from timm.optim import param_groups_weight_decay
from torch import Tensor, nn

from mirnet_core.errors import MirnetError
from mirnet_core.imaging.arrays import Crops
from mirnet_core.networks.devices import Batch, PackedData
from mirnet_core.networks.hub import downloading
from mirnet_core.networks.mae import MaskedAutoencoder, build_vit
from mirnet_core.networks.mae_settings import EncoderSpec, PretrainSettings
from mirnet_core.networks.normalisation import Normalisation
from mirnet_core.networks.transforms import Shrink, denormalise, mirror, normalise, random_crops, to_unit, warp
from mirnet_core.networks.weights import download_vit, published_heads, save_network, timm_network, timm_normalisation
from mirnet_core.training.curves import Curve
from mirnet_core.training.distributed import shared
from mirnet_core.training.loop import Schedule, fit
from mirnet_core.training.modes import compiled


class Reconstruction(nn.Module):
    """The autoencoder's loss (He et al., 2022): the mean squared error on the hidden patches of mirrored crops."""

    def __init__(
        self,
        autoencoder: MaskedAutoencoder,
        normalise_patches: bool,
        normalisation: Normalisation,
        least_area: float = 1.0,
        size: int | None = None,
    ) -> None:
        """`size` is the side of the crops, if the encoder sees them shrunk."""
        super().__init__()
        side = autoencoder.grid * autoencoder.patch
        self.shrink = Shrink(size or side, side)
        self.autoencoder, self.normalise_patches = autoencoder, normalise_patches
        self.normalisation, self.least_area = normalisation, least_area

    def forward(self, batch: Batch) -> Float[Tensor, ""]:
        images = mirror(self._images(batch))
        if self.least_area < 1:
            with torch.autocast(images.device.type, enabled=False):  # bf16 cannot tell neighbouring pixels apart
                images = warp(images, random_crops(images[:, 0, 0, 0], self.least_area))
        images = normalise(images, self.normalisation)
        return shared(self._errors, images, self.autoencoder.draw(images)).mean()

    def _images(self, batch: Batch) -> Float[Tensor, "batch 3 size size"]:
        return self.shrink(to_unit(batch["pixels"]))

    def _errors(self, images: Float[Tensor, "batch 3 size size"], seen: Tensor) -> Float[Tensor, " batch"]:
        predicted, hidden = self.autoencoder(images, seen)
        target = self.autoencoder.to_patches(images)
        mean, sd = self._scale(target)
        error = (predicted.float() - (target - mean) / sd).square().mean(2)
        return (error * hidden).sum(1) / hidden.sum(1)

    def save_encoder(self, spec: EncoderSpec, folder: Path) -> None:
        spec = spec.model_copy(update={"normalisation": self.normalisation})
        save_network(self.autoencoder.encoder, spec, folder / "encoder")

    @torch.no_grad()
    def examples(self, crops: Crops) -> list[Crops]:
        """The crops, what the encoder saw of them, and the same with the hidden patches filled in."""
        torch.manual_seed(0)
        images = normalise(self._images(PackedData(pixels=crops)[np.arange(len(crops))]), self.normalisation)
        predicted, hidden = self.autoencoder(images, self.autoencoder.draw(images))
        patches = self.autoencoder.to_patches(images)
        mean, sd = self._scale(patches)
        views = (torch.where(hidden[..., None], fill, patches) for fill in (patches, 0.0, predicted * sd + mean))
        unit = (denormalise(self.autoencoder.to_images(view), self.normalisation).clamp(0, 1) for view in views)
        return [(255 * view).round().byte().permute(0, 2, 3, 1).contiguous().cpu().numpy() for view in unit]

    def _scale(self, patches: Float[Tensor, "batch patch pixel"]) -> tuple[Tensor | float, Tensor | float]:
        if not self.normalise_patches:
            return 0.0, 1.0
        return patches.mean(2, keepdim=True), (patches.var(2, keepdim=True) + 1e-6).sqrt()


def starting_autoencoder(settings: PretrainSettings, size: int, download: bool = True) -> Reconstruction:
    """The autoencoder as pretraining finds it, for crops of this side. Without `download`, all weights are random."""
    torch.manual_seed(settings.seed)
    side, normalisation = settings.size or size, Normalisation()
    if settings.timm_name:
        encoder = timm_network(settings.timm_name, side, "pretrain.weights", download)
        _check_vit(encoder, settings.timm_name, side)
        encoder.blocks = encoder.blocks[: settings.blocks]
        normalisation = timm_normalisation(encoder)
    else:
        encoder = build_vit(settings.encoder, side)
    autoencoder = MaskedAutoencoder(encoder, settings.decoder, settings.mask_ratio)
    autoencoder.initialise(autoencoder.decoder if settings.timm_name else autoencoder)
    if download and "/" in settings.weights:
        normalisation = _load_published(autoencoder, settings)
    return Reconstruction(autoencoder, settings.normalise_patches, normalisation, settings.least_area, size)


def _check_vit(network: nn.Module, name: str, side: int) -> None:
    patch = getattr(getattr(network, "patch_embed", None), "proj", None)
    if not isinstance(network, VisionTransformer) or hasattr(network.patch_embed, "backbone") or patch is None:
        raise MirnetError(f'params.yaml, pretrain.weights: "{name}" is no plain ViT. Name one, or use backbone.name.')
    if side % patch.stride[0]:
        raise MirnetError(f"params.yaml, pretrain.size: {name} needs a multiple of {patch.stride[0]}, not {side}.")


def _load_published(autoencoder: MaskedAutoencoder, settings: PretrainSettings) -> Normalisation:
    repository = settings.weights
    with downloading(repository, "pretrain.weights"):
        weights, normalisation = download_vit(repository)
        heads = dict(zip(("heads", "decoder_heads"), published_heads(repository), strict=True))
    try:
        autoencoder.load_published(weights)
    except (RuntimeError, KeyError) as error:
        raise MirnetError(
            f'params.yaml, pretrain.weights: "{repository}" does not fit this section\'s patch, widths and '
            "depths. `mirnet use mirnet` sets those of facebook/vit-mae-base."
        ) from error
    for key, count in heads.items():
        if count and count != getattr(settings, key):
            raise MirnetError(f'params.yaml, pretrain.{key}: "{repository}" has {count}. Set it to that.')
    return normalisation


def pretrain(
    crops: Crops, rows: np.ndarray, settings: PretrainSettings, checkpoint: Path | None = None
) -> tuple[Reconstruction, Curve]:
    """Train the autoencoder on these `rows` of the crops."""
    objective = starting_autoencoder(settings, crops.shape[1])
    autoencoder = objective.autoencoder
    schedule = Schedule(
        settings.section,
        settings.epochs,
        settings.batch_size,
        settings.learning_rate,
        settings.weight_decay,
        settings.warmup,
        settings.seed,
        beta2=0.95,
        accumulate=settings.accumulate,
        checkpoint=checkpoint,
        checkpoint_every=settings.checkpoint_every,
        memory_advice=f"raise pretrain.accumulate to {2 * settings.accumulate}, or lower pretrain.size",
    )
    encoder, decoder = (
        param_groups_weight_decay(part, settings.weight_decay) for part in (autoencoder.encoder, autoencoder.decoder)
    )
    groups = [*(group | {"lr_scale": settings.encoder_rate} for group in encoder), *decoder]
    with compiled(autoencoder, settings.epochs * len(rows)):
        return objective, fit(objective, PackedData(pixels=crops), rows, schedule, groups=groups)
