"""Stand-ins for pydantic, ruamel.yaml and jaxtyping, with which the networks only check settings and state shapes."""

import sys
from collections.abc import Iterator
from importlib.machinery import ModuleSpec
from importlib.util import find_spec, module_from_spec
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


def stand_in_for_missing() -> None:
    validators = dict.fromkeys(("field_validator", "model_validator"), lambda *_, **__: lambda method: method)
    pydantic = {"BaseModel": UncheckedModel, "ConfigDict": dict, "Field": _field, **validators}
    unused = dict.fromkeys(("AfterValidator", "ValidationError", "ValidationInfo", "YAML", "YAMLError"), Exception)
    shape = type("Shape", (), {"__class_getitem__": lambda cls, item: item[0]})
    shapes = dict.fromkeys(("Bool", "Float", "Int", "Int8", "UInt8", "Shaped"), shape)
    for name, content in {"pydantic": pydantic | unused, "ruamel.yaml": unused, "jaxtyping": shapes}.items():
        package = name.partition(".")[0]
        if not find_spec(package):
            module = sys.modules[package] = sys.modules[name] = module_from_spec(ModuleSpec(name, None))
            vars(module).update(content)
