"""The `automask`, `segmenter` and `masks` sections of params.yaml, and a trained segmenter's card."""

import re
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, field_validator

from mirnet_core.errors import MirnetError
from mirnet_core.files import read_json, write_json
from mirnet_core.networks.normalisation import Normalisation
from mirnet_core.settings import Settings, Versioned

TONGUE = "tongue"

_TRAINING = {"model", "size", "photos", "steps", "batch_size", "learning_rate", "seed", "min_certainty"}
_USED_BY = {
    "deeplab": _TRAINING | {"encoder", "pretrained", "channels"},
    "yolo": _TRAINING | {"yolo_weights"},
    "none": {"model"},
}


Phrase = Annotated[str, Field(pattern=r"\S")]


def target_named(prompt: str) -> str:
    """The noun by which reports call what a prompt finds: "a photo of a skin lesion" gives "skin lesion"."""
    noun = re.sub(r"(?i)^(an? (photo|picture|image) of )?((an?|the) )?", "", " ".join(prompt.split()))
    return TONGUE if noun.casefold() == TONGUE else noun


class AutomaskSettings(Settings):
    """Model-made masks for photos that have none. They train the segmenter."""

    section: ClassVar[str] = "automask"

    enabled: bool = Field(False, description="draft masks with the two models below, which are downloaded")
    waiting: bool = Field(False, description="masks are missing: `mirnet use` enables this if its recipe downloads")
    photos: int = Field(90, ge=1, le=10_000, description="draft at most this many, at about 2 CPU seconds each")
    prompts: tuple[Phrase, ...] = Field(
        ("a tongue", "a photo of a tongue", "a human tongue sticking out"), min_length=1, description="what to find"
    )
    lookalikes: tuple[Phrase, ...] = Field(("lips", "a smile"), description="refuse a find that fits these better")
    detector: Phrase = Field("google/owlvit-base-patch32", description="OWL-ViT, or its folder in data/imported/")
    sam: Phrase = Field("facebook/sam2.1-hiera-tiny", description="SAM 2, or its folder in data/imported/")
    min_agreement: float = Field(0.97, ge=0, le=1, description="keep a draft if SAM's answers agree to this Dice")
    shadow: float = Field(0.4, ge=0, lt=1, description="trim edges darker than this share of the median; 0 trims none")
    seed: int = Field(0, ge=0, lt=2**32, description="of the choice of photos")


class SegmenterSettings(Settings):
    """The network that finds the tongue, trained on the photos that have masks."""

    section: ClassVar[str] = "segmenter"
    untracked = ("min_certainty",)  # the masks stage applies it

    model: Literal["deeplab", "yolo", "none"] = Field(
        "deeplab", description="deeplab, yolo, or none for whole photos and those that are already cut out"
    )
    target: Phrase | None = Field(TONGUE, description="what is outlined; null for whole photos. `mirnet use` sets it")
    from_bundle: str | None = Field(None, description="train nothing, and use that of a bundle in data/imported/")
    encoder: str = Field("resnet10t", min_length=1, description="deeplab's encoder, a timm name")
    pretrained: bool = Field(False, description="download the encoder's weights")
    channels: int = Field(32, ge=8, le=512, description="width of deeplab's decoder")
    yolo_weights: str | None = Field(None, description="start yolo from this .pt file in data/imported/")
    size: int = Field(64, ge=64, le=640, multiple_of=32, description="side of the network's input, a multiple of 32")
    photos: int = Field(2000, ge=1, le=100_000, description="train on at most this many, manual masks first")
    steps: int = Field(240, ge=1, le=1_000_000, description="training steps")
    batch_size: int = Field(12, ge=2, le=1024, description="scenes per step")
    learning_rate: float = Field(0.005, gt=0, le=1, description="peak rate of AdamW")
    seed: int = Field(0, ge=0, lt=2**32, description="of the weights and the scenes")
    min_certainty: float = Field(0.5, ge=0, le=1, description="below this a photo has no tongue; 0 refuses none")

    def without_effect(self) -> list[str]:
        """The keys that were changed from their defaults although this kind of segmenter never reads them."""
        used = {"from_bundle"} if self.from_bundle else _USED_BY[self.model]
        return [key for key in self.model_dump(exclude_defaults=True) if key not in {"target", *used}]


class MasksSettings(Settings):
    """The mask of every photo that is fitted on."""

    section: ClassVar[str] = "masks"

    review: int = Field(24, ge=0, le=500, description="how many of the least certain to export for correction")


CARD = "segmenter.json"
WEIGHTS = "weights.safetensors"
EXPORTED = "segmenter.onnx"  # in place of the weights, after `mirnet export`


class SegmenterCard(Versioned):
    """The settings that a segmenter was made with, from which its network is rebuilt."""

    # Format 1 has no normalisation, and used ImageNet's. Before format 3, the network knows no turns.
    format: int = Field(3, ge=1, strict=True)
    settings: SegmenterSettings
    normalisation: Normalisation = Normalisation()
    thorough: bool = False  # of the search; older segmenters keep the one that they were measured with

    @field_validator("settings", mode="before")
    @classmethod
    def _drop_second_round(cls, settings: Any) -> Any:
        """Formats 1 and 2 have this setting of their training."""
        if isinstance(settings, dict):
            return {key: value for key, value in settings.items() if key != "second_round"}
        return settings

    @property
    def knows_turns(self) -> bool:
        return self.format >= 3

    def save(self, folder: Path) -> None:
        write_json(folder / CARD, self.model_dump())

    @classmethod
    def load(cls, folder: Path) -> Self:
        if not (folder / CARD).is_file():
            raise MirnetError(f"{folder}: there is no segmenter here ({CARD} is missing). Copy the whole bundle.")
        return cls.parse(read_json(folder / CARD), folder / CARD)
