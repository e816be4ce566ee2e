"""Settings of the specialists."""

from typing import Literal

from pydantic import Field

from mirnet_core.settings import Settings


class SpecialistSettings(Settings):
    """Extra models for what the base model does worst on validation."""

    section = "specialists"

    count: int = Field(2, ge=0, description="how many weak groups (or labels); 0 trains none")
    by: Literal["group", "label"] = Field(
        "group", description="a model for each weak group, or MIRNet's one model for the weak labels"
    )
    below_f1: float = Field(1.0, gt=0, le=1, description="only what scores under this counts as weak")
    retrain: Literal["head", "whole", "fresh"] = Field(
        "whole", description="the base model's head, the whole base model, or a whole model from the start"
    )
    epochs: int = Field(8, ge=1, description="passes over the training crops")
    learning_rate: float = Field(0.001, gt=0, description="AdamW's peak rate")
    strong_augment: bool = Field(False, description="add RandAugment (2 operations) and random erasing (0.25)")
    force: bool = Field(False, description="use a specialist even where validation does not improve, as the papers do")
