"""A plan: a base, and the variants that are compared with it."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, field_validator

from mirnet_core.errors import MirnetError, suggest
from mirnet_core.evaluation.ablation import BASE
from mirnet_core.labels.schema import Schema
from mirnet_core.params.nesting import flattened, merged, nested
from mirnet_core.params.no_effect import idle_keys, no_effect, why_equal
from mirnet_core.params.recipe import DATA_SECTIONS, load_recipe, recipe_values
from mirnet_core.params.sections import Params
from mirnet_core.progress import warn
from mirnet_core.report.style import METRICS
from mirnet_core.settings import Strict, read_yaml

PLANS = Path(__file__).parent / "plans"
MAX_VARIANTS = 100
# A variant with a recipe of its own keeps these as the base has them, so that both see the same masks and colours.
PREPARATION = ("automask", "segmenter", "masks", "correct")

Changes = dict[str, Any]


class Plan(Strict):
    """An ablation plan: a base, and named variants of it, each given as changes to params.yaml."""

    format: Literal[1] = 1
    recipe: str | None = None  # default: the study's params.yaml as it is
    base: Changes = {}
    variants: dict[str, Changes] = Field(min_length=1, max_length=MAX_VARIANTS)
    metrics: tuple[str, ...] = Field(("macro_f1", "weighted_f1"), min_length=1)

    @classmethod
    def find(cls, name: str) -> tuple[Self, Path]:
        built_in = {path.stem: path for path in sorted(PLANS.glob("*.yaml"))}
        path = Path(name) if Path(name).is_file() else built_in.get(name)
        if path is None:
            hint = suggest(name, built_in, otherwise="Check its name.")
            raise MirnetError(f'There is no plan or file "{name}". {hint}\n{list_plans()}')
        return cls.parse(read_yaml(path), path), path

    def settings(self, current: Changes, origin: Path, root: Path = Path()) -> dict[str, Changes]:
        """All of params.yaml for the base and for each variant of an ablation, checked before anything runs.

        `current` is the params.yaml of the study in the folder `root`, and `origin` is the plan's file.
        """
        result, equal = self.expand(current, origin, root)
        messages = [f"{origin}, variant {name}: left out, since {reason}" for name, reason in equal.items()]
        if len(result) == 1:
            raise MirnetError("\n".join([*messages, "That leaves no variant. Change one."]))
        with_every_bundle(result)  # so that a dry run refuses what a run would
        for message in messages:
            warn(message)
        return result

    def expand(self, current: Changes, origin: Path, root: Path) -> tuple[dict[str, Changes], dict[str, str]]:
        """The settings of the base and of each variant that differs from it in effect, and why the others do not."""
        result = {BASE: self._start(self.recipe, current)}
        base = Params.parse(result[BASE], f"{origin}, base")
        schema = Schema.load(root / base.label_schema)
        idle, equal = {BASE: idle_keys(base, schema)}, {}
        for name in self.variants:
            where, values = f"{origin}, variant {name}", self.variant(name, current)
            variant = Params.parse(values, where)
            if variant == base:
                raise MirnetError(f"{where}: this is the base already. Change or remove it.")
            if moved := [key for key in DATA_SECTIONS if values[key] != result[BASE][key]]:
                raise MirnetError(f"{where}: changing {moved[0]} would give it other folds. Move that to `base`.")
            if reasons := why_equal(variant, base, schema):
                equal[name] = f"it would equal the base: {reasons}"
            else:
                result[name], idle[name] = values, idle_keys(variant, schema)
        if len(result) > 1:
            for message in dict.fromkeys(self._idle_changes(idle)):
                warn(f"{origin}: {message}")
        return result, equal

    def variant(self, name: str, current: Changes) -> Changes:
        """All of params.yaml for one variant, unchecked."""
        start, changes = self._start(self.recipe, current), nested(self.variants[name])
        if "recipe" in changes:
            prepared = {key: start[key] for key in PREPARATION if key in start}
            start = self._start(str(changes.pop("recipe")), current) | prepared
        return dict(merged(start, changes))

    def _start(self, recipe: str | None, current: Changes) -> Changes:
        start = merged(current, recipe_values(load_recipe(recipe), current)) if recipe else current
        return dict(merged(start, nested(self.base)))

    def _idle_changes(self, idle: dict[str, dict[str, str]]) -> Iterator[str]:
        """A sentence for each idle key that the plan sets. The base may set a key that only a variant reads."""
        for key, _ in flattened(self.base):
            if all(key in keys for keys in idle.values()):
                yield no_effect([key], idle[BASE][key])
        for name, keys in idle.items():
            yield from (no_effect([key], keys[key]) for key, _ in flattened(self.variants.get(name, {})) if key in keys)

    @field_validator("base", mode="before")
    @classmethod
    def _accept_empty_base(cls, base: Any) -> Any:
        return base or {}

    @field_validator("variants")
    @classmethod
    def _check_names(cls, variants: dict[str, Changes]) -> dict[str, Changes]:
        for name in variants:
            if name == BASE or not name.strip() or not name.isprintable():
                raise ValueError(f"{name!r} cannot name a variant. Choose another name.")
        return variants

    @field_validator("metrics", mode="before")
    @classmethod
    def _check_metrics(cls, metrics: Any) -> Any:
        metrics = metrics if isinstance(metrics, list | tuple) else [metrics]
        if unknown := [str(metric) for metric in metrics if str(metric) not in METRICS]:
            raise ValueError(f'there is no metric "{unknown[0]}". {suggest(unknown[0], METRICS)}')
        return list(dict.fromkeys(metrics))


def with_every_bundle(settings: Mapping[str, Changes]) -> Changes:
    """The settings by which the photos are divided for all variants: the first that name every imported classifier.

    The photos that a teacher or a starting bundle was fitted on are thus scored in no variant.
    """
    bundles = {
        name: {values["strategies"]["teacher"], values["pretrain"]["from_bundle"]} - {None}
        for name, values in settings.items()
    }
    every = set().union(*bundles.values())
    for name, values in settings.items():
        if bundles[name] == every:
            return values
    raise MirnetError(
        f"The variants start from or learn from different bundles ({', '.join(sorted(every))}), and each may have "
        "seen photos that are scored. Give each bundle a plan of its own."
    )


def list_plans() -> str:
    """The built-in plans, each with the comment that its file starts with."""
    lines = ["Run `mirnet ablate PLAN`, with a YAML file of your own or one of these:"]
    for path in sorted(PLANS.glob("*.yaml"), key=lambda path: (path.stem != "parts", path.stem)):
        comment = path.read_text(encoding="utf-8").partition("\n")[0].removeprefix("# ")
        lines.append(f"  {path.stem:20}{comment}")
    return "\n".join(lines)


def select(names: Collection[str], only: Sequence[str] | None) -> list[str]:
    """The variants or rows that `--only` names, or all of them if it is not given."""
    for name in only or ():
        if name not in names:
            raise MirnetError(f'--only: there is no "{name}" to run. {suggest(name, names)}')
    return list(dict.fromkeys(only or names))
