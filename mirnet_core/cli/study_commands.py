"""The commands that make and change a study."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from mirnet_core.errors import MirnetError

InPlace = Annotated[
    bool, typer.Option("--in-place", help="Leave the data where it is. `dvc push` then does not share it.")
]


class Role(StrEnum):
    train = "train"
    external = "external"
    unlabelled = "unlabelled"


def init(
    folder: Annotated[Path, typer.Argument(help="A new or empty folder.")],
    data: Annotated[Path | None, typer.Option(help="Your photos and labels. Default: a synthetic demo set.")] = None,
    recipe: Annotated[str, typer.Option(help="The settings to start from.")] = "small",
    in_place: InPlace = False,
) -> None:
    """Make a study, committed and ready for `dvc repro`."""
    from mirnet_core.cli.params_file import load_recipe
    from mirnet_core.cli.sources import add_source, name_for
    from mirnet_core.cli.study import Study

    if in_place and not data:
        raise MirnetError("--in-place has no effect without --data.")
    settings = load_recipe(recipe)
    with Study.create(folder) as study:
        study.params.use(settings)
        if data:
            add_source(study, name_for(data), data, "train", in_place)
    print(f"The study is ready. Next: cd {folder} && dvc repro")


def use(recipe: Annotated[str, typer.Argument(help="A built-in recipe's name, or a YAML file.")]) -> None:
    """Switch to a recipe's settings, keeping the sources and how they are split."""
    from mirnet_core.cli.params_file import load_recipe
    from mirnet_core.cli.study import Study

    changes = Study.find().params.use(load_recipe(recipe))
    print("\n".join([*changes, f"params.yaml now follows {recipe}. Next: dvc repro"]))


def add(
    name: Annotated[str, typer.Argument(help="Letters, digits, - and _.")],
    path: Annotated[Path, typer.Argument(help="The folder of photos.")],
    role: Annotated[Role | None, typer.Option(help="Default: train, or the role that the source has already.")] = None,
    in_place: InPlace = False,
) -> None:
    """Add a source of photos to this study, or refresh one."""
    from mirnet_core.cli.sources import add_source
    from mirnet_core.cli.study import Study

    add_source(Study.find(), name, path, role.value if role else None, in_place)
    print("Next: dvc repro")


def update() -> None:
    """Refresh this study's copy of the pipeline, keeping its params, sources and cache."""
    from mirnet_core.cli.study import Study

    Study.find().update()
    print("The pipeline is up to date. `git status` shows what changed, and `dvc status` what will rerun.")
