"""DeepLabV3+, cut down to train on a laptop."""

from typing import Self

import segmentation_models_pytorch as smp
import torch
import torch.nn.functional as F
from jaxtyping import Float, Int
from torch import Tensor, nn

from mirnet_core.networks.hub import without_revision
from mirnet_core.networks.transforms import normalise
from mirnet_core.networks.weights import keep_frozen_statistics, timm_normalisation
from mirnet_core.segmentation.network import TURNS, TongueNetwork, expose

SMOOTHING = 0.005  # of the frame's area; it keeps the Dice of an empty scene defined
CLOSE = 0.12  # the least share of the frame that a tongue fills in a close look
JUDGE_CHANNELS, JUDGE_GRID, JUDGE_WEIGHT = 32, 4, 0.25


class DeepLab(TongueNetwork):
    """DeepLabV3+ (Chen et al., 2018) from segmentation-models-pytorch, on any convolutional timm encoder.

    Takes images shaped (batch, 3, height, width) in 0..1. The encoder stops at stride 16: its last stage would double
    the cost, and one large object does not need it. A small second head, the judge, says whether the picture
    shows a tongue, and which way up.
    """

    def __init__(self, encoder: str, channels: int, pretrained: bool = False, with_turns: bool = True) -> None:
        super().__init__()
        self.deeplab = smp.DeepLabV3Plus(
            f"tu-{without_revision(encoder)}",
            encoder_depth=4,
            encoder_weights=pretrained or None,
            decoder_channels=channels,
            decoder_atrous_rates=(2, 4, 6),
            decoder_aspp_dropout=0.0,
            upsampling=1,
        )
        self.judge = _judge(self.deeplab.encoder.out_channels[-1]) if with_turns else None
        if pretrained:
            self.normalisation = timm_normalisation(self.deeplab.encoder.model)
            self._freeze_early_layers()

    def _freeze_early_layers(self) -> None:
        """Keep the encoder as it is up to stride 4. Those layers find edges, and cost most to train."""
        encoder = self.deeplab.encoder.eval()
        weights = list(encoder.parameters())
        at_stride_4 = encoder(torch.zeros(1, 3, 64, 64))[2]
        gradients = torch.autograd.grad(at_stride_4.sum(), weights, allow_unused=True)
        for weight, gradient in zip(weights, gradients, strict=True):
            weight.requires_grad_(gradient is None)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        keep_frozen_statistics(self)
        return self

    def forward(
        self, images: Float[Tensor, "batch 3 height width"]
    ) -> tuple[Float[Tensor, "batch height width"], Float[Tensor, "batch *turn"]]:
        logits, deepest = self._logits(images)
        scores = self.judge(deepest).softmax(1)[:, :TURNS] if self.judge else images.new_ones(images.shape[0])
        return logits[:, 0], scores

    def loss(
        self,
        images: Float[Tensor, "batch 3 size size"],
        truth: Float[Tensor, "batch 1 size size"],
        turns: Int[Tensor, " batch"],
    ) -> Float[Tensor, ""]:
        """Cross-entropy plus each scene's soft Dice, under which a small tongue counts as much as a large one.

        The judge learns from close looks and empty scenes only, since it is never asked about a distant tongue.
        """
        assert self.judge
        logits, deepest = self._logits(images)
        p, area = logits.sigmoid(), truth.mean((1, 2, 3))
        dice = (2 * (p * truth).mean((2, 3)) + SMOOTHING) / ((p + truth).mean((2, 3)) + SMOOTHING)
        verdicts = F.cross_entropy(self.judge(deepest), torch.where(area > 0, turns, TURNS), reduction="none")
        judged = (area == 0) | (area > CLOSE)
        outline = F.binary_cross_entropy_with_logits(logits, truth) + 0.5 * (1 - dice).mean()
        return outline + JUDGE_WEIGHT * (verdicts * judged).mean()

    def _logits(self, images: Tensor) -> tuple[Float[Tensor, "batch 1 height width"], Tensor]:
        """Each pixel's logit, and the encoder's deepest features."""
        features = self.deeplab.encoder(normalise(expose(images), self.normalisation))
        logits = self.deeplab.segmentation_head(self.deeplab.decoder(features))
        return F.interpolate(logits.float(), images.shape[2:], mode="bilinear"), features[-1]


def _judge(channels: int) -> nn.Module:
    """A classifier of the whole picture, on a coarse grid of features. Its classes are the turns, then no tongue."""
    return nn.Sequential(
        nn.Conv2d(channels, JUDGE_CHANNELS, 1, bias=False),
        nn.BatchNorm2d(JUDGE_CHANNELS),
        nn.ReLU(),
        nn.Upsample(JUDGE_GRID, mode="bilinear"),
        nn.Flatten(),
        nn.Linear(JUDGE_CHANNELS * JUDGE_GRID**2, TURNS + 1),
    )
