"""Where a training stage keeps its checkpoints until it has finished."""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from stages import definition
from stages.inputs import InputsChanged, Watch, fingerprint

KEPT_SECONDS = 14 * 24 * 3600


@contextmanager
def checkpoints() -> Iterator[Path]:
    """A folder that only a run with the same settings, data and code will find."""
    # DVC_ROOT is the study itself, also for experiments that run in a temporary copy.
    home, watch = Path(os.environ.get("DVC_ROOT", ".")).resolve() / ".dvc/tmp/checkpoints", Watch()
    folder = home / f"{definition.name()}-{fingerprint()}"
    home.mkdir(parents=True, exist_ok=True)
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
