"""Adding a folder of photos to a study."""

import re
import shlex
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from io import StringIO
from pathlib import Path
from typing import Any, cast

import typer

from mirnet_core.autodetect.draft import Draft, describe, labels_yaml, recognise, written_down
from mirnet_core.autodetect.inspection import guesses_and_omissions
from mirnet_core.autodetect.published import as_signs
from mirnet_core.autodetect.survey import GUESS, Hints
from mirnet_core.datasets.accounting import not_read
from mirnet_core.datasets.appending import joined, with_appended_tables
from mirnet_core.datasets.catalogue import summarise
from mirnet_core.datasets.changes import Changes
from mirnet_core.datasets.layout import Layout
from mirnet_core.datasets.pack import Role
from mirnet_core.datasets.settings import Source
from mirnet_core.datasets.source import Listing
from mirnet_core.errors import MirnetError, first_few, refuse_to_replace, suggest
from mirnet_core.files import scratch_folder, write_all
from mirnet_core.imaging.io import find_files
from mirnet_core.labels.schema import Schema
from mirnet_core.params.nesting import assign, round_trip_yaml
from mirnet_core.params.recipe import has_default_settings
from mirnet_core.params.sections import SOURCE_NAME
from mirnet_core.progress import warn
from mirnet_core.settings import parse_yaml
from mirnet_core.study.label_columns import choose_labels
from mirnet_core.study.masking import choose_masks
from mirnet_core.study.raw_copy import RawCopy
from mirnet_core.study.sizing import suit_recipe, suit_split
from mirnet_core.study.study import Study

SCHEMA = "schema.yaml"


def name_for(folder: Path) -> str:
    return re.sub(r"[^A-Za-z0-9_-]+", "_", folder.expanduser().resolve().name).strip("_-0123456789") or "photos"


def add_source(
    study: Study,
    name: str,
    folder: Path,
    role: str | None,
    in_place: bool,
    hints: Hints | None = None,
    append: bool = False,
    force: bool = False,
    recipe: Mapping[str, Any] | None = None,
) -> None:
    """Add a source, or refresh one. If it is stopped at any point, the same call finishes the job."""
    _check(study, name, folder, in_place)
    folder, sources = folder.expanduser().resolve(), study.params.sources()
    demo = sorted(sources.keys() - study.params.own_sources().keys())
    known, copy = sources.get(name) if name not in demo else None, RawCopy(study, name)
    role = cast(Role, role or (sources[name].role if name in sources else "train"))
    replaces_demo = role == "train" and bool(demo)
    layout = known.layout if known else f"layouts/{name}.yaml"
    path = folder.as_posix() if in_place else copy.path
    if append:
        _check_appendable(study, name, known, copy, in_place)
    draft, texts = _understand(study, folder, layout, role, replaces_demo, hints, force)
    if not (in_place or append or force):
        copy.protect(folder)

    with scratch_folder(copy.folder.parent) as scratch:
        if append:
            folder = copy.preview(joined(copy.folder, folder, draft.layout, force), scratch / "joined", force)
        if (extended := with_appended_tables(draft.layout, folder)) != draft.layout:
            layout = layout if layout.startswith("layouts/") else f"layouts/{name}.yaml"  # a built-in one stays
            tables = [table.model_dump(mode="json", exclude_defaults=True) for table in extended.tables]
            texts[layout] = _edited(draft.layout_yaml, {"tables": tables})
            old, new = ("\n".join(describe(each, draft.schema)) for each in (draft.layout, extended))
            draft = replace(draft, layout=extended, summary=draft.summary.replace(old, new))
        listing = Listing(folder, draft.layout, draft.schema, role)
        _show(listing, draft, list(texts))
        if known:
            _confirm(study, name, known, listing, force)
        if known and known.path != path:
            flag = " --in-place" * (known.path != copy.path)
            print(f"To go back, run `mirnet add {name} {shlex.quote(known.path)}{flag}`.")
        if not in_place:
            copy.refresh(folder, scratch, append, also=list(texts))

    with study.params.editing() as document:
        document["sources"] = document.get("sources") or {}
        if replaces_demo:
            _replace_demo(document, demo)
        if draft.grades_became_signs:
            texts = _layouts_with_signs(study, document["sources"]) | texts
        if SCHEMA in texts or replaces_demo:
            document["schema"] = SCHEMA
        document["sources"][name] = {"path": path, "layout": layout, "role": role}
        is_first = replaces_demo and study.params.trains_on_demo()
        if is_first and has_default_settings(study.params.read()) and not study.chose_recipe:
            recipe = suit_recipe(document, listing.annotations)
        # A refreshed source changes no setting: the user may have chosen otherwise since.
        is_new = replaces_demo or not known or known.role == "external"
        if is_new and role != "external" and (choice := choose_masks(document, listing.files, first=replaces_demo)):
            print(choice)
        if is_first:
            suit_split(document, listing.annotations, recipe or {})
        write_all({study.root / file: text.encode() for file, text in texts.items()})


def _understand(
    study: Study, folder: Path, layout: str, role: Role, replaces_demo: bool, hints: Hints | None, force: bool
) -> tuple[Draft, dict[str, str]]:
    """How to read the folder, and the files that write this down. A layout that is there already is kept."""
    own_schema, texts = study.root / SCHEMA, {}
    schema = None if replaces_demo else Schema.load(study.root / study.params.read()["schema"])
    is_drafted = not (study.root / layout).is_file()
    if is_drafted:
        draft = recognise(folder, schema, role == "train", hints)  # other sources train no label, so they add none
    else:
        draft = written_down(study.root / layout, schema or (own_schema if own_schema.is_file() else Schema()), hints)
    if is_drafted or (hints and hints.labels):
        draft, is_drafted = choose_labels(study, layout, draft, hints.labels if hints else ()), True
    if draft.schema != schema and (is_drafted or not own_schema.is_file()):
        texts[SCHEMA] = _schema_text(study, draft, force)
    # The layout comes last, since a rerun that finds it drafts nothing.
    return draft, texts | ({layout: draft.layout_yaml} if is_drafted else {})


def _schema_text(study: Study, draft: Draft, force: bool) -> str:
    """The study's schema gains the new labels, and keeps the user's comments."""
    path = study.root / SCHEMA
    if not path.is_file():
        return draft.schema_yaml
    if study.root / study.params.read()["schema"] != path:
        if not force and path.read_bytes() != draft.schema_yaml.encode():
            refuse_to_replace([SCHEMA], "Rename it")
        return draft.schema_yaml
    text = _edited(path.read_bytes(), parse_yaml(draft.schema_yaml.encode(), path))
    with suppress(MirnetError):  # labels were replaced, and not only added
        if Schema.parse(parse_yaml(text.encode(), path), path) == draft.schema:
            return text
    return draft.schema_yaml


def _edited(text: str | bytes, values: dict[str, Any]) -> str:
    """YAML with these values set, and its comments intact."""
    yaml, result = round_trip_yaml(), StringIO()
    yaml.indent(mapping=2, sequence=4, offset=2)
    list(assign(document := yaml.load(text), values))
    yaml.dump(document, result)
    return result.getvalue()


def _confirm(study: Study, name: str, known: Source, listing: Listing, force: bool) -> None:
    """Say how the source changes. On a terminal, ask before it loses a photo."""
    earlier = study.root / known.path
    if earlier.resolve() == listing.folder:
        return
    try:
        file = study.root / known.layout
        layout = with_appended_tables(Layout.load(file) if file.is_file() else listing.layout, earlier)
        changes = Changes.between(Listing(earlier, layout, listing.schema, known.role), listing)
    except MirnetError as error:
        warn(f"What {name} held before cannot be read, so nothing is compared with it. {error}")
        return
    print(changes.as_text(name))
    if lost := len(changes.removed) + len(changes.replaced):
        print("To keep a source's photos and add others to them, use --append.")
        if not force and _on_terminal() and not typer.confirm(f"Take {lost:,} of its photos out of {name}?", err=True):
            raise MirnetError("Nothing was changed.")


def _on_terminal() -> bool:
    return bool(sys.stdin) and sys.stdin.isatty()


def _show(listing: Listing, draft: Draft, written: list[str]) -> None:
    """Say what was understood, and what is wrong short of opening the photos. She may fix it in the study."""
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


def _replace_demo(document: Any, demo: list[str]) -> None:
    for key in demo:
        del document["sources"][key]
    document["demo"].update(photos=0, unlabelled=0)


def _layouts_with_signs(study: Study, sources: Any) -> dict[str, str]:
    """The layouts that fed TonguExpert's graded groups, feeding the yes/no signs that replace them."""
    texts = {}
    for name, source in sources.items():
        file = study.root / source["layout"]
        labels = Layout.load(file).labels
        if as_signs(labels) != labels:
            yaml, text = round_trip_yaml(), StringIO()
            document = yaml.load(file)
            document["labels"] = labels_yaml(as_signs(labels))
            yaml.dump(document, text)
            source["layout"] = f"layouts/{name}.yaml"  # a built-in layout stays as it is
            texts[source["layout"]] = text.getvalue()
            print(f"{source['layout']} now maps its grades to yes/no signs: {', '.join(as_signs(labels))}.")
    return texts


def _check(study: Study, name: str, folder: Path, in_place: bool) -> None:
    if not re.fullmatch(SOURCE_NAME, name):
        raise MirnetError(f'"{name}" cannot name a source. Start with a letter, and use letters, digits, - and _.')
    given, folder = folder.expanduser(), folder.expanduser().resolve()
    if not folder.is_dir():
        raise MirnetError(
            f"{given} is a link to {folder}: no such folder." if given.is_symlink() else f"{folder}: no such folder."
        )
    if study.root.is_relative_to(folder):
        raise MirnetError(f"The study lies inside the data folder {folder}. Keep the two apart.")
    if not in_place and (left_out := [path for path in find_files(folder) if not path.is_file()]):
        warn(f"{first_few(left_out)}: a link to nothing, or no ordinary file, and so left out.")
    for link in filter(Path.is_symlink, folder.rglob("*") if in_place else ()):
        if not link.is_file():
            fault = "a folder, in which DVC sees no change" if link.is_dir() else "nothing, at which DVC would stop"
            raise MirnetError(f"{link} is a link to {fault}. Leave out --in-place.")


def _check_appendable(study: Study, name: str, known: Source | None, copy: RawCopy, in_place: bool) -> None:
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
