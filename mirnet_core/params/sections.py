"""All of params.yaml: its sections, and the checks that span them."""

from typing import Annotated, Self

from pydantic import Field, StringConstraints, field_validator, model_validator

from mirnet_core.datasets.demo.writing import DemoSettings
from mirnet_core.datasets.settings import HoldoutSettings, IngestSettings, Source, SplitSettings
from mirnet_core.evaluation.familiarity import FamiliaritySettings
from mirnet_core.evaluation.postprocess import DecideSettings
from mirnet_core.evaluation.robustness import RobustnessSettings
from mirnet_core.imaging.correction import CorrectSettings
from mirnet_core.imaging.crop import CropSettings
from mirnet_core.inference.bundle import BundleSettings
from mirnet_core.labels.graph import GraphSettings
from mirnet_core.networks.backbone_settings import MAE, NETWORKS, BackboneSettings
from mirnet_core.networks.head_settings import HeadSettings, keys_unread_by
from mirnet_core.networks.mae_settings import PretrainSettings
from mirnet_core.report.settings import ReportSettings
from mirnet_core.segmentation.settings import AutomaskSettings, MasksSettings, SegmenterSettings
from mirnet_core.settings import Strict
from mirnet_core.training.distributed_settings import DistributedSettings
from mirnet_core.training.settings import AugmentSettings, LossName, ObjectiveSettings, StrategySettings, TrainSettings
from mirnet_core.training.specialist_settings import SpecialistSettings, TtaSettings

SOURCE_NAME = r"[A-Za-z][A-Za-z0-9_-]*"


class Params(Strict):
    """Every section of params.yaml."""

    loss: LossName = Field(description="asl, bce, plain-bce or focal")
    label_schema: str = Field(alias="schema", description="the labels and their rules")
    sources: dict[Annotated[str, StringConstraints(pattern=f"^{SOURCE_NAME}$")], Source] = Field(
        description="`mirnet add` writes these"
    )
    demo: DemoSettings
    ingest: IngestSettings
    holdout: HoldoutSettings
    split: SplitSettings
    automask: AutomaskSettings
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
    strategies: StrategySettings
    distributed: DistributedSettings
    specialists: SpecialistSettings
    tta: TtaSettings
    decide: DecideSettings
    familiarity: FamiliaritySettings
    bundle: BundleSettings
    robustness: RobustnessSettings
    report: ReportSettings

    @property
    def imported_files(self) -> dict[str, str]:
        """By key, the bundles and weights that the user must have put in data/imported/."""
        names = {
            "segmenter.from_bundle": self.segmenter.from_bundle,
            "segmenter.yolo_weights": self.segmenter.yolo_weights,
            "pretrain.from_bundle": self.pretrain.from_bundle,
            "strategies.teacher": self.strategies.teacher,
        }
        return {key: name for key, name in names.items() if name}

    @field_validator("sources", mode="before")
    @classmethod
    def _empty_if_blank(cls, sources: object) -> object:
        return {} if sources is None else sources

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
    def _check_drafting(self) -> Self:
        if self.segmenter.target is None and (self.segmenter.from_bundle or self.segmenter.model != "none"):
            raise ValueError(
                "segmenter.target is null, so a segmenter has nothing to outline. "
                "Run `mirnet use --whole-photos`, or name a target with `mirnet use --prompt TEXT`."
            )
        if self.automask.enabled and (self.segmenter.from_bundle or self.segmenter.model == "none"):
            raise ValueError(
                "automask.enabled is true, but a segmenter that is borrowed or none learns nothing from drafted masks. "
                "Set automask.enabled to false, or segmenter.model to deeplab and segmenter.from_bundle to null."
            )
        return self

    @model_validator(mode="after")
    def _check_pretraining(self) -> Self:
        patch, size = self.pretrain.patch, self.pretrain.size or self.crop.size
        for section in (self.pretrain, self.specialists):
            if (section.size or 0) > self.crop.size:
                raise ValueError(f"{section.section}.size is over crop.size ({self.crop.size}). Raise crop.size.")
        if (self.specialists.rim or 0) > self.crop.rim:
            raise ValueError(f"specialists.rim is over crop.rim ({self.crop.rim}). Raise crop.rim.")
        if self.pretrain.enabled and self.backbone.name != MAE:
            raise ValueError(
                f"pretrain.enabled is true, but backbone.name is {self.backbone.name}, which never reads the "
                "pretrained encoder. Set backbone.name to mae, or pretrain.enabled to false."
            )
        if self.backbone.name == MAE and not self.pretrain.timm_name and (size % patch or size == patch):
            key = "pretrain.size" if self.pretrain.size else "crop.size"
            raise ValueError(f"{key} ({size}) must be a multiple of pretrain.patch ({patch}), and larger.")
        return self

    @model_validator(mode="after")
    def _check_cached_features(self) -> Self:
        # Blur is only reported as idle, or a frozen recipe that extends `cpu` and does not know the key would fail.
        keys = ", ".join(f"augment.{key}" for key in self.augment.active if key != "blur")
        if self.backbone.frozen and keys:
            raise ValueError(f"backbone.frozen caches features, which cannot be augmented. Switch off {keys}.")
        needs_pixels = {
            "tta.views": self.tta.views > 1,
            "train.lora_rank": self.train.lora_rank,
            "strategies.supcon_epochs": self.strategies.supcon_epochs,
        }
        if self.backbone.frozen and (key := next((key for key, on in needs_pixels.items() if on), None)):
            raise ValueError(f"backbone.frozen caches features, but {key} needs the backbone itself. Change one.")
        cached = self.backbone.frozen or self.specialists.retrain == "head"
        if self.specialists.count and self.specialists.strong_augment and cached:
            raise ValueError(
                "these specialists learn from cached features, which cannot be augmented. "
                "Switch off specialists.strong_augment."
            )
        return self

    @model_validator(mode="after")
    def _check_training(self) -> Self:
        cosine = self.head.cosine and "cosine" not in keys_unread_by(self.head.kind)
        if self.objective.ldam and not (self.head.softmax and cosine):
            raise ValueError("objective.ldam needs head.softmax and head.cosine, with head.kind mlp or regions.")
        for key in ("frozen_stages", "drop_path") if self.backbone.name in NETWORKS else ():
            if getattr(self.train, key):
                raise ValueError(f"train.{key} needs a timm model or mae, not {self.backbone.name}. Set it to 0.")
        if self.train.lora_rank and self.backbone.branches:
            raise ValueError("train.lora_rank would leave backbone.branches to train whole. Switch off one.")
        for settings in (self.train, self.pretrain) if self.pretrain.enabled else (self.train,):
            if settings.batch_size < 2 * settings.accumulate * self.distributed.total:
                section = settings.section
                raise ValueError(
                    f"{section}.batch_size ({settings.batch_size}) must give two crops to each part and process. "
                    f"Raise it, or lower {section}.accumulate or distributed.processes."
                )
        return self
