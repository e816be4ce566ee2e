"""The command that makes a paper's tables and figures from a study's data."""

from typing import Annotated, Literal

import typer

from mirnet_core.cli.ablation_commands import DryRun, Only
from mirnet_core.cli.flags import Force
from mirnet_core.errors import MirnetError


def reproduce(
    paper: Annotated[
        Literal["mirnet", "ablation-study"], typer.Argument(metavar="PAPER", help="mirnet or ablation-study.")
    ],
    budget: Annotated[
        Literal["full", "laptop", "toy"],
        typer.Option(help="Shrink every row by one rule. The full budget needs a GPU."),
    ] = "full",
    only: Only = None,
    runs: Annotated[int | None, typer.Option(min=1, help="Seeds or folds for each row. Default: the budget's.")] = None,
    finished: Annotated[bool, typer.Option("--finished", help="Train nothing, and show the finished rows.")] = False,
    dry_run: DryRun = False,
    force: Force = False,
) -> None:
    """Train the rows of a paper's tables on this study's data, and write them to metrics/papers/PAPER."""
    from mirnet_core.experiments.plan import select
    from mirnet_core.experiments.reproduction import Reproduction
    from mirnet_core.study.study import Study

    if finished and (only or dry_run):
        raise MirnetError(f"{'--only' if only else '--dry-run'} has no effect with --finished.")
    study = Study.find()
    reproduction = Reproduction(study, paper, budget, runs)
    wanted = select(reproduction.rows, only)
    if dry_run:
        from mirnet_core.experiments.estimate import print_estimate, study_photos  # imports torch

        photos = study_photos(study)
        reproduction.shrink(photos.labelled, photos.fit)
        print(reproduction.budget.rule)
        print_estimate(study, {name: reproduction.jobs(reproduction.rows[name]) for name in wanted})
    else:
        reproduction.run([] if finished else wanted, force)
