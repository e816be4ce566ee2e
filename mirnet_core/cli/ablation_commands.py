"""The commands that compare variants, keep one, and reproduce the papers' tables."""

from itertools import chain
from pathlib import Path
from typing import Annotated, Literal

import typer

from mirnet_core.cli.flags import Force
from mirnet_core.errors import MirnetError

Only = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME", help="Train this row alone. It can be given again. Finished rows stay in the table."),
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Only list the runs, with the time that each would take.")]


def ablate(
    plan: Annotated[str | None, typer.Argument(help="A YAML file, or a built-in plan such as `parts`.")] = None,
    out: Annotated[Path | None, typer.Option(help="Default: metrics/ablations/PLAN.")] = None,
    adopt: Annotated[
        str | None, typer.Option(help="Run nothing, and write this variant's own settings into params.yaml.")
    ] = None,
    only: Only = None,
    dry_run: DryRun = False,
    force: Force = False,
) -> None:
    """Run a base and its variants, and compare them on validation photos. With no plan, list the built-in ones."""
    if adopt is not None:
        for flag, given in {"--out": out, "--only": only, "--dry-run": dry_run, "--force": force}.items():
            if given:
                raise MirnetError(f"{flag} has no effect with --adopt.")
        _adopt(plan, adopt)
    elif plan:
        _run_plan(plan, out, only, dry_run, force)
    else:
        from mirnet_core.experiments.plan import list_plans

        print(list_plans())


def _adopt(plan: str | None, variant: str) -> None:
    from mirnet_core.experiments.adoption import AblationRecord, adopt_variant, find_variant
    from mirnet_core.experiments.plan import Plan
    from mirnet_core.study.study import Study

    study = Study.find()
    records = AblationRecord.all_of(study)
    if plan:
        records = {plan: records.get(Path(plan).stem) or AblationRecord(plan=Plan.find(plan)[0])}
    print(*adopt_variant(study, *find_variant(records, variant)), sep="\n")


def _run_plan(name: str, out: Path | None, only: list[str] | None, dry_run: bool, force: bool) -> None:
    from mirnet_core.evaluation.ablation import BASE, compare
    from mirnet_core.experiments.ablation import run_ablation, tables_output
    from mirnet_core.experiments.adoption import ABLATIONS, AblationRecord
    from mirnet_core.experiments.parts import fit_to_study
    from mirnet_core.experiments.plan import PLANS, Plan, select
    from mirnet_core.experiments.runner import Job
    from mirnet_core.report.ablation import ablation_files
    from mirnet_core.study.study import Study

    plan, path = Plan.find(name)
    study = Study.find()
    current, remarks = study.params.read(), list[str]()
    if path == PLANS / "parts.yaml":
        plan, remarks = fit_to_study(plan, current, study.root)
        for remark in remarks:
            print(remark)
    settings = plan.settings(current, path, study.root)
    wanted = select(settings, only)
    folder = out or study.root / ABLATIONS / path.stem
    output = tables_output(study, folder, force)
    if dry_run:
        from mirnet_core.experiments.estimate import print_estimate  # imports torch

        print_estimate(study, {each: [Job(settings[each])] for each in (BASE, *wanted)})
        return

    ablation = run_ablation(study, path.stem, settings, wanted)
    for missing in (each for each in settings if each not in ablation.variants):
        remarks.append(f"{missing}: {'failed' if missing in ablation.failed else 'not run yet'}.")
    if len(ablation.variants) > 1:
        files = ablation_files(compare(ablation.variants, plan.metrics), [*remarks, ablation.data, *ablation.caveats])
        print(files["table.md"])
        output.write_texts(files)
        experiments = {each: scores.experiment for each, scores in ablation.variants.items()}
        AblationRecord(plan=plan, experiments=experiments, data=ablation.data).save(study, path.stem)
        print(f"The table and its plot are in {folder}.")
        print("To keep a variant, run `mirnet ablate --adopt NAME`. `dvc exp apply` would take the plan's folds too.")
    if ablation.failed:
        raise MirnetError(f"These variants failed: {', '.join(ablation.failed)}. The same command tries them again.")


def compare(
    first: Annotated[str, typer.Argument(metavar="A", help="A commit, an experiment, a variant, or `workspace`.")],
    second: Annotated[str, typer.Argument(metavar="B", help="Another.")] = "workspace",
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Give B's validation figures minus A's on the same photos, with a paired 95% interval."""
    from pydantic_core import to_json

    from mirnet_core.evaluation.validation import paired_validation
    from mirnet_core.experiments.ablation import SYNTHETIC
    from mirnet_core.experiments.revisions import load_revision
    from mirnet_core.report.ablation import difference_text
    from mirnet_core.study.study import Study

    study = Study.find(any_version=True)
    a, b = load_revision(study, first, beside=second), load_revision(study, second, beside=first)
    card = {"format": 1, "a": first, "b": second, "synthetic": b.synthetic}
    card |= paired_validation(a.validation, b.validation)
    if as_json:
        print(to_json(card, indent=2, inf_nan_mode="null").decode())
        return
    print(f"A is {first}. {a.describe()}", f"B is {second}. {b.describe()}", "", difference_text(card), sep="\n")
    if b.synthetic:
        print(SYNTHETIC)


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
        print_estimate(study, {name: list(chain(*reproduction.all_jobs(name).values())) for name in wanted})
    else:
        reproduction.run([] if finished else wanted, force)
