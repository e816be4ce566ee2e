"""Exact and near duplicates, found in about linear time, and the clusters that they form with shared subjects.

Two searches name candidates. A perceptual hash finds copies that are resized, mirrored or turned by quarters, and ORB
keypoints find those that are cropped or tilted. Photos in one black frame are alike to both searches, so a pair counts
only if its two thumbnails, laid one over the other, show the same detail nearly everywhere.
"""

from base64 import b64decode
from collections.abc import Iterator, Sequence
from hashlib import shake_128

import cv2
import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int, UInt8
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from mirnet_core.datasets.cells import subject_key
from mirnet_core.imaging.arrays import Photo

_SIDE, _FREQUENCIES, _REGIONS = 64, 32, 4  # of a thumbnail, of its cosine transform, and of its grid of colours
_KEYPOINTS, _KEYPOINT_SIDE = 96, 192
_BLACK, _WHITE = 12, 253
_HASH_BYTES, _HASH_BITS_APART = 64, 64  # a cosine of 0.92 between two spectra changes 64 of their hashes' 512 bits
_CODE_BYTES, _CODE_BITS_APART = 32, 36  # of a keypoint's descriptor
_SORTINGS, _CANDIDATES = 24, 4  # searches for neighbours, and the candidates of a photo that are looked at
_BLOCK, _LEAST_BLOCKS, _LEAST_DETAIL = 8, 12, 0.4  # pixels a side, a count, and grey levels

SIGNATURE = np.dtype(
    [
        ("thumbnail", np.uint8, (_SIDE, _SIDE)),
        ("colours", np.int16, (_REGIONS, _REGIONS, 2)),
        ("size", np.int32, 2),  # of the picture in which the keypoints lie
        ("points", np.float16, (2, _KEYPOINTS, 2)),  # of the photo, and of its mirror image
        ("codes", np.uint8, (2, _KEYPOINTS, _CODE_BYTES)),  # all 0 after the last keypoint
    ]
)

Signatures = np.ndarray  # a SIGNATURE for each photo
Hashes = UInt8[np.ndarray, "photo byte"]
Pairs = Int[np.ndarray, "pair 2"]


def signature(photo: Photo) -> np.ndarray:
    """All that is kept of a photo to find its copies."""
    result = np.zeros((), SIGNATURE)
    small = cv2.resize(photo, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
    result["thumbnail"] = cv2.cvtColor(small, cv2.COLOR_RGB2GRAY)
    regions = cv2.resize(small, (_REGIONS, _REGIONS), interpolation=cv2.INTER_AREA)
    result["colours"] = cv2.cvtColor(regions, cv2.COLOR_RGB2Lab)[..., 1:]

    stretch = np.clip(photo.shape[1] / photo.shape[0], 0.25, 4) ** 0.5
    result["size"] = size = round(_KEYPOINT_SIDE * stretch), round(_KEYPOINT_SIDE / stretch)
    grey = cv2.resize(cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY), size, interpolation=cv2.INTER_AREA)
    orb = cv2.ORB.create(_KEYPOINTS, nlevels=4, edgeThreshold=16, fastThreshold=4)
    for side, view in enumerate((grey, cv2.flip(grey, 1))):
        inside = cv2.erode((view > _BLACK).view(np.uint8) * 255, np.ones((9, 9)))
        points, codes = orb.detectAndCompute(view, inside)
        if count := min(len(points), _KEYPOINTS):
            result["points"][side, :count] = cv2.KeyPoint.convert(points)[:count]
            result["codes"][side, :count] = codes[:count]
    return result


def duplicate_pairs(digests: Sequence[str], signatures: Signatures) -> Pairs:
    """Pairs of rows, the earlier first, that join every set of copies."""
    exact = equal_pairs(digests)
    is_first = exact[:, 0] == exact[:, 1]
    rows = np.flatnonzero(is_first)
    distinct = signatures if is_first.all() else signatures[rows]
    near = np.array([*_resized_pairs(distinct), *_moved_pairs(distinct)], np.int64).reshape(-1, 2)
    return np.unique(np.concatenate([exact[~is_first], rows[near]]), axis=0)


def subject_pairs(records: pd.DataFrame) -> Pairs:
    """Pairs of rows that join each subject's photos.

    Sources share their subject ids, unless a layout has a `subject_prefix`. An external source's ids are its own.
    """
    keys = [
        f"{source if role == 'external' else ''}/{subject_key(subject)}" if subject else ""
        for source, role, subject in zip(records["source"], records["role"], records["subject"], strict=True)
    ]
    return equal_pairs(keys)


def clusters(records: pd.DataFrame, copies: Pairs) -> Int[np.ndarray, " photo"]:
    """A number for each photo, shared by those that must stay on one side of a split: duplicates, and a subject's."""
    return connected(len(records), np.concatenate([copies, subject_pairs(records)]))


def cluster_numbers(records: pd.DataFrame, signatures: Signatures) -> Int[np.ndarray, " photo"]:
    """Find the duplicates, and give each photo a number that it shares with them and with its subject's photos."""
    return clusters(records, duplicate_pairs(records["digest"].tolist(), signatures))


def equal_pairs(keys: Sequence[str]) -> Pairs:
    """Each row, after the first row that has the same key. An empty key equals no other."""
    first: dict[str, int] = {}
    pairs = [(first.setdefault(key, row) if key else row, row) for row, key in enumerate(keys)]
    return np.array(pairs, np.int64).reshape(-1, 2)


def connected(count: int, pairs: Pairs) -> Int[np.ndarray, " row"]:
    """A number for each row, shared by the rows that the pairs join, counting from 0 in order of appearance."""
    graph = coo_array((np.ones(len(pairs), dtype=bool), pairs.T), shape=(count, count))
    return np.asarray(connected_components(graph, directed=False)[1], dtype=np.int64)


def look_alike(first: Photo, second: Photo) -> bool:
    """Whether two photos have one structure, whatever their size and colour."""
    hashes = photo_hashes(np.array([signature(first), signature(second)]))
    return bool(hashes.any() and _bits_apart(hashes[0], hashes[1]) <= _HASH_BITS_APART)


def photo_hashes(signatures: Signatures) -> Hashes:
    """A perceptual hash of each photo. Bundles store these, so they must never change."""
    return _hashes(signatures)[:, 0].copy()


def stored_hashes(text: str) -> Hashes:
    """Decode the `photo_hashes` of a bundle's manifest."""
    return np.frombuffer(b64decode(text), np.uint8).reshape(-1, _HASH_BYTES)


def among(signatures: Signatures, known: UInt8[np.ndarray, "known byte"]) -> Bool[np.ndarray, " photo"]:
    """Which photos are copies of one whose hash is known. A blank photo, whose hash is 0, is a copy of none.

    There are no pixels to confirm a pair. But a photo that only shares a frame with the known ones is about as near
    to many of them, whereas a copy is far nearer to its original than to the tenth nearest.
    """
    found = np.zeros(len(signatures), bool)
    for row, own in enumerate(_hashes(signatures) if len(known) else ()):
        apart = np.sort(_bits_apart(own[:, None], known).min(0))
        found[row] = own.any() and apart[0] <= (41 if len(known) < 10 else min(41, apart[9] // 2))
    return found


def _turned(picture: np.ndarray, turn: int) -> np.ndarray:
    """The picture in one of its eight mirrored and quarter-turned views. View 0 is the picture itself."""
    return np.rot90(picture[:, ::-1] if turn >= 4 else picture, turn)


def _hashes(signatures: Signatures) -> UInt8[np.ndarray, "photo turn byte"]:
    """SimHash of the low block of the cosine transform, weighted so that shape and lighting count for little."""
    weights = np.hypot(*np.indices((_FREQUENCIES, _FREQUENCIES))) ** 1.5
    bits = np.unpackbits(np.frombuffer(shake_128(b"mirnet").digest(weights.size * _HASH_BYTES), np.uint8))
    planes = 2 * bits.reshape(weights.size, -1).astype(np.float32) - 1
    hashes = np.zeros((len(signatures), 8, _HASH_BYTES), np.uint8)
    for row, thumbnail in enumerate(signatures["thumbnail"]):
        spectra = [cv2.dct(_turned(thumbnail, turn).astype(np.float64)) for turn in range(8)]
        structure = (np.array(spectra)[:, :_FREQUENCIES, :_FREQUENCIES] * weights).reshape(8, -1)
        whole = np.round(structure * 127 / max(np.abs(structure).max(), 1))  # so every machine gets the same sums
        hashes[row] = np.packbits(whole.astype(np.float32) @ planes > 0, axis=1)
    return hashes


def _resized_pairs(signatures: Signatures) -> Iterator[tuple[int, int]]:
    """Copies that show all of their original. Those with little detail must be equal in brightness and colour."""
    for a, b, turn in _candidates(_hashes(signatures), _HASH_BITS_APART, least=1):
        first, second = signatures[a]["thumbnail"], _turned(signatures[b]["thumbnail"], turn)
        colours_apart = np.abs(signatures[a]["colours"] - _turned(signatures[b]["colours"], turn)).max()
        if (colours_apart <= 2 and _same_levels(first, second)) or _same_detail(first, second):
            yield a, b


def _moved_pairs(signatures: Signatures) -> Iterator[tuple[int, int]]:
    """Copies that keypoints lay over their original."""
    for a, b, side in _candidates(signatures["codes"], _CODE_BITS_APART, least=3):
        laid_over = _aligned(signatures[a], signatures[b], side)
        if laid_over is not None and _same_detail(signatures[a]["thumbnail"], laid_over):
            yield a, b


def _candidates(codes: np.ndarray, most_apart: int, least: int) -> list[list[int]]:
    """Pairs of photos that have at least `least` codes alike, each with the view of the second that meets the first.

    `codes` is shaped (photo, view, ..., byte). They are sorted again and again by a few of their bytes, and only
    neighbours are compared, so the time stays linear even where all photos are alike.
    """
    flat = codes.reshape(-1, codes.shape[-1])
    places = np.flatnonzero(flat.any(1))
    photos, views, *_ = np.unravel_index(places, codes.shape[:-1])
    flat, generator, found = flat[places], np.random.default_rng(0), []
    for _ in range(_SORTINGS):
        keys = flat.take(generator.permutation(flat.shape[1])[:8], axis=1).view("<u8").ravel()
        order = np.argsort(keys << 26 | np.arange(len(keys), dtype=np.uint64))  # no ties, so all machines agree
        ordered = flat.take(order, axis=0)
        for step in (1, 2):
            near = np.flatnonzero(_bits_apart(ordered[step:], ordered[:-step]) <= most_apart)
            found.append(np.sort([order[near], order[near + step]], axis=0))
    matches = pd.DataFrame(np.hstack(found).T).drop_duplicates()
    first, second = matches[0].to_numpy(), matches[1].to_numpy()
    pairs = pd.DataFrame({"a": photos[first], "b": photos[second], "view": views[second]})
    pairs["apart"] = _bits_apart(flat[first], flat[second])
    pairs = pairs[(photos[first] != photos[second]) & (views[first] == 0)]
    votes = pairs.groupby(["a", "b", "view"], as_index=False).agg(count=("apart", "size"), apart=("apart", "min"))
    votes = votes[votes["count"] >= least].sort_values(["count", "apart"], ascending=[False, True])
    best = (votes.groupby("a").cumcount() < _CANDIDATES) | (votes.groupby("b").cumcount() < _CANDIDATES)
    return list(votes.loc[best, ["a", "b", "view"]].to_numpy().tolist())


def _bits_apart(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    counts = np.bitwise_count(first.view(np.uint64) ^ second.view(np.uint64))
    return np.asarray(np.einsum("...w->...", counts, dtype=np.uint16))


def _aligned(first: np.ndarray, second: np.ndarray, side: int) -> UInt8[np.ndarray, "height width"] | None:
    """The second's thumbnail, shifted, turned and scaled so that its keypoints meet the first's. None if few do."""
    codes = [each[each.any(1)] for each in (first["codes"][0], second["codes"][side])]
    matches = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True).match(*codes)
    rows = np.array([(each.queryIdx, each.trainIdx) for each in matches if each.distance <= 1.5 * _CODE_BITS_APART])
    if len(rows) < 6:
        return None
    target, source = first["points"][0, rows[:, 0]], second["points"][side, rows[:, 1]]
    motion, fitting = cv2.estimateAffinePartial2D(source.astype(np.float32), target.astype(np.float32), maxIters=200)
    if motion is None or fitting.sum() < 6:
        return None
    from_thumbnail, to_thumbnail = _scaling(second["size"] / _SIDE), _scaling(_SIDE / first["size"])
    matrix = to_thumbnail @ np.vstack([motion, [0, 0, 1]]) @ from_thumbnail
    thumbnail = np.ascontiguousarray(_turned(second["thumbnail"], 4 * side))
    return cv2.warpAffine(thumbnail, matrix[:2], (_SIDE, _SIDE))


def _scaling(factors: np.ndarray) -> Float[np.ndarray, "3 3"]:
    """The matrix that moves a pixel's centre as resizing by these factors does."""
    x, y = factors
    return np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])


def _shown(first: np.ndarray, second: np.ndarray) -> Bool[np.ndarray, "height width"]:
    """Where neither thumbnail is black or white, as a frame is, or the corners that a tilt has left."""
    shown = (np.minimum(first, second) > _BLACK) & (np.maximum(first, second) < _WHITE)
    return cv2.erode(shown.view(np.uint8), np.ones((5, 5))).view(bool)


def _same_levels(first: np.ndarray, second: np.ndarray) -> bool:
    shown = _shown(first, second)
    a, b = (cv2.blur(picture.astype(np.float32), (3, 3))[shown] for picture in (first, second))
    return bool(shown.any() and np.abs(a - b).mean() < min(2, 0.1 * a.std()))


def _same_detail(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether most blocks of two thumbnails have fine detail, which plain shapes lack, and nearly all the same."""
    shown = _shown(first, second).astype(np.float32)

    def blurred(picture: np.ndarray, sigma: float) -> np.ndarray:
        weight = cv2.GaussianBlur(shown, (0, 0), sigma) + 1e-6  # so that a frame's edge leaves no trace
        return np.asarray(cv2.GaussianBlur(picture * shown, (0, 0), sigma) / weight)

    def by_block(picture: np.ndarray) -> np.ndarray:
        return cv2.resize(picture, (_SIDE // _BLOCK,) * 2, interpolation=cv2.INTER_AREA).ravel()

    blocks = by_block(shown) > 0.5
    smooth = blurred(first, 1), blurred(second, 1)
    finest = by_block(shown * np.abs(first - smooth[0])) + by_block(shown * np.abs(second - smooth[1]))
    detailed = blocks & (finest > 2 * _LEAST_DETAIL * by_block(shown))
    if detailed.sum() < max(_LEAST_BLOCKS, 0.6 * blocks.sum()):
        return False
    a, b = shown * (smooth[0] - blurred(first, 2.5)), shown * (smooth[1] - blurred(second, 2.5))
    correlations = by_block(a * b) / np.sqrt(by_block(a * a) * by_block(b * b) + 1e-9)
    # Two tongues in one frame can reach a median of 0.87, and a copy has 0.97. A watermark spoils a few blocks.
    low, median = np.quantile(correlations[detailed], [0.15, 0.5])
    return bool(low >= 0.6 and median >= 0.92)
