"""Telling whether a stage's inputs are still the same, and the scratch folders that only such a run finds."""

import hashlib
import os
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from mirnet_core.errors import MirnetError
from mirnet_core.files import checksum, read_json
from mirnet_core.libraries import library_digest, note_libraries
from stages.support import definition, paths
from stages.support.code import Module


class Watch:
    """DVC records a stage's inputs after it has run, so an edit made meanwhile would pass for what was used."""

    def __init__(self) -> None:
        self._before = _stamps()
        _check_code()

    def check(self) -> None:
        after = _stamps()
        changed = [name for name in self._before | after if self._before.get(name) != after.get(name)]
        if changed:
            raise InputsChanged(f"{changed[0]} changed while the {definition.name()} stage ran. Run it again.")
        _check_code()


class InputsChanged(MirnetError):
    pass


def _check_code() -> None:
    """The code must be what the `code` stage noted, since DVC files the stage's outputs under that note."""
    note = paths.code_note(definition.name())
    if note not in definition.deps():
        return
    for name, digest in read_json(note).items():
        path = Path(name)
        if not path.exists() or (_modified(path) >= _modified(note) and Module.read(path).digest != digest):
            raise InputsChanged(f"{name} changed after the code stage ran. Run `dvc repro` again.")


def fingerprint(data: Sequence[Path] | None = None) -> str:
    """Differs whenever the stage's settings, code, libraries or data do. `data` narrows the last to some paths."""
    digest = hashlib.sha256(repr([definition.params(), library_digest()]).encode())
    for path in _files():
        if data is not None and not any(map(path.is_relative_to, (*data, paths.CODE))):
            continue
        digest.update(bytes(path) + checksum(path).encode())
    return digest.hexdigest()[:32]


def _stamps() -> dict[str, object]:
    files = {str(path): (path.stat().st_size, _modified(path)) for path in _files()}
    return files | {f"params.yaml, {key}": repr(value) for key, value in definition.params().items()}


def _files() -> list[Path]:
    found = (path for dep in definition.deps() for path in (sorted(dep.rglob("*")) if dep.is_dir() else [dep]))
    # A file manager leaves hidden files in the folders that it shows, and Python its compiled code.
    return [path for path in found if path.is_file() and not path.name.startswith(".") and path.suffix != ".pyc"]


def _modified(path: Path) -> int:
    return path.stat().st_mtime_ns


KEPT_SECONDS = 14 * 24 * 3600


@contextmanager
def checkpoints() -> Iterator[Path]:
    """A folder that only a run with the same settings, data and code will find."""
    home, watch = scratch("checkpoints"), Watch()
    folder = home / f"{definition.name()}-{fingerprint()}"
    note_libraries(scratch("libraries"))  # so that an ablation can tell whether this run may serve as its base
    with FileLock(folder.with_suffix(".lock")):
        for other in home.glob("*/"):
            if other != folder and other.stat().st_mtime < time.time() - KEPT_SECONDS:
                shutil.rmtree(other, ignore_errors=True)
        try:
            yield folder
            watch.check()
        except InputsChanged:
            shutil.rmtree(folder, ignore_errors=True)
            raise
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def remembered(data: Sequence[Path], make: Callable[[Path], None]) -> Iterator[Path]:
    """A folder that `make` has filled, now or in the stage's last run if `data` and the code are still the same."""
    home, watch = scratch(definition.name()), Watch()
    folder = home / fingerprint(data)
    with FileLock(home.with_suffix(".lock")):
        if not folder.exists():
            shutil.rmtree(home)
            (partial := home / "partial").mkdir(parents=True)
            make(partial)
            watch.check()
            partial.rename(folder)
        yield folder


def scratch(name: str) -> Path:
    # DVC_ROOT is the study itself, also for experiments that run in a temporary copy.
    folder = Path(os.environ.get("DVC_ROOT", ".")).resolve() / ".dvc/tmp" / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder
