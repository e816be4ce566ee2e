"""The commands that compare variants, and keep one."""

from pathlib import Path
from typing import Annotated

import typer

from mirnet_core.cli.flags import Force
from mirnet_core.errors import MirnetError, refuse_to_replace

SYNTHETIC = "The data is synthetic, so this is no evidence of accuracy."


def ablate(
    plan: Annotated[str | None, typer.Argument(help="A YAML file, or the name of a built-in plan.")] = None,
    out: Annotated[Path | None, typer.Option(help="Default: metrics/ablations/PLAN.")] = None,
    adopt: Annotated[
        str | None, typer.Option(help="Run nothing, and write this variant's own settings into params.yaml.")
    ] = None,
    force: Force = False,
) -> None:
    """Run a base and its variants as DVC experiments, and compare them on out-of-fold photos."""
    from mirnet_core.experiments.adoption import ABLATIONS, Record, adopt_variant, find_variant
    from mirnet_core.experiments.plan import Plan
    from mirnet_core.study.study import Study

    study = Study.find()
    if adopt is not None:
        if out or force:
            raise MirnetError(f"{'--out' if out else '--force'} has no effect with --adopt.")
        records = Record.all_of(study)
        if plan:
            records = {plan: records.get(Path(plan).stem) or Record(plan=Plan.find(plan)[0])}
        print(*adopt_variant(study, *find_variant(records, adopt)), sep="\n")
        return
    if not plan:
        raise MirnetError("Name a plan to run, or give --adopt and a variant's name.")

    from mirnet_core.evaluation.ablation import BASE, compare
    from mirnet_core.experiments.ablation import Experiments
    from mirnet_core.report.ablation import foreign_files, write_ablation

    chosen, path = Plan.find(plan)
    settings = chosen.settings(study.params.read(), path, study.root)
    folder = out or study.root / ABLATIONS / path.stem
    if folder.is_file():
        raise MirnetError(f"--out {folder}: this is a file. Give a folder.")
    refuse_to_replace([] if force else foreign_files(folder), "Give another --out")

    experiments = Experiments(study)
    trials = {name: experiments.trial(f"{path.stem} {name}", values) for name, values in settings.items()}
    base, names = trials[BASE], {name: trial.experiment for name, trial in trials.items()}
    caveats = [*filter(None, [base.data]), *[SYNTHETIC] * base.synthetic, *base.notes]
    print(write_ablation(compare(trials, chosen.metrics), caveats, folder))
    Record(plan=chosen, experiments=names, data=base.data).save(study, path.stem)
    print(f"The table and its plot are in {folder}.")
    print("To keep a variant, run `mirnet ablate --adopt NAME`. `dvc exp apply` would take the plan's folds too.")


def compare(
    first: Annotated[str, typer.Argument(metavar="A", help="A commit, an experiment, a variant, or `workspace`.")],
    second: Annotated[str, typer.Argument(metavar="B", help="Another.")] = "workspace",
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Give B's validation figures minus A's on the same photos, with a paired 95% interval."""
    from pydantic_core import to_json

    from mirnet_core.evaluation.validation import paired_validation
    from mirnet_core.experiments.revisions import Revision
    from mirnet_core.report.ablation import difference_text
    from mirnet_core.study.study import Study

    study = Study.find()
    a, b = Revision.load(study, first), Revision.load(study, second)
    card = {"format": 1, "a": first, "b": second, "synthetic": b.synthetic}
    card |= paired_validation(a.validation, b.validation)
    if as_json:
        print(to_json(card, indent=2, inf_nan_mode="null").decode())
        return
    print(f"A is {first}. {a.describe()}", f"B is {second}. {b.describe()}", "", difference_text(card), sep="\n")
    if any(len(each.validation.folds_by_seed[0]) == 1 for each in (a, b)):
        print("With one fold, the validation photos also chose the epoch and the thresholds, which flatters a score.")
    if b.synthetic:
        print(SYNTHETIC)
