"""The 24-patch colour chart (ColorChecker Classic): finding it in a photo, and the colour correction that it gives.

The search looks for a grid of flat, unlike patches, and then for the way of laying the chart on that grid that explains
its colours. OpenCV's detector takes many times as long on a photo with no chart, which most are.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import combinations, product
from typing import TypeAlias

import cv2
import numpy as np
from jaxtyping import Float

from mirnet_core.imaging.arrays import Photo
from mirnet_core.imaging.colour_profiles import LEVELS, to_encoded, to_linear, transform_light
from mirnet_core.imaging.io import bounded

Colours: TypeAlias = Float[np.ndarray, "_patch 3"]  # sRGB from 0 to 1; NaN for a patch outside the frame
Points: TypeAlias = Float[np.ndarray, "_point 2"]  # x and y

ROWS, COLUMNS = 4, 6
SEARCH_SIDE = 1024
FLAT = 10  # levels between neighbouring pixels within a patch
UNLIKE = 20  # levels between neighbouring patches
EDGE = 4  # pixels of a patch's side that are lost to its outline
MOST_PATCHES, MOST_SEEDS = 400, 12
OFF_GRID = 0.2  # how far a patch may lie from its place, as a share of the distance to the next
FEWEST_FOUND, FEWEST_USED = 8, 14  # patches that make a grid, and that a correction rests on
LEAST_LIKENESS = 0.6
GAMMAS = np.arange(0.5, 1.81, 0.05)
STRAY = 5.0  # the ΔE from which a patch is taken to lie under a finger or a reflection
MOST_DELTA_E = 8.0


@dataclass(frozen=True)
class ChartFit:
    """A colour correction matrix: true linear light is `matrix` times the photo's, raised to `gamma`, and a 1."""

    gamma: float  # makes up for a camera whose contrast is not sRGB's
    matrix: tuple[float, ...]  # 3 × 4, row by row. The last column removes flare
    patches: int  # those that are neither clipped nor hidden
    delta_e: float  # their mean CIEDE2000 error after correction

    def apply(self, photo: Photo) -> Photo:
        return transform_light(photo, to_linear(LEVELS) ** self.gamma, np.reshape(self.matrix, (3, 4)))


def find_chart(photo: Photo) -> ChartFit | None:
    """The correction by the photo's chart, which may be turned, tilted, mirrored or partly hidden. None without one."""
    photo = bounded(photo, SEARCH_SIDE)
    for homography, cells in _grids(*_flat_patches(photo)):
        colours = max((_read(photo, homography, places) for places in _placements(cells)), key=_likeness)
        if _likeness(colours) >= LEAST_LIKENESS and (fit := fit_chart(colours)):
            return fit
    return None


def fit_chart(colours: Colours) -> ChartFit | None:
    """Fit a correction to the 24 patches as photographed. None if too few can be brought to the chart's colours."""
    usable = colours.max(1) < 254 / 255
    while usable.sum() >= FEWEST_USED:
        gamma, matrix, errors = _least_squares(colours[usable], reference()[usable])
        if errors.max() > max(STRAY, 2.5 * np.median(errors)):
            usable[np.flatnonzero(usable)[errors.argmax()]] = False
        elif errors.mean() > MOST_DELTA_E:
            break
        else:  # Rounded here, so that the recorded table gives exactly the pixels that prediction gives.
            numbers = tuple(matrix.round(5).ravel().tolist())
            return ChartFit(round(gamma, 2), numbers, len(errors), round(float(errors.mean()), 2))
    return None


@cache
def reference() -> Colours:
    """The chart's colours as OpenCV has them, row by row from dark skin to black."""
    anything = np.random.default_rng(0).uniform(0.1, 0.9, (ROWS * COLUMNS, 1, 3))
    model = cv2.ccm.ColorCorrectionModel(anything, cv2.ccm.COLORCHECKER_MACBETH)
    model.setMaxCount(1)
    model.compute()  # it gives them only after a fit
    return to_encoded(model.getRefLinearRGB().reshape(-1, 3).clip(0, 1))


def _least_squares(seen: Colours, true: Colours) -> tuple[float, np.ndarray, np.ndarray]:
    """The best gamma, its matrix, and each patch's remaining ΔE. Dark values weigh more, as they do to the eye."""
    from skimage.color import deltaE_ciede2000, rgb2lab  # slow to import, and most photos have no chart

    targets = to_linear(true).T[..., None]  # channel, patch, 1
    weights = (targets + 0.03) ** -0.6
    inputs = np.pad(to_linear(seen) ** GAMMAS[:, None, None, None], [(0, 0)] * 3 + [(0, 1)], constant_values=1)
    matrices = np.linalg.pinv(weights * inputs) @ (weights * targets)  # gamma, channel, 4, 1
    corrected = to_encoded((inputs @ matrices)[..., 0].clip(0, 1)).swapaxes(1, 2)
    errors = deltaE_ciede2000(rgb2lab(np.broadcast_to(true, corrected.shape)), rgb2lab(corrected))
    best = errors.mean(1).argmin()
    return float(GAMMAS[best]), matrices[best, ..., 0], errors[best]


def _flat_patches(photo: Photo) -> tuple[Points, np.ndarray, np.ndarray]:
    """The centre, side and colour of each region that is of one colour and roughly square."""
    smooth = cv2.blur(photo, (3, 3))
    steps = cv2.morphologyEx(smooth, cv2.MORPH_GRADIENT, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3)))
    flat = cv2.inRange(steps, (0,) * 3, (FLAT,) * 3)
    _, _, stats, centres = cv2.connectedComponentsWithStats(flat)
    width, height, area = stats[:, 2:].T
    square = (np.maximum(width, height) <= 2 * np.minimum(width, height)) & (area >= 0.45 * width * height)
    kept = np.flatnonzero(square & (area >= 6) & (area < flat.size / (ROWS * COLUMNS)))
    kept = kept[np.argsort(-area[kept], kind="stable")[:MOST_PATCHES]]
    x, y = centres[kept].round().astype(int).T
    return centres[kept], np.sqrt(area[kept]) + EDGE, smooth[y, x].astype(np.int16)


def _grids(centres: Points, sides: np.ndarray, colours: np.ndarray) -> Iterator[tuple[np.ndarray, Points]]:
    """Regular grids of patches: the homography from cells to pixels, and the cells in which a patch was found."""
    distances = np.hypot(*(axis[:, None] - axis for axis in centres.T))
    alike = np.abs(np.log(sides[:, None] / sides)) < 0.4
    first, second = np.nonzero(alike & (distances > 0.7 * sides) & (distances < 2.3 * sides))
    unlike = np.abs(colours[first] - colours[second]).max(1, initial=0) > UNLIKE
    first, second = first[unlike], second[unlike]
    counts = np.bincount(first, minlength=len(centres))
    for seed in np.argsort(-counts, kind="stable")[: min(MOST_SEEDS, np.count_nonzero(counts >= 3))]:
        neighbours = second[first == seed]
        steps = centres[neighbours[np.argsort(distances[seed, neighbours])[:4]]] - centres[seed]
        for across, down in combinations(steps, 2):
            lengths = np.hypot(*across), np.hypot(*down)
            if abs(across @ down) < 0.45 * np.prod(lengths) and max(lengths) < 1.7 * min(lengths):
                start = np.vstack([np.column_stack([across, down, centres[seed]]), (0, 0, 1)])
                if grid := _grow(start, centres[alike[seed]]):
                    yield grid
                    break


def _grow(homography: np.ndarray, centres: Points) -> tuple[np.ndarray, Points] | None:
    """Take in the patches that lie on the grid, further out each time, and fit the grid to them."""
    for reach, fewest in ((1, 4), (2, 6), (COLUMNS - 1, FEWEST_FOUND), (COLUMNS - 1, FEWEST_FOUND)):
        places = cv2.perspectiveTransform(centres[None], cv2.invert(homography)[1])[0]
        near = (np.abs(places - places.round()) < OFF_GRID).all(1) & (np.abs(places) < reach + 0.5).all(1)
        if len(cells := places[near].round()) < fewest:
            return None
        if reach == 1:  # too few to tell perspective
            homography[:2] = np.linalg.lstsq(np.column_stack([cells, np.ones(len(cells))]), centres[near])[0].T
        elif (homography := cv2.findHomography(cells, centres[near])[0]) is None:
            return None
    return homography, cells


def _placements(cells: Points) -> Iterator[Points]:
    """Each way for the chart to cover the grid's first cell and nearly as many others as it can: its patches' cells."""
    upright = np.indices((ROWS, COLUMNS))[::-1].transpose(1, 2, 0)
    windows = [chart - corner for chart in (upright, upright[..., ::-1]) for corner in chart.reshape(-1, 2)]
    covered = np.array([((cells >= each[0, 0]) & (cells <= each[-1, -1])).all(1).sum() for each in windows])
    for index, down, across in product(np.flatnonzero(covered >= 0.7 * covered.max()), (1, -1), (1, -1)):
        yield windows[index][::down, ::across].reshape(-1, 2).astype(float)


def _read(photo: Photo, homography: np.ndarray, cells: Points) -> Colours:
    """The median colour of the middle of each cell."""
    offsets = np.array(list(product(np.linspace(-0.18, 0.18, 7), repeat=2)))
    points = cv2.perspectiveTransform(cells[:, None] + offsets, homography).astype(np.float32)
    inside = np.minimum(points, np.subtract(photo.shape[1::-1], 1) - points).min((1, 2)) >= 0
    return np.where(inside[:, None], np.median(cv2.remap(photo, points, None, cv2.INTER_LINEAR), 1) / 255, np.nan)


def _likeness(colours: Colours) -> float:
    """The correlation with the chart in the least alike of red, green and blue, which no cast changes."""
    if (seen := ~np.isnan(colours[:, 0])).sum() < FEWEST_USED:
        return -1.0
    ours, theirs = (values[seen] - values[seen].mean(0) for values in (colours, reference()))
    return float(np.min((ours * theirs).sum(0) / np.sqrt((ours**2).sum(0) * (theirs**2).sum(0) + 1e-9)))
