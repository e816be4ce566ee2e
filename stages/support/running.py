"""What every stage shares: reading its own settings, and failing cleanly."""

import logging
import os
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Thread
from typing import Any, TypeVar

from mirnet_core.errors import MirnetError, explain, first_few
from mirnet_core.links import refuse_linked_folders
from mirnet_core.process import STOPPED
from mirnet_core.settings import Settings
from stages.support import definition, paths
from stages.support.definition import PARAMS
from stages.support.resuming import Watch

__all__ = ["PARAMS", "explaining_failure", "read_param", "read_params", "run"]

S = TypeVar("S", bound=Settings)


def read_param(key: str) -> Any:
    """One value of params.yaml. DVC must know that the stage reads it, or a change would go unnoticed."""
    _require_listed([key])
    return definition.value(key)


def read_params(model: type[S]) -> S:
    """A section of params.yaml, whose tracked keys the stage must list."""
    _require_listed(model.tracked_keys())
    return model.parse(definition.value(model.section), PARAMS, model.section)


def _require_listed(keys: list[str]) -> None:
    if missing := sorted(set(keys) - set(definition.params())):
        raise RuntimeError(f"dvc.yaml does not list {', '.join(missing)} among this stage's params.")


def run(main: Callable[[], None]) -> None:
    """Run a stage with its output folders in place. If it fails, leave none of its outputs."""
    if "DVC_STAGE" in os.environ:
        Thread(target=_end_with_parent, args=[os.getppid()], daemon=True).start()
    outputs = definition.outputs()
    _print_log()
    with explaining_failure():
        _refuse_untracked_inputs()
        try:
            watch = Watch()
            for path in outputs:
                (path.parent if path.suffix else path).mkdir(parents=True, exist_ok=True)
            main()
            watch.check()
        except BaseException:
            for path in outputs:
                if path.is_dir():
                    shutil.rmtree(path, ignore_errors=True)
                else:
                    path.unlink(missing_ok=True)
            raise


@contextmanager
def explaining_failure() -> Iterator[None]:
    """End with a message, and no traceback, on what the user can mend."""
    try:
        yield
    except (MirnetError, OSError) as error:
        sys.exit(explain(error))
    except KeyboardInterrupt:
        sys.exit(STOPPED)


def _print_log() -> None:
    """Print each of the library's notes, such as the device and the precision, once."""
    printed: set[str] = set()

    def is_new(record: logging.LogRecord) -> bool:
        known = (message := record.getMessage()) in printed
        printed.add(message)
        return not known

    handler, log = logging.StreamHandler(sys.stdout), logging.getLogger("mirnet_core")
    handler.setFormatter(logging.Formatter(f"{definition.name()}: %(message)s"))
    handler.addFilter(is_new)
    log.handlers, log.propagate = [handler], False
    log.setLevel(logging.INFO)


def _refuse_untracked_inputs() -> None:
    """Stop where the stage would read what DVC does not track, or would miss what the study has.

    `dvc exp run --temp` and `--queue` work in a copy of the study, which holds only what git or DVC tracks.
    """
    study, deps = Path(os.environ.get("DVC_ROOT", ".")), definition.deps()
    for dep in deps:
        refuse_linked_folders(dep)
    remedies = {
        paths.MANUAL_MASKS: "Run `mirnet update`, which has DVC keep them",
        paths.IMPORTED: "Run `dvc add` on each bundle or model there, then `git add data/imported`",
    }
    for folder, remedy in remedies.items():
        is_tracked = folder.with_suffix(".dvc").exists()
        if not is_tracked and (definition.name() == "settings" or folder in deps):
            files = (path.relative_to(study) for path in (study / folder).rglob("[!.]*") if path.is_file())
            if missing := sorted(path.as_posix() for path in files if not path.exists()):
                raise MirnetError(f"This experiment would lack {first_few(missing)}. {remedy}, and try again.")


def _end_with_parent(parent: int) -> None:
    """A stage that outlived a killed DVC would write over the outputs of the next run."""
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)
