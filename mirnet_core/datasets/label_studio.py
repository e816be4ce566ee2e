"""Label Studio's JSON, JSON-MIN and CSV. An annotation is a list of results, each a region or an answer."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from io import StringIO
from typing import Any

import numpy as np

from mirnet_core.datasets.export_formats import PHOTO_NAME
from mirnet_core.datasets.shapes import Faults, Markup, Shape, as_points, embedded_mask, turned_about
from mirnet_core.imaging.arrays import Mask
from mirnet_core.imaging.io import MAX_PIXELS

Result = dict[str, Any]  # a result's value, with its own id, from_name and sizes

_GEOMETRY = ("x", "y", "width", "height", "radiusX", "radiusY", "rotation", "points", "rle", "imageDataURL")
_ANSWERS = ("choices", "taxonomy", "text", "rating", "number", "datetime")
_VALUE = " ".join([*_GEOMETRY, *_ANSWERS, "[a-z]*labels closed format"])
_MIN_KEYS = {"": "*", "*": f"{_VALUE} original_width original_height"}
_FULL_KEYS = {
    "": "id data annotations file_upload (?:cre|upd)ated_(?:at|by) inner_id project (?:total|cancelled)_annotations "
    "total_predictions (?:unresolved_)?comment_count last_comment_updated_at",
    "data": "*",
    "annotations": "id completed_by result was_cancelled ground_truth (?:draft_|last_)?(?:cre|upd)ated_(?:at|by) "
    "lead_time result_count unique_id import_id last_action bulk_created task project parent_(?:prediction|annotation)",
    "annotations.completed_by": "id email",
    "annotations.result": "id from_name to_name type origin value original_width original_height image_rotation",
    "annotations.result.value": _VALUE,
}


def known_keys(content: Any) -> dict[str, str]:
    first = content[0] if isinstance(content, list) and content else content
    return _FULL_KEYS if isinstance(first.get("data"), dict) else _MIN_KEYS


def read(content: Any, faults: Faults) -> Iterator[Markup]:
    annotations: list[tuple[dict[str, Any], list[Result]]] = []
    tasks = content if isinstance(content, list) else [content]
    task_data = _task_data(tasks)
    for number, task in enumerate(tasks, 1):
        with faults.skipping(f"task {task.get('id', number)}"):
            annotations += _annotations(task) if isinstance(task.get("data"), dict) else [_from_flat_row(task)]
    _name_taxonomy_leaves([result for _, results in annotations for result in results if "taxonomy" in result])
    answered = {"annotator", *(result.get("from_name") for _, results in annotations for result in results)}
    for row, results in annotations:
        with faults.skipping(f"the task {row.get('id', '')} without a photo"):
            fields = dict(row)  # the content must stay whole, since pruning reads it again and writes it out
            photo = fields.pop(_photo_key(row))
            yield replace(_markup(photo, fields, results, faults), task_data=task_data - answered)


def _task_data(tasks: list[dict[str, Any]]) -> set[str]:
    """The keys that are no annotator's answers. JSON-MIN writes the answers between `id` and `annotator`."""
    if any(isinstance(task.get("data"), dict) for task in tasks):
        return {key for task in tasks for key in task.get("data") or ()}
    rows = [task for task in tasks if {"id", "annotator"} <= task.keys()]
    between = {key for keys in map(list, rows) for key in keys[keys.index("id") + 1 : keys.index("annotator")]}
    return {key for row in rows for key in row} - between if between - {_photo_key(tasks[0])} else set()


def _photo_key(row: dict[str, Any]) -> str:
    return next((key for key, cell in row.items() if re.search(PHOTO_NAME, str(cell)[:2000])), "image")


def _annotations(task: dict[str, Any]) -> list[tuple[dict[str, Any], list[Result]]]:
    """The task's data with each annotation's results. One that the annotator skipped says nothing."""
    found = []
    for annotation in task.get("annotations") or []:
        if not annotation.get("was_cancelled"):
            by = annotation.get("completed_by", "?")
            annotator = (by.get("email") or by["id"]) if isinstance(by, dict) else by
            results = [each | each["value"] for each in annotation["result"] if "value" in each]  # no relations
            found.append((task["data"] | {"annotator": annotator}, results))
    return found or [(task["data"], [])]


def _from_flat_row(row: dict[str, Any]) -> tuple[dict[str, Any], list[Result]]:
    """JSON-MIN and CSV have a cell for each control, with its results. A single choice is a bare word."""
    plain_cells, results = {}, []
    for name, cell in row.items():
        values = cell if isinstance(cell, list) else [cell]
        if any(isinstance(value, dict) for value in values):
            results += [{"from_name": name} | (each if isinstance(each, dict) else {"text": each}) for each in values]
        else:
            plain_cells[name] = cell
    return plain_cells, results


def _name_taxonomy_leaves(results: list[Result]) -> None:
    """Replace each path, such as body > pale, by its leaf, or by all its words if another path has that leaf too."""
    paths = {tuple(path) for result in results for path in result["taxonomy"]}
    paths -= {path[:end] for path in paths for end in range(len(path))}  # a heading is no answer
    leaves = Counter(path[-1] for path in paths)
    names = {path: path[-1] if leaves[path[-1]] == 1 else " ".join(path) for path in paths}
    for result in results:
        result["taxonomy"] = [names[path] for path in map(tuple, result["taxonomy"]) if path in names]


def _markup(photo: str, row: dict[str, Any], results: list[Result], faults: Faults) -> Markup:
    """The results of one region share its id and its geometry. Each answer among them is the region's attribute."""
    regions, answers = defaultdict[str, list[Result]](list), defaultdict[str, list[Any]](list)
    by_id, size = {}, None
    for result in sorted(results, key=_is_region, reverse=True):
        if _is_region(result):
            place = by_id[result.get("id")] = str([result.get(key) for key in ("id", *_GEOMETRY)])
            regions[place].append(result)
            size = size or faults.size(result.get("original_width"), result.get("original_height"), photo)
        elif result.get("id") and result["id"] in by_id:
            regions[by_id[result["id"]]].append(result)
        else:
            answers[result["from_name"]] += _answer(result) or _labels(result)
    shapes = []
    for parts in regions.values():
        with faults.skipping(f'the region "{parts[0]["from_name"]}" of {photo}'):
            attributes = {part["from_name"]: _unlisted(_answer(part)) for part in parts if _answer(part)}
            shape = _shape(parts[0])
            shapes += [replace(shape, label=name.strip(), attributes=attributes) for name in _classes(parts)]
    fields = row | {name: _unlisted(answer) for name, answer in answers.items() if answer}
    is_annotated = row.get("annotator") or row.get("annotation_id") or regions
    return Markup(photo, fields, shapes if is_annotated else None, size, relative=True)


def _classes(parts: list[Result]) -> list[str]:
    """A region's labels. A control that has none, such as <Polygon name="tongue">, is named for what it outlines."""
    bare = [part for part in parts if not _answer(part) and not any(key.endswith("labels") for key in part)]
    if classes := [label for part in parts for label in _labels(part)] or [part["from_name"] for part in bare[:1]]:
        return classes
    raise ValueError("it has no label")


def _is_region(result: Result) -> bool:
    return any(key in result for key in _GEOMETRY) or ("original_width" in result and bool(_labels(result)))


def _labels(result: Result) -> list[str]:
    return [label for key, labels in result.items() if key.endswith("labels") for label in labels]


def _answer(result: Result) -> list[Any]:
    answer: Any = next((result[key] for key in _ANSWERS if key in result), [])
    return answer if isinstance(answer, list) else [answer]


def _unlisted(answer: list[Any]) -> Any:
    return answer[0] if len(answer) == 1 else answer


def _shape(region: Result) -> Shape:
    """Label Studio measures in percent, and turns a rectangle about its first corner."""
    size = np.array([region.get("original_width") or 1, region.get("original_height") or 1])
    corner, whole = as_points([region.get("x", 0), region.get("y", 0)]) / 100, as_points([0, 0, 1, 1])
    if "rle" in region:
        return Shape("", "overlay", whole, partial(_brush, region["rle"], *size))
    if "imageDataURL" in region:
        return Shape("", "overlay", whole, partial(embedded_mask, region["imageDataURL"]))
    if "points" in region:
        return Shape("", "polygon", as_points(region["points"]) / 100)
    if "radiusX" in region:
        angles = np.linspace(0, 2 * np.pi, 90)
        kind, offsets = "polygon", np.c_[region["radiusX"] * np.cos(angles), region["radiusY"] * np.sin(angles)]
    elif "height" in region:
        kind, offsets = "rectangle", as_points([0, 0, 1, 0, 1, 1, 0, 1]) * (region["width"], region["height"])
    else:
        return Shape("", "point" if "x" in region else "tag", corner)
    radians = np.radians(region.get("rotation", 0))
    return Shape("", kind, turned_about(corner * size, offsets * size / 100, radians) / size)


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
