"""A tongue's colour, coating, shape and texture as numbers, and the few of them that suit other photos.

docs/measurements.md defines each.
"""

from math import nan
from typing import Any, TypeAlias

import cv2
import numpy as np
from jaxtyping import Float32

from mirnet_core.imaging.arrays import Box, Mask, Photo
from mirnet_core.imaging.correction import Correction, Corrector
from mirnet_core.imaging.quality import measure_quality

Lab: TypeAlias = Float32[np.ndarray, "height width 3"]
Row: TypeAlias = dict[str, str]

# Each zone's cells, as row and column in a 3 × 3 grid over the tongue's box.
ZONES = {
    "tip": ([2, 2, 2], [0, 1, 2]),
    "centre": ([1], [1]),
    "root": ([0, 0, 0], [0, 1, 2]),
    "sides": ([1, 1], [0, 2]),
}
REGIONS = ("tongue", *(part + zone for part in ("body", "coating") for zone in ("", *(f"_{zone}" for zone in ZONES))))
# The decimals that each is written with.
MEASURES = (
    dict.fromkeys(("width_to_length", "coating_share", *(f"coating_share_{zone}" for zone in ZONES)), 4)
    | {f"{region}_{channel}": 2 for region in REGIONS for channel in "Lab"}
    | {"extent": 4, "taper": 4, "crack_share": 4, "roughness": 3, "width_px": 0, "length_px": 0, "area_px": 0}
)
PHOTO_MEASURES = {f"{figure}_{channel}": 2 for figure in ("mean", "sd") for channel in "Lab"} | {"roughness": 3}
OUTLINE_MEASURES = {name: MEASURES[name] for name in ("width_to_length", "extent", "width_px", "length_px", "area_px")}

SAMPLE_SIDE = 112
GLINT_WINDOW, GLINT = 9, 20  # sample pixels, and grey levels above their median
CLUSTER_STEPS = 15
LEAST_CONTRAST = 0.08  # between body and coating, as a share of the body's chroma, since cameras differ in saturation
PALEST_BODY = 10.0  # a*
LEAST_PART = 0.01  # of a zone. A smaller part is stray pixels, and has no colour
TAPER_AT = 0.85

TEXTURE_SIDE = 192  # texture is measured with the tongue's longer side at this size, whatever the camera
RIM = 0.3  # of the way from the outline to the innermost point, where the tongue curves away from the light
CRACK_WINDOW, CRACK_LENGTH, CRACK_DEPTH = 11, 14, 0.03  # pixels, pixels, and a share of the lightness
GRAIN = 2.0  # pixels

NOT_OUTLINED = {
    "status": "no_tongue",
    "warnings": "The model has no segmenter, and this photo is not cut out. Use `mirnet measure auto`.",
}


def measures_of(target: str | None) -> dict[str, int]:
    """What is measured of a tongue, of another thing that is outlined, or with None of a whole photo."""
    if target == "tongue":
        return MEASURES
    return PHOTO_MEASURES | OUTLINE_MEASURES if target else PHOTO_MEASURES


def columns_of(target: str | None) -> list[str]:
    return ["status", *measures_of(target), "corrected_by", "chart_delta_e", "chart_patches", "warnings"]


def measure_photo(
    photo: Photo,
    mask: Mask,
    correction: Correction,
    full: Photo | None = None,
    target: str | None = "tongue",
    turns: int = 0,
) -> Row:
    """The photo's row, as text. If `photo` and its mask are shrunk copies, `full` is what is measured.

    `turns` are the quarter turns, anticlockwise, that set the tongue upright.
    """
    if not mask.any():
        return {"status": "no_tongue"}
    warnings = measure_quality(photo, mask).warnings
    if full is not None:
        photo, mask = full, cv2.resize(mask.astype(np.uint8) * 255, full.shape[1::-1]) > 127
    box = Box.around(mask)
    measure = measure_tongue if target == "tongue" else measure_region
    region = Corrector.apply(photo, correction, box), mask[box.slices]
    values = measure(*(np.ascontiguousarray(np.rot90(picture, turns)) for picture in region))
    chart, decimals = correction.chart, measures_of(target)
    return {
        "status": "ok",
        **{name: "" if np.isnan(values[name]) else f"{values[name]:z.{digits}f}" for name, digits in decimals.items()},
        "corrected_by": _corrected_by(correction),
        **({"chart_delta_e": f"{chart.delta_e:.2f}", "chart_patches": str(chart.patches)} if chart else {}),
        "warnings": "; ".join(warnings),
    }


def _corrected_by(correction: Correction) -> str:
    if correction.chart:
        return "chart"
    if correction.of_own_light:
        return "surroundings"
    return "nothing" if correction == Correction() else "camera"


def measure_tongue(photo: Photo, mask: Mask) -> dict[str, float]:
    """Every one of `MEASURES`, from a photo and its mask that are cut to the tongue's box. NaN where there is none."""
    lab = _as_lab(photo)
    matt = mask & ~_glints(photo, mask)
    coating = matt & _coating(lab, mask)
    return _colours(lab, mask, matt & ~coating, coating) | _shape(mask) | _texture(lab, mask)


def measure_region(photo: Photo, mask: Mask) -> dict[str, float]:
    """Colour, shape and texture, with nothing that assumes a tongue."""
    lab = _as_lab(photo)
    mean, sd = cv2.meanStdDev(lab, mask=mask.view(np.uint8))
    return _named("mean", mean.ravel()) | _named("sd", sd.ravel()) | _shape(mask) | _texture(lab, mask)


def _as_lab(photo: Photo) -> Lab:
    return cv2.cvtColor(photo.astype(np.float32) * np.float32(1 / 255), cv2.COLOR_RGB2Lab)


def _glints(photo: Photo, mask: Mask) -> Mask:
    """The small reflections, which have the lamp's colour and would pass for coating."""
    grey = cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY)
    sample, inside = _sample(grey), _sample(mask.view(np.uint8)) > 0
    if not inside.any():
        return np.zeros_like(mask)
    around = cv2.medianBlur(np.where(inside, sample, np.uint8(np.median(sample[inside]))), GLINT_WINDOW)
    return cv2.subtract(grey, cv2.resize(around, grey.shape[::-1])) > GLINT


def _coating(lab: Lab, tongue: Mask) -> Mask:
    """What is nearer in a* and b* to the less red of the tongue's two colours, or to grey, than to the redder."""
    sample = _sample(lab)[_sample(tongue.view(np.uint8)) > 0]
    coat, body = _two_colours(sample[::2] if len(sample) else lab[tongue])
    if body[1] < PALEST_BODY:
        return np.ones_like(tongue)
    # A shadow scales a*, b* and L* + 16 alike.
    contrast = np.linalg.norm(coat[1:] * (body[0] + 16) / (coat[0] + 16) - body[1:]) / np.linalg.norm(body[1:])
    grey = _nearer(lab, np.zeros_like(body), body)
    return grey | _nearer(lab, coat, body) if contrast >= LEAST_CONTRAST else grey


def _two_colours(pixels: Float32[np.ndarray, "pixel 3"]) -> Float32[np.ndarray, "2 3"]:
    """Fuzzy c-means (Bezdek, 1981) on a* and b*, with a fuzzifier of 1.5. The less red centre comes first.

    A third centre stays at grey, so that reflections and deep shadows pull neither of the others.
    """
    _, a, b = np.ascontiguousarray(pixels.T)
    weights = np.array([a <= a.mean(), a >= a.mean()], np.float32) + 1e-9
    centres = np.zeros((3, 3), np.float32)
    for _ in range(CLUSTER_STEPS):
        centres[:2] = weights @ pixels / weights.sum(1, keepdims=True)
        nearness = 1 / ((a - centres[:, 1:2]) ** 2 + (b - centres[:, 2:]) ** 2 + 0.01) ** 2
        membership = nearness[:2] / nearness.sum(0)
        weights = membership * np.sqrt(membership) + 1e-9
    return centres[np.argsort(centres[:2, 1])]


def _nearer(lab: Lab, colour: np.ndarray, other: np.ndarray) -> Mask:
    towards_other = (other - colour) * np.array([0, 1, 1], np.float32)
    return cv2.transform(lab, towards_other[None]) < towards_other @ (colour + other) / 2


def _colours(lab: Lab, tongue: Mask, body: Mask, coating: Mask) -> dict[str, float]:
    parts = {"body": _cell_sums(lab, body), "coating": _cell_sums(lab, coating)}
    values = _named("tongue", np.array(cv2.mean(lab, tongue.view(np.uint8))[:3]))
    zones: dict[str, Any] = {"": np.s_[:, :], **{f"_{zone}": cells for zone, cells in ZONES.items()}}
    for zone, cells in zones.items():
        sums = {part: grid[cells].reshape(-1, 4).sum(0) for part, grid in parts.items()}
        pixels = sums["body"][3] + sums["coating"][3]
        values[f"coating_share{zone}"] = sums["coating"][3] / pixels if pixels else nan
        for part, total in sums.items():
            values |= _named(part + zone, total[:3] / total[3] if total[3] > LEAST_PART * pixels else np.full(3, nan))
    return values


def _cell_sums(lab: Lab, part: Mask) -> np.ndarray:
    """For each cell of the 3 × 3 grid, the sums of L*, a* and b* over the part's pixels, and their number."""
    sums = np.zeros((3, 3, 4))
    rows, columns = (np.linspace(0, side, 4).round().astype(int) for side in part.shape)
    for row, column in np.ndindex(3, 3):
        cell = np.s_[rows[row] : rows[row + 1], columns[column] : columns[column + 1]]
        if count := np.count_nonzero(part[cell]):
            sums[row, column] = np.multiply([*cv2.mean(lab[cell], part[cell].view(np.uint8))[:3], 1], count)
    return sums


def _named(region: str, colour: np.ndarray) -> dict[str, float]:
    return {f"{region}_{channel}": value for channel, value in zip("Lab", colour.tolist(), strict=True)}


def _shape(mask: Mask) -> dict[str, float]:
    (length, width), area = mask.shape, int(np.count_nonzero(mask))
    return {
        "width_to_length": width / length,
        "extent": area / mask.size,
        "taper": int(np.count_nonzero(mask[int(TAPER_AT * length)])) / width,
        "width_px": width,
        "length_px": length,
        "area_px": area,
    }


def _texture(lab: Lab, mask: Mask) -> dict[str, float]:
    height, width = (max(1, round(side * TEXTURE_SIDE / max(mask.shape))) for side in mask.shape)
    resampling = cv2.INTER_AREA if max(mask.shape) > TEXTURE_SIDE else cv2.INTER_LINEAR
    lightness = cv2.resize(cv2.extractChannel(lab, 0), (width, height), interpolation=resampling)
    tongue = cv2.resize(mask.view(np.uint8), (width, height), interpolation=cv2.INTER_NEAREST_EXACT)
    depth = cv2.distanceTransform(np.pad(tongue, 1), cv2.DIST_L2, 3)[1:-1, 1:-1]
    inner = depth >= RIM * depth.max()

    smooth = cv2.GaussianBlur(lightness, (0, 0), 0.7)
    around = cv2.medianBlur((smooth * 2.55).astype(np.uint8), CRACK_WINDOW) / 2.55
    dark = inner & (around - smooth > CRACK_DEPTH * (around + 16))
    _, _, across, down, areas = cv2.connectedComponentsWithStats(dark.view(np.uint8))[2][1:].T
    return {
        "crack_share": float(areas[np.hypot(across, down) > CRACK_LENGTH].sum() / inner.sum()),
        "roughness": float(np.median(np.abs(lightness - cv2.GaussianBlur(lightness, (0, 0), GRAIN))[inner])),
    }


def _sample(picture: np.ndarray) -> np.ndarray:
    """A grid of single pixels, since averaging would blend body and coating."""
    return cv2.resize(picture, (SAMPLE_SIDE, SAMPLE_SIDE), interpolation=cv2.INTER_NEAREST_EXACT)
