"""Choosing the recipe, the test share and the folds that suit the size of a study's first data."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from mirnet_core.datasets.annotations import Annotations
from mirnet_core.datasets.cells import subject_key
from mirnet_core.datasets.settings import HoldoutSettings, SplitSettings, suited_to
from mirnet_core.labels.table import UNKNOWN
from mirnet_core.params.nesting import assign, flattened
from mirnet_core.params.recipe import load_recipe, recipe_values
from mirnet_core.params.recipes import recipe_for


def suit_recipe(params: Any, notes: Annotations) -> dict[str, Any]:
    """Edit `params` to follow the best recipe for the first source, say which, and return it."""
    labelled = int((notes.truth != UNKNOWN).any(1).sum())
    name = recipe_for(labelled)
    recipe = load_recipe(name)
    assign(params, recipe_values(recipe, params))
    print(f"The recipe is {name}, the best measured for {labelled:,} labelled photos. `mirnet use` lists the others.")
    return recipe


def suit_split(params: Any, notes: Annotations, recipe: Mapping[str, Any]) -> None:
    """Edit `params` for the first source, and say how. The data's own split, and values that were chosen, stay."""
    labelled = np.flatnonzero((notes.truth != UNKNOWN).any(1)).tolist()
    subjects = len({subject_key(notes.facts["subject"][row]) or row for row in labelled})
    if not subjects:
        return
    holdout, split = suited_to(subjects)
    sides, changes = set(notes.facts["split"]), dict[str, Any]()
    if "test" not in sides and _is_open(holdout, params, recipe):
        changes["holdout"] = holdout.model_dump(exclude_defaults=True)
    if "validation" not in sides and not any(notes.facts["fold"]) and _is_open(split, params, recipe):
        changes["split"] = split.model_dump(exclude_defaults=True)
        if split.folds > 1 and "bundle" not in recipe:
            changes["bundle"] = {"runs": "all"}
    if not (chosen := dict(flattened(changes))):
        return
    lines = assign(params, changes)
    print(f"With {subjects:,} labelled subjects, the usual split would score too few photos, so params.yaml changes:")
    print(*(f"  {line}" for line in lines), sep="\n")
    if "holdout.test_share" in chosen:
        print(f"About {round(holdout.test_share * subjects):,} subjects are held out for testing.")
    if "split.folds" in chosen:
        print(f"Each training photo is validated in one of {split.folds} folds, so training runs {split.folds} times.")


def _is_open(section: HoldoutSettings | SplitSettings, params: Mapping[str, Any], recipe: Mapping[str, Any]) -> bool:
    """Whether neither the recipe nor the user has set any of the section's shares and counts."""
    defaults = type(section)().model_dump(exclude={"seed", "stable"})
    own, given = params[section.section], recipe.get(section.section, {})
    return all(own[key] == value and key not in given for key, value in defaults.items())
