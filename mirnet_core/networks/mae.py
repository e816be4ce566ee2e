"""The masked autoencoder of He et al. (2022): hide most patches, and predict their pixels from the rest."""

from functools import partial

import torch
from jaxtyping import Bool, Float, Int
from timm.layers import build_sincos2d_pos_embed, resample_abs_pos_embed
from timm.models import checkpoint_seq
from timm.models.vision_transformer import Block, VisionTransformer, checkpoint_filter_fn
from torch import Tensor, nn

from mirnet_core.networks.mae_settings import VitShape

LayerNorm = partial(nn.LayerNorm, eps=1e-6)


class MaskedAutoencoder(nn.Module):
    """A ViT that encodes the visible patches of normalised images, and a decoder that predicts all of them."""

    def __init__(self, encoder: VisionTransformer, decoder: VitShape, mask_ratio: float) -> None:
        """The encoder keeps the weights that it has. The decoder takes its patch from it."""
        super().__init__()
        self.patch, self.grid = encoder.patch_embed.patch_size[0], encoder.patch_embed.grid_size[0]
        self.seen = max(1, min(int(self.grid**2 * (1 - mask_ratio)), self.grid**2 - 1))
        self.encoder = encoder
        self.encoder.pos_embed.requires_grad_(False)
        self.decoder = Decoder(encoder.embed_dim, decoder.model_copy(update={"patch": self.patch}), self.grid)

    @staticmethod
    def initialise(part: nn.Module) -> None:
        """Xavier's random weights, as in the original: timm's smaller default slows the first epochs badly."""
        for layer in part.modules():
            if isinstance(layer, nn.Linear | nn.Conv2d):
                nn.init.xavier_uniform_(layer.weight.view(len(layer.weight), -1))

    def draw(self, images: Float[Tensor, "batch 3 size size"]) -> Int[Tensor, "batch seen"]:
        """The patches that stay visible, at random."""
        return torch.rand(len(images), self.grid**2, device=images.device).argsort(1)[:, : self.seen]

    def forward(
        self, images: Float[Tensor, "batch 3 size size"], seen: Int[Tensor, "batch seen"]
    ) -> tuple[Float[Tensor, "batch patch pixel"], Bool[Tensor, "batch patch"]]:
        """Every patch's predicted pixels, and which patches were hidden."""
        positions = nn.functional.pad(seen + 1, (1, 0))  # the class token is at position 0
        hidden = seen.new_ones(len(seen), self.grid**2, dtype=torch.bool).scatter(1, seen, False)
        return self.decoder(self.encode(images, seen), positions), hidden

    def encode(
        self, images: Float[Tensor, "batch 3 size size"], seen: Int[Tensor, "batch seen"]
    ) -> Float[Tensor, "batch token width"]:
        """The class token, or zeros for a ViT that has none, and then a token for each visible patch."""
        vit, prefix = self.encoder, self.encoder.num_prefix_tokens
        tokens = vit._pos_embed(vit.patch_embed(images))
        leading = torch.arange(prefix, device=seen.device).expand(len(seen), -1)
        kept = torch.cat([leading, seen + prefix], 1)
        tokens = vit.norm_pre(tokens.take_along_dim(kept[..., None], 1))
        tokens = vit.norm(checkpoint_seq(vit.blocks, tokens) if vit.grad_checkpointing else vit.blocks(tokens))
        class_token = tokens[:, :1] if prefix else torch.zeros_like(tokens[:, :1])
        return torch.cat([class_token, tokens[:, prefix:]], 1)

    def to_patches(self, images: Float[Tensor, "batch 3 size size"]) -> Float[Tensor, "batch patch pixel"]:
        blocks = images.reshape(len(images), 3, self.grid, self.patch, self.grid, self.patch)
        return blocks.permute(0, 2, 4, 3, 5, 1).reshape(len(images), self.grid**2, -1)

    def to_images(self, patches: Float[Tensor, "batch patch pixel"]) -> Float[Tensor, "batch 3 size size"]:
        blocks = patches.reshape(len(patches), self.grid, self.grid, self.patch, self.patch, 3)
        return blocks.permute(0, 5, 1, 3, 2, 4).reshape(len(patches), 3, self.grid * self.patch, -1)

    def load_published(self, weights: dict[str, Tensor]) -> None:
        load_published(self.encoder, weights)
        decoder = {name.removeprefix("decoder."): value for name, value in weights.items() if "decoder." in name}
        if decoder["pos_embed"].shape != self.decoder.pos_embed.shape:
            decoder["pos_embed"] = resample_abs_pos_embed(decoder["pos_embed"], [self.grid, self.grid])
        self.decoder.load_state_dict(decoder)


class Decoder(nn.Module):
    """A light transformer that puts a mask token at each hidden position, and predicts every patch's pixels."""

    pos_embed: Tensor
    grad_checkpointing = False

    def __init__(self, encoder_width: int, shape: VitShape, grid: int) -> None:
        super().__init__()
        self.embed = nn.Linear(encoder_width, shape.width)
        self.mask_token = nn.Parameter(0.02 * torch.randn(1, 1, shape.width))
        self.register_buffer("pos_embed", position_codes(grid, shape.width))
        self.blocks = nn.Sequential(
            *(Block(shape.width, shape.heads, qkv_bias=True, norm_layer=LayerNorm) for _ in range(shape.depth))
        )
        self.norm = LayerNorm(shape.width)
        self.pred = nn.Linear(shape.width, 3 * shape.patch**2)

    def forward(
        self, tokens: Float[Tensor, "batch token width"], positions: Int[Tensor, "batch token"]
    ) -> Float[Tensor, "batch patch pixel"]:
        tokens = self.embed(tokens)
        blank = self.mask_token.to(tokens.dtype).expand(len(tokens), self.pos_embed.shape[1], -1)
        tokens = blank.scatter(1, positions[..., None].expand_as(tokens), tokens) + self.pos_embed
        tokens = checkpoint_seq(self.blocks, tokens) if self.grad_checkpointing else self.blocks(tokens)
        return self.pred(self.norm(tokens)[:, 1:])

    def set_grad_checkpointing(self, enable: bool) -> None:
        self.grad_checkpointing = enable


def build_vit(shape: VitShape, size: int, drop_path: float = 0.0) -> VisionTransformer:
    """timm's ViT without a classifier, with sine and cosine position codes."""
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
    encoder = {
        name: value
        for name, value in weights.items()
        if not name.startswith(("decoder.", "classifier.", "head.", "pooler."))
    }
    vit.load_state_dict(checkpoint_filter_fn(encoder, vit))
