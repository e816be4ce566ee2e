"""The registry of heads, and their settings, which travel with the weights."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field

from mirnet_core.registry import Registry, VariantSettings
from mirnet_core.settings import Strict

HEADS = Registry(
    "head",
    {
        "graph": "mirnet_core.networks.mirnet:GraphHead",
        "mlp": "mirnet_core.networks.heads:MlpHead",
        "regions": "mirnet_core.networks.heads:RegionHead",
    },
)


class HeadSettings(VariantSettings):
    """The network that turns features into a score per label."""

    section = "head"
    variants = HEADS

    kind: Annotated[str, AfterValidator(HEADS.check)] = Field(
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

    def for_storage(self) -> Self:
        """With every key of the chosen head and none of another's, so that the model opens wherever its head exists."""
        common = {key: value for key, value in self if key not in (self.model_extra or {})}
        return type(self)(**common | self.own_values(self.kind))


class HeadSpec(Strict):
    """All that is needed to build a head again. The label graph is stored with the weights."""

    settings: HeadSettings
    labels: int
    features: int  # the width of the backbone's tokens
    colour_statistics: int
    softmax_groups: tuple[tuple[int, ...], ...] = ()  # each one's columns
