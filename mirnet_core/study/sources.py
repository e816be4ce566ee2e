"""Adding a folder of photos to a study."""

import re
import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from mirnet_core.autodetect.draft import Draft
from mirnet_core.autodetect.inspection import guesses_and_omissions
from mirnet_core.autodetect.survey import GUESS, Hints
from mirnet_core.datasets.accounting import not_read
from mirnet_core.datasets.appending import joined, with_appended_tables
from mirnet_core.datasets.catalogue import summarise
from mirnet_core.datasets.changes import Changes
from mirnet_core.datasets.layout import Layout
from mirnet_core.datasets.pack import Role
from mirnet_core.datasets.settings import Source
from mirnet_core.datasets.source import Listing
from mirnet_core.errors import MirnetError, first_few, suggest
from mirnet_core.files import scratch_folder, write_all
from mirnet_core.imaging.io import find_files
from mirnet_core.links import refuse_linked_folders
from mirnet_core.params.recipe import has_default_settings
from mirnet_core.params.sections import SOURCE_NAME
from mirnet_core.progress import warn
from mirnet_core.segmentation.manual import tie_manual_masks
from mirnet_core.segmentation.settings import AutomaskSettings
from mirnet_core.study.clean_copy import link_files, write_clean_copy, write_stripped
from mirnet_core.study.drafting import SCHEMA, layouts_with_signs, understand, with_layout
from mirnet_core.study.label_columns import declined_columns
from mirnet_core.study.labelled_sheet import is_labelled_sheet, joined_with_sheet
from mirnet_core.study.masking import choose_masks, require_tongue
from mirnet_core.study.raw_copy import Origin, RawCopy
from mirnet_core.study.sizing import suit_recipe, suit_split
from mirnet_core.study.study import Study
from mirnet_core.study.subjects import prefix_of, refuse_shared_ids, with_returning_subjects


@dataclass(frozen=True)
class Addition:
    """What `mirnet add` is asked to do."""

    name: str
    folder: Path
    role: Role | None = None
    in_place: bool = False
    hints: Hints = field(default_factory=Hints)
    append: bool = False
    force: bool = False
    same_people_as: str | None = None
    other_people: bool = False
    confirm: Callable[[str], bool] | None = None  # asks the user a question, if there is one to ask


def name_for(folder: Path) -> str:
    """The folder's name as a source's, which starts with a letter."""
    name = re.sub(r"[^A-Za-z0-9_-]+", "_", folder.expanduser().resolve().name)
    return name.lstrip("_-0123456789").rstrip("_-") or "photos"


def add_source(study: Study, asked: Addition, recipe: Mapping[str, Any] | None = None) -> None:
    """Add a source, or refresh one. If it is stopped at any point, the same call finishes the job.

    `recipe` is the one that the user has just chosen, whose split is not overruled.
    """
    name, sources, copy = asked.name, study.params.sources(), RawCopy(study, asked.name)
    known = study.params.own_sources().get(name)
    role = asked.role or (sources[name].role if name in sources else "train")
    _check_addition(study, asked, known, role)
    folder = asked.folder.expanduser().resolve()
    path = folder.as_posix() if asked.in_place else copy.path
    layout_file = known.layout if known else f"layouts/{name}.yaml"
    replaces_demo = role == "train" and sources != study.params.own_sources()
    draft, texts = understand(study, folder, layout_file, role, replaces_demo, asked.hints, asked.force)

    # params.yaml is written last, and not at all after an error.
    with study.params.editing() as document, scratch_folder(copy.folder.parent) as scratch:
        layout, untouched = draft.layout, set[str]()
        if asked.append:
            files, layout = _appended(copy, folder, layout, scratch, asked.force)
            folder = link_files(files, scratch / "joined")
            untouched = {name for name, file in files.items() if file == copy.folder / name}
        layout = _settle_subjects(study, asked, known, folder, with_appended_tables(layout, folder), role)
        if layout != draft.layout:
            draft = with_layout(draft, layout)
            if not layout_file.startswith("layouts/"):  # a built-in one stays as it is
                layout_file = f"layouts/{name}.yaml"
            texts[layout_file] = draft.layout_yaml
        listing = Listing(folder, layout, draft.schema, role)
        _show_reading(listing, draft, list(texts))
        # A refreshed source changes no setting: the user may have chosen otherwise since.
        if role != "external" and (replaces_demo or not known or known.role == "external"):
            _suit_settings(study, document, listing, replaces_demo, recipe or {})

        staged = listing if asked.in_place else write_clean_copy(listing, scratch / "clean", untouched)
        origin: Origin = "appended" if asked.append else "itself" if folder == copy.folder else "folder"
        if not (asked.in_place or asked.force or origin == "itself"):
            advice = "Leave these out of the new folder" if asked.append else f"Make the same changes in {folder}"
            copy.protect(staged.folder, advice)
        if known and (study.root / known.path).resolve() != folder:
            _confirm_changes(study, asked, known, staged if known.path == copy.path else listing)
        tie_manual_masks(study.root)  # before photos are replaced, and before DVC takes the masks in
        if known and known.path != path:
            flag = "" if known.path == copy.path else " --in-place"
            print(f"To go back, run `mirnet add {name} {shlex.quote(known.path)}{flag}`.")
        if not asked.in_place:
            copy.replace(staged.folder, origin, declined_columns(folder, layout), also=list(texts))
            study.start_keeping_manual_masks()
            print(
                f"{copy.path} holds only what is read: no EXIF, and no other file or column. If you name more in the "
                f"layout, run `mirnet add {name} FOLDER`. `dvc push` shares the photos, with their names and any faces."
            )

        document["sources"] = document.get("sources") or {}
        if replaces_demo:
            for key in sources.keys() - study.params.own_sources().keys():
                del document["sources"][key]
            document["demo"].update(photos=0, unlabelled=0)
        if draft.grades_became_signs:
            texts = layouts_with_signs(study, document["sources"]) | texts
        if SCHEMA in texts or replaces_demo:
            document["schema"] = SCHEMA
        document["sources"][name] = {"path": path, "layout": layout_file, "role": role}
        write_all({study.root / file: text.encode() for file, text in texts.items()})


def _appended(copy: RawCopy, batch: Path, layout: Layout, scratch: Path, force: bool) -> tuple[dict[str, Path], Layout]:
    """Each file of the grown source by its name, and its layout."""
    stripped = write_stripped(batch, scratch / "batch")
    if not is_labelled_sheet(batch, layout):
        return joined(copy.folder, stripped, layout, force), layout
    files, sheet = joined_with_sheet(copy.folder, stripped, layout)
    return files, layout.model_copy(update={"tables": (*(each for each in layout.tables if each != sheet), sheet)})


def _settle_subjects(
    study: Study, asked: Addition, known: Source | None, folder: Path, layout: Layout, role: Role
) -> Layout:
    """The layout, with the user's answer on whether other sources' ids name the same people."""
    if known:
        layout = with_returning_subjects(layout, study.root / known.path, folder)
    if asked.same_people_as:
        return layout.model_copy(update={"subject_prefix": prefix_of(study, asked.same_people_as)})
    if asked.other_people:
        if not layout.subject_prefix and known:
            warn(f"The subjects of {asked.name} get new ids, so they are dealt into the test set and the folds anew.")
        return layout.model_copy(update={"subject_prefix": asked.name})
    if role != "external":
        refuse_shared_ids(study, asked.name, folder, layout)
    return layout


def _suit_settings(
    study: Study, document: Any, listing: Listing, replaces_demo: bool, recipe: Mapping[str, Any]
) -> None:
    """Edit `document`, the study's params.yaml, for a new source of fit photos."""
    is_first = replaces_demo and study.params.trains_on_demo()
    if is_first and has_default_settings(study.params.read()) and not study.chose("recipe"):
        recipe = suit_recipe(document, listing.annotations)
    choice = choose_masks(document, listing.files, first=replaces_demo)
    if is_first and document["automask"]["enabled"] and not study.chose("target"):
        require_tongue(listing.files, AutomaskSettings.parse(document["automask"], "params.yaml", "automask"))
    if choice:
        print(choice)
    if is_first:
        suit_split(document, listing.annotations, recipe)


def _confirm_changes(study: Study, asked: Addition, known: Source, listing: Listing) -> None:
    """Say how the source changes, and go on only with the user's consent if it loses photos or appended labels."""
    earlier, file = study.root / known.path, study.root / known.layout
    try:
        layout = with_appended_tables(Layout.load(file) if file.is_file() else listing.layout, earlier)
        before = Listing(earlier, layout, listing.schema, known.role)
        changes = Changes.between(before, listing)
    except MirnetError as error:
        warn(f"What {asked.name} held before cannot be read, so nothing is compared with it. {error}")
        return
    if asked.in_place and not Path(known.path).is_absolute():  # the copy's photos differ by their metadata
        changes = replace(changes, replaced=[])
    print(changes.as_text(asked.name))
    loses_table = not asked.append and any(table not in listing.layout.tables for table in before.layout.tables)
    if lost := len(changes.removed) + len(changes.replaced):
        loss = f"take {lost:,} of its photos out of {asked.name}"
    elif loses_table and changes.relabelled:
        loss = f"drop the labels that were appended to {asked.name}"
    else:
        return
    if not asked.force and not (asked.confirm and asked.confirm(f"This would {loss}. Go on?")):
        raise MirnetError(
            f"This would {loss}. Nothing was changed. To keep them and add to them, use --append, or else add --force."
        )


def _show_reading(listing: Listing, draft: Draft, written: list[str]) -> None:
    """Say what was understood, and what is wrong short of opening the photos."""
    files, problems = listing.files, [*draft.problems, *listing.problems]
    masks, boxes = sum(bool(file.mask) for file in files), sum(bool(file.box and not file.mask) for file in files)
    boxed = f", and {boxes:,} with a box" if boxes else ""
    print(draft.summary, *guesses_and_omissions(problems, not_read(listing, draft.reasons)), sep="\n")
    print(f"Found {len(files):,} photos, {masks:,} with a mask{boxed}.")
    if written:
        print(f"This is written down in {' and '.join(written)}. Correct it there if it is wrong.")
    for line in summarise((problem for problem in problems if problem.kind != GUESS), shown=3):
        warn(line)
    if any(problem.fatal for problem in problems):
        warn("`dvc repro` will stop at this source until that is fixed. `mirnet check` on it lists every problem.")
    elif listing.role == "train" and not draft.schema.ids:
        warn("The study has no labels yet, so it runs only as far as the segmenter and the autoencoder.")


def _check_addition(study: Study, asked: Addition, known: Source | None, role: Role) -> None:
    name, folder = asked.name, asked.folder.expanduser().resolve()
    if not re.fullmatch(SOURCE_NAME, name):
        raise MirnetError(f'"{name}" cannot name a source. Start with a letter, and use letters, digits, - and _.')
    spellings = [other for other in study.params.own_sources() if other.casefold() == name.casefold()]
    if spellings and not known:  # on Windows and macOS, the two would share one copy and one layout
        raise MirnetError(
            f'"{name}" differs from the source "{spellings[0]}" only in case. Give that name, or another.'
        )
    if not folder.is_dir():
        raise MirnetError(f"{folder}: no such folder.")
    if study.root.is_relative_to(folder):
        raise MirnetError(f"The study lies inside the data folder {folder}. Keep the two apart.")
    if asked.same_people_as and asked.other_people:
        raise MirnetError("--same-people-as and --other-people contradict each other. Give one.")
    if asked.same_people_as and role == "external":
        raise MirnetError("--same-people-as: an external source must be of other people than the study trains on.")
    if asked.in_place:
        refuse_linked_folders(folder, "Leave out --in-place.")
    if no_files := [path for path in find_files(folder) if not path.is_file()]:
        if asked.in_place:
            raise MirnetError(f"{no_files[0]} is a link to nothing, at which DVC would stop. Leave out --in-place.")
        warn(f"{first_few(no_files)}: a link to nothing, or no ordinary file, and so left out.")
    if asked.append:
        _check_appendable(study, name, known, asked.in_place)


def _check_appendable(study: Study, name: str, known: Source | None, in_place: bool) -> None:
    copy = RawCopy(study, name)
    if not known:
        others = suggest(name, study.params.sources(), "Leave out --append to add a new one.")
        raise MirnetError(f'--append: this study has no source "{name}" of your own. {others}')
    if in_place or known.path != copy.path:
        raise MirnetError(
            f"--append adds to the study's copy of a source, and would not use {known.path} in place. Put the photos "
            "in that folder yourself, or add them as a source with another name."
        )
    if not copy.folder.is_dir() or not (study.root / known.layout).is_file():
        raise MirnetError(f"--append: {copy.path} or {known.layout} is missing. `dvc pull` fetches the photos.")
