"""Which of a folder's files are photos and which are masks, and the layout's keys that say so."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import product
from os.path import commonpath
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from PIL import Image

from mirnet_core.datasets.autodetect import words
from mirnet_core.datasets.autodetect.boxes import sample_boxes, tongue_class
from mirnet_core.datasets.box_files import FORMATS as BOX_SUFFIXES
from mirnet_core.datasets.cells import plain
from mirnet_core.datasets.listing import Name, files_in, starred
from mirnet_core.datasets.mask_files import OUTLINE_SUFFIXES
from mirnet_core.imaging.io import PHOTO_SUFFIXES, UnreadablePhoto, open_image

_SAMPLE = 5  # files that are opened to tell a folder of masks from one of photos

_MASK_AFTER = re.compile(rf"(?:[_. -]|^|(?<=\d))(?:{words.MASK.pattern})$", re.IGNORECASE)
_MASK_BEFORE = re.compile(rf"^(?:{words.MASK.pattern})(?:[_. -]|(?=\d))", re.IGNORECASE)


_ENDINGS = (r"[_. -]?[^\W\d_]+$", r"[_. -][^_. -]+$")
_BEGINNING = r"^[^\W\d_]+[_. -]?"

Batches = dict[tuple[Path, str], list[Path]]
Parts = tuple[str, ...]


@dataclass(frozen=True)
class SortedFiles:
    photos: list[Path]
    masks: list[Path]
    mask_name: str  # of the masks that lie among the photos
    others: list[Path]  # cut-outs, thumbnails and figures
    boxes: list[Path]
    box_label: str | None  # None if no class of the boxes is known to be the tongue


def sort_files(files: list[Path]) -> SortedFiles:
    """Sort a folder's files into photos, masks and other pictures, by their names and a look at a few of them."""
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
        if _may_be_masks(batch):
            masks.update(batch)
        elif _are_twins(batch, stems):
            others.update(batch)
    masks.update(_unnamed_masks(_batches(path for path in images if path not in masks and path not in others)))
    others.update(_other_pictures([path for path in images if path not in masks and path not in others]))
    photos = [path for path in images if path not in masks and path not in others]
    outlines, boxes = _outlines_and_boxes(files, photos)
    return SortedFiles(photos, sorted(masks) + outlines, mask_name, sorted(others), boxes, tongue_class(boxes, files))


def draft_places(folder: Path, found: SortedFiles) -> dict[str, Any]:
    """The layout's keys for where photos and masks lie, and how their names pair."""
    photo_folders = {path.parent for path in found.photos}
    photos = _photo_place([each.relative_to(folder).parts for each in photo_folders])
    listed = files_in(folder, photos, PHOTO_SUFFIXES)
    named = {part for path in found.photos for part in PurePosixPath(listed[path]).parts[:-1]}

    def places(files: list[Path]) -> list[str]:
        found = (
            photos if each in photo_folders else _mask_place(each.relative_to(folder).parts, named)
            for each in dict.fromkeys(path.parent for path in files)
        )
        return list(dict.fromkeys(found))

    masks = places(found.masks)  # where folders hold several kinds of mask, the images come first
    keys: dict[str, Any] = {"photos": photos, "masks": masks, "ignore": _ignored(folder, found)}
    if found.box_label is not None:
        keys["boxes"], keys["box_label"] = places(found.boxes), found.box_label
    if masks:
        keys["photo_name"], keys["mask_name"] = _name_patterns(found)
    return keys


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
            if _may_be_masks(files):
                return pattern, set(files)
        elif _must_be_masks(files):
            alike = {path for path in images if path.suffix.lower() == pattern[1:]}
            if 2 * len(files) > len(alike):
                return pattern, alike
    return "*", set()


def _unnamed_masks(batches: Batches) -> list[Path]:
    """Folders of silhouettes that bear the names of another folder's photos."""
    counts = Counter(stem for batch in batches.values() for stem in _stems(batch))
    shared = {stem for stem, count in counts.items() if count > 1}
    twins = [batch for batch in batches.values() if _are_twins(batch, shared)]
    is_masks = [_must_be_masks(batch) for batch in twins]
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


def _outlines_and_boxes(files: list[Path], photos: list[Path]) -> tuple[list[Path], list[Path]]:
    """A folder that holds some files of each kind is in both lists."""
    stems, outlines, boxes = _stems(photos), [], []
    for batch in _batches((path for path in files if path.suffix.lower() in BOX_SUFFIXES), by_suffix=True).values():
        paired = [path for path in batch if _are_twins([path], stems)]
        sample = sample_boxes(paired)
        if any(sample):
            boxes += paired
        if batch[0].suffix.lower() in OUTLINE_SUFFIXES and not (sample and all(sample)) and _are_outlines(paired):
            outlines += paired
    return outlines, boxes


def _may_be_masks(files: Sequence[Path]) -> bool:
    """For files that are named like masks. Unreadable ones count, so that each is reported as a bad mask."""
    sample = [_thumbnail(path) for path in _spread(files)]
    return 2 * sum(image is None or _is_flat(image) for image in sample) >= len(sample)


def _must_be_masks(files: Sequence[Path]) -> bool:
    """For files whose names say nothing: colourless shapes on black."""
    return any(_is_silhouette(_thumbnail(path)) for path in _spread(files)[:2]) and _may_be_masks(files)


def _are_outlines(files: Sequence[Path]) -> bool:
    """LabelMe's JSON or YOLO's lines of numbers, rather than notes or captions."""
    for path in _spread(files):
        with path.open("rb") as stream:
            start = stream.read(4096)
        if re.search(rb'"(shapes|imagePath|imageData)"|^\W*\d+(\s+[\d.eE-]+){4}|^version https://git-lfs', start):
            return True
    return False


def _spread(files: Sequence[Path]) -> Sequence[Path]:
    return files[:: max(1, len(files) // _SAMPLE)][:_SAMPLE]


def _thumbnail(path: Path) -> Image.Image | None:
    try:
        with open_image(path) as image:
            image.draft(None, (256, 256))
            return image.resize((96, 96), Image.Resampling.NEAREST)
    except UnreadablePhoto:
        return None


def _levels(image: Image.Image) -> np.ndarray:
    if image.mode in ("RGBA", "LA") and (alpha := np.asarray(image.getchannel("A"))).min() == 0:
        return alpha
    return np.asarray(image) if image.mode.startswith("I") else np.asarray(image.convert("RGB")).max(2)


def _is_flat(image: Image.Image) -> bool:
    """A few colours, or one on black with the noise of a lossy file."""
    levels = _levels(image)
    if image.mode in ("1", "P") and image.getcolors(32):
        return True
    shape = levels[levels > levels.max() / 2]
    return bool(levels.max() < 16 or (levels.min() < 16 and np.median(np.abs(shape - np.median(shape))) <= 2))


def _is_silhouette(image: Image.Image | None) -> bool:
    if image is None or not _is_flat(image):
        return False
    colourless = image.mode == "P" or np.ptp(np.asarray(image.convert("RGB")), axis=2).max() < 16
    return bool(colourless and np.ptp(_levels(image)) > 0)


def _photo_place(folders: list[Parts]) -> str:
    """train/images and test/images give */images. Levels that differ at the end stay in the photos' names."""
    levels = []
    even = len(set(map(len, folders))) == 1
    for names in map(set, zip(*folders, strict=False)):
        starred_names = set(map(_starred_split, names))
        level = names.pop() if len(names) == 1 else starred_names.pop() if len(starred_names) == 1 else "*"
        if level == "*" and not even:
            break
        levels.append(level)
    return _joined(levels)


def _mask_place(parts: Parts, named: set[str]) -> str:
    """A * takes each level that also tells the photos apart."""
    last = max((at for at, part in enumerate(parts) if words.MASK.within(part)), default=len(parts))
    return _joined(
        [
            "*" if part in named else _starred_split(part) if words.split_word(part) in named else part
            for part in parts[: last + 1]
        ]
    )


def _starred_split(name: str) -> str:
    word = words.split_word(name)
    return name.replace(word, "*", 1) if word else name


def _joined(levels: list[str]) -> str:
    while levels[-1:] == ["*"]:
        levels.pop()
    return "/".join(levels) or "."


def _ignored(folder: Path, found: SortedFiles) -> list[str]:
    """Each other picture, or the highest folder above it that holds no photo or mask."""
    parents = {path.parent for path in found.photos + found.masks + found.boxes}
    used = {each for parent in parents for each in (parent, *parent.parents)}
    highest = ([each for each in (path, *path.parents) if each not in used][-1] for path in found.others)
    return [each.relative_to(folder).as_posix() for each in dict.fromkeys(highest)]


def _name_patterns(found: SortedFiles) -> tuple[str, str]:
    """The `photo_name` and `mask_name` under which most masks find a photo."""
    photos, masks = [path.stem for path in found.photos], [Name.parse(path.stem).stem for path in found.masks]
    known = set(map(plain, photos))

    def paired(patterns: tuple[str, str]) -> int:
        shared = ((starred(patterns[1], stem), stem) for stem in masks)
        return sum(plain(stem if core is None else patterns[0].replace("*", core)) in known for core, stem in shared)

    mask_names = _affixes(masks) if found.mask_name == "*" else [found.mask_name]
    choices = list(product(_affixes(photos), mask_names))
    best = max(choices, key=paired)
    return best if paired(best) > 1.2 * paired(choices[0]) else choices[0]


def _affixes(stems: list[str]) -> list[str]:
    counts = Counter(f"*{found[0]}" for stem in stems for ending in _ENDINGS if (found := re.search(ending, stem)))
    counts.update(f"{found[0]}*" for stem in stems if (found := re.search(_BEGINNING, stem)))
    return ["*", *(affix for affix, count in counts.most_common(3) if 2 * count > len(stems) and affix.count("*") == 1)]
