"""All of params.yaml, and the checks that span its sections."""

from typing import Annotated, Self

from pydantic import Field, StringConstraints, model_validator

from mirnet_core.datasets.demo.settings import DemoSettings
from mirnet_core.datasets.settings import HoldoutSettings, IngestSettings, Source, SplitSettings
from mirnet_core.evaluation.decide_settings import DecideSettings
from mirnet_core.imaging.correct_settings import CorrectSettings
from mirnet_core.imaging.crop_settings import CropSettings
from mirnet_core.inference.bundle import BundleSettings
from mirnet_core.labels.graph import GraphSettings
from mirnet_core.networks.architecture import MAE, BackboneSettings, HeadSettings
from mirnet_core.report.settings import ReportSettings
from mirnet_core.segmentation.settings import MasksSettings, SegmenterSettings
from mirnet_core.settings import Strict
from mirnet_core.training.pretrain_settings import PretrainSettings
from mirnet_core.training.settings import AugmentSettings, LossName, ObjectiveSettings, TrainSettings
from mirnet_core.training.specialist_settings import SpecialistSettings

SOURCE_NAME = r"[A-Za-z][A-Za-z0-9_-]*"


class Params(Strict):
    loss: LossName = Field(description="asl, bce or focal")
    label_schema: str = Field(alias="schema", description="the labels and their rules")
    sources: dict[Annotated[str, StringConstraints(pattern=f"^{SOURCE_NAME}$")], Source] = Field(
        description="`mirnet add` writes these"
    )
    demo: DemoSettings
    ingest: IngestSettings
    holdout: HoldoutSettings
    split: SplitSettings
    segmenter: SegmenterSettings
    masks: MasksSettings
    correct: CorrectSettings
    crop: CropSettings
    graph: GraphSettings
    pretrain: PretrainSettings
    backbone: BackboneSettings
    head: HeadSettings
    objective: ObjectiveSettings
    augment: AugmentSettings
    train: TrainSettings
    specialists: SpecialistSettings
    decide: DecideSettings
    bundle: BundleSettings
    report: ReportSettings

    @model_validator(mode="after")
    def _check_sources(self) -> Self:
        roles = {source.role for source in self.sources.values()}
        if "train" not in roles:
            raise ValueError("no source has the role train. Add one with `mirnet add NAME PATH`.")
        if self.pretrain.enabled and self.pretrain.photos == "unlabelled" and "unlabelled" not in roles:
            raise ValueError(
                "pretrain.photos is unlabelled, but no source has that role. "
                "Add one with `mirnet add NAME PATH --role unlabelled`."
            )
        return self

    @model_validator(mode="after")
    def _check_pretraining(self) -> Self:
        patch, size = self.pretrain.patch, self.crop.size
        if self.pretrain.enabled and self.backbone.name != MAE:
            raise ValueError(
                f"pretrain.enabled is true, but backbone.name is {self.backbone.name}, which never reads the "
                "pretrained encoder. Set backbone.name to mae, or pretrain.enabled to false."
            )
        if self.backbone.name == MAE and (size % patch or size == patch):
            raise ValueError(f"crop.size ({size}) must be a multiple of pretrain.patch ({patch}), and larger.")
        return self

    @model_validator(mode="after")
    def _check_cached_features(self) -> Self:
        if self.backbone.frozen and self.augment.active:
            keys = ", ".join(f"augment.{key}" for key in self.augment.active)
            raise ValueError(f"backbone.frozen caches features, which cannot be augmented. Switch off {keys}.")
        cached = self.backbone.frozen or self.specialists.retrain == "head"
        if self.specialists.count and self.specialists.strong_augment and cached:
            raise ValueError(
                "these specialists learn from cached features, which cannot be augmented. "
                "Switch off specialists.strong_augment."
            )
        return self
