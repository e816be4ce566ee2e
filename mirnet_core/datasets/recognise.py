"""Drafting a layout and a schema for a folder. All guessing happens here, once, and is written down."""

from dataclasses import dataclass
from pathlib import Path

from mirnet_core.datasets import layout
from mirnet_core.labels import schema
from mirnet_core.labels.schema import Schema


@dataclass(frozen=True)
class Draft:
    layout_yaml: str
    schema_yaml: str
    summary: str


def recognise(folder: Path, existing: Schema | None) -> Draft:
    if (folder / "Phenotypes/L2_Labels_Predict.txt").is_file():
        texts = [(module.BUILT_IN / "tonguexpert.yaml").read_text(encoding="utf-8") for module in (layout, schema)]
        return Draft(texts[0], texts[1], "This is TonguExpert, as published.")
    if (folder / "images").is_dir() and (folder / "masks").is_dir():
        return Draft("format: 1\nphotos: images\nmasks: masks\n", "format: 1\n", "Photos and masks, with no labels.")
    return Draft("format: 1\nphotos: .\n", "format: 1\n", "Photos, with no labels.")
