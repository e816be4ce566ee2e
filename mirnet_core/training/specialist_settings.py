"""Settings of the specialists and of test-time augmentation, and what a specialist is assigned."""

from typing import Literal, Self

from pydantic import Field, model_validator

from mirnet_core.settings import Settings, Strict

STRONG_AUGMENT: dict[str, float] = {"randaugment": 2, "erasing": 0.25}
ASSIGNMENTS = "assignments.json"  # in a run's folder of trained specialists
OWN_BACKBONE_KEYS = ("size", "rim", "blocks", "frozen_stages", "backbone_rate")


class SpecialistSettings(Settings):
    """Extra models for what the base model does worst on validation."""

    section = "specialists"
    untracked = ("colour", "force")  # the decide stage applies them

    count: int = Field(2, ge=0, description="how many weak groups (or labels); 0 trains none")
    by: Literal["group", "groups", "label", "average"] = Field(
        "group",
        description="group: a model per weak group; groups or label: one for all weak ones; average: whole models",
    )
    below_f1: float = Field(1.0, gt=0, le=1, description="only what scores under this counts as weak")
    raw_f1: bool = Field(False, description="judge weakness from raw sigmoids cut at 0.5, as MIRNet does")
    retrain: Literal["head", "whole", "fresh"] = Field(
        "whole", description="the base model's head, the whole base model, or a whole model from the start"
    )
    backbone: str | None = Field(None, description="fresh: a timm model, from its pretrained weights, as their own")
    size: int | None = Field(None, ge=16, description="their own backbone sees the crops shrunk to this side")
    rim: float | None = Field(None, ge=0, description="and with only this much of crop.rim")
    blocks: int | None = Field(None, ge=1, description="if it is a ViT, it keeps only its first so many blocks")
    frozen_stages: int = Field(0, ge=0, description="its stem and this many stages (or blocks) stay as they are")
    backbone_rate: float = Field(1.0, gt=0, le=1, description="the rest of it learns at this share of the rate")
    epochs: int = Field(8, ge=1, description="passes over the training crops")
    learning_rate: float = Field(0.001, gt=0, description="AdamW's peak rate")
    strong_augment: bool = Field(False, description="add RandAugment (2 operations) and random erasing (0.25)")
    colour: bool = Field(False, description="add a regression on colour statistics, where it helps on validation")
    force: bool = Field(False, description="use a specialist even where validation does not improve, as the papers do")

    @model_validator(mode="after")
    def _check_backbone(self) -> Self:
        if self.backbone and self.retrain != "fresh":
            raise ValueError("with their own backbone, they cannot start from the base model. Set retrain to fresh.")
        return self


class TtaSettings(Settings):
    """Test-time augmentation: each prediction is the mean over several views of the crop."""

    section = "tta"

    views: Literal[1, 2, 3, 5] = Field(1, description="1; 2 adds the mirror image; 3 and 5 are the ablation study's")


class Assignment(Strict):
    """The columns of the labels that a specialist learns, and of those that it answers for."""

    name: str
    learns: tuple[int, ...]
    answers: tuple[int, ...]
