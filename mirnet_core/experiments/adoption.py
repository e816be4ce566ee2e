"""The record of an ablation that stays with the study, and taking one of its variants into params.yaml."""

from collections.abc import Mapping
from typing import Self

from mirnet_core.errors import MirnetError, suggest
from mirnet_core.evaluation.ablation import BASE
from mirnet_core.experiments.plan import Plan
from mirnet_core.files import read_json, write_json
from mirnet_core.labels.schema import Schema
from mirnet_core.params.nesting import assign, flattened
from mirnet_core.params.no_effect import idle_keys, no_effect
from mirnet_core.params.recipe import DATA_SECTIONS
from mirnet_core.params.sections import Params
from mirnet_core.progress import warn
from mirnet_core.settings import Versioned
from mirnet_core.study.study import Study

ABLATIONS, RECORD = "metrics/ablations", "ablation.json"


class AblationRecord(Versioned):
    """What an ablation ran, and on which data."""

    plan: Plan
    experiments: dict[str, str] = {}  # by variant
    data: str = ""

    def save(self, study: Study, name: str) -> None:
        write_json(study.root / ABLATIONS / name / RECORD, self.model_dump(mode="json"))

    @classmethod
    def all_of(cls, study: Study) -> dict[str, Self]:
        """The record of each ablation that has run in the study, by its plan's name."""
        paths = sorted((study.root / ABLATIONS).glob(f"*/{RECORD}"))
        return {path.parent.name: cls.parse(read_json(path), path) for path in paths}


def find_variant(records: Mapping[str, AblationRecord], name: str) -> tuple[Plan, str]:
    """The plan and the variant that `name` means, which is a variant's or its experiment's."""
    found = {
        f"{title} {variant}": (record.plan, variant)
        for title, record in records.items()
        for variant in (BASE, *record.plan.variants)
        if name in (variant, record.experiments.get(variant))
    }
    if not found:
        known = [variant for record in records.values() for variant in record.plan.variants]
        hint = suggest(name, known) if known else "Run an ablation first, or name its plan too."
        raise MirnetError(f'--adopt: there is no variant "{name}". {hint}')
    plan, variant = next(iter(found.values()))
    if variant == BASE:
        raise MirnetError("--adopt: the base has no settings of its own to take. Name a variant.")
    if any(other.variants[key] != plan.variants[variant] for other, key in found.values()):
        raise MirnetError(f"--adopt: this could be {' or '.join(found)}. Name the plan too.")
    return plan, variant


def experiment_of(records: Mapping[str, AblationRecord], name: str, beside: str = "") -> str:
    """The experiment of the variant `name`, in a plan that has `beside` too if there is one. Other names stay."""
    plans = [record.experiments for record in records.values() if name in record.experiments]
    with_both = [plan for plan in plans if beside in (*plan, *plan.values())]
    found = sorted({plan[name] for plan in with_both or plans})
    if len(found) > 1:
        raise MirnetError(f'Several plans have a variant "{name}". Give its experiment: {" or ".join(found)}.')
    return found[0] if found else name


def adopt_variant(study: Study, plan: Plan, name: str) -> list[str]:
    """Write the variant's own changes into params.yaml, and none of the plan's base. Returns what to tell the user."""
    current = study.params.read()
    values, measured = Plan(variants=plan.variants).variant(name, current), plan.variant(name, current)
    own = dict(flattened(values))
    left = [
        f"{key}: {value}"
        for key, value in flattened(measured)
        if own.get(key) != value and key.partition(".")[0] not in DATA_SECTIONS
    ]
    note = []
    if left:
        note.append(f"It was measured with these settings of its plan, which are not taken: {', '.join(left)}.")
    try:
        params = Params.parse(values, f"params.yaml, with {name}")
    except MirnetError as error:
        raise MirnetError("\n".join([str(error), *note, "Nothing was changed."])) from None
    if moved := [key for key in DATA_SECTIONS if values[key] != current[key]]:
        raise MirnetError(f"--adopt: {name} would change {moved[0]}, and with that the study's photos or folds.")
    with study.params.editing() as document:
        changes = list(assign(document, values))
    for key, reason in idle_keys(params, Schema.load(study.root / params.label_schema)).items():
        if own.get(key) != dict(flattened(current)).get(key):
            warn(no_effect([key], reason))
    if not changes:
        return [f"params.yaml has the settings of {name} already.", *note]
    return [*changes, *note, "The model and the report are still those of the earlier settings. Next: dvc repro"]
