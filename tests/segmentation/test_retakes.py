"""A manual mask belongs to the photo that it was drawn on, and to no later one of the same name."""

from io import BytesIO
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from mirnet_core.datasets.pack import Entry, MaskPack, write_pack
from mirnet_core.errors import MirnetError
from mirnet_core.segmentation import manual
from mirnet_core.segmentation.settings import SegmenterCard, SegmenterSettings
from mirnet_core.web.review import open_review
from stages import masks
from stages.support import paths
from tests.datasets.folders import block_mask, picture
from tests.segmentation.test_segmenters import save_labelme, save_nifti

SAVERS = {
    "Wang Fang.png": lambda path, mask: Image.fromarray(mask).save(path),
    "Wang Fang.nii.gz": save_nifti,
    "Wang Fang.json": save_labelme,
    "Wang Fang.bmp": lambda path, mask: Image.fromarray(mask & False).save(path),  # no tongue
}


def take(photo, form="PNG", **options):
    photo.save(file := BytesIO(), form, **options)
    write_pack(paths.FIT_PHOTOS, [(Entry("clinic", "Wang Fang.jpg", "train", False), file.getvalue(), None)])


@pytest.fixture(autouse=True)
def study_before_its_masks(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    settings = SegmenterSettings(model="none")
    monkeypatch.setattr(masks, "read_params", lambda kind: settings if kind is SegmenterSettings else kind(review=0))
    SegmenterCard(settings=settings).save(paths.TRAINED_SEGMENTER)
    for folder in (paths.MANUAL_MASKS, paths.MASK_REVIEW):
        folder.mkdir(parents=True)
    take(picture(0))


@pytest.mark.parametrize("name", SAVERS)
def test_after_a_retake_the_stage_stops_until_the_mask_is_drawn_again(name):
    SAVERS[name](file := paths.MANUAL_MASKS / name, block_mask())
    masks.main()
    take(picture(1))
    hers = file.read_bytes()
    with pytest.raises(MirnetError, match=r"Wang Fang.*photo has changed.*mirnet review"):
        masks.main()
    assert file.read_bytes() == hers
    file.unlink()
    Image.fromarray(block_mask()[::-1]).save(file.with_name("Wang Fang.png"))
    masks.main()
    assert np.array_equal(MaskPack(paths.MASKS)[0], block_mask()[::-1])


def test_the_same_pixels_keep_their_mask_with_other_metadata_or_at_another_size():
    Image.fromarray(block_mask()).save(paths.MANUAL_MASKS / "Wang Fang.png")
    (exif := Image.Exif())[271] = "a camera's maker"
    take(picture(0, (480, 400)), exif=exif)
    masks.main()
    for size in ((480, 400), (240, 200)):
        take(picture(0, (480, 400)).resize(size), "JPEG", quality=95)
        masks.main()
    assert np.array_equal(MaskPack(paths.MASKS)[0][::5, ::5], block_mask())
    assert b"Wang" not in Path(manual.TIES).read_bytes()


def test_a_mask_that_no_stage_has_seen_is_tied_before_the_photos_change():
    Image.fromarray(block_mask()).save(paths.MANUAL_MASKS / "Wang Fang.png")
    manual.tie_manual_masks(Path())
    take(picture(1))
    with pytest.raises(MirnetError, match="photo has changed"):
        masks.main()


def test_a_photo_that_is_used_whole_is_listed_as_such():
    masks.main()
    assert ",whole_photo," in (paths.MASK_REVIEW / "masks.csv").read_text(encoding="utf-8")


def test_review_ties_what_it_saves_and_asks_again_after_a_retake():
    name = "clinic/Wang Fang.jpg"
    open_review(Path.cwd(), "sam").save(name, None)
    take(picture(1))
    with pytest.raises(MirnetError, match="photo has changed"):
        masks.main()
    review = open_review(Path.cwd(), "sam")
    assert (review.queue()[0]["corrected"], review.show(name)["origin"]) == (False, "outdated")
    review.save(name, None, replace="clinic/Wang Fang.png")  # the very same answer
    assert review.show(name)["origin"] == "corrected"
    masks.main()
