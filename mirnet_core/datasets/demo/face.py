"""What lies behind the tongue: backdrop, skin, nose, lips, teeth and the dark of the mouth."""

import numpy as np

from mirnet_core.datasets.demo.canvas import Canvas, ramp

SKINS = np.array([[240, 203, 180], [222, 176, 142], [190, 138, 102], [142, 96, 68], [92, 60, 46]])


def draw_face(canvas: Canvas, complexion: float) -> None:
    rng = canvas.rng
    skin = canvas.vary([np.interp(complexion, np.linspace(0, 1, len(SKINS)), channel) for channel in SKINS.T], 5)
    canvas.paint(canvas.vary([rng.uniform(40, 210)] * 3, 24))
    head = canvas.ellipse(0, -0.9, rng.uniform(2.5, 3.1), rng.uniform(3.7, 4.3))
    canvas.paint(skin * 0.62, ramp(np.abs(canvas.x), 1.85, 1.75))  # the neck
    canvas.paint(skin, ramp(head, 1.01, 0.98))
    nose = canvas.ellipse(0, -1.85, 0.8, 0.5)
    nostrils = np.minimum(canvas.ellipse(-0.36, -1.58, 0.22, 0.12), canvas.ellipse(0.36, -1.58, 0.22, 0.12))
    canvas.shade(
        0.012 * canvas.noise(0.03)
        + 0.05 * canvas.noise(0.6)
        - 0.25 * ramp(head, 0.7, 1) * ramp(head, 1.02, 1)
        - 0.2 * ramp(np.abs(nose - 1), 0.3, 0) * ramp(canvas.y, -2.2, -1.5)
        - 0.6 * ramp(nostrils, 1.3, 0.6)
    )
    _draw_mouth(canvas, skin)


def _draw_mouth(canvas: Canvas, skin: np.ndarray) -> None:
    rng = canvas.rng
    across, down, fullness = rng.uniform(1.22, 1.42), rng.uniform(0.66, 0.85), rng.uniform(0.24, 0.4)
    opening = canvas.ellipse(0, 0.2, across, down)
    cupids_bow = 0.07 * ramp(np.abs(canvas.x), 0.25, 0) * (canvas.y < 0)
    outer = canvas.ellipse(0, 0.22, across + 0.17, down + fullness) + cupids_bow
    lips = ramp(outer, 1.03, 0.96)
    canvas.paint(canvas.vary(0.5 * skin + [78, 22, 34], 7), lips)
    canvas.shade(lips * (0.035 * canvas.noise(0.04, 0.3) + 0.1 * ramp(outer, 1, 0.85) - 0.35 * ramp(opening, 1.18, 1)))
    inside = ramp(opening, 1.02, 0.97)
    canvas.paint(canvas.vary([46, 16, 20], 5), inside)

    # The upper teeth hang from the lip, each with a rounded lower edge.
    tooth = np.abs((canvas.x / rng.uniform(0.28, 0.36)) % 1 - 0.5) * 2
    lip_line = 0.2 - down * np.sqrt(np.maximum(1 - (canvas.x / across) ** 2, 0))
    showing = rng.uniform(0.02, 0.24) - 0.09 * canvas.x**2 - 0.05 * tooth**4
    teeth = inside * ramp(canvas.y - lip_line - showing, 0.015, -0.015)
    canvas.paint(canvas.vary([226, 216, 196], 9), teeth * (1 - 0.45 * ramp(tooth, 0.8, 1)))
