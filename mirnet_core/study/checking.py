"""Reading a folder without training, as the study around the working directory would."""

import gc
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from mirnet_core.autodetect.draft import OWN_LAYOUT, recognise, save_draft, written_down
from mirnet_core.autodetect.inspection import Inspection, inspect
from mirnet_core.autodetect.survey import Hints
from mirnet_core.datasets.catalogue import Problem
from mirnet_core.datasets.duplicates import cluster_numbers
from mirnet_core.errors import MirnetError
from mirnet_core.evaluation.raters import agreement
from mirnet_core.study.study import Study


def check_folder(folder: Path, hints: Hints) -> tuple[Inspection, dict[str, Any] | None]:
    """The folder's audit, and its raters' agreement if it has any. A study's source is read by its own layout."""
    gc.set_threshold(100_000)  # a source's many names and cells would be searched for cycles again and again
    folder, study = folder.expanduser().resolve(), _study_around()
    sources = {(study.root / each.path).resolve(): each for each in study.params.sources().values()} if study else {}
    if study and folder in sources:
        draft = written_down(study.root / sources[folder].layout, study.root / study.params.read()["schema"], hints)
    else:
        draft = recognise(folder, None, hints=hints)
    result = inspect(folder, draft, would_train_alone(folder))
    # Another layout would not give the folder more subjects.
    errors = " ".join(each.message for each in result.problems if each.fatal and each.kind != "nothing_to_fit")
    if errors and folder not in sources and not (folder / OWN_LAYOUT).is_file():
        columns = re.findall(r'column "(.+?)"', errors)
        key = "|".join([*map(re.escape, columns), *["split"] * ("split" in errors)]) or "^(photos|tables):"
        result = replace(result, problems=[*result.problems, Problem("draft", save_draft(draft, folder, key), True)])
    catalogue = result.catalogue
    if not catalogue or not len(catalogue.ratings):
        return result, None
    return result, agreement(catalogue.ratings, draft.schema, cluster_numbers(catalogue.records, catalogue.signatures))


def would_train_alone(folder: Path) -> bool:
    """Whether the folder is all that a study would train on: a new study, or the one that we are in."""
    roles = {folder: "train"}
    if study := _study_around():
        roles |= {(study.root / each.path).resolve(): each.role for each in study.params.own_sources().values()}
    return [path for path, role in roles.items() if role == "train"] == [folder]


def _study_around() -> Study | None:
    try:
        return Study.find(any_version=True)
    except MirnetError:
        return None
