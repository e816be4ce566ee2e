"""One synthetic photo, which depends only on the seed, its index and its size."""

from dataclasses import dataclass

import numpy as np

from mirnet_core.datasets.demo.canvas import Canvas
from mirnet_core.datasets.demo.face import draw_face
from mirnet_core.datasets.demo.subjects import Subject, invent_subject
from mirnet_core.datasets.demo.tongue import Tongue
from mirnet_core.imaging.arrays import Mask, Photo

RETURNS_EVERY = 25  # one photo in so many is a second one of the subject before
HAZY = 0.1
TINTED = 0.25


@dataclass(frozen=True)
class Drawing:
    photo: Photo
    mask: Mask
    cracks: Mask  # empty unless shape.cracks is true
    subject: Subject

    @property
    def labels(self) -> frozenset[str]:
        """The ids of the true labels, in the TongueAtlas schema."""
        return self.subject.signs


def subject_number(index: int) -> int:
    return index - (index + 1) // RETURNS_EVERY


def draw_photo(seed: int, index: int, size: int = 192) -> Drawing:
    subject = invent_subject(np.random.default_rng([seed, subject_number(index), 1]))
    return draw_subject(subject, size, np.random.default_rng([seed, index, 2]))


def draw_subject(subject: Subject, size: int, rng: np.random.Generator) -> Drawing:
    """Photograph a subject, with framing and light left to chance."""
    canvas = Canvas(size, rng)
    draw_face(canvas, subject.complexion)
    tongue = Tongue(canvas, subject)
    cracks = tongue.draw()
    canvas.rng = rng.spawn(1)[0]  # so that the light is the same whichever signs were drawn
    _light(canvas, tongue)
    photo = np.ascontiguousarray(canvas.rgb.clip(0, 255).round().astype(np.uint8).transpose(1, 2, 0))
    return Drawing(photo, tongue.opacity > 0.5, cracks > 0.5, subject)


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
