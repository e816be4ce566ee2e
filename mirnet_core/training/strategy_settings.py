"""Settings of the training strategies that are off by default."""

from pydantic import Field

from mirnet_core.settings import Settings


class StrategySettings(Settings):
    """Further ways to train. None helped in the ablation study; try them on your own data."""

    section = "strategies"

    teacher: str | None = Field(None, description="distil from this bundle in data/imported/")
    teacher_weight: float = Field(0.15, gt=0, description="weight of the divergence from the teacher")
    temperature: float = Field(4.0, gt=0, description="softens the teacher's and the student's probabilities")
    pseudo_labels: bool = Field(False, description="train again, with the model's own labels on unlabelled photos")
    pseudo_confidence: float = Field(0.85, gt=0.5, lt=1, description="less certain pseudo-labels stay unknown")
    supcon_epochs: int = Field(0, ge=0, description="contrastive epochs before fine-tuning")
    curriculum_epochs: int = Field(0, ge=0, description="afterwards, epochs for the weak groups' own weights alone")
    curriculum_groups: int = Field(4, ge=1, description="how many groups count as weak there")
