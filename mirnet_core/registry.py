"""Registries of variants (losses, heads, read-outs, strategies), and the settings that a variant brings."""

from collections.abc import Iterator, Mapping
from pkgutil import resolve_name
from typing import Any, ClassVar, TypeVar

from pydantic import ConfigDict, model_validator

from mirnet_core.errors import MirnetError, suggest
from mirnet_core.settings import Settings, Strict

S = TypeVar("S", bound=Strict)


class Registry(Mapping[str, Any]):
    """Classes by name. An entry reads "module:Class" and is imported on first use: checking a name needs no torch."""

    def __init__(self, noun: str, entries: dict[str, str]) -> None:
        self.noun, self.entries = noun, entries

    def __getitem__(self, name: str) -> Any:
        if name not in self:
            raise MirnetError(f'There is no {self.noun} "{name}". {suggest(name, self)}')
        return resolve_name(self.entries[name])

    def __iter__(self) -> Iterator[str]:
        return iter(self.entries)

    def __contains__(self, name: object) -> bool:
        return name in self.entries

    def __len__(self) -> int:
        return len(self.entries)

    def check(self, name: str) -> str:
        """A pydantic validator for a key that names a variant."""
        if name not in self:
            raise ValueError(f'there is no {self.noun} "{name}". {suggest(name, self)}')
        return name

    def own_settings(self) -> dict[str, type[Strict]]:
        """The nested `Settings` class of each variant that has one. This imports every variant."""
        return {name: variant.Settings for name, variant in self.items() if hasattr(variant, "Settings")}


class VariantSettings(Settings):
    """A section of params.yaml that also takes the keys of its variants' own `Settings` classes."""

    model_config = ConfigDict(extra="allow")

    variants: ClassVar[Registry]

    @classmethod
    def known_keys(cls, given: Mapping[str, Any]) -> list[str]:
        common = super().known_keys(given)
        if set(given) <= set(common):
            return common
        return common + [key for own in cls.variants.own_settings().values() for key in own.model_fields]

    @model_validator(mode="after")
    def _check_own_keys(self) -> Any:
        for own in self.variants.own_settings().values() if self.model_extra else ():
            self.own(own)
        return self

    def own(self, model: type[S]) -> S:
        """A variant's own settings, with the defaults of those that are not given."""
        values = {key: value for key, value in self if key in model.model_fields}
        return model.parse(values, "params.yaml", self.section)

    def own_values(self, name: str) -> dict[str, Any]:
        """Every own setting of the variant `name`, as it is stored beside the weights."""
        model = getattr(self.variants[name], "Settings", None)
        return self.own(model).model_dump(mode="json") if model else {}

    def keys_of_others(self, chosen: str) -> list[str]:
        """The keys that were changed from their defaults, and that only variants other than `chosen` read."""
        models = self.variants.own_settings() if self.model_extra else {}
        read = models[chosen].model_fields if chosen in models else {}
        changed = {key for model in models.values() for key in self.own(model).model_dump(exclude_defaults=True)}
        return sorted(changed - set(read))
