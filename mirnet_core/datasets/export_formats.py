"""The readers of LabelMe, YOLO, Pascal VOC, COCO and the simpler formats, each beside the keys that it knows."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from mirnet_core.datasets.cells import plain
from mirnet_core.datasets.shapes import Faults, Markup, Shape, as_points, centred_box, embedded_mask, turned_about
from mirnet_core.imaging.arrays import Mask
from mirnet_core.imaging.io import MAX_PIXELS, PHOTO_SUFFIXES

PHOTO_NAME = rf"(?i:{'|'.join(map(re.escape, sorted(PHOTO_SUFFIXES)))})\b"

LABELME_KEYS = {
    "": "version flags shapes imagePath imageData imageWidth imageHeight lineColor fillColor",
    "shapes": "label points shape_type mask flags attributes line_color fill_color direction difficult",
} | dict.fromkeys(["flags", "shapes.flags", "shapes.attributes"], "*")
_LABELME_KINDS = {"linestrip": "polygon", "quadrilateral": "polygon"}
_LABELME_KINDS |= {"rotation": "rectangle", "oriented_rectangle": "rectangle"}


def labelme(content: dict[str, Any], faults: Faults) -> Iterator[Markup]:
    """LabelMe's own files, and X-AnyLabeling's, which add attributes and turned boxes."""
    shapes = []
    for number, shape in enumerate(content["shapes"], 1):
        with faults.skipping(f"shape {number}"):
            kind = plain(shape.get("shape_type") or "polygon")
            pixels = partial(embedded_mask, shape["mask"]) if kind == "mask" else None
            attributes = (shape.get("flags") or {}) | (shape.get("attributes") or {})
            points = as_points(shape["points"])
            if not (shape["label"] or "").strip():
                raise ValueError("it has no label")
            shapes.append(Shape(shape["label"].strip(), _LABELME_KINDS.get(kind, kind), points, pixels, attributes))
    size = faults.size(content.get("imageWidth"), content.get("imageHeight")) if shapes else None
    yield Markup("", dict(content.get("flags") or {}), shapes, size)


def yolo(text: str, faults: Faults) -> Iterator[Markup]:
    shapes = []
    for number, (name, *words) in enumerate(filter(None, map(str.split, text.splitlines())), 1):
        with faults.skipping(f"line {number}"):
            if len(words) < 4:
                raise ValueError("each line needs a class, and then a box or an outline")
            points = as_points(words[: len(words) // 2 * 2])  # a confidence may follow
            if not (np.abs(points - 0.5) < 0.6).all():
                raise ValueError("coordinates must be fractions of the width and height, from 0 to 1")
            shapes.append(centred_box(name, *points.ravel()) if len(points) == 2 else Shape(name, "polygon", points))
    yield Markup(shapes=shapes, relative=True)


VOC_KEYS = {
    "": "annotation",
    "annotation": "folder filename path source size segmented object @verified",
    "annotation.source": "database annotation image",
    "annotation.size": "width height depth",
    "annotation.object": "name type truncated difficult occluded bndbox robndbox polygon attributes",
    "annotation.object.bndbox": "xmin ymin xmax ymax",
    "annotation.object.robndbox": "cx cy w h angle",
    "annotation.object.polygon": r"[xy]\d+",
    "annotation.object.attributes": "attribute",
    "annotation.object.attributes.attribute": "name value",
}


def voc(content: dict[str, Any], faults: Faults) -> Iterator[Markup]:
    """Pascal VOC, with CVAT's attributes, Roboflow's polygons and roLabelImg's turned boxes."""
    root, shapes = content["annotation"] or {}, []
    for number, thing in enumerate(root.get("object", []), 1):
        with faults.skipping(f"object {number}"):
            if turned := thing.get("robndbox"):
                x, y, width, height, angle = (float(turned[key]) for key in ("cx", "cy", "w", "h", "angle"))
                corners = turned_about((x, y), as_points([-1, -1, 1, -1, 1, 1, -1, 1]) * (width, height) / 2, angle)
            else:
                corners = as_points([thing["bndbox"][key] for key in ("xmin", "ymin", "xmax", "ymax")])
            pairs = (thing.get("attributes") or {}).get("attribute", [])
            attributes = {pair["name"]: pair["value"] for pair in pairs}
            shapes.append(Shape(thing["name"].strip(), "rectangle", corners, attributes=attributes))
            if outline := thing.get("polygon"):
                shapes.append(Shape(thing["name"].strip(), "polygon", as_points(list(outline.values()))))
    size = root.get("size") or {}
    yield Markup(shapes=shapes, size=faults.size(size.get("width"), size.get("height")) if shapes else None)


COCO_KEYS = {
    "": "info licenses categories images annotations",
    "info": "description url version year contributor date_created",
    "licenses": "id name url",
    "categories": "id name supercategory",
    "images": "id file_name width height license",
    "annotations": "id image_id category_id segmentation bbox area iscrowd attributes",
    "annotations.segmentation": "size counts",
    "annotations.attributes": "*",
}


def coco(content: dict[str, Any], faults: Faults) -> Iterator[Markup]:
    names = {category["id"]: str(category["name"]).strip() for category in content["categories"]}
    shapes: dict[Any, list[Shape]] = {image.get("id"): [] for image in content["images"]}
    for thing in content["annotations"]:
        with faults.skipping(f"annotation {thing.get('id', '')} of image {thing.get('image_id')}"):
            outline, corners = thing.get("segmentation"), as_points(thing.get("bbox") or [0] * 4).cumsum(0)
            shape = partial(Shape, names[thing["category_id"]], attributes=thing.get("attributes") or {})
            if isinstance(outline, dict):
                drawn = [shape("overlay", corners, partial(_coco_runs, outline))]
            else:
                drawn = [shape("polygon", as_points(part)) for part in outline or [] if part]
            shapes[thing["image_id"]] += drawn or [shape("rectangle" if corners.any() else "tag", corners)]
    photos = {(image.get("id"), str(image.get("file_name"))) for image in content["images"]}
    photos_with_id = Counter(image_id for image_id, _ in photos)
    for image in content["images"]:
        with faults.skipping(f"image {image.get('id')}"):
            if photos_with_id[image["id"]] > 1:  # as when two exports were joined
                raise ValueError(f"{image['file_name']} shares this id with another photo")
            size = faults.size(image.get("width"), image.get("height"), image["file_name"])
            yield Markup(image["file_name"], {}, shapes[image["id"]], size)


def _coco_runs(encoded: dict[str, Any]) -> Mask:
    from pycocotools import mask

    (height, width), runs = encoded["size"], encoded["counts"]
    if height * width > MAX_PIXELS:
        raise ValueError(f"its photo is over the limit of {MAX_PIXELS // 10**6} megapixels")
    packed = encoded if isinstance(runs, str) else mask.frPyObjects(encoded, height, width)
    pixels = np.ascontiguousarray(mask.decode(packed)) > 0
    if pixels.sum() != mask.area(packed) or (isinstance(runs, list) and sum(runs) != pixels.size):
        raise ValueError("its run lengths do not fill the photo")
    return pixels


CREATE_ML_KEYS = {
    "": "image annotations verified",
    "annotations": "label coordinates",
    "annotations.coordinates": "x y width height",
}


def create_ml(content: list[dict[str, Any]], faults: Faults) -> Iterator[Markup]:
    for image in content:
        shapes = []
        for thing in image["annotations"]:
            with faults.skipping(f"a box of {image['image']}"):
                shapes.append(centred_box(thing["label"], **thing["coordinates"]))
        yield Markup(image["image"], shapes=shapes)


# What TensorFlow, VoTT, makesense.ai and Open Images call the columns of a table of boxes.
BOX_COLUMNS = {
    "photo": "(?:file|image|img)_?(?:name|path|id)?|photo|path|图片|图像|照片|文件名",
    "left": "x_?min|x1|left|(?:bbox_)?x",
    "top": "y_?min|y1|top|(?:bbox_)?y",
    "right": "x_?max|x2|right",
    "bottom": "y_?max|y2|bottom",
    "width": "w|bbox_w(?:idth)?|width",
    "height": "h|bbox_h(?:eight)?|height",
    "class": "(?:class|label|category)_?(?:name)?|类别|标签",
}


def box_table(rows: list[dict[str, str]], faults: Faults) -> Iterator[Markup]:
    """A row for each box. Its other cells are the box's attributes."""
    fitting = {part: [name for name in rows[0] if re.fullmatch(BOX_COLUMNS[part], plain(name))] for part in BOX_COLUMNS}
    has_corners, records = bool(fitting["right"]), dict[str, Markup]()
    for side in () if has_corners else ("width", "height"):
        fitting[side].sort(key=lambda name: plain(name) in ("width", "height"))  # beside `w`, `width` is the photo's
    called = {part: names[0] for part, names in fitting.items() if names}
    edges = ("left", "top", "right", "bottom") if has_corners else ("left", "top", "width", "height")
    for number, row in enumerate(rows, 1):
        with faults.skipping(f"row {number} below the header"):
            own = {part: row[name].strip() for part, name in called.items()}
            others = {name: cell for name, cell in row.items() if name not in called.values()}
            size = faults.size(own.get("width"), own.get("height"), own["photo"]) if has_corners else None
            record = records.setdefault(own["photo"], Markup(own["photo"], {}, [], size))
            if (label := own.get("class", "box")) and own["left"] and record.shapes is not None:
                points = as_points([own[edge] for edge in edges])
                corners = points if has_corners else points.cumsum(0)
                record.shapes.append(Shape(label, "rectangle", corners, attributes=others))
            else:
                record.fields.update(others)
    relative = all(shape.points.max() <= 1.001 for record in records.values() for shape in record.boxes())
    yield from (replace(record, relative=relative) for record in records.values())


def photo_list(text: str, faults: Faults) -> Iterator[Markup]:
    """Lines of a file name, which may hold spaces, and then its class or classes."""
    lines = _lines(text)
    if all(re.fullmatch(r"[01](,[01])+", " ".join(words)) for _, words in lines):  # PaddleClas
        lines = [(photo, words[0].split(",")) for photo, words in lines]
    width = max(len(words) for _, words in lines)
    in_columns = width > 1 and all(len(words) == width for _, words in lines)
    for photo, words in lines:
        cells = {f"column_{at}": word for at, word in enumerate(words, 2)}
        yield Markup(photo, cells if in_columns else {"class": " ".join(words)})


def box_list(text: str, faults: Faults) -> Iterator[Markup]:
    """Lines of a file name, and then `left,top,right,bottom,class` for each box, as YOLO for Keras reads them."""
    for photo, words in _lines(text):
        with faults.skipping(f"the line of {photo}"):
            boxes = [word.split(",") for word in words]
            yield Markup(photo, shapes=[Shape(box[4], "rectangle", as_points(box[:4])) for box in boxes])


def _lines(text: str) -> list[tuple[str, list[str]]]:
    lines = []
    for line in filter(None, map(str.strip, text.splitlines())):
        if not (found := re.fullmatch(rf'"?(.+?{PHOTO_NAME})"?(\s.*)?', line)):
            raise ValueError(f'"{line[:80]}" names no photo')
        lines.append((found[1], (found[2] or "").split()))
    return lines


def json_rows(content: Any, faults: Faults) -> Iterator[Markup]:
    """A list of rows, rows by photo, or lists of photos by their class or split."""
    if isinstance(content, list):
        yield from (Markup(fields=_json_row(row)) for row in content)
        return
    for key, value in content.items():
        if isinstance(value, list) and not re.search(PHOTO_NAME, key):
            for row in value:
                yield Markup(fields=_json_row(row) | {"class" if isinstance(row, str) else "list": key})
        else:
            yield Markup(key, value if isinstance(value, dict) else {"class": value})


def _json_row(row: Any) -> dict[str, Any]:
    if isinstance(row, list):
        return {f"column_{at}": cell for at, cell in enumerate(row, 1)}
    return row if isinstance(row, dict) else {"photo": row}
