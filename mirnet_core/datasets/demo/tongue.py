"""The tongue and its signs, drawn boldly enough to survive a 64-pixel crop."""

import numpy as np

from mirnet_core.datasets.demo.canvas import Canvas, Field, Points, ramp
from mirnet_core.datasets.demo.subjects import Subject

BODIES = {
    "pale": (234, 190, 186),
    "light_red": (222, 128, 134),
    "red": (208, 70, 80),
    "dark_red": (134, 30, 50),
    "blue_purple": (140, 102, 152),
}
COATINGS = {"white": (242, 240, 234), "yellow": (222, 192, 88), "grey_black": (66, 64, 62)}
ROOT = -0.3  # where the tongue rises out of the mouth


class Tongue:
    """`depth` runs from 0 on the outline to 1 in the middle, and `along` from 0 at the root to 1 at the tip."""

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
        squareness = (2.7 if enlarged else 2.1 if thin else 2.3) + 0.7 * ramp(self.along, 0.5, 0.1)
        radius = (np.abs(across) ** squareness + np.abs(lengthwise) ** squareness) ** (1 / squareness)
        self.depth = 1 - radius + 0.008 * canvas.noise(0.5)
        self.dents = np.zeros_like(radius)
        if self.has("shape.teeth_marks"):
            waves = np.sin(lengthwise * self.rng.uniform(15, 18) + self.rng.uniform(0, 2 * np.pi))
            self.dents = ramp(waves, -0.6, 1) * ramp(np.abs(across), 0.3, 0.6) * ramp(self.along, 0.2, 0.35)
            self.depth -= 0.085 * self.dents * ramp(self.depth, 0.4, 0.1)
        self.opacity = ramp(self.depth, -0.012, 0.012)

    def has(self, sign: str) -> bool:
        return sign in self.subject.signs

    def draw(self) -> Field:
        """Paint the tongue, and return the opacity of its cracks."""
        canvas = self.canvas
        canvas.shade(-0.4 * ramp(self.depth, -0.2, 0.02) * ramp(self.along, 0.2, 0.6))  # its shadow on the chin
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
        inset = self.depth + 0.025 * canvas.noise(0.15) - 0.14 * ramp(self.along, 0.6, 1)
        if self.has("coating.thick"):
            cover = 0.94 * ramp(inset, 0.13, 0.32)
        else:
            cover = ramp(inset, 0.16, 0.5) * np.clip(0.55 + 0.05 * canvas.noise(0.04), 0, 1)
        if self.has("coating.greasy"):
            curds = canvas.dots(self._scatter(52, 0, 0.62), 0.07)
            canvas.paint(colour * [0.66, 0.62, 0.46], 0.85 * ramp(inset, 0.24, 0.42))
            cover = np.maximum(cover * ramp(inset, 0.42, 0.24), canvas.blur(curds, 0.012) * self.opacity)
        canvas.paint(colour, cover)
        if self.has("coating.peeled"):
            patches = canvas.blur(canvas.dots(self._scatter(4, 0.22, 0.5), 0.27), 0.05) + 0.1 * canvas.noise(0.12)
            canvas.paint(0.5 * colour + 125, 0.9 * ramp(patches, 0.28, 0.4) * self.opacity)
            canvas.paint(self.body * [0.97, 0.8, 0.84], ramp(patches, 0.5, 0.62) * self.opacity)

    def _texture(self) -> None:
        canvas = self.canvas
        if self.has("shape.tender"):  # smooth, with a soft and lustrous rim
            canvas.paint((255, 226, 226), 0.6 * ramp(np.abs(self.depth - 0.08), 0.085, 0.01) * self.opacity)
        else:
            canvas.shade(0.03 * canvas.noise(0.035) * self.opacity)
        if self.has("shape.tough"):  # coarse wrinkles from side to side
            wrinkles = np.sin(canvas.y * 30 + 3 * canvas.x**2 + 0.9 * canvas.noise(0.35))
            canvas.shade((0.03 - 0.27 * ramp(wrinkles, -0.1, 0.9)) * self.opacity)
        if self.has("coating.dry"):  # sandy flecks
            canvas.paint((128, 96, 62), 0.8 * ramp(canvas.noise(0.045), 0.2, 0.9) * ramp(self.depth, 0.2, 0.35))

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
        groove = ramp(np.abs(self.canvas.x), 0.25, 0) * ramp(self.along, 0.9, 0.5)
        shadow = 0.17 * ramp(self.depth, 0.14, 0) + 0.62 * ramp(self.along, 0.24, -0.04) + 0.04 * groove
        shadow += 0.42 * self.dents * ramp(self.depth, 0.26, 0.04)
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
