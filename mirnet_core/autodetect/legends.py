"""Names for the classes and columns that a file only numbers, from a list such as classes.txt or the file's name."""

import re
from contextlib import suppress
from pathlib import Path

from mirnet_core.autodetect import words
from mirnet_core.autodetect.encodings import encoding_of, note_encoding
from mirnet_core.autodetect.kinds import Cells
from mirnet_core.autodetect.survey import Survey
from mirnet_core.autodetect.tables import Found
from mirnet_core.datasets.cells import items, plain
from mirnet_core.datasets.export_rows import PHOTO
from mirnet_core.datasets.text import decode_text
from mirnet_core.errors import MirnetError
from mirnet_core.settings import read_yaml

YOLO_LISTS = re.compile(r"_?classes\.txt|.*\.names|_darknet\.labels|label(?:map|s)\.txt|.*\.ya?ml", re.IGNORECASE)
_CODE_LISTS = re.compile(r"(?:classes|class_?names|labels|label_(?:names|list))\.(?:txt|names)", re.IGNORECASE)
MASK_LISTS = re.compile(r"(?:label|class)_names\.txt|labelmap\.txt|_classes\.csv", re.IGNORECASE)


def legend(called: re.Pattern[str], survey: Survey) -> dict[str, str]:
    """Class names by number or colour, from the files whose names fit. Lists that contradict each other give none."""
    read = {path: _class_names(path, survey) for path in survey.files if called.fullmatch(path.name)}
    read = {path: names for path, names in read.items() if names}
    merged = {value: name for names in read.values() for value, name in names.items()}
    if any(names.items() - merged.items() for names in read.values()):
        survey.warn_of(list(read), "these lists number the classes differently")
        return {}
    survey.reasons.consulted |= read.keys()
    return merged


def class_names(counts: Cells, survey: Survey) -> dict[str, str]:
    """The names of a column's codes, if a list of classes has one line for each."""
    codes = {plain(item) for cell in counts for item in items(cell, " ")}
    for path in (path for path in survey.files if _CODE_LISTS.fullmatch(path.name)):
        lines = list(_class_names(path, survey).values())
        for start in (0, 1):
            if lines and codes == {str(start + line) for line in range(len(lines))}:
                survey.reasons.consulted.add(path)
                survey.guess(f"The lines of {survey.name(path)} name the classes, counting from {start}.")
                return {str(code): re.sub(rf"^{code}[\s:,]+", "", name) for code, name in enumerate(lines, start)}
    return {}


def name_numbered_columns(found: Found, survey: Survey) -> Found:
    """In lines such as `a.jpg 0 1 1`, each column is a line of the list of classes."""
    own = [name for name in found.table.header if name != found.file.photo]
    if len(own) < 2 or not all(re.fullmatch(r"column_\d+", name) for name in own):
        return found
    is_flags = all(cell in ("0", "1", "-1") for name in own for _, cell in found.cells(name))
    for path in (path for path in survey.files if is_flags and _CODE_LISTS.fullmatch(path.name)):
        if len(set(lines := list(_class_names(path, survey).values()))) == len(lines) == len(own):
            survey.reasons.consulted.add(path)
            survey.guess(f"The lines of {survey.name(path)} name the columns of {found.title}, in their order.")
            return found.renamed(dict(zip(lines, own, strict=True)))
    survey.guess(f"{found.title} has no header, so each of its columns is read apart and named by its position.")
    return found


def name_lone_columns(tables: list[Found]) -> list[Found]:
    """Name the column of a list without a header after its file, such as list_eval_partition.txt or crack_train.txt."""
    topics, sides = {}, []
    for at, found in enumerate(tables):
        stem = found.names[1]
        if sorted(found.table.header) != ["class", PHOTO] or not (found.file.header or found.file.export):
            continue
        if words.SPLIT_LIST.within(stem) and not words.split_in(stem) and words.fold_in(stem) is None:
            tables[at] = found.renamed({"fold" if "fold" in stem.lower() else "split": "class"}).with_keys(split="")
        elif found.file.header or found.file.export == "list":
            topics[at] = re.sub(r"(?i)fold|\d", "", stem.replace(words.split_word(stem), "", 1)).strip(" _.-")
            sides += [(found.file.split, found.file.fold, photo) for photo in found.reached]
    unfit = (words.RATER, words.VERSION, words.BATCH, words.TRAIN_AND_VALIDATION)
    are_topics = all(topic and not any(each.within(topic) for each in unfit) for topic in topics.values())
    if are_topics and len(set(topics.values())) > 1 and len(set(sides)) < len(sides):  # or else parts of one list
        return [found.renamed({topics[at]: "class"}) if at in topics else found for at, found in enumerate(tables)]
    return tables


def _class_names(path: Path, survey: Survey) -> dict[str, str]:
    """Class names by value, from YOLO's YAML, Roboflow's pixel values, CVAT's colours, or a name a line."""
    names: object = None
    if path.suffix.lower() in (".yaml", ".yml"):
        if b"kpt_shape" in path.read_bytes():  # a box and its key points would pass for an outline
            raise MirnetError(f"{survey.name(path)}: YOLO's key points are not read. Export boxes, outlines or COCO.")
        with suppress(MirnetError, LookupError, TypeError):
            names = read_yaml(path)["names"]
    elif text := decode_text(path.read_bytes(), encoding := encoding_of([path], survey)):
        note_encoding([path], encoding, survey)
        if path.suffix.lower() == ".csv":
            names = dict(re.findall(r"^(\d+), *(.+)", text, re.M)) if text.startswith("Pixel Value") else {}
        elif colours := re.findall(r"^([^#:\n]+):(\d+),(\d+),(\d+):", text, re.M):
            names = {"#{:02x}{:02x}{:02x}".format(*map(int, rgb)): name for name, *rgb in colours}
        else:
            names = [line for line in text.strip().splitlines() if line.strip() != "__ignore__"]
    numbered = names.items() if isinstance(names, dict) else enumerate(names) if isinstance(names, list) else ()
    return {str(number): str(name).strip() for number, name in numbered}
