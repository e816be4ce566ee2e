"""Reading a source through its layout. Nothing here guesses, and nothing is written into the source."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from mirnet_core.datasets.annotations import Annotations
from mirnet_core.datasets.catalogue import Catalogue
from mirnet_core.datasets.duplicates import SIGNATURE_LENGTH
from mirnet_core.datasets.layout import Layout
from mirnet_core.datasets.listing import list_photos
from mirnet_core.datasets.names import Name
from mirnet_core.datasets.pack import Entry, Role, write_pack
from mirnet_core.datasets.problems import Problem
from mirnet_core.datasets.working_copy import working_copy
from mirnet_core.imaging.threads import map_threaded
from mirnet_core.labels.rules import broken_rules
from mirnet_core.labels.schema import Schema
from mirnet_core.labels.table import LabelTable


def read_source(
    folder: Path,
    layout: Layout,
    schema: Schema,
    source: str = "",
    role: Role = "train",
    max_side: int = 1024,
    pack: Path | None = None,
) -> Catalogue:
    """Catalogue the readable photos with every problem found, and write their working copies to `pack` if given."""
    if role == "unlabelled":
        layout = layout.model_copy(update={"labels": {}})
    files, problems = list_photos(folder, layout)
    notes = Annotations(folder, [file.name for file in files], layout, schema)
    rows, records, signatures = [], [], []

    def items() -> Iterator[tuple[Entry, bytes, bytes | None]]:
        copies = map_threaded(lambda row: working_copy(files[row], folder, layout, max_side), len(files), "Reading")
        for row, (copy, found) in enumerate(copies):
            problems.extend(found)
            if copy:
                name = files[row].name
                rows.append(row)
                signatures.append(copy.signature)
                records.append((source, name, role, _key(name, layout), "yes" if copy.mask else "", copy.digest))
                yield Entry(source, name, role, copy.mask is not None, layout.synthetic), copy.photo, copy.mask

    if pack:
        write_pack(pack, items())
    else:
        for _ in items():
            pass
    if layout.masks and (bare := [file.name for file in files if not file.mask]):
        message = f"{len(bare):,} of {len(files):,} photos have no mask, such as {', '.join(bare[:5])}."
        problems.append(Problem("photo_without_mask", message))
    if not rows:
        problems.append(Problem("no_photos", "None of the photos is readable.", fatal=True))
    for origin, sentences in zip(notes.origins, broken_rules(schema, notes.truth), strict=True):
        problems += [Problem("broken_rule", f"{origin}: breaks a rule: {sentence}") for sentence in sentences]
    table = pd.DataFrame(records, columns=["source", "name", "role", "key", "mask", "digest"], dtype=str)
    table = table.join(pd.DataFrame(notes.facts, dtype=str).iloc[rows].reset_index(drop=True))
    return Catalogue(
        table,
        LabelTable(schema.ids, notes.truth[rows]),
        np.array(signatures, dtype=np.int8).reshape(len(rows), SIGNATURE_LENGTH),
        notes.problems + problems,
        layout.note,
    )


def _key(name: str, layout: Layout) -> str:
    """A photo's name without what correcting its label or saving it again would change."""
    parsed = Name.parse(name)
    return "/".join([*parsed.folders[len(layout.folder_columns) :], parsed.stem])
