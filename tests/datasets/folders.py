"""Small datasets, written as people write them, and read as `mirnet init` and `ingest` read them."""

import numpy as np
from PIL import Image

from mirnet_core.datasets.autodetect.draft import recognise
from mirnet_core.datasets.inspection import inspect
from mirnet_core.datasets.source import read_source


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
