"""All of params.yaml: the checks that span its sections, and the settings that have no effect beside the others."""

from collections.abc import Iterable, Iterator
from typing import Annotated, Self

from pydantic import Field, StringConstraints, model_validator

from mirnet_core.datasets.demo.writing import DemoSettings
from mirnet_core.datasets.settings import HoldoutSettings, IngestSettings, Source, SplitSettings
from mirnet_core.evaluation.familiarity import FamiliaritySettings
from mirnet_core.evaluation.postprocess import DecideSettings
from mirnet_core.imaging.correction import CorrectSettings
from mirnet_core.imaging.crop import CropSettings
from mirnet_core.inference.bundle import BundleSettings
from mirnet_core.labels.graph import GraphSettings
from mirnet_core.labels.schema import Schema
from mirnet_core.networks.backbone_settings import MAE, BackboneSettings
from mirnet_core.networks.head_settings import HeadSettings
from mirnet_core.networks.mae_settings import PretrainSettings, VitShape
from mirnet_core.registry import VariantSettings
from mirnet_core.report.settings import ReportSettings
from mirnet_core.segmentation.settings import AutomaskSettings, MasksSettings, SegmenterSettings
from mirnet_core.settings import Settings, Strict
from mirnet_core.training.distributed_settings import DistributedSettings
from mirnet_core.training.settings import AugmentSettings, LossName, ObjectiveSettings, StrategySettings, TrainSettings
from mirnet_core.training.specialist_settings import SpecialistSettings, TtaSettings

SOURCE_NAME = r"[A-Za-z][A-Za-z0-9_-]*"


class Params(Strict):
    """Every section of params.yaml."""

    loss: LossName = Field(description="asl, bce or focal")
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
    familiarity: FamiliaritySettings = FamiliaritySettings()  # a study that has not been updated lacks it
    bundle: BundleSettings
    report: ReportSettings

    @property
    def imported_files(self) -> dict[str, str]:
        """By key, the bundles and weights that the user must have put in data/imported/."""
        names = {
            "segmenter.from_bundle": self.segmenter.from_bundle,
            "segmenter.yolo_weights": self.segmenter.yolo_weights,
            "strategies.teacher": self.strategies.teacher,
        }
        return {key: name for key, name in names.items() if name}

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
        if self.automask.enabled and (self.segmenter.from_bundle or self.segmenter.model == "none"):
            raise ValueError(
                "automask.enabled is true, but a segmenter that is borrowed or none learns nothing from drafted masks. "
                "Set automask.enabled to false, or segmenter.model to deeplab and segmenter.from_bundle to null."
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
        if self.objective.ldam and not (self.head.softmax and self.head.cosine and self.head.kind != "graph"):
            raise ValueError("objective.ldam needs head.softmax and head.cosine, with head.kind mlp or regions.")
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


def idle_settings(params: Params, schema: Schema) -> Iterator[str]:
    exclusive = [group.exclusive for group in schema.groups.values()]
    if params.head.softmax and not any(exclusive):
        yield "head.softmax has no effect, because the schema has no exclusive group."
    elif params.head.softmax and all(exclusive):
        yield "loss has no effect, because head.softmax is true and every group is exclusive."
    for section, keys, reason in _unread(params):
        changed = section.model_dump(exclude_defaults=True)
        if idle := [f"{section.section}.{key}" for key in keys if key in changed]:
            yield f"{', '.join(idle)} {'has' if len(idle) == 1 else 'have'} no effect, because {reason}."


def _unread(params: Params) -> Iterator[tuple[Settings, Iterable[str], str]]:
    """Each section's keys that nothing reads, with the reason."""
    segmenter, objective, augment, strategies = params.segmenter, params.objective, params.augment, params.strategies
    reason = "segmenter.from_bundle is set" if segmenter.from_bundle else f"segmenter.model is {segmenter.model}"
    yield segmenter, segmenter.without_effect(), reason
    if not params.automask.enabled:
        yield params.automask, _all_but(params.automask, "enabled", "waiting"), "automask.enabled is false"
        yield segmenter, ("second_round",), "automask.enabled is false"
    if not any(source.path.startswith("data/demo/") for source in params.sources.values()):
        drawn = [key for key in ("photos", "unlabelled") if getattr(params.demo, key)]
        yield params.demo, [*drawn, "size", "seed"], "no source reads the demo set"
    if not params.pretrain.enabled:
        shape = VitShape.model_fields if params.backbone.name == MAE else ()
        yield params.pretrain, _all_but(params.pretrain, "enabled", *shape), "pretrain.enabled is false"
    if params.backbone.frozen:
        yield params.train, ("layer_decay", "drop_path", "frozen_stages"), "backbone.frozen is true"
    chosen: list[tuple[VariantSettings, str]] = [(objective, params.loss), (params.head, params.head.kind)]
    for section, variant in [*chosen, (params.backbone, params.backbone.readout)]:
        yield section, section.keys_of_others(variant), f"the {section.variants.noun} is {variant}"
    if params.head.kind in ("mlp", "regions"):
        yield params.head, ("nodes", "heads", "width", "rare_boost", "confidence"), "head.kind is not graph"
        yield params.graph, _all_but(params.graph), "head.kind is not graph"
    if params.head.kind == "graph":
        yield params.head, ("cosine",), "head.kind is graph"
    if not params.head.softmax:
        yield params.head, ("cosine",), "head.softmax is false"
        yield objective, ("class_weights",), "head.softmax is false"
    if not objective.class_weights:
        yield objective, ("reweight_after",), "objective.class_weights is 0"
    if params.loss != "asl":
        yield objective, ("asl_rare_below", "asl_margin"), f"loss is {params.loss}"
    if params.loss != "focal":
        yield objective, ("focal_gamma",), f"loss is {params.loss}"
    if not objective.prior:
        yield objective, ("prior_form",), "objective.prior is 0"
    if not augment.randaugment and not (params.specialists.count and params.specialists.strong_augment):
        yield augment, ("magnitude", "geometric_only"), "augment.randaugment is 0"
    if not augment.mix:
        yield augment, ("cutmix", "mix_alpha", "mix_keeps"), "augment.mix is 0"
    if not params.train.lora_rank:
        yield params.train, ("lora_alpha",), "train.lora_rank is 0"
    if not strategies.teacher:
        yield strategies, ("teacher_weight", "temperature"), "strategies.teacher is not set"
    if not strategies.pseudo_labels:
        yield strategies, ("pseudo_confidence",), "strategies.pseudo_labels is false"
    if not strategies.curriculum_epochs:
        yield strategies, ("curriculum_groups",), "strategies.curriculum_epochs is 0"
    if params.distributed.total == 1:
        yield params.distributed, ("address", "port"), "there is one process"
    if params.specialists.by == "average":
        yield params.specialists, ("below_f1",), "specialists.by is average"
    if not params.specialists.count:
        yield params.specialists, _all_but(params.specialists, "count", "colour"), "specialists.count is 0"
    if params.split.folds == len(params.train.seeds) == 1:
        yield params.bundle, ("runs",), "there is one fold and one seed"


def _all_but(section: Settings, *keys: str) -> list[str]:
    return [key for key in type(section).model_fields if key not in keys]
