"""A manual mask belongs to the photo that it was drawn on, and to no later one of the same name."""

import json
from base64 import b64decode, b64encode
from io import BytesIO
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image

from mirnet_core.datasets.pack import Entry, MaskPack, write_pack
from mirnet_core.errors import MirnetError
from mirnet_core.segmentation import manual
from mirnet_core.segmentation.settings import SegmenterCard, SegmenterSettings
from mirnet_core.web.review import Review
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


@pytest.mark.parametrize("suffix", [".json", ".png"])
def test_a_mask_that_holds_a_gps_position_stops_the_stage_until_it_has_lost_it(suffix):
    (exif := Image.Exif())[ExifTags.IFD.GPSInfo] = {ExifTags.GPS.GPSAreaInformation: b"Ward 7"}
    file = paths.MANUAL_MASKS / f"Wang Fang{suffix}"
    if suffix == ".json":
        picture(0).save(photo := BytesIO(), "JPEG", exif=exif)
        save_labelme(file, block_mask())
        file.write_text(json.dumps(json.loads(file.read_text()) | {"imageData": b64encode(photo.getvalue()).decode()}))
    else:
        Image.fromarray(block_mask()).save(file, exif=exif)

    def held():
        return b64decode(json.loads(file.read_text())["imageData"]) if suffix == ".json" else file.read_bytes()

    before = held()
    with pytest.raises(MirnetError, match=r"Wang Fang.*GPS.*mirnet update"):
        masks.main()
    assert b"Ward 7" in held()
    manual.tie_manual_masks(Path())
    assert b"Ward 7" not in held()
    assert np.array_equal(*(Image.open(BytesIO(each)) for each in (before, held())))
    masks.main()
    assert np.array_equal(MaskPack(paths.MASKS)[0], block_mask())


def test_a_photo_that_is_used_whole_is_listed_as_such():
    masks.main()
    assert ",whole_photo," in (paths.MASK_REVIEW / "masks.csv").read_text(encoding="utf-8")


def test_review_ties_what_it_saves_and_asks_again_after_a_retake():
    name = "clinic/Wang Fang.jpg"
    Review(Path.cwd(), None).save(name, None)
    take(picture(1))
    with pytest.raises(MirnetError, match="photo has changed"):
        masks.main()
    review = Review(Path.cwd(), None)
    assert (review.photos()[0]["corrected"], review.show(name)["origin"]) == (False, "outdated")
    review.withdraw(name, review.save(name, None)["saved"])  # the very same answer
    assert review.show(name)["origin"] == "outdated"
    review.save(name, None)
    assert review.show(name)["origin"] == "no_tongue"
    masks.main()


@pytest.mark.parametrize("name", ["Wang Fang.gif", "Wang Fang.xcf", "Wang Fang"])
def test_a_mask_in_a_format_that_is_not_read_is_named(name, capsys):
    Image.fromarray(block_mask()).save(paths.MANUAL_MASKS / name, "GIF")
    (paths.MANUAL_MASKS / "README.md").write_text("Every study has this file.")
    masks.main()
    said = " ".join(capsys.readouterr().err.split())
    assert f"{name}: not used" in said and "README" not in said
