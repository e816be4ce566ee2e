"""What every stage shares: reading its own settings, and failing cleanly."""

import shutil
import sys
from collections.abc import Callable
from functools import cache, reduce
from pathlib import Path
from typing import Any, TypeVar

from mirnet_core.errors import MirnetError
from mirnet_core.settings import Settings, read_yaml

PARAMS = Path("params.yaml")

S = TypeVar("S", bound=Settings)


def read_param(key: str) -> Any:
    """One value of params.yaml. DVC must know that the stage reads it, or a change would go unnoticed."""
    if key not in map(_expand, _definition().get("params", [])):
        raise RuntimeError(f"dvc.yaml does not list {key} among this stage's params.")
    return reduce(lambda values, part: values.get(part, {}), key.split("."), read_yaml(PARAMS))


def read_params(model: type[S]) -> S:
    return model.parse(read_param(model.section), PARAMS, model.section)


def run(main: Callable[[], None]) -> None:
    """Run a stage with its output folders in place. If it fails, leave none of its outputs."""
    outputs = _outputs()
    try:
        for path in outputs:
            (path.parent if path.suffix else path).mkdir(parents=True, exist_ok=True)
        main()
    except BaseException as error:
        for path in outputs:
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink(missing_ok=True)
        if isinstance(error, MirnetError | OSError):
            sys.exit(f"Error: {error}")
        raise


@cache
def _definition() -> dict[str, Any]:
    stage = read_yaml(Path("dvc.yaml"))["stages"][Path(sys.argv[0]).stem]
    return dict(stage.get("do", stage))


def _outputs() -> list[Path]:
    entries = [entry for kind in ("outs", "metrics", "plots") for entry in _definition().get(kind, [])]
    names = [entry if isinstance(entry, str) else next(iter(entry)) for entry in entries]
    return [Path(_expand(name)) for name in names]


def _expand(template: str) -> str:
    """A foreach stage gets its key as its only argument."""
    return template.replace("${key}", "".join(sys.argv[1:]))
