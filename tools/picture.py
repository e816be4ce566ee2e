"""Draw the README's picture with the demo study's model: `python -m tools.picture`, after `make repro`."""

from itertools import count, islice
from pathlib import Path

from mirnet_core.datasets.demo.drawing import draw_photo
from mirnet_core.imaging.arrays import Photo
from mirnet_core.imaging.sheets import contact_sheet, heat_overlay, overlay, save_picture
from mirnet_core.inference.predictor import Predictor

LABEL = "shape.cracks"


def main() -> None:
    predictor, tiles = Predictor.load("models/bundle"), list[Photo]()
    unseen = (draw_photo(seed=1, index=index, size=224) for index in count())
    for drawing in islice((each for each in unseen if LABEL in each.labels), 2):
        result = predictor.predict(drawing.photo, explain=True)
        assert result.mask is not None and result.crop is not None
        heat = result.evidence[LABEL]
        tiles += [
            overlay(drawing.photo, result.mask),
            heat_overlay(result.crop, 0 * heat),
            heat_overlay(result.crop, heat),
        ]
    captions = ["synthetic photo and mask", "corrected crop", "evidence for cracks"] * 2
    save_picture(Path("docs/demo.jpg"), contact_sheet(tiles, captions, columns=6))


if __name__ == "__main__":
    main()
