"""Telling whether a stage's inputs are still the same."""

import hashlib
import time
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from mirnet_core.errors import MirnetError
from stages import STARTED, definition

LIBRARIES = ("torch", "torchvision", "timm", "torch-geometric", "segmentation-models-pytorch", "accelerate", "numpy")


class Watch:
    """DVC records a stage's inputs after it has run, so an edit made meanwhile would pass for what was used."""

    def __init__(self) -> None:
        self._before = _stamps()

    def check(self) -> None:
        after = _stamps()
        changed = [name for name in self._before | after if self._before.get(name) != after.get(name)]
        # The code was read before this watch began.
        changed += [
            str(path) for path in _files() if path.suffix == ".py" and STARTED < _modified(path) < time.time_ns()
        ]
        if changed:
            raise InputsChanged(f"{changed[0]} changed while the {definition.name()} stage ran. Run it again.")


class InputsChanged(MirnetError):
    pass


def fingerprint(data: Sequence[Path] | None = None) -> str:
    """Differs whenever the stage's settings, code, libraries or data do. `data` narrows the last to some paths."""
    digest = hashlib.sha256(repr([definition.params(), *map(version, LIBRARIES)]).encode())
    for path in _files():
        if data is not None and path.suffix != ".py" and not any(map(path.is_relative_to, data)):
            continue
        with path.open("rb") as file:
            digest.update(bytes(path) + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:32]


def _stamps() -> dict[str, object]:
    files = {str(path): (path.stat().st_size, _modified(path)) for path in _files()}
    return files | {f"params.yaml, {key}": repr(value) for key, value in definition.params().items()}


def _files() -> list[Path]:
    paths = (path for dep in definition.deps() for path in (sorted(dep.rglob("*")) if dep.is_dir() else [dep]))
    # A file manager leaves hidden files in the folders that it shows.
    return [path for path in paths if path.is_file() and not path.name.startswith(".")]


def _modified(path: Path) -> int:
    return path.stat().st_mtime_ns
