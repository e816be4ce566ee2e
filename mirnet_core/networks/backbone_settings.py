"""The registries of networks and of read-outs, and the backbone's settings, which travel with the weights."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, model_validator

from mirnet_core.networks.mae_settings import VitShape
from mirnet_core.networks.normalisation import Normalisation
from mirnet_core.registry import Registry, VariantSettings
from mirnet_core.settings import Strict

MAE = "mae"

# The networks that timm does not have.
NETWORKS = Registry(
    "network",
    {
        "yolo12n-cls": "mirnet_core.networks.comparators.yolo12:Yolo12",
        "if-rcnet": "mirnet_core.networks.comparators.if_rcnet:IfRcNet",
        "if-rcnet-supervised": "mirnet_core.networks.comparators.if_rcnet:SupervisedIfRcNet",
        "faster-rcnn": "mirnet_core.networks.comparators.faster_rcnn:FasterRcnn",
        "cbam-net": "mirnet_core.networks.comparators.cbam:CbamNet",
    },
)
READOUTS = Registry(
    "read-out",
    {
        "auto": "mirnet_core.networks.backbones:AutoReadout",
        "mean": "mirnet_core.networks.backbones:MeanReadout",
    },
)


class BackboneSettings(VariantSettings):
    """The network that turns a crop into features."""

    section = "backbone"
    variants = READOUTS

    name: str = Field(
        MAE, min_length=1, description="mae (the pretrain stage's encoder), any timm model, or a comparator"
    )
    weights: str = Field(
        "default", min_length=1, description="default, random, or a hub repository such as facebook/dinov2-small"
    )
    readout: Annotated[str, AfterValidator(READOUTS.check)] = Field(
        "auto", description="auto (a timm ViT's class token, else the mean of the patches), or mean"
    )
    frozen: bool = Field(False, description="train no backbone weight, and compute its features once")
    branches: str | None = Field(None, description="a timm model, of which five more look at the tongue's zones")
    colour_fusion: bool = Field(False, description="branches: fuse each zone's colour with its features by attention")

    @model_validator(mode="after")
    def _check_weights(self) -> Self:
        if self.name == MAE and self.weights != "default":
            raise ValueError("the mae backbone takes its weights from the pretrain section. Set weights to default.")
        if self.name in NETWORKS and self.weights not in ("default", "random"):
            raise ValueError(f"{self.name} takes no weights from a hub repository. Set weights to default or random.")
        return self


class BackboneView(Strict):
    """How much of a crop a network sees, and how much of the network is kept."""

    shrink_to: int | None = None  # it sees the crops at this side
    trim: int = 0  # and without this many pixels of their rim
    blocks: int | None = None  # of a timm ViT, only the first so many are kept


class BackboneSpec(BackboneView):
    """All that is needed to build a backbone again. The defaults are what bundles of format 1 were made with."""

    name: str
    size: int  # of the crops that it takes
    vit: VitShape | None = None
    branches: str | None = None
    colour_fusion: bool = False
    max_grid: int | None = None  # cached features are pooled to this many patches a side
    normalisation: Normalisation = Normalisation()
    branch_normalisation: Normalisation = Normalisation()
    readout: str = "auto"
    readout_settings: dict[str, Any] = {}
