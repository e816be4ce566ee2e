"""Fitting the plan `parts` to a study, whose recipe may have some parts off."""

from pathlib import Path

from mirnet_core.experiments.plan import Changes, Plan
from mirnet_core.labels.schema import Schema
from mirnet_core.params.nesting import merged, nested
from mirnet_core.params.sections import Params

RESNET, POSTPROCESSED = "plain ResNet-18", "ResNet-18 with post-processing"


def fit_to_study(plan: Plan, current: Changes, root: Path) -> tuple[Plan, list[str]]:
    """The plan without the parts that the study has off, and a sentence for each of those."""
    params = Params.parse(current, "params.yaml")
    schema = Schema.load(root / params.label_schema)
    variants = {name: nested(changes) for name, changes in plan.variants.items()}
    off = _parts_off(params, schema)

    if params.head.nodes == "shared":
        variants["without the graph"] = {"head": {"kind": "mlp"}}
    # A study with few photos trains for more epochs, and six would leave the ResNet with a few dozen steps.
    epochs = max(variants[RESNET]["train"]["epochs"], params.train.epochs)
    variants[RESNET] = merged(variants[RESNET], {"train": {"epochs": epochs, "seeds": list(params.train.seeds)}})
    if not any(group.exclusive for group in schema.groups.values()):
        for section in ("head", "objective", "decide"):
            del variants[RESNET][section]
    # The same weights, so it trains nothing. Without this row, a lead over the ResNet might be the post-processing's.
    own = {"specialists": {"colour": params.specialists.colour}, "tta": current["tta"], "decide": current["decide"]}
    variants[POSTPROCESSED] = merged(variants[RESNET], own)
    kept = {name: changes for name, changes in variants.items() if name not in off}
    remarks = [f'There is no row "{name}", since {reason}.' for name, reason in off.items()]
    return plan.model_copy(update={"variants": kept}), remarks


def _parts_off(params: Params, schema: Schema) -> dict[str, str]:
    """For each variant that would take away nothing, the reason."""
    has_graph = params.head.kind == "graph"
    uses_rules = params.objective.rules or params.objective.related or params.decide.rules
    is_on = {
        "without pretraining": (params.pretrain.enabled, "pretraining is"),
        "without the graph": (has_graph, "the graph is"),
        "without rules": (uses_rules or (has_graph and params.graph.edits), "the rules are"),
        "without specialists": (params.specialists.count, "specialists are"),
        "without the colour vote": (params.specialists.colour, "the colour vote is"),
    }
    off = {name: f"{part} off in this study's recipe" for name, (on, part) in is_on.items() if not on}
    if not (schema.enforced or schema.rules.related):
        off["without rules"] = "the rules are off: the schema has none"
    return off
