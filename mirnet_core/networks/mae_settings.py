"""Settings of the masked autoencoder, and the shape of its transformers."""

from typing import Literal, Self

from pydantic import Field, model_validator

from mirnet_core.networks.normalisation import Normalisation
from mirnet_core.settings import Settings, Strict


class VitShape(Strict):
    """The size of a vision transformer."""

    patch: int
    width: int
    depth: int
    heads: int


class EncoderSpec(VitShape):
    """The content of the pretrain stage's encoder.json."""

    timm_name: str | None = None  # a timm ViT has its own shape, which takes the place of the one above
    blocks: int | None = None  # of that ViT, only the first so many are kept
    size: int | None = None  # crops are shrunk to this side
    normalisation: Normalisation = Normalisation()

    @property
    def shape(self) -> VitShape:
        return VitShape(**self.model_dump(include={*VitShape.model_fields}))


class PretrainSettings(Settings):
    """Masked-autoencoder pretraining on the crops, for `backbone.name: mae`."""

    section = "pretrain"
    untracked = ("checkpoint_every",)

    enabled: bool = Field(True, description="false: the mae backbone starts from `weights` as they are")
    from_bundle: str | None = Field(
        None, description="instead, fine-tune from this bundle in data/imported/; `mirnet use --from` sets it"
    )
    photos: Literal["all", "unlabelled"] = Field(
        "all", description="all but the test photos, or the unlabelled sources alone"
    )
    weights: str = Field(
        "random", min_length=1, description="random, facebook/vit-mae-base, or any timm ViT, which brings its own shape"
    )
    blocks: int | None = Field(None, ge=1, description="keep only the first so many blocks of a timm ViT")
    size: int | None = Field(None, ge=16, description="the encoder sees the crops shrunk to this side")
    patch: int = Field(8, ge=2, description="patch side in pixels; it must divide the crops' side")
    width: int = Field(96, ge=4, multiple_of=4, description="encoder width")
    depth: int = Field(3, ge=1, description="encoder blocks")
    heads: int = Field(3, ge=1, description="encoder attention heads")
    decoder_width: int = Field(64, ge=4, multiple_of=4, description="decoder width")
    decoder_depth: int = Field(1, ge=1, description="decoder blocks")
    decoder_heads: int = Field(2, ge=1, description="decoder attention heads")
    mask_ratio: float = Field(0.75, gt=0, lt=1, description="share of the patches that is hidden")
    least_area: float = Field(1.0, gt=0, le=1, description="random resized crops keep at least this share of the area")
    normalise_patches: bool = Field(False, description="predict each patch's normalised pixels, which discards colour")
    epochs: int = Field(30, ge=1, description="passes over the crops")
    batch_size: int = Field(32, ge=1, description="crops per step")
    accumulate: int = Field(1, ge=1, description="pass a batch through in this many parts, to save memory")
    learning_rate: float = Field(0.002, gt=0, description="AdamW's peak rate")
    encoder_rate: float = Field(1.0, gt=0, le=1, description="the encoder learns at this share of that rate")
    warmup: float = Field(0.08, ge=0, lt=1, description="share of the steps in which the rate rises")
    weight_decay: float = Field(0.05, ge=0, description="AdamW's weight decay")
    checkpoint_every: int = Field(1, ge=1, description="epochs between checkpoints; raise it where epochs take seconds")
    seed: int = Field(0, ge=0, description="for the weights, the order and the hidden patches")

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.enabled and self.from_bundle:
            raise ValueError(
                "from_bundle takes the place of pretraining. Set enabled to false, or from_bundle to null."
            )
        for prefix, shape in (("", self.encoder), ("decoder_", self.decoder)):
            if shape.width % shape.heads:
                raise ValueError(f"{prefix}heads ({shape.heads}) must divide {prefix}width ({shape.width}).")
        return self

    @property
    def timm_name(self) -> str | None:
        """A hub repository has its owner's name before a slash, and a timm model has none."""
        return None if self.weights == "random" or "/" in self.weights else self.weights

    @property
    def encoder(self) -> EncoderSpec:
        shape = self.model_dump(include={*VitShape.model_fields})
        return EncoderSpec(
            **shape, timm_name=self.timm_name, blocks=self.blocks if self.timm_name else None, size=self.size
        )

    @property
    def decoder(self) -> VitShape:
        return VitShape(patch=self.patch, width=self.decoder_width, depth=self.decoder_depth, heads=self.decoder_heads)
