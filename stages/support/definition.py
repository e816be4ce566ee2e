"""What dvc.yaml says of the stage that is running."""

import re
import sys
from functools import cache, reduce
from pathlib import Path
from typing import Any

from mirnet_core.settings import parse_yaml, read_yaml

PARAMS = Path("params.yaml")


def name() -> str:
    return Path(sys.argv[0]).stem


def stage_names() -> list[str]:
    return list(_stages())


def deps() -> list[Path]:
    return [Path(_expand(dep)) for dep in _definition().get("deps", [])]


def outputs() -> list[Path]:
    entries = [entry for kind in ("outs", "metrics", "plots") for entry in _definition().get(kind, [])]
    return [Path(_expand(entry if isinstance(entry, str) else next(iter(entry)))) for entry in entries]


def params() -> dict[str, Any]:
    """The present value of each key that the stage lists."""
    return {key: value(key) for key in map(_expand, _definition().get("params", []))}


def value(key: str) -> Any:
    """The present value of a dotted key of params.yaml."""
    values = _parsed(PARAMS.read_bytes())
    return reduce(lambda inner, part: inner.get(part, {}) if isinstance(inner, dict) else {}, key.split("."), values)


@cache
def _parsed(content: bytes) -> Any:
    """Parsing is slow, so params.yaml is parsed again only when its content has changed."""
    return parse_yaml(content, PARAMS)


@cache
def _stages() -> dict[str, Any]:
    return dict(read_yaml(Path("dvc.yaml"))["stages"])


def _definition() -> dict[str, Any]:
    stage = _stages()[name()]
    return dict(stage.get("do", stage))


@cache
def _expand(template: str) -> str:
    """Fill in DVC's `${…}`. The one foreach stage gets its source's name as its only argument."""
    template = template.replace("${key}", source := "".join(sys.argv[1:]))
    template = template.replace("${item.", f"${{sources.{source}.")
    return re.sub(r"\$\{(.+?)\}", lambda match: str(value(match[1])), template)
