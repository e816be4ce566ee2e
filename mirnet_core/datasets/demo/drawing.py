"""Drawing one synthetic photo, which depends only on the seed, its index and its size."""

from dataclasses import dataclass
from typing import TypeAlias

import cv2
import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

from mirnet_core.datasets.demo.subjects import Subject, invent_subject
from mirnet_core.imaging.arrays import Mask, Photo

Field: TypeAlias = Float[np.ndarray, "height width"]
Points: TypeAlias = Float[np.ndarray, "point 2"]

_FINE = 3  # strokes and dots are drawn this much larger, then shrunk, so that thin ones stay smooth

SKINS = np.array([[240, 203, 180], [222, 176, 142], [190, 138, 102], [142, 96, 68], [92, 60, 46]])

BODIES = {
    "pale": (234, 190, 186),
    "light_red": (222, 128, 134),
    "red": (208, 70, 80),
    "dark_red": (134, 30, 50),
    "blue_purple": (140, 102, 152),
}
COATINGS = {"white": (242, 240, 234), "yellow": (222, 192, 88), "grey_black": (66, 64, 62)}
ROOT = -0.3  # where the tongue rises out of the mouth

RETURNS_EVERY = 25  # one photo in so many is a second one of the subject before
HAZY = 0.1
TINTED = 0.25


@dataclass(frozen=True)
class Drawing:
    """A synthetic photo, with its true masks and labels."""

    photo: Photo
    mask: Mask
    cracks: Mask  # empty unless shape.cracks is true
    subject: Subject

    @property
    def labels(self) -> frozenset[str]:
        """The ids of the true labels, in the TongueAtlas schema."""
        return self.subject.signs


def draw_photo(seed: int, index: int, size: int = 192) -> Drawing:
    subject = invent_subject(np.random.default_rng([seed, subject_number(index), 1]))
    return draw_subject(subject, size, np.random.default_rng([seed, index, 2]))


def draw_subject(subject: Subject, size: int, rng: np.random.Generator) -> Drawing:
    """Photograph a subject, with framing and light left to chance."""
    canvas = Canvas(size, rng)
    _draw_face(canvas, subject.complexion)
    tongue = Tongue(canvas, subject)
    cracks = tongue.draw()
    canvas.rng = rng.spawn(1)[0]  # so that the light is the same whichever signs were drawn
    _light(canvas, tongue)
    photo = np.ascontiguousarray(canvas.rgb.clip(0, 255).round().astype(np.uint8).transpose(1, 2, 0))
    return Drawing(photo, tongue.opacity > 0.5, cracks > 0.5, subject)


def subject_number(index: int) -> int:
    return index - (index + 1) // RETURNS_EVERY


class Canvas:
    """A picture being painted, addressed in face units: the tongue is about 2 wide, with its root at the origin."""

    def __init__(self, size: int, rng: np.random.Generator) -> None:
        """Frame the face: mostly close around the mouth, sometimes from further back."""
        self.rng = rng
        short = round(size * rng.uniform(0.82, 1))
        self.height, self.width = (short, size) if rng.random() < 0.7 else (size, short)
        view = rng.uniform(2.9, 3.4) if rng.random() < 0.8 else rng.uniform(3.9, 5.2)
        self.unit = short / view  # pixels in a face unit
        slack = (np.array([self.width, self.height]) / self.unit - 2.85) / 2
        centre = np.array([0, 0.75]) + rng.uniform(-0.9, 0.9, 2) * np.minimum(slack, 0.8)
        tilt = rng.uniform(-0.26, 0.26)
        self._to_pixels = self.unit * np.array([[np.cos(tilt), -np.sin(tilt)], [np.sin(tilt), np.cos(tilt)]])
        self._origin = np.array([self.width, self.height]) / 2 - self._to_pixels @ centre
        columns = (np.arange(self.width) - self._origin[0]).astype(np.float32)[None]
        rows = (np.arange(self.height) - self._origin[1]).astype(np.float32)[:, None]
        self.x, self.y = (a * columns + b * rows for a, b in np.linalg.inv(self._to_pixels).tolist())
        self.rgb = np.zeros((3, self.height, self.width), np.float32)

    def paint(self, colour: ArrayLike, opacity: Field | float = 1.0) -> None:
        self.rgb += opacity * (np.asarray(colour, np.float32).reshape(3, 1, 1) - self.rgb)

    def shade(self, change: Field) -> None:
        """Lighten by a share, or darken where it is negative."""
        self.rgb *= 1 + change

    def vary(self, colour: ArrayLike, spread: float) -> Float[np.ndarray, " 3"]:
        """A colour a little lighter or darker, with a smaller change of hue."""
        return np.asarray(colour) + self.rng.normal(0, spread) + self.rng.normal(0, spread / 2, 3)

    def noise(self, across: float, down: float | None = None) -> Field:
        """Smooth noise of about unit spread, with blobs of the given size."""
        rows = min(self.height, 2 + int(self.height / (self.unit * (down or across))))
        columns = min(self.width, 2 + int(self.width / (self.unit * across)))
        grid = self.rng.standard_normal((rows, columns), np.float32)
        return cv2.resize(grid, (self.width, self.height), interpolation=cv2.INTER_CUBIC)

    def ellipse(self, x: float, y: float, across: float, down: float) -> Field:
        """0 at an ellipse's centre, 1 on its outline, and more outside."""
        return np.sqrt(((self.x - x) / across) ** 2 + ((self.y - y) / down) ** 2)

    def strokes(self, paths: list[Points], thickness: float) -> Field:
        """The opacity of lines through the given points."""
        layer = np.zeros((self.height * _FINE, self.width * _FINE), np.uint8)
        lines = [self._pixels(path) for path in paths]
        cv2.polylines(layer, lines, False, 255, max(1, round(thickness * self.unit * _FINE)))
        return self._shrink(layer)

    def dots(self, centres: Points, radius: float) -> Field:
        """The opacity of discs, each of roughly this radius."""
        layer = np.zeros((self.height * _FINE, self.width * _FINE), np.uint8)
        radii = self.rng.uniform(0.7, 1.2, len(centres)) * radius * self.unit * _FINE
        for centre, size in zip(self._pixels(centres).tolist(), radii, strict=True):
            cv2.circle(layer, centre, round(size), 255, cv2.FILLED)
        return self._shrink(layer)

    def blur(self, field: Field, radius: float) -> Field:
        return cv2.GaussianBlur(field, (0, 0), radius * self.unit)

    def _shrink(self, layer: np.ndarray) -> Field:
        return cv2.resize(layer, (self.width, self.height), interpolation=cv2.INTER_AREA) / np.float32(255)

    def _pixels(self, points: Points) -> np.ndarray:
        return np.round((points @ self._to_pixels.T + self._origin) * _FINE).astype(np.int32)


class Tongue:
    """The tongue and its signs, drawn boldly enough to survive a 64-pixel crop.

    `depth` runs from 0 on the outline to 1 in the middle, and `along` from 0 at the root to 1 at the tip.
    """

    def __init__(self, canvas: Canvas, subject: Subject) -> None:
        self.canvas, self.subject, self.rng = canvas, subject, canvas.rng
        thin, enlarged = self.has("shape.thin"), self.has("shape.enlarged")
        self.half_width = (0.78 if thin else 1.2 if enlarged else 0.99) * self.rng.uniform(0.96, 1.04)
        self.length = (2.32 if thin else 2.26) * self.rng.uniform(0.95, 1.04)
        self.taper = 0.5 if thin else 0.0 if enlarged else 0.18
        self.body = canvas.vary(BODIES[subject.sign_in("body_color") or "light_red"], 4)

        self.along = (canvas.y - ROOT) / self.length
        lengthwise = 2 * self.along - 1
        across = canvas.x / (self.half_width * (1 - self.taper * np.clip(self.along - 0.3, 0, 1)))
        squareness = (2.7 if enlarged else 2.1 if thin else 2.3) + 0.7 * _ramp(self.along, 0.5, 0.1)
        radius = (np.abs(across) ** squareness + np.abs(lengthwise) ** squareness) ** (1 / squareness)
        self.depth = 1 - radius + 0.008 * canvas.noise(0.5)
        self.dents = np.zeros_like(radius)
        if self.has("shape.teeth_marks"):
            waves = np.sin(lengthwise * self.rng.uniform(15, 18) + self.rng.uniform(0, 2 * np.pi))
            self.dents = _ramp(waves, -0.6, 1) * _ramp(np.abs(across), 0.3, 0.6) * _ramp(self.along, 0.2, 0.35)
            self.depth -= 0.085 * self.dents * _ramp(self.depth, 0.4, 0.1)
        self.opacity = _ramp(self.depth, -0.012, 0.012)

    def has(self, sign: str) -> bool:
        return sign in self.subject.signs

    def draw(self) -> Field:
        """Paint the tongue, and return the opacity of its cracks."""
        canvas = self.canvas
        canvas.shade(-0.4 * _ramp(self.depth, -0.2, 0.02) * _ramp(self.along, 0.2, 0.6))  # its shadow on the chin
        canvas.paint(self.body, self.opacity)
        self._coating()
        self._texture()
        if self.has("shape.spots"):
            canvas.paint(
                self.body * [0.76, 0.14, 0.24], self.opacity * canvas.dots(self._scatter(90, 0.35, 0.9), 0.036)
            )
        cracks = self._cracks() if self.has("shape.cracks") else np.zeros_like(self.depth)
        self._relief()
        if self.has("coating.moist"):
            self._wet_streaks()
        return cracks

    def _coating(self) -> None:
        canvas, name = self.canvas, self.subject.sign_in("coating_color")
        if name is None:
            return
        colour = canvas.vary(COATINGS[name], 4)
        inset = self.depth + 0.025 * canvas.noise(0.15) - 0.14 * _ramp(self.along, 0.6, 1)
        if self.has("coating.thick"):
            cover = 0.94 * _ramp(inset, 0.13, 0.32)
        else:
            cover = _ramp(inset, 0.16, 0.5) * np.clip(0.55 + 0.05 * canvas.noise(0.04), 0, 1)
        if self.has("coating.greasy"):
            curds = canvas.dots(self._scatter(52, 0, 0.62), 0.07)
            canvas.paint(colour * [0.66, 0.62, 0.46], 0.85 * _ramp(inset, 0.24, 0.42))
            cover = np.maximum(cover * _ramp(inset, 0.42, 0.24), canvas.blur(curds, 0.012) * self.opacity)
        canvas.paint(colour, cover)
        if self.has("coating.peeled"):
            patches = canvas.blur(canvas.dots(self._scatter(4, 0.22, 0.5), 0.27), 0.05) + 0.1 * canvas.noise(0.12)
            canvas.paint(0.5 * colour + 125, 0.9 * _ramp(patches, 0.28, 0.4) * self.opacity)
            canvas.paint(self.body * [0.97, 0.8, 0.84], _ramp(patches, 0.5, 0.62) * self.opacity)

    def _texture(self) -> None:
        canvas = self.canvas
        if self.has("shape.tender"):  # smooth, with a soft and lustrous rim
            canvas.paint((255, 226, 226), 0.6 * _ramp(np.abs(self.depth - 0.08), 0.085, 0.01) * self.opacity)
        else:
            canvas.shade(0.03 * canvas.noise(0.035) * self.opacity)
        if self.has("shape.tough"):  # coarse wrinkles from side to side
            wrinkles = np.sin(canvas.y * 30 + 3 * canvas.x**2 + 0.9 * canvas.noise(0.35))
            canvas.shade((0.03 - 0.27 * _ramp(wrinkles, -0.1, 0.9)) * self.opacity)
        if self.has("coating.dry"):  # sandy flecks
            canvas.paint((128, 96, 62), 0.8 * _ramp(canvas.noise(0.045), 0.2, 0.9) * _ramp(self.depth, 0.2, 0.35))

    def _cracks(self) -> Field:
        """A furrow down the middle, with branches to either side."""
        along = np.linspace(self.rng.uniform(0.14, 0.28), self.rng.uniform(0.72, 0.86), 9)
        furrow = np.column_stack([self.rng.normal(0, 0.028, 9) + self.rng.normal(0, 0.04), ROOT + along * self.length])
        branches = []
        for number, fork in enumerate(self.rng.choice(furrow[1:-1], self.rng.integers(3, 7), replace=False)):
            steps = self.rng.normal([(-1) ** number * 0.14 * self.half_width, -0.06], 0.035, (3, 2))
            branches.append(np.vstack([fork, fork + steps.cumsum(0)]))
        cracks = np.maximum(self.canvas.strokes([furrow], 0.075), self.canvas.strokes(branches, 0.04)) * self.opacity
        self.canvas.paint(self.body * [0.48, 0.2, 0.24], 0.92 * self.canvas.blur(cracks, 0.01))
        return cracks

    def _relief(self) -> None:
        """Round the edges, sink the root into the mouth, and deepen the teeth marks."""
        groove = _ramp(np.abs(self.canvas.x), 0.25, 0) * _ramp(self.along, 0.9, 0.5)
        shadow = 0.17 * _ramp(self.depth, 0.14, 0) + 0.62 * _ramp(self.along, 0.24, -0.04) + 0.04 * groove
        shadow += 0.42 * self.dents * _ramp(self.depth, 0.26, 0.04)
        self.canvas.shade(-np.minimum(shadow, 0.75) * self.opacity)

    def _wet_streaks(self) -> None:
        canvas = self.canvas
        bend = np.array([[0, -0.16], [0.035, 0], [0, 0.16]])
        streaks = [
            start + bend * [np.sign(start[0]), self.rng.uniform(0.6, 1.4)] for start in self._scatter(9, 0.4, 0.75)
        ]
        glints = canvas.strokes(streaks, 0.05)
        canvas.paint((176, 200, 228), np.minimum(1.5 * canvas.blur(glints, 0.06), 0.7) * self.opacity)
        canvas.paint((250, 254, 255), canvas.blur(glints, 0.012) * self.opacity)

    def _scatter(self, count: int, nearest: float, furthest: float) -> Points:
        """Points spread around the tongue's middle, between two shares of the way to its outline."""
        angle = (np.arange(count) + self.rng.random(count)) * 2 * np.pi / count
        reach = np.sqrt(self.rng.uniform(nearest**2, furthest**2, count))
        along = 0.53 + 0.47 * reach * np.sin(angle)
        half_width = self.half_width * (1 - self.taper * np.clip(along - 0.3, 0, 1))
        return np.column_stack([half_width * reach * np.cos(angle), ROOT + along * self.length])


def _draw_face(canvas: Canvas, complexion: float) -> None:
    """What lies behind the tongue: backdrop, skin, nose, lips, teeth and the dark of the mouth."""
    rng = canvas.rng
    skin = canvas.vary([np.interp(complexion, np.linspace(0, 1, len(SKINS)), channel) for channel in SKINS.T], 5)
    canvas.paint(canvas.vary([rng.uniform(40, 210)] * 3, 24))
    head = canvas.ellipse(0, -0.9, rng.uniform(2.5, 3.1), rng.uniform(3.7, 4.3))
    canvas.paint(skin * 0.62, _ramp(np.abs(canvas.x), 1.85, 1.75))  # the neck
    canvas.paint(skin, _ramp(head, 1.01, 0.98))
    nose = canvas.ellipse(0, -1.85, 0.8, 0.5)
    nostrils = np.minimum(canvas.ellipse(-0.36, -1.58, 0.22, 0.12), canvas.ellipse(0.36, -1.58, 0.22, 0.12))
    canvas.shade(
        0.012 * canvas.noise(0.03)
        + 0.05 * canvas.noise(0.6)
        - 0.25 * _ramp(head, 0.7, 1) * _ramp(head, 1.02, 1)
        - 0.2 * _ramp(np.abs(nose - 1), 0.3, 0) * _ramp(canvas.y, -2.2, -1.5)
        - 0.6 * _ramp(nostrils, 1.3, 0.6)
    )
    _draw_mouth(canvas, skin)


def _draw_mouth(canvas: Canvas, skin: np.ndarray) -> None:
    rng = canvas.rng
    across, down, fullness = rng.uniform(1.22, 1.42), rng.uniform(0.66, 0.85), rng.uniform(0.24, 0.4)
    opening = canvas.ellipse(0, 0.2, across, down)
    cupids_bow = 0.07 * _ramp(np.abs(canvas.x), 0.25, 0) * (canvas.y < 0)
    outer = canvas.ellipse(0, 0.22, across + 0.17, down + fullness) + cupids_bow
    lips = _ramp(outer, 1.03, 0.96)
    canvas.paint(canvas.vary(0.5 * skin + [78, 22, 34], 7), lips)
    canvas.shade(
        lips * (0.035 * canvas.noise(0.04, 0.3) + 0.1 * _ramp(outer, 1, 0.85) - 0.35 * _ramp(opening, 1.18, 1))
    )
    inside = _ramp(opening, 1.02, 0.97)
    canvas.paint(canvas.vary([46, 16, 20], 5), inside)

    # The upper teeth hang from the lip, each with a rounded lower edge.
    tooth = np.abs((canvas.x / rng.uniform(0.28, 0.36)) % 1 - 0.5) * 2
    lip_line = 0.2 - down * np.sqrt(np.maximum(1 - (canvas.x / across) ** 2, 0))
    showing = rng.uniform(0.02, 0.24) - 0.09 * canvas.x**2 - 0.05 * tooth**4
    teeth = inside * _ramp(canvas.y - lip_line - showing, 0.015, -0.015)
    canvas.paint(canvas.vary([226, 216, 196], 9), teeth * (1 - 0.45 * _ramp(tooth, 0.8, 1)))


def _light(canvas: Canvas, tongue: Tongue) -> None:
    """Uneven light, and sometimes a colour cast or haze: the faults that colour correction is there for."""
    rng = canvas.rng
    uneven = 0.11 * canvas.noise(0.9) + rng.uniform(-0.22, 0.22) * np.tanh(canvas.x)
    canvas.shade(rng.uniform(-0.06, 0.02) + uneven * (1 - 0.8 * tongue.opacity))
    if rng.random() < TINTED:
        warmth = rng.choice([-1, 1]) * rng.uniform(0.04, 0.1)
        canvas.rgb *= np.array([1 + warmth, 1 + rng.normal(0, 0.015), 1 - warmth], np.float32).reshape(3, 1, 1)
    if rng.random() < HAZY:
        canvas.paint(canvas.vary((222, 224, 228), 5), rng.uniform(0.16, 0.32) + 0.02 * canvas.noise(2))


def _ramp(value: Field, start: float, end: float) -> Field:
    """0 at `start`, rising smoothly to 1 at `end`."""
    t = np.clip((value - start) * (1 / (end - start)), 0, 1)
    return t * t * (3 - 2 * t)
