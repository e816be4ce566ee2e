"""Recipes: small files of differences from the default settings."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from mirnet_core.errors import MirnetError, suggest
from mirnet_core.networks.backbone_settings import MAE
from mirnet_core.params.nesting import merged
from mirnet_core.params.recipes import RECIPES
from mirnet_core.params.sections import Params
from mirnet_core.segmentation.settings import TONGUE, SegmenterSettings
from mirnet_core.settings import Settings, read_yaml

PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries a study's other files in a folder beside the package; a checkout is a study itself.
_PACKED = PACKAGE.parent / "mirnet_study"
TEMPLATE = _PACKED if _PACKED.is_dir() else PACKAGE.parent
# These say which photos there are and how they are split, so that recipes are compared on the same ones.
DATA_SECTIONS = ("schema", "sources", "demo", "ingest", "holdout", "split")
# The section `correct` for whole photos, which have no surroundings to be corrected by.
NO_SURROUNDINGS = dict.fromkeys(("dehaze", "illuminant", "shading", "cameras"), False)


@cache
def defaults() -> Mapping[str, Any]:
    """The default settings. They come from the code, since a study's own params.yaml may be the one beside it."""
    models = {name: field.annotation for name, field in Params.model_fields.items()}
    sections = {
        name: model().model_dump(mode="json")
        for name, model in models.items()
        if isinstance(model, type) and issubclass(model, Settings)
    }
    return {**read_yaml(TEMPLATE / "params.yaml"), "loss": "asl", **sections}


def load_recipe(name: str) -> dict[str, Any]:
    """A recipe's differences from the defaults, checked. With `extends`, it starts from a built-in recipe."""
    built_in = {path.stem: path for path in sorted(RECIPES.glob("*.yaml"))}
    path = built_in.get(name, Path(name))
    if not path.is_file():
        raise MirnetError(f'There is no recipe or file "{name}". {suggest(name, built_in)}')
    recipe = read_yaml(path) or {}
    if isinstance(recipe, dict) and "extends" in recipe:
        if (parent := str(recipe.pop("extends"))) not in built_in:
            raise MirnetError(f'{path}, extends: there is no built-in recipe "{parent}". {suggest(parent, built_in)}')
        recipe = merged(load_recipe(parent), recipe)
    Params.parse(merged(defaults(), recipe), path)
    return dict(recipe)


def recipe_values(recipe: Mapping[str, Any], current: Mapping[str, Any]) -> dict[str, Any]:
    """The recipe with the defaults filled in, but for what follows from the data of a study with `current` params.

    That is the data sections, which folds are bundled, what is outlined, the drafting of masks, and a segmenter that
    is borrowed or `none`.
    """
    kept = {key: value for key, value in defaults().items() if key not in (*DATA_SECTIONS, "automask")}
    values = merged(kept, recipe)
    if "bundle" not in recipe and current["split"]["folds"] != 1:
        del values["bundle"]  # the first fold alone has seen only part of the photos
    target = {"target": TONGUE, **current["segmenter"], **recipe.get("segmenter", {})}["target"]
    values["segmenter"] = values["segmenter"] | {"target": target}
    if target is None:
        values["segmenter"] = SegmenterSettings(model="none", target=None).model_dump()
        values["correct"] = values["correct"] | NO_SURROUNDINGS
    elif current["segmenter"]["from_bundle"] and "from_bundle" not in recipe.get("segmenter", {}):
        del values["segmenter"]
    elif current["automask"]["waiting"] and pretrained_weights(values):
        values["automask"] = {"enabled": True, "waiting": False} | values.get("automask", {})
    elif current["segmenter"]["model"] == "none" and not values["segmenter"]["from_bundle"]:
        del values["segmenter"]
    segmenter = values.get("segmenter")
    if segmenter and (segmenter["from_bundle"] or segmenter["model"] == "none"):
        values["automask"] = values.get("automask", {}) | {"enabled": False}  # it would learn nothing from drafts
    return dict(values)


def has_default_settings(current: Mapping[str, Any]) -> bool:
    """Whether the settings are still the defaults or the demo's, but for those of the data."""
    return any(merged(current, recipe_values(recipe, current)) == current for recipe in ({}, load_recipe("small")))


def pretrained_weights(params: Mapping[str, Any]) -> list[str]:
    """The names of the weights that the segmenter, the autoencoder, the classifier and its specialists download."""
    segmenter, pretrain, backbone = params["segmenter"], params["pretrain"], params["backbone"]
    names = []
    if segmenter["pretrained"] and segmenter["model"] == "deeplab" and not segmenter["from_bundle"]:
        names.append(segmenter["encoder"])
    if backbone["name"] == MAE and pretrain["weights"] != "random" and not pretrain["from_bundle"]:
        names.append(pretrain["weights"])
    if backbone["weights"] != "random" and not pretrain["from_bundle"]:
        names.append(backbone["name"] if backbone["weights"] == "default" else backbone["weights"])
        names.append(backbone["branches"])
    if params["specialists"]["count"]:
        names.append(params["specialists"]["backbone"])
    return [name for name in dict.fromkeys(names) if name not in (None, MAE)]
