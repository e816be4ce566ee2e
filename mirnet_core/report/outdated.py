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
    reruns, edits = changes_since("bundle", stages, params)
    if changes := [*edits.values(), *(f"the {name} stage has run again without it" for name in reruns)]:
        raise MirnetError(
            f"{bundle} is not the study's present model, since {changes[0]}. Run `dvc repro` to make that one, or "
            "copy this folder elsewhere to use the earlier model."
        )


def changes_since(
    last: str, stages: Mapping[str, Any], params: Mapping[str, Any], ignored: str = ""
) -> tuple[list[str], dict[str, str]]:
    """What the result of the stage `last` lacks: earlier stages' reruns, and by key each edit of their settings.

    `stages` are dvc.lock's records, and `ignored` is an output whose changes do not count.
    """
    made = {out["path"]: (name, out.get("md5")) for name, stage in stages.items() for out in stage.get("outs", [])}
    made.pop(ignored, None)
    reruns, edits, upstream = [], dict[str, str](), [last] if last in stages else []
    for name in upstream:  # the list grows
        edits.update(_edits(stages[name].get("params", {}).get("params.yaml", {}), params))
        for dep in stages[name].get("deps", []):
            maker, md5 = made.get(dep["path"], (name, dep.get("md5")))
            if md5 != dep.get("md5"):
                reruns.append(maker)
            if maker not in upstream:
                upstream.append(maker)
    return reruns, edits


def _edits(used: Mapping[str, Any], params: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Each `used` setting that now has another value, with a phrase that says so. A removed one is no edit."""
    for name, value in used.items():
        key, now = f"{prefix}{name}", params
        if isinstance(value, Mapping):
            yield from _edits(value, params, f"{key}.")
            continue
        for part in key.split("."):
            now = now.get(part, value) if isinstance(now, Mapping) else now
        if now != value:
            yield key, f"it was made with {key}: {value}, and params.yaml has {now}"
