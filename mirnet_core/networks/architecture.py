"""The settings that decide a network's shape. They travel with its weights."""

from typing import Literal, Self

from pydantic import Field, model_validator

from mirnet_core.settings import Settings, Strict

MAE = "mae"


class VitShape(Strict):
    """The vision transformer that the autoencoder pretrains."""

    patch: int
    width: int
    depth: int
    heads: int


class BackboneSettings(Settings):
    """The network that turns a crop into features."""

    section = "backbone"

    name: str = Field(MAE, min_length=1, description="mae (the pretrain stage's encoder), or any timm model")
    weights: str = Field(
        "default", min_length=1, description="default, random, or a hub repository such as facebook/dinov2-small"
    )
    frozen: bool = Field(False, description="train no backbone weight, and compute its features once")
    branches: str | None = Field(None, description="a timm model, of which five more look at the tongue's zones")

    @model_validator(mode="after")
    def _mae_has_its_own_weights(self) -> Self:
        if self.name == MAE and self.weights != "default":
            raise ValueError("the mae backbone takes its weights from the pretrain section. Set weights to default.")
        return self


class BackboneSpec(Strict):
    """All that is needed to build a backbone again."""

    name: str
    size: int
    vit: VitShape | None = None
    branches: str | None = None
    max_grid: int | None = None  # cached features are pooled to this many patches a side


class HeadSettings(Settings):
    """The network that turns features into a score per label."""

    section = "head"

    kind: Literal["graph", "mlp", "regions"] = Field(
        "graph", description="graph (two GATv2 layers over the labels), mlp, or regions (an mlp that weighs five zones)"
    )
    softmax: bool = Field(False, description="each exclusive group shares a softmax, in place of `loss`")
    cosine: bool = Field(False, description="mlp and regions: score softmax groups by 30 × a cosine, as LDAM expects")
    colour_statistics: bool = Field(False, description="join the tongue's colour percentiles to the features")
    nodes: Literal["queries", "shared"] = Field(
        "queries", description="graph: a learned query per label pools the patches, or all share one image vector"
    )
    heads: int = Field(4, ge=1, le=64, description="graph: attention heads")
    width: int = Field(16, ge=1, le=1024, description="graph: channels per attention head")
    rare_boost: bool = Field(True, description="graph: strengthen messages from rare labels")
    confidence: bool = Field(True, description="graph: weight each edge by how often its labels meet")
    dropout: float = Field(0.1, ge=0, lt=1, description="on the graph's attention, or the mlp's hidden layer")


class HeadSpec(Strict):
    """All that is needed to build a head again. The graph itself is stored with the weights."""

    settings: HeadSettings
    labels: int
    features: int
    colour_statistics: int
    softmax_groups: tuple[tuple[int, ...], ...] = ()  # each one's columns
