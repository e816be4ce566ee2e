"""Reading a source through its layout. Nothing here guesses, and nothing is written into the source."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from mirnet_core.datasets.annotations import Annotations
from mirnet_core.datasets.catalogue import COVARIATE, Catalogue, Problem
from mirnet_core.datasets.duplicates import SIGNATURE, signature
from mirnet_core.datasets.layout import Layout
from mirnet_core.datasets.listing import PhotoFile, expanded, list_photos, path_of, relative
from mirnet_core.datasets.mask_files import BadMask, read_box, read_mask
from mirnet_core.datasets.names import Name
from mirnet_core.datasets.pack import Entry, Role, write_pack
from mirnet_core.datasets.shapes import Markup
from mirnet_core.imaging.arrays import Edges
from mirnet_core.imaging.io import UnreadablePhoto, encode_mask, further_frames, orientation, read_photo_and_size
from mirnet_core.imaging.metadata import without_metadata
from mirnet_core.labels.rules import broken_rules
from mirnet_core.labels.schema import Schema
from mirnet_core.labels.table import LabelTable
from mirnet_core.progress import map_threaded


class Listing:
    """A source's files and what its tables say of them: all that is known without opening a photo."""

    def __init__(self, folder: Path, layout: Layout, schema: Schema, role: Role = "train") -> None:
        self.folder, self.schema, self.role = folder, schema, role
        layout = expanded(layout, folder)
        self.layout = layout.model_copy(update={"labels": {}}) if role == "unlabelled" else layout
        self.files, problems = list_photos(folder, self.layout)
        copies = [[name for name, _ in file.copies] for file in self.files]
        self.annotations = Annotations(folder, [file.name for file in self.files], self.layout, schema, copies)
        drawn = [each for file in self.files for each in (file.mask, file.box) if isinstance(each, Markup)]
        drawn += [record for _, table in self.annotations.tables for record in table.sheet.records]
        self.exports = {relative(record.path, folder): record for record in drawn}  # a record of each such file
        faults = dict.fromkeys(f"{name}: {fault}" for name, record in self.exports.items() for fault in record.faults)
        self.problems = self.annotations.problems + problems + [Problem("bad_part", fault) for fault in faults]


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
    return read_listed(Listing(folder, layout, schema, role), source, max_side, pack)


def read_listed(listing: Listing, source: str = "", max_side: int = 1024, pack: Path | None = None) -> Catalogue:
    """Open each listed photo and its mask, catalogue the readable ones, and write them to `pack` if given."""
    folder, layout, schema, role = listing.folder, listing.layout, listing.schema, listing.role
    files, notes, problems = listing.files, listing.annotations, list(listing.problems)
    rows, records, signatures, shares = [], [], [], []

    def items() -> Iterator[tuple[Entry, bytes, bytes | None]]:
        copies = map_threaded(lambda row: _working_copy(files[row], folder, layout, max_side), len(files), "Reading")
        for row, (copy, found) in enumerate(copies):
            problems.extend(found)
            if copy:
                name = files[row].name
                rows.append(row)
                signatures.append(copy.signature)
                shares.append(copy.mask_share)
                records.append((source, name, role, _key(name, layout), "yes" if copy.mask else "", copy.digest))
                entry = Entry(source, name, role, copy.mask is not None, layout.synthetic, copy.box)
                yield entry, copy.photo, copy.mask

    if pack:
        write_pack(pack, items())
    else:
        for _ in items():  # which fills the lists above
            pass
    if layout.masks and (bare := [file.name for file in files if not file.mask]):
        message = f"{len(bare):,} of {len(files):,} photos have no mask, such as {', '.join(bare[:5])}."
        problems.append(Problem("photo_without_mask", message))
    if not rows:
        problems.append(Problem("no_photos", "None of the photos is readable.", fatal=True))
    for origin, sentences in zip(notes.origins, broken_rules(schema, notes.truth), strict=True):
        problems += [Problem("broken_rule", f"{origin}: breaks a rule: {sentence}") for sentence in sentences]
    table = pd.DataFrame(records, columns=["source", "name", "role", "key", "mask", "digest"], dtype=str)
    facts = notes.facts | {COVARIATE + column: values for column, values in notes.covariates.items()}
    table = table.join(pd.DataFrame(facts, dtype=str).iloc[rows].reset_index(drop=True))
    return Catalogue(
        table.assign(mask_share=shares),
        LabelTable(schema.ids, notes.truth[rows]),
        np.array(signatures, SIGNATURE),
        problems,
        notes.ratings.of_photos(np.array(rows, np.int64)),
        layout.note,
    )


@dataclass(frozen=True)
class _WorkingCopy:
    """One photo and its mask, encoded as a pack stores them."""

    photo: bytes
    mask: bytes | None
    mask_share: float  # of the photo; NaN without a mask
    digest: str  # of the pixels
    signature: np.ndarray
    box: Edges | None


def _working_copy(
    file: PhotoFile, folder: Path, layout: Layout, max_side: int
) -> tuple[_WorkingCopy | None, list[Problem]]:
    """Read one photo and its mask. An unreadable photo gives None; a bad mask is left out, and its photo kept."""
    try:
        photo, size = read_photo_and_size(file.path, max_side)
    except UnreadablePhoto as error:
        return None, [Problem("unreadable", f"{file.name}: unreadable. {error.reason}")]
    if max(size) <= max_side:
        encoded = without_metadata(file.path.read_bytes())
    else:
        encoded = cv2.imencode(".png", cv2.cvtColor(photo, cv2.COLOR_RGB2BGR))[1].tobytes()
    digest = hashlib.sha256(f"{photo.shape}".encode() + photo.tobytes()).hexdigest()[:32]

    encoded_mask, share, box, problems = None, np.nan, None, []
    turn = orientation(file.path) if file.mask or file.box else 1
    drawn_as_stored = layout.mask_orientation == "stored"
    try:
        box = read_box(file.box, layout.box_label, size, turn, drawn_as_stored) if file.box else None
    except BadMask as error:
        problems.append(Problem(error.kind, f"{_place(file.box or file.path, folder)}: {error.reason}"))
    if frames := further_frames(file.path):
        problems.append(Problem("further_frames", f"{file.name}: {frames}"))
    if file.mask:
        where = _place(file.mask, folder)
        classes = layout.mask_values if isinstance(file.mask, Path) else layout.mask_label
        try:
            mask = read_mask(file.mask, size, turn, drawn_as_stored, classes)
            share = float(mask.mean())
            if max(size) > max_side:
                mask = cv2.resize(mask.astype(np.uint8) * 255, photo.shape[1::-1], interpolation=cv2.INTER_AREA) > 127
            encoded_mask = encode_mask(mask)
        except BadMask as error:
            problems.append(Problem(error.kind, f"{where}: {error.reason}"))
        if encoded_mask and turn > 1 and not layout.mask_orientation and (turn < 5 or size[0] == size[1]):
            message = (
                f"{where}: its photo is turned by EXIF, and the mask is taken as drawn on the upright photo. "
                "Say mask_orientation: upright or stored in the layout."
            )
            problems.append(Problem("mask_orientation", message))
    return _WorkingCopy(encoded, encoded_mask, share, digest, signature(photo), box), problems


def _place(source: Path | Markup, folder: Path) -> str:
    where = relative(path_of(source), folder)
    return f"{where}, {source.photo}" if isinstance(source, Markup) and source.photo else where


def _key(name: str, layout: Layout) -> str:
    """A photo's name without what correcting its label or saving it again would change."""
    parsed = Name.parse(name)
    return "/".join([*parsed.folders[len(layout.folder_columns) :], parsed.stem])
