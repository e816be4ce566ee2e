"""The `mirnet` command. Each command imports its libraries when it runs, so that --help is quick."""

import sys
from typing import Annotated

import typer

from mirnet_core.cli.ablation_commands import ablate, compare, reproduce
from mirnet_core.cli.doctor import doctor
from mirnet_core.cli.model_commands import adapt, evaluate, export, measure, predict, segment, serve
from mirnet_core.cli.review import review
from mirnet_core.cli.study_commands import add, check, init, suggest, update, use
from mirnet_core.errors import MirnetError, explain
from mirnet_core.params.recipes import recipe_list
from mirnet_core.process import configure_process
from mirnet_core.version import __version__

app = typer.Typer(
    help="Tongue-image analysis with DVC. For research, not diagnosis.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
EPILOGS = {"use": f"\b\nRecipes:\n{recipe_list()}"}  # \b keeps the lines as they are
for command in (
    init,
    use,
    add,
    update,
    check,
    suggest,
    ablate,
    compare,
    reproduce,
    predict,
    segment,
    measure,
    evaluate,
    adapt,
    export,
    serve,
    review,
    doctor,
):
    app.command(epilog=EPILOGS.get(command.__name__))(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"mirnet {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    pass


def main() -> None:
    configure_process()
    try:
        app()
    except (MirnetError, OSError) as error:
        sys.exit(explain(error))


if __name__ == "__main__":
    main()
