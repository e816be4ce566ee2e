"""The vision transformer of the masked autoencoder."""

import torch
from jaxtyping import Float
from timm.layers import build_sincos2d_pos_embed
from timm.models.vision_transformer import VisionTransformer, checkpoint_filter_fn
from torch import Tensor

from mirnet_core.networks.architecture import VitShape


def build_vit(shape: VitShape, size: int, drop_path: float = 0.0) -> VisionTransformer:
    vit = VisionTransformer(
        img_size=size,
        patch_size=shape.patch,
        embed_dim=shape.width,
        depth=shape.depth,
        num_heads=shape.heads,
        num_classes=0,
        drop_path_rate=drop_path,
    )
    vit.pos_embed.data.copy_(position_codes(size // shape.patch, shape.width))
    return vit


def position_codes(grid: int, width: int) -> Float[Tensor, "1 token width"]:
    """Sine and cosine codes for a square of patches, after a zero for the class token."""
    return torch.cat([torch.zeros(1, width), build_sincos2d_pos_embed([grid, grid], width)])[None]


def load_published(vit: VisionTransformer, weights: dict[str, Tensor]) -> None:
    """Load every weight of the encoder, resizing the position codes to its input size."""
    encoder = {name: value for name, value in weights.items() if not name.startswith(("decoder.", "classifier."))}
    vit.load_state_dict(checkpoint_filter_fn(encoder, vit))
