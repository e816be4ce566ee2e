"""Keeping an earlier report or bundle from passing for the study's present one.

A run that stops early, such as `dvc exp run validate`, leaves dvc.lock's record of the later stages as it was. DVC
then checks their outputs out beside settings that they were not made with.
"""

import hashlib
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from mirnet_core.errors import MirnetError
from mirnet_core.settings import read_yaml

FILES = "dvc.lock", "dvc.yaml", "params.yaml"


def settings_key(settings: Mapping[str, Any]) -> str:
    return hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:16]


def stylesheet(settings: Mapping[str, Any]) -> str:
    """The first stage writes this beside the report. It hides a page of other settings, and shows a notice instead."""
    outdated = f'body:not([data-settings="{settings_key(settings)}"])'
    return f"{outdated} > aside {{display: block}}\n{outdated} > aside:not(:has(:checked)) ~ * {{display: none}}\n"


def refuse_outdated(bundle: Path) -> None:
    """Stop if this is a study's own models/bundle, and the study's settings or trained networks are no longer its."""
    study = bundle.resolve().parent.parent
    if bundle.resolve() != study / "models/bundle" or not all((study / name).is_file() for name in FILES):
        return
    lock, pipeline, params = (read_yaml(study / name) for name in FILES)
    # Newer code leaves a model as good as it was, and the user has frozen a stage on purpose.
    ignored = {"code", *(name for name, stage in pipeline["stages"].items() if stage.get("frozen"))}
    stages = {name: stage for name, stage in lock["stages"].items() if name not in ignored}
    if change := next(_changes(stages, params), None):
        raise MirnetError(
            f"{bundle} is not the study's present model, since {change}. Run `dvc repro` to make that one, or copy "
            "this folder elsewhere to use the earlier model."
        )


def _changes(stages: Mapping[str, Any], params: Mapping[str, Any]) -> Iterator[str]:
    """What has changed since the bundle stage ran, or any stage before it. `stages` are dvc.lock's records."""
    made = {out["path"]: (name, out.get("md5")) for name, stage in stages.items() for out in stage.get("outs", [])}
    upstream = ["bundle"] if "bundle" in stages else []
    for name in upstream:  # the list grows
        for key, value in stages[name].get("params", {}).get("params.yaml", {}).items():
            yield from _differences(key, value, params)
        for dep in stages[name].get("deps", []):
            maker, md5 = made.get(dep["path"], (name, dep.get("md5")))
            if md5 != dep.get("md5"):
                yield f"the {maker} stage has run again without it"
            if maker not in upstream:
                upstream.append(maker)


def _differences(key: str, used: Any, params: Any) -> Iterator[str]:
    """A setting that has only been added or removed, as by an update, is no difference."""
    if isinstance(used, Mapping):
        for part, value in used.items():
            yield from _differences(f"{key}.{part}", value, params)
        return
    for part in key.split("."):
        params = params.get(part, used) if isinstance(params, Mapping) else params
    if params != used:
        yield f"it was made with {key}: {used}, and params.yaml has {params}"
