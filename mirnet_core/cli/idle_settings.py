"""Settings that were changed from their defaults, yet have no effect beside the others."""

from collections.abc import Iterable, Iterator

from mirnet_core.cli.params import Params
from mirnet_core.labels.schema import Schema
from mirnet_core.networks.architecture import MAE, VitShape
from mirnet_core.settings import Settings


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
    if not any(source.path.startswith("data/demo/") for source in params.sources.values()):
        drawn = [key for key in ("photos", "unlabelled") if getattr(params.demo, key)]
        yield params.demo, [*drawn, "size", "seed"], "no source reads the demo set"
    if not params.pretrain.enabled:
        shape = VitShape.model_fields if params.backbone.name == MAE else ()
        yield params.pretrain, _all_but(params.pretrain, "enabled", *shape), "pretrain.enabled is false"
    if params.backbone.frozen:
        yield params.train, ("layer_decay", "drop_path", "frozen_stages"), "backbone.frozen is true"
    if params.head.kind != "graph":
        yield params.head, ("nodes", "heads", "width", "rare_boost", "confidence"), "head.kind is not graph"
        yield params.graph, _all_but(params.graph), "head.kind is not graph"
    elif params.head.cosine:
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
