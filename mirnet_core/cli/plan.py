"""An ablation plan: a base, and named variants of it."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, field_validator

from mirnet_core.cli.params import Params
from mirnet_core.cli.params_file import DATA_SECTIONS, load_recipe, merged, recipe_values
from mirnet_core.errors import MirnetError, suggest
from mirnet_core.evaluation.ablation import BASE
from mirnet_core.report.terms import METRICS
from mirnet_core.settings import Strict, read_yaml

PLANS = Path(__file__).parent / "plans"
MAX_VARIANTS = 100
Changes = dict[str, Any]


class Plan(Strict):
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
            raise MirnetError(f'There is no plan or file "{name}". {suggest(name, built_in)}')
        return cls.parse(read_yaml(path), path), path

    def settings(self, current: Changes, origin: Path) -> dict[str, Changes]:
        """All of params.yaml for the base and for each variant, checked before anything runs."""
        start = merged(current, recipe_values(load_recipe(self.recipe))) if self.recipe else current
        result = {BASE: merged(start, _nested(self.base))}
        base = Params.parse(result[BASE], f"{origin}, base")
        if base.split.folds < 2:
            raise MirnetError(f"{origin}: variants are compared fold by fold. Add `split.folds: 5` under `base`.")
        for name, changes in self.variants.items():
            result[name] = merged(result[BASE], _nested(changes))
            variant = Params.parse(result[name], f"{origin}, variant {name}")
            if variant == base:
                raise MirnetError(f"{origin}, variant {name}: this is the base already. Change or remove it.")
            if moved := [key for key in DATA_SECTIONS if result[name][key] != result[BASE][key]]:
                raise MirnetError(
                    f"{origin}, variant {name}: changing {moved[0]} would give it other folds. Move that to `base`."
                )
        return result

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


def flattened(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        if isinstance(value, Mapping):
            yield from flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _nested(changes: Changes) -> Changes:
    """`train.epochs: 3` and `train: {epochs: 3}` mean the same."""
    result: Changes = {}
    for key, value in flattened(changes):
        for part in reversed(key.split(".")):
            value = {part: value}
        result = merged(result, value)
    return result
