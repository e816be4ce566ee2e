"""The base class of the segmentation networks."""

from abc import ABC, abstractmethod

import numpy as np
import torch
from jaxtyping import Float, Int, UInt8
from torch import Tensor, nn

from mirnet_core.networks.normalisation import Normalisation
from mirnet_core.networks.transforms import to_unit

BRIGHTNESS = 0.5
MAX_GAIN = 8.0
TURNS = 4  # a tongue is upright, or needs one, two or three quarter turns anticlockwise


def expose(images: Float[Tensor, "batch 3 height width"]) -> Float[Tensor, "batch 3 height width"]:
    """Scale each image to the same mean brightness, so that dim light hardly matters."""
    gain = BRIGHTNESS / images.mean((1, 2, 3), keepdim=True).clamp(min=BRIGHTNESS / MAX_GAIN)
    return (images * gain).clamp(max=1.5).contiguous(memory_format=torch.channels_last)


class TongueNetwork(nn.Module, ABC):
    """A binary segmentation network with its own loss. Images and true masks are in 0..1."""

    normalisation = Normalisation()  # what a pretrained encoder expects; the segmenter's card stores it
    thread_safe = True

    @abstractmethod
    def forward(
        self, images: Float[Tensor, "batch 3 height width"]
    ) -> tuple[Float[Tensor, "batch height width"], Float[Tensor, "batch *turn"]]:
        """Each pixel's logit of being tongue, and each image's probability of showing a tongue that needs each turn.

        The networks of cards before format 3 know no turns, and give one score for each image.
        """

    @abstractmethod
    def loss(
        self,
        images: Float[Tensor, "batch 3 size size"],
        truth: Float[Tensor, "batch 1 size size"],
        turns: Int[Tensor, " batch"],
    ) -> Float[Tensor, ""]: ...

    @torch.inference_mode()
    def look(
        self, pictures: UInt8[np.ndarray, "picture height width 3"]
    ) -> tuple[Float[np.ndarray, "picture height width"], Float[np.ndarray, "picture *turn"]]:
        """Inference on 8-bit RGB pictures, in float32, so that a mask is the same with and without bf16."""
        logits, likeness = self(to_unit(torch.tensor(pictures, device=next(self.parameters()).device)))
        return logits.cpu().numpy(), likeness.cpu().numpy()
