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
        "linear": "mirnet_core.networks.heads:LinearHead",
        "queries": "mirnet_core.networks.comparators.queries:QueryHead",
        "ml-decoder": "mirnet_core.networks.heads:MlDecoderHead",
        "c-gmvae": "mirnet_core.networks.comparators.c_gmvae:CGmvaeHead",
        "lgan": "mirnet_core.networks.comparators.lgan:LganHead",
    },
)
_OF_MLP = ("cosine", "hidden", "colour_task", "dropout")
# The keys that only some heads read. A head that is not listed here may read any.
KEYS_READ = {
    "graph": ("nodes", "heads", "width", "rare_boost", "confidence", "dropout"),
    "mlp": _OF_MLP,
    "regions": _OF_MLP,
    "queries": ("heads", "width"),
    "ml-decoder": ("heads", "width"),
    "linear": (),
    "c-gmvae": (),
    "lgan": (),
}


def keys_unread_by(kind: str) -> list[str]:
    optional = dict.fromkeys(key for keys in KEYS_READ.values() for key in keys)
    return [key for key in optional if key not in KEYS_READ.get(kind, optional)]


def reads_graph(kind: str) -> bool:
    return kind == "graph" or kind not in KEYS_READ


class HeadSettings(VariantSettings):
    """The network that turns features into a score per label."""

    section = "head"
    variants = HEADS

    kind: Annotated[str, AfterValidator(HEADS.check)] = Field(
        "graph", description="graph (GATv2 over the labels), mlp, regions, linear, queries, ml-decoder, c-gmvae or lgan"
    )
    softmax: bool = Field(False, description="each exclusive group shares a softmax, in place of `loss`")
    cosine: bool = Field(False, description="mlp and regions: score softmax groups by 30 × a cosine, as LDAM expects")
    colour_statistics: bool = Field(False, description="join the tongue's colour percentiles to the features")
    nodes: Literal["queries", "shared"] = Field(
        "queries", description="graph: a learned query per label pools the patches, or all share one image vector"
    )
    heads: int = Field(4, ge=1, le=64, description="graph: attention heads")
    width: int = Field(
        16, ge=1, le=1024, description="graph: channels per attention head; queries and ml-decoder are as wide"
    )
    rare_boost: bool = Field(True, description="graph: strengthen messages from rare labels")
    confidence: bool = Field(True, description="graph: weight each edge by how often its labels meet")
    dropout: float = Field(0.1, ge=0, lt=1, description="on the graph's attention, or the mlp's hidden layer")
    hidden: int = Field(512, ge=1, le=16384, description="mlp and regions: width of the hidden layer")
    colour_task: float = Field(0.0, ge=0, description="mlp and regions: weight of also predicting the tongue's colour")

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
    batch_norm: bool = False  # query nodes standardise what they pool. Those of bundles before format 3 do not
