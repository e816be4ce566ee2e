"""Which of a folder's files are photos, masks, other versions of the photos, or their annotations."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from filecmp import cmp
from itertools import permutations
from os.path import commonpath
from pathlib import Path
from random import Random

import numpy as np
from PIL import Image

from mirnet_core.autodetect import words
from mirnet_core.autodetect.encodings import encoding_of, note_encoding
from mirnet_core.autodetect.survey import UNKNOWN_FORM, UNREAD_FILE, Doubt, Hints, Survey, listed
from mirnet_core.datasets.cells import plain
from mirnet_core.datasets.duplicates import look_alike
from mirnet_core.datasets.exports import PER_PHOTO, BadExport, read_export
from mirnet_core.datasets.mask_files import MOST_CLASSES
from mirnet_core.datasets.names import Name, NameIndex
from mirnet_core.datasets.shapes import Markup
from mirnet_core.imaging.io import PHOTO_SUFFIXES, UnreadablePhoto, open_image, read_photo, upright_size

_SAMPLE = 5  # files that are opened to tell a folder of masks from one of photos
_MOST_STAGES = 8  # more folders side by side are classes or subjects
_MOST_OPENED = 100  # small folders, before the others are taken to be like them

_MASK_AFTER = re.compile(rf"(?:[_. -]|^|(?<=\d))(?:{words.MASK.pattern})$", re.IGNORECASE)
_MASK_BEFORE = re.compile(rf"^(?:{words.MASK.pattern})(?:[_. -]|(?=\d))", re.IGNORECASE)
_STAGE_AFTER = re.compile(rf"[_. -](?:{words.STAGE.pattern})$")
PREVIEW = re.compile(rf"[_. -](?:{words.PREVIEW.pattern})\.\w+$", re.IGNORECASE)
# Four numbers in a row, as in the lines of DOTA and KITTI, or what JSON and XML call the parts of a shape.
_COORDINATES = re.compile(r'(?i)(?:(?<![\w.])\d[\d.]*[\s,\[\]]+){3}\d|["<](?:bbox|points?|polygons?|x_?min|x1?)[">]')

Batches = dict[Path, list[Path]]  # files by their folder


@dataclass(frozen=True)
class SortedFiles:
    photos: list[Path]
    masks: list[Path]  # images
    mask_name: str  # of the masks that lie among the photos
    others: list[Path]  # cut-outs, thumbnails and figures
    records: dict[Path, Markup]  # of the annotation files that are named after a photo
    annotation_files: list[Path]  # those, and others of their kind that are unreadable


def sort_files(survey: Survey) -> SortedFiles:
    """Sort a folder's files into photos, masks and other pictures, by their names and a look at a few of them."""
    files = survey.files
    every = [path for path in files if path.suffix.lower() in PHOTO_SUFFIXES]
    others = _by_products(every, set(files))
    images = [path for path in every if path not in others]
    top = _top_folder(images)
    folders = {folder for folder in _batches(images) if any(map(words.MASK.within, folder.relative_to(top).parts))}
    named = dict.fromkeys(path for path in images if path.parent in folders)
    mask_name, among = _masks_among_photos([path for path in images if path not in named])
    plain_images = [path for path in images if path not in named and path not in among]
    if not plain_images:  # then "mask" or "label" is the name of a class
        named, among, plain_images, mask_name = {}, set(), images, "*"

    stems, masks = _stems(plain_images), set(among)
    for batch in _batches(named).values():
        if _may_be_masks(batch):
            masks.update(batch)
        elif _are_twins(batch, stems):
            others |= dict.fromkeys(batch, "named like a photo's mask, but a picture with many shades")

    def remaining() -> list[Path]:
        return [path for path in images if path not in masks and path not in others]

    masks.update(_unnamed_masks(_batches(remaining())))
    others |= dict.fromkeys(_further_masks(remaining(), among), "a further mask, which is not named like the others")
    others |= dict.fromkeys(_masks_of_other_things(masks, top), "a mask of something other than the tongue")
    versions = _other_pictures(remaining(), survey)
    others |= dict.fromkeys(versions, "a figure, or another version of a photo")
    stages = _later_stages(remaining(), survey)
    others |= dict.fromkeys(stages, "another version of a photo")
    beside = {path.with_suffix(suffix) for path in versions + stages for suffix in PER_PHOTO}
    others |= dict.fromkeys(beside.intersection(files), "drawn on another version of a photo")
    files = [path for path in files if path not in others]
    survey.reasons.files |= others
    photos, masks = remaining(), masks - others.keys()
    return SortedFiles(photos, sorted(masks), mask_name, sorted(others), *_annotation_files(files, photos, survey))


def _by_products(images: list[Path], files: set[Path]) -> dict[Path, str]:
    """Previews of masks, and the folders that LabelMe makes from a photo that is here with its JSON."""
    drawn = [path for path in images if path.with_suffix(".json") in files and path.parent.name != "JPEGImages"]
    drawn_on = {path.stem for path in drawn} - {"img"}
    found = {path: "a preview" for path in images if PREVIEW.search(path.name)}
    for path in images:
        export = re.sub(r"[_.](json|export|dataset)$", "", path.parent.name)
        is_exported = path.stem in ("img", "label", "label_viz") and export in drawn_on
        is_converted = path.stem in drawn_on and path.parent.parent / "class_names.txt" in files  # by labelme2voc
        if is_exported or (is_converted and path.parent.name.startswith(("JPEGImages", "Segmentation"))):
            found[path] = "made by LabelMe from a file that is read"
    return found if len(found) < len(images) else {}


def _batches(files: Iterable[Path]) -> Batches:
    batches = defaultdict(list)
    for path in files:
        batches[path.parent].append(path)
    return batches


def _top_folder(files: list[Path]) -> Path:
    return Path(commonpath([path.parent for path in files]))


def _stems(files: Iterable[Path]) -> set[str]:
    return {plain(Name.parse(path.stem).stem) for path in files}


def _are_twins(batch: list[Path], stems: set[str]) -> bool:
    """Whether most files bear one of `stems`, with or without a word such as _mask."""
    own = {_MASK_BEFORE.sub("", _MASK_AFTER.sub("", stem)) for stem in _stems(batch)}
    return 2 * len(set(map(plain, own)) & stems) > len(own)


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
    small = [batch for batch in twins if len(batch) <= _SAMPLE]  # such as a folder for each subject
    opens_all = len(small) <= _MOST_OPENED or any(map(_must_be_masks, Random(0).sample(small, _MOST_OPENED)))
    masks = {batch[0].parent: batch for batch in twins if (opens_all or len(batch) > _SAMPLE) and _must_be_masks(batch)}
    photos = _stems(path for batch in twins if batch[0].parent not in masks for path in batch)
    return [path for batch in masks.values() if _are_twins(batch, photos) for path in batch]


def _further_masks(images: list[Path], masks_among: set[Path]) -> list[Path]:
    """Masks with other names: x_mask_1.png, or a silhouette x_coating.png beside x.jpg and its mask."""
    stems = {path.with_suffix("") for path in images} if masks_among else set()
    named = [path for path in images if words.MASK.within(path.stem) and _may_be_masks([path])]
    beside = [path for path in images if path.parent / path.stem.rpartition("_")[0] in stems]
    found = named + [path for path in beside if _must_be_masks([path])]
    return found if len(set(found)) < len(images) else []


def _other_pictures(images: list[Path], survey: Survey) -> list[Path]:
    """Figures, and processed copies of the photos in a folder beside theirs."""
    top, tops = _top_folder(images), defaultdict[str, list[Path]](list)
    for folder, batch in _batches(images).items():
        tops["".join(folder.relative_to(top).parts[:1])] += batch
    figures = [name for name in tops if words.PICTURES_OF_RESULTS.are(name)]
    main = [name for name in tops if words.PHOTO.are(name) or words.ORIGINAL.within(name)]
    if main and "classes" not in survey.hints.read_as:
        first = max(main, key=lambda name: (words.ORIGINAL.within(name), len(tops[name])))
        stems, rivals = _stems(tops[first]), [name for name in tops if name != first and not words.split_in(name)]
        twins = [name for name in rivals if _are_twins(tops[name], stems) and not words.BATCH.within(name)]
        # Some of the very same files, sorted into several folders, are a folder per class.
        smaller = [name for name in twins if len(tops[name]) < len(tops[first])]
        sorted_out = [name for name in smaller if _are_same_files(tops[name], tops[first])]
        if later := [name for name in twins if name not in sorted_out or len(sorted_out) < 2]:
            _note_stages(later, [first], survey)
        figures += later
        figures += [""] if len(tops.get("", [])) * 5 <= len(tops[first]) else []
    return [] if set(tops) <= set(figures) else [path for name in figures for path in tops.get(name, [])]


def _later_stages(images: list[Path], survey: Survey) -> list[Path]:
    """Folders side by side that hold the same photos, cropped or otherwise processed."""
    top, later = _top_folder(images), list[Path]()
    folders = {folder.relative_to(top).parts: batch for folder, batch in _batches(images).items()}
    for depth in range(max(map(len, folders))):
        level = defaultdict[str, list[Path]](list)
        for parts in (parts for parts in folders if depth < len(parts) and not words.split_in(parts[depth])):
            level[parts[depth]] += folders[parts]
        if len(level) > _MOST_STAGES or "classes" in survey.hints.read_as:
            continue
        stems = {name: {_STAGE_AFTER.sub("", stem) for stem in _stems(batch)} for name, batch in level.items()}
        pairs = [(a, b) for a, b in permutations(level, 2) if 2 * len(stems[a] & stems[b]) > len(stems[a])]
        twins = sorted({name for pair in pairs for name in pair})
        originals = [name for name in twins if words.ORIGINAL.within(name)]
        kept = originals or [name for name in twins if not words.STAGE.within(name)]
        if 0 < len(kept) < len(twins):
            dropped = [name for name in twins if name not in kept]
            later += [path for name in dropped for path in level[name]]
            _note_stages(dropped, kept, survey)
        elif twins and (not kept or any(_are_derived(level[a], level[b]) for a, b in pairs)):
            smaller = sorted(twins, key=lambda name: sum(path.stat().st_size for path in level[name]))[:-1]
            places = {top.joinpath(*parts[: depth + 1]) for parts in folders if set(parts[depth:][:1]) & set(smaller)}
            raise Doubt(
                f"The folders {listed(twins)} seem to hold versions of the same photos. Keep one, and leave out the "
                "others with --ignore FOLDER, or name it as `photos` in a layout. If they are classes, give "
                "--read-as classes.",
                "^(photos|ignore):",
                Hints(ignore=tuple(sorted(map(survey.name, places)))),
            )
    return later


def _note_stages(dropped: list[str], kept: list[str], survey: Survey) -> None:
    versions = f"The pictures in {listed(name or '.' for name in dropped)} are versions of those in {listed(kept)}"
    survey.guess(f"{versions}, and are not read. To read them instead, give --ignore {kept[0]}.", "classes")


def _namesakes(batch: list[Path], others: list[Path]) -> Sequence[tuple[Path, Path]]:
    by_stem = {path.stem: path for path in others}
    return [(path, by_stem[path.stem]) for path in _spread([path for path in batch if path.stem in by_stem])]


def _are_same_files(batch: list[Path], others: list[Path]) -> bool:
    return bool(pairs := _namesakes(batch, others)) and all(cmp(a, b, shallow=False) for a, b in pairs)


def _are_derived(batch: list[Path], others: list[Path]) -> bool:
    """Whether each photo is smaller than its namesake, or looks like it, without being the same file."""
    pairs = _namesakes(batch, others)
    if len(pairs) < 3 or _are_same_files(batch, others):
        return False
    try:
        smaller = all(np.prod(upright_size(a)) < np.prod(upright_size(b)) for a, b in pairs)
        return smaller or all(look_alike(read_photo(a, 128), read_photo(b, 128)) for a, b in pairs)
    except UnreadablePhoto:
        return False


def _masks_of_other_things(masks: set[Path], top: Path) -> list[Path]:
    """Beside a folder called tongue, the folders with other masks of the same photos."""
    batches = {folder: batch for folder, batch in _batches(masks).items() if folder != top}
    tongues = {folder.parent: _stems(batch) for folder, batch in batches.items() if words.TONGUE.are(folder.name)}
    others = {folder: batch for folder, batch in batches.items() if not words.TONGUE.are(folder.name)}
    return [path for at, batch in others.items() if _are_twins(batch, tongues.get(at.parent, set())) for path in batch]


def _annotation_files(files: list[Path], photos: list[Path], survey: Survey) -> tuple[dict[Path, Markup], list[Path]]:
    """The files of LabelMe, YOLO and Pascal VOC, which are named after their photos. So are captions."""
    stems, index = _stems(photos), NameIndex([path.name for path in photos])
    records, usable = dict[Path, Markup](), []
    for suffix, export in PER_PHOTO.items():
        alike = [path for path in files if path.suffix.lower() == suffix]
        matches = index.match([path.stem for path in alike])
        named = [path for path, found in zip(alike, matches, strict=True) if found or _are_twins([path], stems)]
        read, faults, encoding = {}, {}, encoding_of(named, survey)
        for path in named:
            try:
                (read[path],) = read_export(path, export, encoding)
            except BadExport as error:
                faults[path] = error.reason
        folders = {path.parent for path in read} if any(each.shapes or each.fields for each in read.values()) else set()
        if folders:
            records |= read
            note_encoding(named, encoding, survey)
        usable += [path for path in (*read, *faults) if path.parent in folders]
        if strays := [path for path in (*faults, *read) if path.parent not in folders]:
            advice = " If another tool wrote them, export its shapes as COCO, and its labels as CSV."
            reason = faults[strays[0]] + advice if strays[0] in faults else "nothing is drawn in them"
            are_shapes = any(_COORDINATES.search(beginning_of(path)) for path in _spread(strays))
            survey.warn_of(strays, reason, UNKNOWN_FORM if are_shapes else UNREAD_FILE)
        beside = (path for path in alike if path.parent in folders and path not in read and path not in faults)
        if orphans := [path for path in beside if _is_export(path, export)]:
            survey.warn_of(orphans, "no photo has this name")
    return records, sorted(usable)


def beginning_of(path: Path) -> str:
    """Enough of a file's text to tell its format. Empty if it cannot be read."""
    with suppress(OSError), path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.read(20_000)
    return ""


def _is_export(path: Path, export: str) -> bool:
    try:
        return bool(read_export(path, export))
    except BadExport:
        return False


def _may_be_masks(files: Sequence[Path]) -> bool:
    """Whether files that are named like masks look flat. Unreadable ones count, to be reported as bad masks."""
    sample = [_thumbnail(path) for path in _spread(files)]
    return 2 * sum(image is None or _is_flat(image) for image in sample) >= len(sample)


def _must_be_masks(files: Sequence[Path]) -> bool:
    """Whether files whose names say nothing are colourless shapes, or a few flat colours, on black."""
    return any(_is_silhouette(_thumbnail(path)) for path in _spread(files)[:2]) and _may_be_masks(files)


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
    """Whether a picture has a few colours, or one on black with the noise of a lossy file."""
    levels = _levels(image)
    if image.mode in ("1", "P") and image.getcolors(32):
        return True
    if image.mode in ("L", "RGB", "RGBA") and len(image.getcolors(MOST_CLASSES) or ()) > 1:
        return True
    shape = levels[levels > levels.max() / 2]
    return bool(levels.max() < 16 or (levels.min() < 16 and np.median(np.abs(shape - np.median(shape))) <= 2))


def _is_silhouette(image: Image.Image | None) -> bool:
    if image is None or not _is_flat(image):
        return False
    colourless = image.mode == "P" or np.ptp(np.asarray(image.convert("RGB")), axis=2).max() < 16
    is_map = image.mode == "RGB" and _levels(image).min() == 0 and image.getcolors(MOST_CLASSES)
    return bool((colourless or is_map) and np.ptp(_levels(image)) > 0)
