"""The files that annotation tools write. Each format is a function from text to records, and a line in `EXPORTS`."""

import csv
import json
import re
from base64 import b64decode
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from io import BytesIO, StringIO
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from mirnet_core.datasets.shapes import Markup, Shape, Size
from mirnet_core.errors import MirnetError
from mirnet_core.files import decode_text
from mirnet_core.imaging.arrays import Mask
from mirnet_core.imaging.io import MAX_PIXELS, PHOTO_SUFFIXES, open_image

MAX_BYTES = 100_000_000  # LabelMe embeds the photo
_PHOTO = rf"(?i:{'|'.join(map(re.escape, sorted(PHOTO_SUFFIXES)))})\b"
_CORNERS = ("xmin", "ymin", "xmax", "ymax")


class BadExport(MirnetError):
    """A file that is not what its format promises, with the `reason` apart from its name."""

    def __init__(self, path: Path, reason: str) -> None:
        super().__init__(f"{path}: {reason}")
        self.reason = reason


@dataclass(frozen=True)
class Export:
    """One format: how to know it, and how to read it."""

    title: str
    suffixes: tuple[str, ...]
    read: Callable[[str], Iterator[Markup]]
    marks: tuple[str, ...] = ()  # patterns that all such files hold
    per_photo: bool = False  # each photo has a file of its own, named after it


def read_export(path: Path, name: str) -> list[Markup]:
    export = EXPORTS[name]
    with reading(path, export.title):
        return [replace(record, path=path) for record in export.read(_text(path))]


def identify_export(path: Path) -> str | None:
    """The first format for many photos whose marks the file has."""
    fitting = {name: each for name, each in EXPORTS.items() if path.suffix.lower() in each.suffixes}
    with suppress(OSError, ValueError):  # the file is then tried as a table, whose reader names the fault
        text = _text(path) if fitting else ""
        for name, export in fitting.items():
            if not export.per_photo and all(re.search(mark, text) for mark in export.marks):
                return name
    return None


@contextmanager
def reading(path: Path, title: str) -> Iterator[None]:
    """Whatever a malformed file makes a reader raise becomes a `BadExport`."""
    try:
        yield
    except (
        OSError,
        RecursionError,
        SyntaxError,
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        csv.Error,
    ) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise BadExport(path, f"unreadable as {title}: {cause}.") from error


def _labelme(text: str) -> Iterator[Markup]:
    def patch(encoded: str) -> Mask:
        with open_image(BytesIO(b64decode(encoded))) as image:
            return np.asarray(image.convert("L")) > 0

    content, shapes = json.loads(text), []
    flags = dict(content.get("flags") or {})
    for shape in (each for each in content["shapes"] if each["points"]):
        kind = shape.get("shape_type") or "polygon"
        pixels = partial(patch, shape["mask"]) if kind == "mask" else None
        kind = "polygon" if kind == "linestrip" else kind
        shapes.append(Shape(shape["label"].strip(), kind, _points(shape["points"]), pixels))
        flags |= {name: flags.get(name) or value for name, value in (shape.get("flags") or {}).items()}
    yield Markup("", _cells(flags), shapes, _size(content["imageWidth"], content["imageHeight"]))


def _yolo(text: str) -> Iterator[Markup]:
    shapes = []
    for name, *words in filter(None, map(str.split, text.splitlines())):
        if len(words) < 4:
            raise ValueError("each line needs a class, and then a box or an outline")
        points = _points(words[: len(words) // 2 * 2])  # a confidence may follow
        if not (np.abs(points - 0.5) < 0.6).all():
            raise ValueError("coordinates must be fractions of the width and height, from 0 to 1")
        shapes.append(_centred(name, *points.ravel()) if len(points) == 2 else Shape(name, "polygon", points))
    yield Markup(shapes=shapes, relative=True)


def _voc(text: str) -> Iterator[Markup]:
    def field(element: ElementTree.Element, name: str) -> str:
        if (found := element.findtext(name)) is None:
            raise KeyError(name)
        return found.strip()

    root, shapes = ElementTree.fromstring(text), []
    for thing in root.findall("object"):
        corners = _points([field(thing, f"bndbox/{corner}") for corner in _CORNERS])
        shapes.append(Shape(field(thing, "name"), "rectangle", corners))
        if outline := [each.text for each in thing.findall("polygon/*") if re.fullmatch(r"[xy]\d+", each.tag)]:
            shapes.append(Shape(field(thing, "name"), "polygon", _points(outline)))  # Roboflow's addition
    yield Markup(shapes=shapes, size=_size(field(root, "size/width"), field(root, "size/height")))


def _coco(text: str) -> Iterator[Markup]:
    content = json.loads(text)
    names = {category["id"]: str(category["name"]).strip() for category in content["categories"]}
    shapes: dict[Any, list[Shape]] = {image["id"]: [] for image in content["images"]}
    fields: dict[Any, dict[str, str]] = {key: {} for key in shapes}
    for thing in content["annotations"]:
        label, outline, drawn = names[thing["category_id"]], thing.get("segmentation"), shapes[thing["image_id"]]
        corners = _points(thing.get("bbox") or [0] * 4).cumsum(0)
        if isinstance(outline, dict):
            drawn.append(Shape(label, "mask", _points([0, 0, *np.ptp(corners, 0)]), partial(_coco_runs, outline)))
        elif outline:
            drawn += [Shape(label, "polygon", _points(part)) for part in outline]
        else:
            drawn.append(Shape(label, "rectangle" if corners.any() else "tag", corners))
        fields[thing["image_id"]] |= _cells(thing.get("attributes") or {})
    for image in content["images"]:
        size = _size(image["width"], image["height"]) if image.get("width") else None
        yield Markup(image["file_name"], fields[image["id"]], shapes[image["id"]], size)


def _coco_runs(encoded: dict[str, Any]) -> Mask:
    """Run lengths down the columns: a list, or text with five bits a character and runs as differences."""
    (height, width), runs = encoded["size"], encoded["counts"]
    if isinstance(runs, str):
        numbers, runs = re.findall(r"[P-o]*[0-O]", runs), []
        for number in numbers:
            value = sum((ord(letter) - 48 & 31) << 5 * at for at, letter in enumerate(number))
            value -= (1 << 5 * len(number)) * (ord(number[-1]) - 48 >= 16)
            runs.append(value + (runs[-2] if len(runs) > 2 else 0))
    if not sum(runs) == height * width <= MAX_PIXELS:
        raise ValueError("its run lengths do not fill the photo")
    return np.ascontiguousarray(np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(width, height).T)


def _label_studio(text: str) -> Iterator[Markup]:
    """JSON has a list of annotations for each task. JSON-MIN and CSV have a flat row for each annotation."""
    if text.lstrip().startswith(("[", "{")):
        content = json.loads(text)
        tasks = content if isinstance(content, list) else [content]
    else:
        csv.field_size_limit(MAX_BYTES)  # a brush mask is one cell
        rows = csv.DictReader(StringIO(text, newline=None))
        tasks = [{key: json.loads(cell) if cell[:2] == "[{" else cell for key, cell in row.items()} for row in rows]
    for task in tasks:
        for row in _flattened(task) if isinstance(task.get("data"), dict) else [task]:
            photo = next((key for key, cell in row.items() if re.search(_PHOTO, _cell(cell)[:2000])), "image")
            drawn = [key for key, cell in row.items() if isinstance(cell, list) and cell and _is_region(cell[0])]
            regions = [region for key in drawn for region in row[key]]
            yield Markup(
                row[photo],
                _cells({key: cell for key, cell in row.items() if key not in (photo, *drawn)}),
                [shape for region in regions for shape in _region(region)] if row.get("annotator") or drawn else None,
                _size(regions[0]["original_width"], regions[0]["original_height"]) if regions else None,
                relative=True,
            )


def _flattened(task: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """A task's annotations as JSON-MIN would give them. Those that the annotator skipped say nothing."""
    shared = task["data"] | ({"predictions": len(task["predictions"])} if task.get("predictions") else {})
    done = [each for each in task.get("annotations") or [] if not each.get("was_cancelled")]
    for annotation in done:
        by = annotation.get("completed_by", "?")
        row = shared | {"annotator": by.get("email") or by["id"] if isinstance(by, dict) else by}
        for result in (each for each in annotation["result"] if "value" in each):  # a relation has no value
            value = result["value"] | {
                key: result[key] for key in result.keys() & {"original_width", "original_height"}
            }
            answer = value.get(result["type"], value.get("text"))
            if _is_region(value) and result["type"] != "choices":
                row.setdefault(result["from_name"], []).append(value)
            else:
                row[result["from_name"]] = answer[0] if isinstance(answer, list) and len(answer) == 1 else answer
        yield row
    if not done:
        yield shared


def _is_region(value: Any) -> bool:
    return isinstance(value, dict) and "original_width" in value and bool(value.keys() & {"x", "points", "rle"})


def _region(region: dict[str, Any]) -> Iterator[Shape]:
    """Label Studio measures in percent, and turns a rectangle about its first corner."""
    size = np.array([region["original_width"], region["original_height"]])
    pixels, corner = None, _points([region.get("x", 0), region.get("y", 0)])
    if "rle" in region:
        kind, points, pixels = "mask", _points([0, 0, 100, 100]), partial(_brush, region["rle"], *size)
    elif "points" in region:
        kind, points = "polygon", _points(region["points"])
    elif "radiusX" in region or "height" in region:
        angles, turn = np.linspace(0, 2 * np.pi, 90), np.radians(region.get("rotation", 0))
        if "radiusX" in region:
            kind, offsets = "polygon", np.c_[region["radiusX"] * np.cos(angles), region["radiusY"] * np.sin(angles)]
        else:
            kind, offsets = "rectangle", _points([0, 0, 1, 0, 1, 1, 0, 1]) * (region["width"], region["height"])
        points = (
            corner + offsets * size @ np.array([[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]]) / size
        )
    else:
        kind, points = "point", corner
    for label in (label for key, labels in region.items() if key.endswith("labels") for label in labels):
        yield Shape(label.strip(), kind, points / 100, pixels)


def _brush(encoded: list[int], width: int, height: int) -> Mask:
    """A stream of bits: a header, then runs of one RGBA byte or of literal ones."""
    bits = StringIO("".join(f"{byte:08b}" for byte in encoded))

    def take(count: int) -> int:
        return int(bits.read(count), 2)

    total, word, lengths = take(32), take(5) + 1, [take(4) + 1 for _ in range(4)]
    if not total == 4 * width * height <= 4 * MAX_PIXELS:
        raise ValueError("its brush strokes do not fill the photo")
    values, at = np.zeros(total, np.uint8), 0
    while at < total:
        repeats, run = take(1), take(lengths[take(2)]) + 1
        values[at : at + run] = take(word) if repeats else [take(word) for _ in range(run)]
        at += run
    return values.reshape(height, width, 4)[..., 3] > 127


def _create_ml(text: str) -> Iterator[Markup]:
    for image in json.loads(text):
        boxes = [(thing["label"], thing["coordinates"]) for thing in image["annotations"]]
        shapes = [_centred(label, box["x"], box["y"], box["width"], box["height"]) for label, box in boxes]
        yield Markup(image["image"], shapes=shapes)


def _box_table(text: str) -> Iterator[Markup]:
    """TensorFlow's CSV, with a row for each box."""
    shapes: dict[str, list[Shape]] = {}
    fields: dict[str, dict[str, str]] = {}
    for row in csv.DictReader(StringIO(text, newline=None)):
        photo, label, corners = row.pop("filename"), row.pop("class").strip(), [row.pop(key) for key in _CORNERS]
        shapes.setdefault(photo, []).extend([Shape(label, "rectangle", _points(corners))] if label else [])
        fields[photo] = row
    for photo, row in fields.items():
        size = _size(row.pop("width"), row.pop("height")) if {"width", "height"} <= row.keys() else None
        yield Markup(photo, row, shapes[photo], size)


def _list(text: str) -> Iterator[Markup]:
    """Lines of a file name, which may hold spaces, and then its class or classes."""
    lines = _lines(text)
    if all(re.fullmatch(r"[01](,[01])+", " ".join(words)) for _, words in lines):  # PaddleClas
        lines = [(photo, words[0].split(",")) for photo, words in lines]
    width = max(len(words) for _, words in lines)
    in_columns = width > 1 and all(len(words) == width for _, words in lines)
    for photo, words in lines:
        cells = {f"column_{at}": word for at, word in enumerate(words, 2)}
        yield Markup(photo, cells if in_columns else {"class": " ".join(words)})


def _box_list(text: str) -> Iterator[Markup]:
    """Lines of a file name, and then `left,top,right,bottom,class` for each box, as YOLO for Keras reads them."""
    for photo, words in _lines(text):
        boxes = [word.split(",") for word in words]
        yield Markup(photo, shapes=[Shape(box[4], "rectangle", _points(box[:4])) for box in boxes])


def _lines(text: str) -> list[tuple[str, list[str]]]:
    lines = []
    for line in filter(None, map(str.strip, text.splitlines())):
        if not (found := re.fullmatch(rf'"?(.+?{_PHOTO})"?(\s.*)?', line)):
            raise ValueError(f'"{line[:80]}" names no photo')
        lines.append((found[1], (found[2] or "").split()))
    return lines


def _json(text: str) -> Iterator[Markup]:
    """A list of rows, a row a line, rows by photo, or lists of photos by their class or split."""
    if re.match(r"\s*\{.*\}\s*\n\s*\{", text):
        content = [json.loads(line) for line in text.splitlines() if line.strip()]
    else:
        content = json.loads(text)
    if isinstance(content, list):
        yield from (Markup(fields=_cells(_json_row(row))) for row in content)
        return
    for key, value in content.items():
        if isinstance(value, list) and not re.search(_PHOTO, key):
            rows = (_json_row(row) | {"class" if isinstance(row, str) else "list": key} for row in value)
            yield from (Markup(fields=_cells(row)) for row in rows)
        else:
            yield Markup(key, _cells(value if isinstance(value, dict) else {"class": value}))


def _json_row(row: Any) -> dict[str, Any]:
    if isinstance(row, list):
        return {f"column_{at}": cell for at, cell in enumerate(row, 1)}
    return row if isinstance(row, dict) else {"photo": row}


def _text(path: Path) -> str:
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"it is over the limit of {MAX_BYTES // 10**6} MB")
    if (text := decode_text(path.read_bytes())) is None:
        raise ValueError("it is not text")
    if text.startswith("version https://git-lfs"):
        raise ValueError("it is a Git LFS pointer. Fetch the real file with `git lfs pull`")
    return text


def _cells(values: dict[str, Any]) -> dict[str, str]:
    return {key: _cell(value) for key, value in values.items()}


def _cell(value: Any) -> str:
    return "" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _points(numbers: Any) -> np.ndarray:
    points = np.array(numbers, dtype=float).reshape(-1, 2)
    if not points.size or not np.isfinite(points).all():
        raise ValueError("a shape has no points, or points that are not numbers")
    return points


def _centred(label: str, x: float, y: float, width: float, height: float) -> Shape:
    return Shape(label, "rectangle", _points([x - width / 2, y - height / 2, x + width / 2, y + height / 2]))


def _size(width: str | float, height: str | float) -> Size:
    if not all(1 <= float(side) < 1e6 for side in (width, height)):
        raise ValueError(f"the photo's size is given as {width} × {height}")
    return int(float(width)), int(float(height))


_IN_HEADER = r'\A(?:.*,)?"?{}"?(?:,|\r?\n)'
EXPORTS = {
    "labelme": Export("LabelMe JSON", (".json",), _labelme, per_photo=True),
    "yolo": Export("YOLO text", (".txt",), _yolo, per_photo=True),
    "voc": Export("Pascal VOC XML", (".xml",), _voc, per_photo=True),
    "coco": Export("COCO JSON", (".json",), _coco, ('"images"', '"annotations"', '"categories"')),
    "label_studio": Export(
        "Label Studio JSON", (".json",), _label_studio, ('"(annotation_id|completed_by|from_name)"',)
    ),
    # Without regions, Label Studio's CSV is a table like any other.
    "label_studio_csv": Export("Label Studio CSV", (".csv",), _label_studio, ('""original_width""',)),
    "create_ml": Export("CreateML JSON", (".json",), _create_ml, ('"image"', '"annotations"', '"coordinates"')),
    "box_table": Export(
        "a table of boxes", (".csv",), _box_table, tuple(map(_IN_HEADER.format, ("filename", "class", *_CORNERS)))
    ),
    "box_list": Export(
        "a list of boxes", (".txt",), _box_list, (rf"(?m){_PHOTO} (?:[\d.]+,){{3}}[\d.]{{2,}},\d+(?!\S)",)
    ),
    "list": Export(
        "a list of photos",
        (".txt", ".lst", ".list"),
        _list,
        (rf'(?m)^[^\t,;\n]+{_PHOTO}"?(?: +-?\w|\t[01](?:,[01])+\s*$)',),
    ),
    "json": Export("JSON", (".json", ".jsonl"), _json),
}
PER_PHOTO = {export.suffixes[0]: name for name, export in EXPORTS.items() if export.per_photo}  # by suffix
