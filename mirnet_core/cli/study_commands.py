"""The commands that make, grow and check a study."""

import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from mirnet_core.cli.flags import Encoding, Force, Ignore, LabelMap, Labels, ReadAs, Tongue, Unknown, hints
from mirnet_core.errors import MirnetError
from mirnet_core.params.recipes import recipe_list

if TYPE_CHECKING:
    from mirnet_core.study.study import Study

FromBundle = Annotated[Path | None, typer.Option("--from", help="Fine-tune from this bundle, and use its segmenter.")]
WholePhotos = Annotated[
    bool, typer.Option("--whole-photos", help="The photos show no tongue: classify them as they are, with no outline.")
]
Prompt = Annotated[
    list[str] | None, typer.Option(metavar="TEXT", help='What to outline, if not a tongue, such as "a skin lesion".')
]
InPlace = Annotated[
    bool, typer.Option("--in-place", help="Leave the data where it is. `dvc push` then does not share it.")
]


def init(
    folder: Annotated[Path, typer.Argument(help="A new or empty folder.")],
    data: Annotated[Path | None, typer.Option(help="Your photos and labels. Default: a synthetic demo set.")] = None,
    recipe: Annotated[
        str | None, typer.Option(help="The settings; `mirnet use` lists them. Default: the best for your data.")
    ] = None,
    whole_photos: WholePhotos = False,
    prompt: Prompt = None,
    bundle: FromBundle = None,
    label_map: LabelMap = None,
    labels: Labels = None,
    in_place: InPlace = False,
    ignore: Ignore = None,
    tongue: Tongue = None,
    unknown: Unknown = None,
    read_as: ReadAs = None,
    encoding: Encoding = None,
) -> None:
    """Make a study, committed and ready for `dvc repro`."""
    from mirnet_core.study.masking import choose_target
    from mirnet_core.study.sources import Addition, add_source, name_for
    from mirnet_core.study.study import Study
    from mirnet_core.study.transfer import Start

    flags = {"--in-place": in_place, "--ignore": ignore, "--tongue": tongue, "--unknown": unknown, "--read-as": read_as}
    for flag, given in (flags | {"--labels": labels, "--encoding": encoding}).items():
        if given and not data:
            raise MirnetError(f"{flag} has no effect without --data.")
    _check_choices(whole_photos, prompt, bundle, label_map)
    if Study.finish_creating(folder):
        print(f"An earlier `mirnet init` had all but finished. Its study is ready. Next: cd {folder} && dvc repro")
        return
    start = Start.of(recipe, bundle, label_map)
    with Study.create(folder) as study:
        if whole_photos or prompt:
            choose_target(study, prompt or ())
        if recipe or bundle:
            start.apply(study)
        elif not data:
            print("The recipe is small, which suits the synthetic demo set. With --data, the study gets a real model.")
        if data:
            reading = hints(ignore, tongue, unknown, read_as, labels, encoding)
            add_source(study, Addition(name_for(data), data, "train", in_place, reading), start.recipe)
        start.show_matches(study)
    _print_outlook(Study(folder.expanduser()))
    print(f"The study is ready. Next: cd {folder} && dvc repro")


def use(
    recipe: Annotated[str | None, typer.Argument(help="A built-in recipe's name, or a YAML file.")] = None,
    whole_photos: WholePhotos = False,
    prompt: Prompt = None,
    bundle: FromBundle = None,
    label_map: LabelMap = None,
) -> None:
    """Switch to a recipe, to fine-tuning a bundle, or to other photos than tongues. The data and its split stay."""
    _check_choices(whole_photos, prompt, bundle, label_map)
    if not (recipe or bundle or whole_photos or prompt):
        print(recipe_list(), "Choose one with `mirnet use RECIPE`.", sep="\n\n")
        return

    from mirnet_core.study.masking import choose_target
    from mirnet_core.study.study import Study
    from mirnet_core.study.transfer import Start

    study, start = Study.find(), Start.of(recipe, bundle, label_map)
    study.params.require_every_key()
    changes = choose_target(study, prompt or ()) if whole_photos or prompt else []
    changes += start.apply(study) if recipe or bundle else []
    for change in changes:
        print(change)
    start.show_matches(study)
    segmenter = study.params.read()["segmenter"]
    if segmenter["target"] and (segmenter["from_bundle"] or segmenter["model"] == "none"):
        print("The study trains no segmenter, and stays so. Edit the segmenter section to change that.")
    _print_outlook(study)
    print(f"params.yaml now follows {recipe or bundle or 'your choice'}. Next: dvc repro")


def add(
    name: Annotated[str, typer.Argument(help="Letters, digits, - and _.")],
    path: Annotated[Path, typer.Argument(help="The folder of photos.")],
    role: Annotated[
        Literal["train", "external", "unlabelled"] | None,
        typer.Option(help="Default: train, or the role that the source has already."),
    ] = None,
    labels: Labels = None,
    in_place: InPlace = False,
    ignore: Ignore = None,
    tongue: Tongue = None,
    unknown: Unknown = None,
    read_as: ReadAs = None,
    encoding: Encoding = None,
    append: Annotated[
        bool, typer.Option("--append", help="Keep the source's photos and labels, and add these to them.")
    ] = False,
    force: Annotated[
        bool, typer.Option("--force", help="Go on even if photos, or your edits of the study's copy, are lost.")
    ] = False,
    same_people_as: Annotated[
        str | None, typer.Option(metavar="SOURCE", help="A subject id means the same person here as in this source.")
    ] = None,
    other_people: Annotated[
        bool, typer.Option("--other-people", help="These subjects are other people, even where their ids recur.")
    ] = False,
) -> None:
    """Add a source of photos to this study, or refresh one."""
    from mirnet_core.study.sources import Addition, add_source
    from mirnet_core.study.study import Study

    asked = Addition(
        name,
        path,
        role,
        in_place,
        hints(ignore, tongue, unknown, read_as, labels, encoding),
        append,
        force,
        same_people_as,
        other_people,
        confirm=partial(typer.confirm, err=True) if _on_terminal() else None,
    )
    study = Study.find()
    study.params.require_every_key()
    before = study.params.read()
    add_source(study, asked)
    after = study.params.read()
    if any(before[section] != after[section] for section in ("demo", "automask")):  # a first source, or a download
        _print_outlook(study)
    print("Next: dvc repro")


def update(force: Force = False) -> None:
    """Refresh this study's copy of the pipeline, keeping its params, sources and cache."""
    from mirnet_core.study.study import Study
    from mirnet_core.study.updating import update_study

    study = Study.find(any_version=True)
    earlier = study.version
    update_study(study, force)
    print(f"The study was of MIRNet {earlier}, and now has the pipeline of {study.version}.")
    print("`git status` shows what changed, and `dvc status` what will rerun. Next: dvc repro")


def check(
    path: Annotated[Path, typer.Argument(help="The folder of photos. A source of this study is read by its layout.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, with every problem.")] = False,
    ignore: Ignore = None,
    tongue: Tongue = None,
    unknown: Unknown = None,
    read_as: ReadAs = None,
    encoding: Encoding = None,
) -> None:
    """Read a dataset without training, and list its problems. Exits with 0 if it is usable."""
    from pydantic_core import to_json

    from mirnet_core.autodetect.inspection import Inspection
    from mirnet_core.datasets.catalogue import Problem
    from mirnet_core.report.text import raters_table
    from mirnet_core.study.checking import check_folder

    try:
        result, raters = check_folder(path, hints(ignore, tongue, unknown, read_as, encoding=encoding))
    except (MirnetError, OSError) as error:
        if not as_json:
            raise
        result, raters = Inspection(problems=[Problem("source", str(error), fatal=True)]), None
    if as_json:
        print(to_json(result.as_json() | {"raters": raters}, indent=2, inf_nan_mode="null").decode())
    else:
        print(result.as_text(raters_table(raters) if raters else ""))
    raise typer.Exit(0 if result.usable else 1)


def suggest(
    count: Annotated[int, typer.Option(min=1, help="How many photos you are willing to label.")],
    out: Annotated[Path, typer.Option(help="A new or empty folder, for the photos and labels.csv.")],
) -> None:
    """Pick the unlabelled photos that would teach this study's model most."""
    from mirnet_core.study import suggesting
    from mirnet_core.study.study import Study

    done = suggesting.suggest(Study.find(), count, out.expanduser())
    why = "doubt, rarity and variety" if done.by_model else "variety alone, since no photo has a label yet"
    print(f"{done.photos:,} photos are in {out / 'photos'}, picked for {why}. They will never be test photos.")
    if done.photos < count:
        print("No other subject has an unlabelled photo that has not been suggested.")
    print(f"Fill in {out / 'labels.csv'} as you did your own sheet. Next: mirnet add {done.source} {out} --append")


def _check_choices(whole_photos: bool, prompt: Prompt, bundle: FromBundle, label_map: LabelMap) -> None:
    if whole_photos and prompt:
        raise MirnetError("--whole-photos outlines nothing, and --prompt says what to outline. Give one of them.")
    if label_map and not bundle:
        raise MirnetError("--label-map has no effect without --from.")


def _print_outlook(study: "Study") -> None:
    from mirnet_core.study.outlook import outlook  # it imports torch

    print(*outlook(study), sep="\n")


def _on_terminal() -> bool:
    return bool(sys.stdin) and sys.stdin.isatty()
