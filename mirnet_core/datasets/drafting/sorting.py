"""Which of a folder's files are photos, which are masks, and which are neither."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from os.path import commonpath
from pathlib import Path

from mirnet_core.datasets.cells import plain
from mirnet_core.datasets.drafting import words
from mirnet_core.datasets.drafting.pictures import are_outlines, may_be_masks, must_be_masks
from mirnet_core.datasets.mask_files import OUTLINE_SUFFIXES
from mirnet_core.datasets.names import Name
from mirnet_core.imaging.reading import PHOTO_SUFFIXES

_MASK_AFTER = re.compile(rf"(?:[_. -]|^|(?<=\d))(?:{words.MASK.pattern})$", re.IGNORECASE)
_MASK_BEFORE = re.compile(rf"^(?:{words.MASK.pattern})(?:[_. -]|(?=\d))", re.IGNORECASE)

Batches = dict[tuple[Path, str], list[Path]]


@dataclass(frozen=True)
class Sorted:
    photos: list[Path]
    masks: list[Path]
    mask_name: str  # of the masks that lie among the photos
    others: list[Path]  # cut-outs, thumbnails and figures


def sort_files(files: list[Path]) -> Sorted:
    images = [path for path in files if path.suffix.lower() in PHOTO_SUFFIXES]
    top = Path(commonpath([path.parent for path in images]))
    named = _named_masks(images, top)
    mask_name, among = _masks_among_photos([path for path in images if path not in named])
    plain_images = [path for path in images if path not in named and path not in among]
    if not plain_images:  # then "mask" or "label" is the name of a class
        named, among, plain_images, mask_name = {}, set(), images, "*"

    stems = _stems(plain_images)
    masks, others = set(among), set()
    for batch in _batches(named).values():
        if may_be_masks(batch):
            masks.update(batch)
        elif _are_twins(batch, stems):
            others.update(batch)
    masks.update(_unnamed_masks(_batches(path for path in images if path not in masks and path not in others)))
    others.update(_other_pictures([path for path in images if path not in masks and path not in others]))
    photos = [path for path in images if path not in masks and path not in others]
    return Sorted(photos, sorted(masks) + _outlines(files, photos), mask_name, sorted(others))


def _batches(files: Iterable[Path], by_suffix: bool = False) -> Batches:
    batches = defaultdict(list)
    for path in files:
        batches[path.parent, path.suffix.lower() if by_suffix else ""].append(path)
    return batches


def _stems(files: Iterable[Path]) -> set[str]:
    return {plain(Name.parse(path.stem).stem) for path in files}


def _are_twins(batch: list[Path], stems: set[str]) -> bool:
    """Most files bear one of `stems`, with or without a word such as _mask."""
    own = {_MASK_BEFORE.sub("", _MASK_AFTER.sub("", stem)) for stem in _stems(batch)}
    return 2 * len(set(map(plain, own)) & stems) > len(own)


def _named_masks(images: list[Path], top: Path) -> dict[Path, None]:
    folders = {folder for folder, _ in _batches(images) if any(map(words.MASK.within, folder.relative_to(top).parts))}
    return {path: None for path in images if path.parent in folders}


def _masks_among_photos(images: list[Path]) -> tuple[str, set[Path]]:
    """The commonest of the names 1_mask.png, mask_1.png and 1.png beside 1.jpg, with its files."""
    candidates = defaultdict(list)
    namesakes = Counter((path.parent, path.stem) for path in images)
    for path in images:
        if after := _MASK_AFTER.search(path.stem):
            candidates[f"*{after[0].lower()}"].append(path)
        elif before := _MASK_BEFORE.search(path.stem):
            candidates[f"{before[0].lower()}*"].append(path)
        elif namesakes[path.parent, path.stem] > 1:
            candidates[f"*{path.suffix.lower()}"].append(path)
    for pattern, files in sorted(candidates.items(), key=lambda item: -len(item[1])):
        if pattern[1:] not in PHOTO_SUFFIXES:
            if may_be_masks(files):
                return pattern, set(files)
        elif must_be_masks(files):
            alike = {path for path in images if path.suffix.lower() == pattern[1:]}
            if 2 * len(files) > len(alike):
                return pattern, alike
    return "*", set()


def _unnamed_masks(batches: Batches) -> list[Path]:
    """Folders of silhouettes that bear the names of another folder's photos."""
    counts = Counter(stem for batch in batches.values() for stem in _stems(batch))
    shared = {stem for stem, count in counts.items() if count > 1}
    twins = [batch for batch in batches.values() if _are_twins(batch, shared)]
    is_masks = [must_be_masks(batch) for batch in twins]
    photos = _stems(path for batch, masks in zip(twins, is_masks, strict=True) if not masks for path in batch)
    return [
        path
        for batch, masks in zip(twins, is_masks, strict=True)
        if masks and _are_twins(batch, photos)
        for path in batch
    ]


def _other_pictures(images: list[Path]) -> list[Path]:
    """Figures, and processed copies of the photos in a folder beside theirs."""
    top, tops = Path(commonpath([path.parent for path in images])), defaultdict[str, list[Path]](list)
    for (folder, _), batch in _batches(images).items():
        tops["".join(folder.relative_to(top).parts[:1])] += batch
    figures = [name for name in tops if words.PICTURES_OF_RESULTS.are(name)]
    main = [name for name in tops if words.PHOTO.are(name) or words.ORIGINAL.within(name)]
    if main:
        first = max(main, key=lambda name: (words.ORIGINAL.within(name), len(tops[name])))
        stems, rivals = _stems(tops[first]), [name for name in tops if name != first and not words.split_in(name)]
        figures += [name for name in rivals if _are_twins(tops[name], stems) and not words.BATCH.within(name)]
        figures += [""] if len(tops.get("", [])) * 5 <= len(tops[first]) else []
    return [] if set(tops) <= set(figures) else [path for name in figures for path in tops.get(name, [])]


def _outlines(files: list[Path], photos: list[Path]) -> list[Path]:
    stems, found = _stems(photos), []
    for batch in _batches((path for path in files if path.suffix.lower() in OUTLINE_SUFFIXES), by_suffix=True).values():
        paired = [path for path in batch if _are_twins([path], stems)]
        if are_outlines(paired):
            found += paired
    return found
