"""A drawn set that is not of tongues: pale and dark moles on skin."""

import cv2
import numpy as np
from PIL import Image

from tests.datasets.folders import write_files


def draw_mole(random, dark, side, grain=3.0):
    picture = np.full((side, side, 3), np.multiply((224, 180, 160), random.uniform(0.8, 1.05)))
    centre, axes = (random.uniform(*shares, 2) * side for shares in ((0.4, 0.6), (0.15, 0.3)))
    colour = (70, 45, 35) if dark else (185, 115, 95)
    cv2.ellipse(picture, (tuple(centre), tuple(2 * axes), random.uniform(0, 180)), colour, -1)
    freckles = cv2.resize(random.normal(0, grain, (12, 12)), (side, side), interpolation=cv2.INTER_CUBIC)
    return (picture + freckles[..., None]).clip(0, 255).astype(np.uint8)


def write_moles(folder, count, side):
    """Photos with a sheet. Each person has two visits, on different dates."""
    random, rows = np.random.default_rng(0), [["photo", "patient_id", "visit", "visit_date", "dark"]]
    (folder / "photos").mkdir(parents=True)
    for number in range(count):
        person, visit = divmod(number, 2)
        Image.fromarray(draw_mole(random, person % 2, side)).save(folder / f"photos/{number:02}.png")
        rows.append([f"{number:02}.png", f"P{person}", visit + 1, f"2024-{visit + 3:02}-{person + 1:02}", person % 2])
    write_files(folder, {"sheet.csv": rows})
    return folder
