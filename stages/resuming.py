"""Scratch folders outside DVC's outputs, each found only by a run with the same inputs."""

import os
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from stages import definition
from stages.inputs import InputsChanged, Watch, fingerprint

KEPT_SECONDS = 14 * 24 * 3600


@contextmanager
def checkpoints() -> Iterator[Path]:
    """A folder that only a run with the same settings, data and code will find."""
    home, watch = _scratch("checkpoints"), Watch()
    folder = home / f"{definition.name()}-{fingerprint()}"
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
    home, watch = _scratch(definition.name()), Watch()
    folder = home / fingerprint(data)
    with FileLock(home.with_suffix(".lock")):
        if not folder.exists():
            shutil.rmtree(home)
            (partial := home / "partial").mkdir(parents=True)
            make(partial)
            watch.check()
            partial.rename(folder)
        yield folder


def _scratch(name: str) -> Path:
    # DVC_ROOT is the study itself, also for experiments that run in a temporary copy.
    folder = Path(os.environ.get("DVC_ROOT", ".")).resolve() / ".dvc/tmp" / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder
