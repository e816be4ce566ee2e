"""Which classes of a folder's drawn shapes and mask images are the tongue, and which are signs."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import combinations
from pathlib import Path
from statistics import median

import numpy as np

from mirnet_core.autodetect import legends, words
from mirnet_core.autodetect.survey import Doubt, Hints, Survey, listed
from mirnet_core.datasets.cells import plain
from mirnet_core.datasets.mask_files import BLACK, MOST_CLASSES
from mirnet_core.datasets.shapes import Markup, Shape
from mirnet_core.imaging.io import UnreadablePhoto, open_image

_VOID = {"255", "#e0e0c0"}  # the band that Pascal VOC draws round each object
_SAMPLE = 20  # mask images whose classes are counted


@dataclass(frozen=True)
class ShapeClasses:
    """The classes of drawn shapes, as the files write them."""

    outlines: list[str] = field(default_factory=list)  # of the tongue
    box: str = ""  # around the tongue
    signs: dict[str, str] = field(default_factory=dict)  # with the name of the label that each gives
    bare_is_unknown: bool = False  # a photo on which nothing is drawn was not annotated


def sort_shapes(records: Sequence[Markup], lists_every_photo: bool, survey: Survey) -> ShapeClasses:
    """Tell the tongue's outlines and boxes from those of signs, by their classes' names or else by their sizes.

    `lists_every_photo` says that the export has a record even of a photo that nobody has looked at, as COCO does.
    """
    usual = Counter(shape.label for record in records for shape in record.shapes or [])
    spelt = {plain(label): label for label, _ in reversed(usual.most_common())}  # crack and Crack are one class
    drawn = [
        [replace(shape, label=spelt[plain(shape.label)]) for shape in record.shapes]
        for record in records
        if record.shapes or (record.shapes is not None and not lists_every_photo)
    ]
    photos = Counter(label for shapes in drawn for label in {shape.label for shape in shapes})
    numbered = any(record.path.suffix.lower() == ".txt" and record.shapes for record in records)
    legend = legends.legend(legends.YOLO_LISTS, survey) if numbered else {}
    if nameless := sorted(label for label in photos if legend and label.isdigit() and label not in legend):
        advice = "If it is a sign, add its name there."
        survey.guess(f"The list of classes has no name for {listed(nameless)}, whose shapes are not read. {advice}")
    names = {label: legend.get(label, label) for label in sorted(photos) if label not in nameless}

    chosen = set(map(plain, survey.hints.tongue))
    called = [label for label, name in names.items() if {plain(label), plain(name)} & chosen]
    survey.heeded |= {"--tongue"} if called else set()
    called = called or [label for label, name in names.items() if words.TONGUE.are(name)]
    candidates = [label for label, name in names.items() if not (words.SIGN.within(name) or words.AROUND.are(name))]
    tongue = called or (candidates if len(names) == 1 else _largest_outlines(drawn, candidates, names))
    if tongue and not called:
        # A cracked_tongue that is never drawn beside those is a kind of tongue, and no crack.
        beside = {shape.label for shapes in drawn if {s.label for s in shapes} & set(tongue) for shape in shapes}
        kinds = [label for label, name in names.items() if re.search(r"(?i)(tongue|舌)$", name) and label not in beside]
        tongue = _largest_outlines(drawn, tongue + kinds, names) if kinds else tongue
        taken = listed(names[label] for label in tongue)
        survey.guess(f"No class is called tongue, so the shapes of {taken} are taken as it.", "tongue")

    of_tongue = [shape for shapes in drawn for shape in shapes if shape.label in tongue]
    outlines = [label for label in tongue if any(each.label == label and each.is_outline for each in of_tongue)]
    boxes = [label for label in tongue if any(each.label == label and each.is_box for each in of_tongue)]
    if flat := {each.kind for each in of_tongue if not (each.is_box or each.is_outline)}:
        survey.guess(f"Some shapes of the tongue enclose no area, and are not read: {listed(sorted(flat))}.")
    # Where several classes outline the tongue, each says what kind of tongue it is.
    only_tongue = [label for label in tongue if len(tongue) == 1 or words.TONGUE.are(names[label])]
    others = {label: name for label, name in names.items() if label not in only_tongue}
    varying = [label for label in others if photos[label] < len(drawn) or not tongue]
    if signs := {label: names[label] for label in varying if not words.AROUND.are(names[label])}:
        meaning = "are labels: yes where drawn, and no on the other photos."
        survey.guess(f"The shapes of {listed(signs.values())} {meaning}", "" if tongue else "tongue")
    if idle := [names[label] for label in others if label not in signs and label not in tongue]:
        survey.guess(f"The shapes of {listed(idle)} are not read: they lie around the tongue, or are on every photo.")
    for label in boxes[1:]:
        survey.guess(f"Only the boxes of {names[boxes[0]]} show where the tongue is, and not those of {names[label]}.")
    always_tongue = all(any(shape.label in tongue for shape in shapes) for shapes in drawn if shapes)
    return ShapeClasses(outlines, boxes[0] if boxes else "", signs, lists_every_photo or always_tongue)


def mask_values(masks: Sequence[Path], survey: Survey) -> list[str]:
    """The layout's `mask_values`, which is empty if all that is not background is the tongue."""
    if not masks:
        return []
    legend = legends.legend(legends.MASK_LISTS, survey)
    legend = {value: name for value, name in legend.items() if not words.BACKDROP.are(name)}
    pictures = [_colours(path) for path in masks[:: max(1, len(masks) // _SAMPLE)]]
    found = sorted({colour for colours in pictures for colour in colours[1:]})
    chosen = set(map(plain, survey.hints.tongue))
    values = [value for value, name in legend.items() if plain(name) in chosen]
    if values := values + [value for value in found if plain(value) in chosen and value not in values]:
        survey.heeded.add("--tongue")
        return values
    around = [name for name in legend.values() if words.AROUND.are(name)]
    if around and (values := [value for value, name in legend.items() if name not in around]):
        survey.guess(f"In the masks, all classes but {listed(around)} are the tongue.", "tongue")
        return values
    if _have_void(pictures) and _have_void(every := [_colours(path) for path in masks]):
        border = min(_VOID.intersection(found))
        survey.guess(f"In the masks, {border} is taken as Pascal VOC's border, and the rest as the tongue.", "tongue")
        return sorted({colour for colours in every for colour in colours[1:]} - _VOID)
    if any(len(colours) > 2 for colours in pictures) or (legend and not any(map(words.TONGUE.are, legend.values()))):
        classes = listed(legend.values() or found)
        survey.guess(f"The masks have the classes {classes}. All but the background is taken as the tongue.", "tongue")
    return []


def _have_void(pictures: list[list[str]]) -> bool:
    """Whether the masks have Pascal VOC's border: class numbers on black, and a 255 that never stands alone."""
    classes = [set(colours[1:]) for colours in pictures]
    numbers = (int(each) for own in classes for each in own - _VOID if each.isdecimal())
    on_black = all(colours[:1] in (["0"], ["#000000"]) for colours in pictures)
    alone = any(own and own <= _VOID for own in classes)
    return on_black and not alone and any(own & _VOID for own in classes) and max(numbers, default=0) <= MOST_CLASSES


def _largest_outlines(drawn: list[list[Shape]], candidates: list[str], names: dict[str, str]) -> list[str]:
    """The classes whose outlines are large enough to be a tongue. No photo may have two of them."""
    areas = defaultdict(list)
    for shape in (shape for shapes in drawn for shape in shapes if shape.is_outline and shape.label in candidates):
        areas[shape.label].append(float(np.ptp(shape.points, 0).prod()))
    usual = {label: median(areas[label]) for label in candidates if label in areas}
    large = [label for label, area in usual.items() if 3 * area >= max(usual.values())]
    for shapes in drawn:
        for pair in combinations(sorted({shape.label for shape in shapes} & set(large)), 2):
            both, larger = " and ".join(names[label] for label in pair), max(pair, key=usual.__getitem__)
            message = f"Photos have outlines of both {both}, and either may be the tongue. Name it with --tongue NAME."
            raise Doubt(message, "mask_label:", Hints(tongue=(larger,)))
    return large


def _colours(path: Path) -> list[str]:
    """A map's classes as `mask_values` writes them, darkest first. Empty for a picture with soft edges."""
    with suppress(UnreadablePhoto), open_image(path) as image:
        if image.mode in ("P", "L"):
            return sorted((str(value) for _, value in image.getcolors(MOST_CLASSES) or ()), key=int)
        colours = [np.ravel(colour) for _, colour in image.convert("RGB").getcolors(MOST_CLASSES) or ()]
        colours.sort(key=lambda colour: (colour.max() >= BLACK, colour.sum()))
        return ["#{:02x}{:02x}{:02x}".format(*colour) for colour in colours]
    return []
