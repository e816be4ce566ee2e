"""Exact and near duplicates, found in about linear time, and the clusters that they form with shared subjects.

A photo's signature is its fine structure: the low block of its cosine transform, weighted towards the higher
frequencies. Shape and lighting, which different tongues photographed alike share, then count for little.
Mirroring or turning a photo only moves its signature's values and changes their signs, so such copies are found too.
"""

from base64 import b64decode
from collections.abc import Iterator, Sequence
from functools import cache
from hashlib import shake_128
from itertools import product

import cv2
import numpy as np
import pandas as pd
from jaxtyping import Bool, Int, Int8, UInt8
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from mirnet_core.datasets.cells import subject_key
from mirnet_core.imaging.arrays import Photo

SIMILARITY = 0.95  # the least cosine between copies
COLOUR_TOLERANCE = 12  # the most that their colour may differ in any region, in Lab's a or b
_SIDE, _FREQUENCIES, _REGIONS = 64, 32, 4
_STRUCTURE = _FREQUENCIES**2
_WEIGHTS = np.hypot(*np.indices((_FREQUENCIES, _FREQUENCIES))) ** 1.5
SIGNATURE_LENGTH = _STRUCTURE + 2 * _REGIONS**2
# Copies share one table's key with a chance of at least 0.895 ** 20, so 80 tables miss one pair in 10,000.
_TABLES, _BITS = 80, 20
HASH_BYTES, _NEAR_BITS = 64, 41  # a cosine of 0.97 changes 41 of 512 bits

Signatures = Int8[np.ndarray, "photo value"]
Hashes = UInt8[np.ndarray, "photo byte"]
Pairs = Int[np.ndarray, "pair 2"]


def cluster_numbers(records: pd.DataFrame, signatures: np.ndarray) -> Int[np.ndarray, " photo"]:
    """A number for each photo, shared by those that must stay on one side of a split: duplicates, and a subject's."""
    copies = duplicate_pairs(records["digest"].tolist(), signatures)
    return connected(len(records), np.concatenate([copies, subject_pairs(records)]))


def duplicate_pairs(digests: Sequence[str], signatures: Signatures) -> Pairs:
    """Pairs of rows, the earlier first, that join every set of copies. Other photos have no say in a pair."""
    first = _first_equal(digests)
    rows = np.arange(len(first))
    exact = np.column_stack([first, rows])[first != rows]
    distinct = rows[(first == rows) & signatures[:, :_STRUCTURE].any(1)]  # a blank photo has no structure to compare
    near = distinct[_near_pairs(signatures[distinct])]
    return np.unique(np.concatenate([exact, near]), axis=0)


def subject_pairs(records: pd.DataFrame) -> Pairs:
    """Pairs of rows that join each subject's photos.

    Sources share their subject ids, unless a layout has a `subject_prefix`. An external source's ids are its own.
    """
    keys = [
        f"{source if role == 'external' else ''}/{subject_key(subject)}" if subject else ""
        for source, role, subject in zip(records["source"], records["role"], records["subject"], strict=True)
    ]
    return equal_pairs(keys)


def equal_pairs(keys: Sequence[str]) -> Pairs:
    """Pairs of rows that join those with the same key. An empty key equals no other."""
    return np.column_stack([_first_equal(keys), np.arange(len(keys))])


def connected(count: int, pairs: Pairs) -> Int[np.ndarray, " row"]:
    """A number for each row, shared by the rows that the pairs join, counting from 0 in order of appearance."""
    graph = coo_array((np.ones(len(pairs), dtype=bool), pairs.T), shape=(count, count))
    return np.asarray(connected_components(graph, directed=False)[1], dtype=np.int64)


def signature(photo: Photo) -> Int8[np.ndarray, " value"]:
    small = cv2.resize(photo, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
    spectrum = cv2.dct(cv2.cvtColor(small, cv2.COLOR_RGB2GRAY).astype(np.float64))[:_FREQUENCIES, :_FREQUENCIES]
    structure = (spectrum * _WEIGHTS).ravel()
    regions = cv2.resize(small, (_REGIONS, _REGIONS), interpolation=cv2.INTER_AREA)
    colour = cv2.cvtColor(regions, cv2.COLOR_RGB2Lab)[..., 1:].ravel().astype(int) - 128
    return np.concatenate([np.round(structure * 127 / max(np.abs(structure).max(), 1)), colour]).astype(np.int8)


def look_alike(first: Photo, second: Photo) -> bool:
    """Whether two photos have one structure, whatever their size and colour."""
    a, b = (signature(photo)[:_STRUCTURE].astype(float) for photo in (first, second))
    return bool(a @ b > SIMILARITY * np.linalg.norm(a) * np.linalg.norm(b))


def photo_hashes(signatures: Signatures) -> Hashes:
    """A perceptual hash of each photo (SimHash). Bundles store these, so the planes must never change."""
    structure = signatures[:, :_STRUCTURE].astype(np.float32)
    planes = np.unpackbits(np.frombuffer(shake_128(b"mirnet").digest(_STRUCTURE * HASH_BYTES), np.uint8))
    return np.packbits(structure @ (2 * planes.reshape(_STRUCTURE, -1).astype(np.float32) - 1) > 0, axis=1)


def stored_hashes(text: str) -> Hashes:
    """From the base64 of a bundle's manifest."""
    return np.frombuffer(b64decode(text), np.uint8).reshape(-1, HASH_BYTES)


def among(signatures: Signatures, known: UInt8[np.ndarray, "known byte"]) -> Bool[np.ndarray, " photo"]:
    """Which photos are copies of one whose hash is known. A blank photo, whose hash is 0, is a copy of none."""
    wide = np.ascontiguousarray(known).view(np.uint64)
    hashes = np.stack([photo_hashes(turned) for turned in orientations(signatures)], 1).view(np.uint64)
    return np.array(
        [own.any() and (np.bitwise_count(wide ^ own[:, None]).sum(2) <= _NEAR_BITS).any() for own in hashes], bool
    )


def orientations(signatures: Signatures) -> Iterator[Signatures]:
    """The photos' signatures as they are, and then in the seven other ways that mirroring and quarter turns give."""
    structure = signatures[:, :_STRUCTURE].reshape(-1, _FREQUENCIES, _FREQUENCIES)
    colour = signatures[:, _STRUCTURE:].reshape(-1, _REGIONS, _REGIONS, 2)
    for axis, down, across in product((2, 1), (1, -1), (1, -1)):
        # Mirroring negates the odd frequencies along its axis.
        signs = np.outer(*(step ** np.arange(_FREQUENCIES) for step in (down, across))).astype(np.int8)
        parts = (structure * signs).swapaxes(axis, 2), colour[:, ::down, ::across].swapaxes(axis, 2)
        yield np.concatenate([part.reshape(-1, np.prod(part.shape[1:])) for part in parts], 1)


def _first_equal(keys: Sequence[str]) -> Int[np.ndarray, " row"]:
    """For each key, the first row that has it. An empty key equals no other."""
    first: dict[str, int] = {}
    return np.array([first.setdefault(key, row) if key else row for row, key in enumerate(keys)], dtype=np.int64)


def _near_pairs(signatures: Signatures) -> Pairs:
    structure, colour = _parts(signatures)
    lengths, keys = np.linalg.norm(structure, axis=1), _keys(structure, _TABLES)
    found = [np.empty((0, 2), dtype=np.int64)]
    for number, (their_structure, their_colour) in enumerate(map(_parts, orientations(signatures))):
        # Either photo of a pair is turned to meet the other, so half of the tables give it as many chances.
        for pairs in _candidates(_keys(their_structure, _TABLES // 2) if number else keys, keys):
            a, b = pairs.T
            alike = np.einsum("ij,ij->i", their_structure[a], structure[b]) >= SIMILARITY * lengths[a] * lengths[b]
            found.append(pairs[alike & (np.abs(their_colour[a] - colour[b]).max(1) <= COLOUR_TOLERANCE)])
    return np.sort(np.concatenate(found))


def _parts(signatures: Signatures) -> tuple[np.ndarray, np.ndarray]:
    """Structure and colour. They are whole numbers, so every machine gets the same sums."""
    return signatures[:, :_STRUCTURE].astype(np.float32), signatures[:, _STRUCTURE:].astype(np.int16)


def _keys(structure: np.ndarray, tables: int) -> Int[np.ndarray, "table photo"]:
    """On which side of each of a table's random planes a photo lies (SimHash)."""
    sides = structure @ _planes()[:, : tables * _BITS] > 0
    return np.einsum("ptb,b->tp", sides.reshape(-1, tables, _BITS), 1 << np.arange(_BITS))


def _candidates(sought: np.ndarray, keys: np.ndarray) -> Iterator[Pairs]:
    """Batches of the pairs of photos that share a key in some table: one from `sought`, and another from `keys`."""
    count = keys.shape[1]
    codes = np.empty(0, dtype=np.int64)
    for wanted, table in zip(sought, keys, strict=False):
        order = np.argsort(table)
        first, last = (np.searchsorted(table[order], wanted, side) for side in ("left", "right"))
        a = np.repeat(np.arange(count), last - first)
        b = order[np.arange(len(a)) + (last - np.cumsum(last - first))[a]]
        codes = np.union1d(codes, (a * count + b)[a < b if sought is keys else a != b])
    for start in range(0, len(codes), 4096):
        yield np.column_stack(np.divmod(codes[start : start + 4096], count))


@cache
def _planes() -> np.ndarray:
    generator = np.random.default_rng(0)
    return np.hstack([generator.choice(np.array([-1, 1], np.float32), (_STRUCTURE, _BITS)) for _ in range(_TABLES)])
