"""The command that makes a paper's tables and figures from a study's data."""

import sys
from typing import Annotated, Literal

import typer

from mirnet_core.errors import MirnetError

RUNNER = "stages/support/reproducing.py"


def reproduce(
    paper: Annotated[
        Literal["mirnet", "ablation-study"], typer.Argument(metavar="PAPER", help="mirnet or ablation-study.")
    ],
    budget: Annotated[
        Literal["full", "laptop", "toy"],
        typer.Option(help="Shrink every row by one rule. The full budget needs a GPU."),
    ] = "full",
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list the runs, with their time and memory.")] = False,
) -> None:
    """Train every row of a paper's tables on this study's data, and write them to metrics/papers/PAPER."""
    from mirnet_core.study.study import Study

    study = Study.find()
    if not (study.root / RUNNER).exists():
        raise MirnetError("This study's copy of the pipeline cannot reproduce papers yet. Run `mirnet update`.")
    if not dry_run:
        study.watch(sys.executable, "-m", "dvc", "repro", "correct")
    # The study's own copy of the code does the work, so that its git history pins what made the tables.
    study.watch(sys.executable, "-m", "stages.support.reproducing", paper, budget, *["--dry-run"] * dry_run)
