"""Stand-ins for pydantic, ruamel.yaml and jaxtyping, with which the networks only check settings and state shapes."""

import sys
from collections.abc import Iterator
from importlib.util import find_spec
from types import ModuleType
from typing import Any, ClassVar, Self, get_args, get_origin, get_type_hints


class UncheckedModel:
    model_extra = None
    model_fields: ClassVar[dict[str, Any]]

    def __init_subclass__(cls) -> None:
        cls.model_fields = {
            name: kind for name, kind in get_type_hints(cls).items() if get_origin(kind) is not ClassVar
        }

    def __init__(self, **values: Any) -> None:
        for name, kind in self.model_fields.items():
            vars(self)[name] = _built(values[name], kind) if name in values else getattr(self, name)

    def __iter__(self) -> Iterator[tuple[str, Any]]:
        return iter(vars(self).items())

    @classmethod
    def model_validate(cls, values: dict[str, Any]) -> Self:
        return cls(**values)

    def model_copy(self, update: dict[str, Any]) -> Self:
        return type(self)(**vars(self) | update)

    def model_dump(self, mode: str = "", include: Any = None) -> dict[str, Any]:
        wanted = {name: value for name, value in self if include is None or name in include}
        return {name: each.model_dump() if isinstance(each, UncheckedModel) else each for name, each in wanted.items()}


def _built(value: Any, kind: Any) -> Any:
    """The value, with each mapping in it made into the model that its annotation names."""
    if not isinstance(value, dict):
        return value
    if get_origin(kind) is dict:
        return {key: _built(item, get_args(kind)[1]) for key, item in value.items()}
    return (get_args(kind) or [kind])[0](**value)  # a model, or an optional one


def _field(default: Any = None, default_factory: Any = None, **_: Any) -> Any:
    return default_factory() if default_factory else default


class Anything:
    """Stands for a type, a validator or a shape. `Float[Tensor, "batch"]` is `Tensor`."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        pass

    def __call__(self, method: Any) -> Any:
        return method

    def __class_getitem__(cls, item: tuple[type, str]) -> type:
        return item[0]


class StandIn(ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return {"BaseModel": UncheckedModel, "Field": _field, "ValidationError": ValueError}.get(name, Anything)


def stand_in_for_missing() -> None:
    names = "pydantic", "jaxtyping", "ruamel", "ruamel.yaml", "ruamel.yaml.comments"
    sys.modules.update({name: StandIn(name) for name in names if not find_spec(name.partition(".")[0])})
