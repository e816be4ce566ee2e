"""DeepLabV3+, cut down to train on a laptop."""

import segmentation_models_pytorch as smp
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from mirnet_core.networks.transforms import normalise
from mirnet_core.networks.weights import timm_normalisation
from mirnet_core.segmentation.network import TongueNetwork, expose

SMOOTHING = 0.005  # of the frame's area; it keeps the Dice of an empty scene defined


class DeepLab(TongueNetwork):
    """DeepLabV3+ (Chen et al., 2018) from segmentation-models-pytorch, on any convolutional timm encoder.

    Takes images shaped (batch, 3, height, width) in 0..1. The encoder stops at stride 16: its last stage would double
    the cost, and one large object does not need it.
    """

    def __init__(self, encoder: str, channels: int, pretrained: bool = False) -> None:
        super().__init__()
        self.deeplab = smp.DeepLabV3Plus(
            f"tu-{encoder}",
            encoder_depth=4,
            encoder_weights=pretrained or None,
            decoder_channels=channels,
            decoder_atrous_rates=(2, 4, 6),
            decoder_aspp_dropout=0.0,
            upsampling=1,
        )
        if pretrained:
            self.normalisation = timm_normalisation(self.deeplab.encoder.model)

    def forward(
        self, images: Float[Tensor, "batch 3 height width"]
    ) -> tuple[Float[Tensor, "batch height width"], Float[Tensor, "batch"]]:
        return self._logits(images)[:, 0], images.new_ones(images.shape[0])

    def loss(
        self, images: Float[Tensor, "batch 3 size size"], truth: Float[Tensor, "batch 1 size size"]
    ) -> Float[Tensor, ""]:
        """Cross-entropy plus each scene's soft Dice, under which a small tongue counts as much as a large one."""
        logits = self._logits(images)
        p = logits.sigmoid()
        dice = (2 * (p * truth).mean((2, 3)) + SMOOTHING) / ((p + truth).mean((2, 3)) + SMOOTHING)
        return F.binary_cross_entropy_with_logits(logits, truth) + 0.5 * (1 - dice).mean()

    def _logits(self, images: Float[Tensor, "batch 3 height width"]) -> Float[Tensor, "batch 1 height width"]:
        features = self.deeplab.encoder(normalise(expose(images), self.normalisation))
        logits = self.deeplab.segmentation_head(self.deeplab.decoder(features))
        return F.interpolate(logits.float(), images.shape[2:], mode="bilinear")
