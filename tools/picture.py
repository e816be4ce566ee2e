"""Draw the README's two pictures from the demo study: `python -m tools.picture`, after `make repro`."""

from itertools import count
from pathlib import Path
from shutil import which

from matplotlib.figure import Figure
from playwright.sync_api import sync_playwright

from mirnet_core.datasets.demo.drawing import draw_photo
from mirnet_core.imaging.sheets import heat_overlay, overlay
from mirnet_core.inference.predictor import Predictor

LABEL = "shape.cracks"
DOCS = Path(__file__).parents[1] / "docs"


def draw_pipeline(path: Path) -> None:
    """A drawn tongue that the model has not seen, after each step."""
    unseen = (draw_photo(seed=1, index=index, size=320) for index in count())
    photo = next(each.photo for each in unseen if LABEL in each.labels)
    result = Predictor.load("models/bundle").predict(photo, explain=True)
    assert result.mask is not None and result.crop is not None
    heat = result.evidence[LABEL]
    steps = {
        "1. Read the photo": photo,
        "2. Outline the tongue": overlay(photo, result.mask),
        "3. Correct and crop": heat_overlay(result.crop, 0 * heat),
        "4. Find each sign (cracks)": heat_overlay(result.crop, heat),
    }
    figure = Figure((11, 2.4), layout="constrained")
    panels = figure.subplots(1, len(steps) + 1)
    for panel, title in zip(panels, [*steps, "5. Answer by the rules"], strict=True):
        panel.set_title(title, fontsize=11)
        panel.axis("off")
    for panel, picture in zip(panels, steps.values(), strict=False):
        panel.imshow(picture)
    found = [f"{label:22} {result.probabilities[label]:.2f}" for label, present in result.labels.items() if present]
    panels[-1].text(0.5, 0.5, "\n".join(found), family="monospace", fontsize=9, ha="center", va="center", linespacing=2)
    figure.savefig(path, dpi=120)


def photograph_report(path: Path) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=which("chromium"))
        page = browser.new_page(viewport={"width": 1200, "height": 770})
        page.goto(Path("metrics/report.html").resolve().as_uri())
        page.screenshot(path=path, quality=85)


if __name__ == "__main__":
    draw_pipeline(DOCS / "pipeline.jpg")
    photograph_report(DOCS / "report.jpg")
