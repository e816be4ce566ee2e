"""Small datasets, written as people write them, and read as `mirnet init` and `ingest` read them."""

import json

import numpy as np
from PIL import Image

from mirnet_core.autodetect.draft import recognise
from mirnet_core.autodetect.inspection import inspect
from mirnet_core.autodetect.survey import Hints
from mirnet_core.datasets.layout import Layout
from mirnet_core.datasets.source import read_source
from mirnet_core.settings import parse_yaml


def picture(seed, size=(48, 40)):
    blocks = np.random.default_rng(seed).integers(30, 226, (8, 8, 3), np.uint8)
    return Image.fromarray(blocks).resize(size, Image.Resampling.BICUBIC)


def block_mask(size=(48, 40)):
    """Off centre, so that a turned or mirrored copy differs."""
    mask = np.zeros(size[::-1], bool)
    mask[8:24, 16:40] = True
    return mask


def write_photos(folder, names, start=0):
    for seed, name in enumerate(names, start):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        picture(seed).save(folder / name)


def write_masks(folder, names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(block_mask().astype(np.uint8) * 255).save(folder / name)


def as_text(rows, separator=",", end="\n"):
    return "".join(separator.join(map(str, row)) + end for row in rows)


def write_files(folder, files):
    """Text as it is, rows as CSV, and anything else for a .json file as JSON."""
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        as_file = json.dumps if name.endswith(".json") else as_text
        (folder / name).write_text(content if isinstance(content, str) else as_file(content), encoding="utf-8")


def assert_reads_back(draft):
    """The pipeline gets the layout as `init` writes it down."""
    assert Layout.parse(parse_yaml(draft.layout_yaml, "layout"), "layout") == draft.layout


def checked(folder, **hints):
    """What `mirnet check` finds in a usable folder."""
    draft = recognise(folder, None, hints=Hints(**hints))
    layout = draft.layout
    if layout.copy_marks or layout.mask_values or layout.fold_columns or any(table.columns for table in layout.tables):
        assert_reads_back(draft)  # these hold text that YAML must quote
    found = inspect(folder, draft)
    assert [problem.message for problem in found.problems if problem.fatal] == []
    return found


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def read(folder, schema=None, extend=True):
    """The catalogue. Reading must leave the folder as it was."""
    before = snapshot(folder)
    draft = recognise(folder, schema, extend)
    catalogue = read_source(folder, draft.layout, draft.schema)
    assert snapshot(folder) == before
    assert [problem.message for problem in [*draft.problems, *catalogue.problems] if problem.fatal] == []
    return catalogue


def labels(catalogue):
    return dict(zip(catalogue.labels.ids, catalogue.labels.values.T.tolist(), strict=True))


def problems(folder):
    return inspect(folder, recognise(folder, None)).as_json()["problems"]


CLINIC = [f"p{number}.png" for number in range(6)]
CRACK = [1, 0, 1, 0, 1, 0]


def clinic(folder, separator=",", start=0, **columns):
    """Six photos, and a table with these columns."""
    write_photos(folder, CLINIC, start)
    rows = [["photo", *columns], *zip(CLINIC, *columns.values(), strict=True)]
    write_files(folder, {"labels.csv": as_text(rows, separator)})
    return folder
