"""Nested settings: merging them, naming them by dotted keys, and writing them into a commented YAML document."""

from collections.abc import Iterator, Mapping
from typing import Any

from ruamel.yaml import YAML

from mirnet_core.settings import one_line


def round_trip_yaml() -> YAML:
    yaml = YAML()
    yaml.width, yaml.preserve_quotes = 4096, True
    return yaml


def assign(document: Any, values: Mapping[str, Any], prefix: str = "") -> list[str]:
    """Write nested `values` into a document. Returns a line for each that changed."""
    changes = []
    for key, value in values.items():
        old = document.get(key)
        if isinstance(value, Mapping) and isinstance(old, Mapping):
            changes += assign(old, value, f"{prefix}{key}.")
        elif key not in document or old != value:
            document[key] = one_line(value) if isinstance(value, list) else value
            changes.append(f"{prefix}{key}: {old} → {value}")
    return changes


def merged(base: Any, changes: Any) -> Any:
    if not (isinstance(base, Mapping) and isinstance(changes, Mapping)):
        return changes
    return {**base, **{key: merged(base.get(key), value) for key, value in changes.items()}}


def flattened(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        if isinstance(value, Mapping):
            yield from flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def nested(changes: dict[str, Any]) -> dict[str, Any]:
    """`train.epochs: 3` and `train: {epochs: 3}` mean the same."""
    result: dict[str, Any] = {}
    for key, value in flattened(changes):
        for part in reversed(key.split(".")):
            value = {part: value}
        result = merged(result, value)
    return result
