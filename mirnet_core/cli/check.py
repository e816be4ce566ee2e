"""`mirnet check`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mirnet_core.errors import MirnetError

if TYPE_CHECKING:
    from mirnet_core.datasets.recognise import Draft


def check(
    path: Annotated[Path, typer.Argument(help="The folder of photos. A source of this study is read by its layout.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, with every problem.")] = False,
) -> None:
    """Read a dataset without training, and list its problems. Exits with 0 if it is usable."""
    from mirnet_core.datasets.inspection import Inspection, inspect
    from mirnet_core.datasets.problems import Problem
    from mirnet_core.datasets.recognise import recognise

    folder = path.expanduser().resolve()
    try:
        result = inspect(folder, _as_source(folder) or recognise(folder, None))
    except (MirnetError, OSError) as error:
        if not as_json:
            raise
        result = Inspection(problems=[Problem("source", str(error), fatal=True)])
    print(json.dumps(result.as_json(), indent=2, ensure_ascii=False) if as_json else result.as_text())
    raise typer.Exit(0 if result.usable else 1)


def _as_source(folder: Path) -> "Draft | None":
    """The layout and schema that the pipeline uses, if the folder is a source of the study that we are in."""
    from mirnet_core.cli.study import Study
    from mirnet_core.datasets.recognise import written_down
    from mirnet_core.datasets.settings import Source

    try:
        study = Study.find()
    except MirnetError:
        return None
    params = study.params.read()
    for name, keys in params["sources"].items():
        source = Source.parse(keys, study.params.path, f"sources.{name}")
        if (study.root / source.path).resolve() == folder:
            return written_down(study.root / source.layout, study.root / params["schema"])
    return None
