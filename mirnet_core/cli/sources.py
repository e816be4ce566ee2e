"""Adding a folder of photos to a study."""

import os
import re
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from mirnet_core.cli.params import SOURCE_NAME
from mirnet_core.cli.study import Study
from mirnet_core.datasets.recognise import recognise
from mirnet_core.errors import MirnetError
from mirnet_core.imaging.reading import is_junk
from mirnet_core.labels.schema import Schema
from mirnet_core.progress import progress, warn

SCHEMA = "schema.yaml"
DEMO = "data/demo/"


def name_for(folder: Path) -> str:
    return re.sub(r"[^A-Za-z0-9_-]+", "_", folder.expanduser().resolve().name).strip("_-0123456789") or "photos"


def add_source(study: Study, name: str, folder: Path, role: str | None, in_place: bool) -> None:
    """A source that is there already keeps its layout, which the user may have edited."""
    folder = folder.expanduser().resolve()
    _check(study, name, folder, in_place)
    params = study.params.read()
    known = params["sources"].get(name, {})
    role = role or known.get("role", "train")
    demo = [key for key, source in params["sources"].items() if source["path"].startswith(DEMO)]
    replaces_demo = role == "train" and bool(demo)

    layout, drafted = known.get("layout"), {}
    if not layout or name in demo:
        draft = recognise(folder, None if replaces_demo else Schema.load(study.root / params["schema"]))
        layout = f"layouts/{name}.yaml"
        drafted[layout] = draft.layout_yaml
        if role == "train":  # other sources train no label, so they add none
            drafted[SCHEMA] = draft.schema_yaml
        print(f"{draft.summary}\nThis is written down in {' and '.join(drafted)}. Correct it there if it is wrong.")

    path = folder.as_posix() if in_place else _copy_in(study, name, folder)
    for file, text in drafted.items():
        (study.root / file).parent.mkdir(exist_ok=True)
        (study.root / file).write_text(text, encoding="utf-8", newline="\n")
    with study.params.editing() as document:
        if replaces_demo:
            for key in demo:
                del document["sources"][key]
            document["demo"].update(photos=0, unlabelled=0)
        if SCHEMA in drafted:
            document["schema"] = SCHEMA
        document["sources"][name] = {"path": path, "layout": layout, "role": role}


def _check(study: Study, name: str, folder: Path, in_place: bool) -> None:
    if not re.fullmatch(SOURCE_NAME, name):
        raise MirnetError(f'"{name}" cannot name a source. Start with a letter, and use letters, digits, - and _.')
    if not folder.is_dir():
        raise MirnetError(f"{folder}: no such folder.")
    if study.root.is_relative_to(folder):
        raise MirnetError(f"The study {study.root} lies inside the data folder {folder}. Keep the two apart.")
    if in_place and (link := next((path for path in folder.rglob("*") if path.is_symlink() and path.is_dir()), None)):
        raise MirnetError(f"{link} is a link to a folder, in which DVC sees no change. Leave out --in-place.")


def _copy_in(study: Study, name: str, folder: Path) -> str:
    """Copy the folder to data/raw/NAME and track it. The earlier copy stays until the new one is whole."""
    path = f"data/raw/{name}"
    target = study.root / path
    if folder != target:
        target.parent.mkdir(parents=True, exist_ok=True)
        if target.exists():
            study.dvc("add", "--quiet", path)  # so that the cache keeps any edit made in the copy
        with TemporaryDirectory(dir=target.parent, prefix=".") as scratch:
            for file in progress(_files(folder), "copying", unit="file"):
                copy = Path(scratch, "new", file.relative_to(folder))
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, copy)
            if target.exists():
                target.rename(Path(scratch, "old"))
            Path(scratch, "new").rename(target)
    study.dvc("add", "--quiet", path)
    warn(f"{path} is tracked by DVC. `dvc push` shares these photos, and any faces in them.")
    return path


def _files(folder: Path) -> list[Path]:
    """Without hidden files and another project's DVC files, which DVC refuses to track."""
    files, seen = [], set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        seen.add(Path(parent).resolve())
        folders[:] = [name for name in folders if not is_junk(name) and Path(parent, name).resolve() not in seen]
        files += [Path(parent, name) for name in names if not is_junk(name) and not name.endswith((".dvc", "dvc.yaml"))]
    return files
