"""What `init`, `add` and `use` choose for photos without masks."""

import numpy as np
import pytest
from PIL import Image

from mirnet_core.datasets.demo.drawing import draw_photo
from mirnet_core.datasets.listing import PhotoFile
from mirnet_core.params.recipe import load_recipe
from mirnet_core.params.sections import Params
from mirnet_core.study.masking import choose_masks
from mirnet_core.study.params_file import ParamsFile
from tools.sync import default_params


def start(folder, recipe, background=None, masks=False):
    """The params after a first source of drawn faces, or of their tongues cut out on a background."""
    (file := ParamsFile(folder / "params.yaml")).path.write_text(default_params(), encoding="utf-8")
    file.use(load_recipe(recipe))
    files = []
    for index in range(3):
        drawn, path = draw_photo(0, index, 160), folder / f"{index}.jpg"
        photo = drawn.photo if background is None else np.where(drawn.mask[..., None], drawn.photo, background)
        Image.fromarray(photo.astype(np.uint8)).save(path, quality=92)
        files.append(PhotoFile(path.name, path, path if masks else None))
    with file.editing() as document:
        choose_masks(document, files, first=True)
    return file


def choice(file):
    params = Params.parse(file.read(), "params.yaml")
    return params.automask.enabled, params.segmenter.model


@pytest.mark.parametrize(
    ("source", "at_first", "after_use"),
    [
        ({"recipe": "cpu"}, (True, "deeplab"), (True, "yolo")),
        ({"recipe": "small"}, (False, "none"), (True, "yolo")),
        ({"recipe": "cpu", "masks": True}, (False, "deeplab"), (False, "yolo")),
        ({"recipe": "cpu", "background": 255}, (False, "none"), (False, "none")),
        ({"recipe": "small", "background": 0}, (False, "none"), (False, "none")),
    ],
    ids=["faces", "faces with no download", "masks", "cut out on white", "cut out on black"],
)
def test_the_data_decides_on_drafting_and_another_recipe_keeps_that(tmp_path, source, at_first, after_use):
    file = start(tmp_path, **source)
    assert choice(file) == at_first
    file.use(load_recipe("convnext"))
    assert choice(file) == after_use
