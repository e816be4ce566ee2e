"""The settings that have no effect beside the others."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from mirnet_core.labels.schema import Schema
from mirnet_core.networks.backbone_settings import MAE
from mirnet_core.networks.head_settings import keys_unread_by, reads_graph
from mirnet_core.networks.mae_settings import VitShape
from mirnet_core.params.nesting import flattened
from mirnet_core.params.sections import Params
from mirnet_core.registry import VariantSettings
from mirnet_core.segmentation.settings import TONGUE
from mirnet_core.settings import Settings
from mirnet_core.training.settings import ASL_KEYS, MIXING_KEYS, RANDAUGMENT_KEYS
from mirnet_core.training.specialist_settings import OWN_BACKBONE_KEYS, STRONG_AUGMENT

# Keys that are idle whenever the key that they serve is.
_READ_THROUGH = {
    "loss": (*(f"objective.{key}" for key in ASL_KEYS), "objective.focal_gamma"),
    "head.softmax": ("head.cosine", "objective.ldam", "objective.class_weights", "objective.reweight_after"),
}
_UNSCORED = ("masks.review", "bundle.runs", "robustness.photos", "report.photos")


def idle_settings(params: Params, schema: Schema) -> Iterator[str]:
    """A sentence for each reason why some settings have no effect."""
    return (no_effect(keys, reason) for keys, reason in _idle(params, schema))


def idle_keys(params: Params, schema: Schema) -> dict[str, str]:
    """The reason why each idle key has no effect."""
    reasons, changed = {}, dict(flattened(params.model_dump(exclude_defaults=True)))
    for keys, reason in _idle(params, schema):
        for key in keys:
            reasons[key] = reason
            reasons |= {part: reason for part in _READ_THROUGH.get(key, ()) if part in changed}
    return reasons


def effective_settings(params: Params, schema: Schema) -> dict[str, Any]:
    """By dotted key, the settings that shape the model or its scores, whether or not they are the defaults."""
    idle = {f"{section.section}.{key}" for section, keys, _ in _unread(params) for key in keys}
    idle |= {*idle_keys(params, schema), *(() if schema.enforced else ("objective.rules", "decide.rules"))}
    idle |= {"label_schema", "sources", "demo", "masks", "report", "address", "port", "checkpoint_every", "waiting"}
    values = flattened(params.model_dump(mode="json"))
    return {key: value for key, value in values if not idle & {key, *key.split(".")}}


def why_equal(variant: Params, base: Params, schema: Schema) -> str:
    """Why none of the variant's differences from the base has an effect, or nothing if one has.

    Idle differences are undone one by one, since undoing one can leave another idle.
    """
    theirs, by_reason = dict(flattened(base.model_dump())), defaultdict(list)
    changed = [key for key, value in flattened(variant.model_dump()) if value != theirs.get(key)]
    while changed:
        idle = idle_keys(variant, schema) | dict.fromkeys(_UNSCORED, "an ablation compares only out-of-fold scores")
        for key in changed:
            undone = _with_value(variant, key, theirs.get(key))
            # A key at its default is never called idle, so look at both of its values.
            if reason := idle.get(key) or idle_keys(undone, schema).get(key):
                break
        else:
            return ""
        variant = undone
        changed.remove(key)
        by_reason[reason].append(key)
    return " ".join(no_effect(keys, reason) for reason, keys in by_reason.items())


def no_effect(keys: list[str], reason: str) -> str:
    return f"{', '.join(keys)} {'has' if len(keys) == 1 else 'have'} no effect, because {reason}."


def _idle(params: Params, schema: Schema) -> Iterator[tuple[list[str], str]]:
    exclusive = [group.exclusive for group in schema.groups.values()]
    if params.head.softmax and not any(exclusive):
        yield ["head.softmax"], "the schema has no exclusive group"
    elif params.head.softmax and all(exclusive):
        yield ["loss"], "head.softmax is true and every group is exclusive"
    if not params.graph.edits and not (schema.exclusions or schema.rules.related):
        yield ["graph.edits"], "the schema neither relates nor excludes any labels"
    changed_terms = params.objective.model_dump(exclude_defaults=True)
    if "rules" in changed_terms and not schema.enforced:
        yield ["objective.rules"], "the schema has no rule"
    if "related" in changed_terms and not schema.rules.related:
        yield ["objective.related"], "the schema relates no labels"
    for section, keys, reason in _unread(params):
        changed = section.model_dump(exclude_defaults=True)
        if section is params.automask and params.segmenter.target != TONGUE:  # these wait for a source without masks
            changed = section.model_dump(exclude_defaults=True, exclude={"prompts", "lookalikes", "shadow"})
        if idle := [f"{section.section}.{key}" for key in keys if key in changed]:
            yield idle, reason


def _unread(params: Params) -> Iterator[tuple[Settings, Iterable[str], str]]:
    """Each section's keys that nothing reads, with the reason."""
    segmenter, objective, augment, strategies = params.segmenter, params.objective, params.augment, params.strategies
    reason = "segmenter.from_bundle is set" if segmenter.from_bundle else f"segmenter.model is {segmenter.model}"
    yield segmenter, segmenter.without_effect(), reason
    if not params.automask.enabled:
        yield params.automask, _all_but(params.automask, "enabled", "waiting"), "automask.enabled is false"
    if not any(source.path.startswith("data/demo/") for source in params.sources.values()):
        drawn = [key for key in ("photos", "unlabelled") if getattr(params.demo, key)]
        yield params.demo, [*drawn, "size", "seed"], "no source reads the demo set"
    if not params.pretrain.enabled:
        shape = (*VitShape.model_fields, "weights", "size", "blocks") if params.backbone.name == MAE else ()
        if params.backbone.name == MAE and "/" in params.pretrain.weights:  # its decoder must fit as it is loaded
            shape += ("decoder_width", "decoder_depth", "decoder_heads")
        yield params.pretrain, _all_but(params.pretrain, "enabled", "from_bundle", *shape), "pretrain.enabled is false"
    if params.pretrain.timm_name:
        yield params.pretrain, VitShape.model_fields, "pretrain.weights names a timm model, which has its own shape"
    else:
        yield params.pretrain, ("blocks",), "pretrain.weights names no timm model"
    if params.pretrain.from_bundle:
        yield params.pretrain, ("weights", "size", "blocks"), "pretrain.from_bundle is set"
        yield params.backbone, ("weights",), "pretrain.from_bundle is set"
    if params.backbone.frozen:
        yield params.train, ("backbone_rate", "layer_decay", "drop_path", "frozen_stages"), "backbone.frozen is true"
        yield augment, ("blur",), "backbone.frozen is true"
        yield params.specialists, ("backbone", *OWN_BACKBONE_KEYS), "backbone.frozen is true"
    chosen: list[tuple[VariantSettings, str]] = [(objective, params.loss), (params.head, params.head.kind)]
    for section, variant in [*chosen, (params.backbone, params.backbone.readout)]:
        yield section, section.keys_of_others(variant), f"the {section.variants.noun} is {variant}"
    yield params.head, keys_unread_by(params.head.kind), f"head.kind is {params.head.kind}"
    if not reads_graph(params.head.kind):
        yield params.graph, _all_but(params.graph), "head.kind is not graph"
    if not params.backbone.branches:
        yield params.backbone, ("colour_fusion",), "backbone.branches is not set"
    if not params.head.softmax:
        yield params.head, ("cosine",), "head.softmax is false"
        yield objective, ("class_weights",), "head.softmax is false"
    if not objective.class_weights:
        yield objective, ("reweight_after",), "objective.class_weights is 0"
    if params.loss != "asl":
        yield objective, ASL_KEYS, f"loss is {params.loss}"
    if params.loss != "focal":
        yield objective, ("focal_gamma",), f"loss is {params.loss}"
    if not objective.prior:
        yield objective, ("prior_form",), "objective.prior is 0"
    if not augment.randaugment and not (params.specialists.count and params.specialists.strong_augment):
        yield augment, RANDAUGMENT_KEYS, "augment.randaugment is 0"
    if not augment.mix:
        yield augment, MIXING_KEYS, "augment.mix is 0"
    if not params.train.lora_rank:
        yield params.train, ("lora_alpha",), "train.lora_rank is 0"
    if not strategies.teacher:
        yield strategies, ("teacher_weight", "temperature"), "strategies.teacher is not set"
    if not strategies.pseudo_labels:
        yield strategies, ("pseudo_confidence",), "strategies.pseudo_labels is false"
    if not strategies.curriculum_epochs:
        yield strategies, ("curriculum_groups",), "strategies.curriculum_epochs is 0"
    shared_nodes = params.head.kind == "graph" and params.head.nodes == "shared"
    if params.decide.calibrate and (shared_nodes or params.head.kind in ("ml-decoder", "c-gmvae")):
        yield strategies, ("curriculum_epochs",), "a label owns only a bias in this head, which calibration sets"
    if all(getattr(augment, key) >= least for key, least in STRONG_AUGMENT.items()):
        yield params.specialists, ("strong_augment",), "augment is as strong already"
    if params.distributed.total == 1:
        yield params.distributed, ("address", "port"), "there is one process"
    if not params.specialists.backbone:
        yield params.specialists, OWN_BACKBONE_KEYS, "specialists.backbone is not set"
    if params.specialists.by == "average":
        yield params.specialists, ("below_f1", "raw_f1"), "specialists.by is average"
    if not params.specialists.count:
        yield params.specialists, _all_but(params.specialists, "count", "colour"), "specialists.count is 0"
    if params.split.folds == len(params.train.seeds) == 1:
        yield params.bundle, ("runs",), "there is one fold and one seed"


def _all_but(section: Settings, *keys: str) -> list[str]:
    return [key for key in type(section).model_fields if key not in keys]


def _with_value(settings: Any, key: str, value: Any) -> Any:
    """A copy with the dotted `key` changed. It is not validated, since it may lie between two valid ones."""
    name, _, rest = key.partition(".")
    return settings.model_copy(update={name: _with_value(getattr(settings, name), rest, value) if rest else value})
