"""The layout's words for where a folder's files lie, and for how their names relate."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from fnmatch import fnmatch
from itertools import product
from pathlib import Path, PurePosixPath
from typing import Any

from mirnet_core.autodetect import words
from mirnet_core.autodetect.files import PREVIEW, SortedFiles
from mirnet_core.autodetect.survey import Survey
from mirnet_core.datasets.cells import plain
from mirnet_core.datasets.layout import Layout
from mirnet_core.datasets.listing import Ignored, expanded, files_in, starred
from mirnet_core.datasets.names import ROBOFLOW_MARK, Name, original_names
from mirnet_core.imaging.io import PHOTO_SUFFIXES

_MOST_COPIES = 30  # of one photo
_ENDINGS = (r"[_. -]?[^\W\d_]+$", r"[_. -][^_. -]+$")
_AUGMENTOR_MARK = r"^.*?_original_|\.[a-z]{3,4}_[0-9a-f-]{36}$"
_BEGINNING = r"^[^\W\d_]+[_. -]?"

Parts = tuple[str, ...]


class Places:
    """The folders and patterns by which a layout finds the photos and masks, and leaves out other pictures."""

    def __init__(self, folder: Path, found: SortedFiles) -> None:
        self._folder, self._found = folder, found
        self._photo_folders = {path.parent for path in found.photos}
        self.photos = _photo_place([each.relative_to(folder).parts for each in self._photo_folders])
        names = files_in(folder, self.photos, PHOTO_SUFFIXES)
        self._named = {part for path in found.photos for part in PurePosixPath(names[path]).parts[:-1]}

    def of(self, files: Iterable[Path]) -> list[str]:
        """The folders of files that are named after their photos, and then the exports that hold many photos."""
        files, own = dict.fromkeys(files), {*self._found.photos, *self._found.masks, *self._found.annotation_files}
        folders = dict.fromkeys(path.parent for path in files if path in own)
        exports = [path.relative_to(self._folder).as_posix() for path in files if path not in own]
        return [*dict.fromkeys(map(self._place, folders)), *exports]

    def _place(self, folder: Path) -> str:
        """The masks' folder, with a * for each level that also tells the photos apart."""
        if folder in self._photo_folders:
            return self.photos
        parts, named = folder.relative_to(self._folder).parts, self._named
        last = max((at for at, part in enumerate(parts) if words.MASK.within(part)), default=len(parts))
        levels = [_starred_split(part) if words.split_word(part) in named else part for part in parts[: last + 1]]
        return _joined(["*" if part in named else level for part, level in zip(parts, levels, strict=False)])

    def mask_keys(self, outlines: list[Path]) -> dict[str, Any]:
        """Where the masks lie, images first, and the `photo_name` and `mask_name` under which most find a photo."""
        found = self._found
        if not found.masks and not outlines:
            return {}
        photos = [path.stem for path in found.photos]
        masks = [Name.parse(path.stem).stem for path in [*found.masks, *filter(found.records.__contains__, outlines)]]
        known = set(map(plain, photos))

        def paired(names: tuple[str, str]) -> int:
            shared = ((starred(names[1], stem), stem) for stem in masks)
            return sum(plain(stem if core is None else names[0].replace("*", core)) in known for core, stem in shared)

        choices = list(product(_affixes(photos), _affixes(masks) if found.mask_name == "*" else [found.mask_name]))
        best = max(choices, key=paired)
        photo_name, mask_name = best if paired(best) > 1.2 * paired(choices[0]) else choices[0]
        return {"masks": self.of(found.masks + outlines), "photo_name": photo_name, "mask_name": mask_name}

    def ignored(self) -> list[str]:
        """The other pictures, or the highest folders that hold nothing else. A * spares git the names of patients."""
        if not (found := self._found).others:
            return []
        read = found.photos + found.masks + found.annotation_files
        used = {each for parent in {path.parent for path in read} for each in (parent, *parent.parents)}
        searched = ["*" if place == "." else f"{place}/*" for place in (self.photos, *self.of(read))]
        alike = defaultdict[object, dict[str, None]](dict)
        for path in found.others:
            highest = [each for each in (path, *path.parents) if each not in used][-1]
            name = highest.relative_to(self._folder).as_posix()
            if preview := PREVIEW.search(name):
                alike[preview[0]][f"*{preview[0]}"] = None
            elif highest != path or any(fnmatch(name, place.replace("[", "[[]")) for place in searched):
                alike[name.count("/"), re.split(r"[/_ -]", name)[-1]][name] = None
        places = []
        for names in map(list, alike.values()):
            pattern = _pattern(names)
            is_safe = pattern and not any(map(Ignored(self._folder, [pattern]).__contains__, read))
            places += [pattern] if is_safe else names
        return places


def with_starred_tables(layout: Layout, folder: Path) -> Layout:
    """The layout with one entry for tables that are read alike, since each may lie in a patient's own folder."""
    alike = defaultdict(list)
    for table in layout.tables:
        path = PurePosixPath(table.file)
        alike[table.model_dump_json(exclude={"file"}), len(path.parts), path.suffix].append(table)
    for tables in alike.values():
        names = [table.file for table in tables]
        pattern = _pattern(names)
        one = tables[0].model_copy(update={"file": pattern})
        trial = Layout.model_construct(tables=(one,), ignore=layout.ignore)
        if pattern and set(names) == {each.file for each in expanded(trial, folder).tables}:
            keys: dict[str, object] = {"tables": (*(each for each in layout.tables if each not in tables), one)}
            for key in ("masks", "boxes"):
                keys[key] = tuple(dict.fromkeys(pattern if each in names else each for each in getattr(layout, key)))
            layout = layout.model_copy(update=keys)
    return layout


def _pattern(names: list[str]) -> str:
    """Paths of one depth, with a * for each part in which they differ. Empty if they are too few to be patients'."""
    if len(names) < (3 if len({PurePosixPath(name).parent for name in names}) > 1 else 5):
        return ""
    levels = []
    for parts in map(set, zip(*(name.split("/") for name in names), strict=True)):
        endings = {"".join(re.findall(r"(?:[_ -][^_. -]+)?\.\w+$|[_ -][^_. -]+$", part)) for part in parts}
        suffixes = {PurePosixPath(part).suffix for part in parts}
        shared = next((each.pop() for each in (endings, suffixes) if len(each) == 1), "")
        levels.append(parts.pop() if len(parts) == 1 else f"*{shared}")
    return "/".join(levels)


def copy_marks(names: list[str], survey: Survey) -> list[str]:
    """The layout's `copy_marks`: what augmented copies add to the names of their originals."""
    stems = [Name.parse(name).stem for name in names]
    word = re.compile(rf"(?<![a-z])(?:{words.AUGMENTATION.pattern})(?![a-z])")
    used = "|".join(sorted({found for stem in stems for found in word.findall(stem)}))
    if used and any(re.search(r"[ _-]orig(inal)?$", stem) for stem in stems):
        used += "|orig|original"
    choices = [rf"[ _-]+({used})(?![a-z]).*", rf"^({used})[_-]\d+[_-]", rf"^({used})\d*[_-]"] if used else []
    marks = [ROBOFLOW_MARK] if any(re.search(ROBOFLOW_MARK, stem) for stem in stems) else []
    marks += [_AUGMENTOR_MARK] if any(len(re.findall(_AUGMENTOR_MARK, stem)) == 2 for stem in stems) else []
    known = set(stems)
    for mark in choices:
        bases = Counter(base for stem in stems if (base := re.sub(mark, "", stem)) != stem)
        # Without their originals, copies still come a few to a name, unlike pale_aug_1 to pale_aug_500.
        in_sets = len(bases) > 2 and bases.total() >= 2 * len(bases) and max(bases.values()) <= _MOST_COPIES
        if 2 * len(bases.keys() & known) > len(bases) or (in_sets and mark == choices[0]):
            marks.append(mark)
    if marks:
        counts = f"these {len(names):,} photos have {len(set(original_names(names, marks))):,} originals"
        survey.guess(f"By their names, {counts}. A photo and its copies count as one subject.", "copies")
    return marks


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


def _starred_split(name: str) -> str:
    word = words.split_word(name)
    return name.replace(word, "*", 1) if word else name


def _joined(levels: list[str]) -> str:
    while levels[-1:] == ["*"]:
        levels.pop()
    return "/".join(levels) or "."


def _affixes(stems: list[str]) -> list[str]:
    counts = Counter(f"*{found[0]}" for stem in stems for ending in _ENDINGS if (found := re.search(ending, stem)))
    counts.update(f"{found[0]}*" for stem in stems if (found := re.search(_BEGINNING, stem)))
    return ["*", *(affix for affix, count in counts.most_common(3) if 2 * count > len(stems) and affix.count("*") == 1)]
