"""Stand-ins that let the networks be imported where only torch, timm, torch-geometric and accelerate are installed.

The networks use pydantic, ruamel.yaml and jaxtyping only to check settings and to state shapes. A benchmark builds
its settings in code, so plain records do.
"""

import sys
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from types import ModuleType
from typing import Any, Self


class UncheckedModel:
    model_extra = None

    def __init__(self, **values: Any) -> None:
        vars(self).update(values)

    def __iter__(self) -> Iterator[tuple[str, Any]]:
        return ((name, getattr(self, name)) for name in type(self).__annotations__)

    @classmethod
    def model_validate(cls, values: dict[str, Any]) -> Self:
        return cls(**values)

    def model_copy(self, update: dict[str, Any]) -> Self:
        return type(self)(**vars(self) | update)


class Shape:
    def __class_getitem__(cls, item: tuple[type, str]) -> type:
        return item[0]


def _field(default: Any = None, default_factory: Callable[[], Any] | None = None, **_: Any) -> Any:
    return default_factory() if default_factory else default


def _no_check(*_: Any, **__: Any) -> Callable[[Any], Any]:
    return lambda method: method


def stand_in_for_missing() -> None:
    pydantic = {"BaseModel": UncheckedModel, "ConfigDict": dict, "Field": _field}
    modules: dict[str, tuple[dict[str, Any], Any]] = {
        "pydantic": (pydantic | dict.fromkeys(("field_validator", "model_validator"), _no_check), Exception),
        "ruamel.yaml": ({}, Exception),
        "charset_normalizer": ({}, Exception),
        "jaxtyping": ({}, Shape),
    }
    for name, (known, otherwise) in modules.items():
        if not find_spec(package := name.partition(".")[0]):
            sys.modules[package] = sys.modules[name] = _module(name, known, otherwise)


def _module(name: str, known: dict[str, Any], otherwise: Any) -> ModuleType:
    def attribute(key: str) -> Any:
        if key.startswith("__"):
            raise AttributeError(key)
        return known.get(key, otherwise)

    module = ModuleType(name)
    vars(module)["__getattr__"] = attribute
    return module
