"""`mirnet segment`."""

import numpy as np
from PIL import Image

from mirnet_core import Predictor
from mirnet_core.datasets.pack import PhotoPack
from mirnet_core.segmentation.segmenter import Segmentation, Segmenter
from tests.inference.test_predictor import mirnet


def test_a_bundle_writes_the_masks_and_crops_of_predict_and_may_run_again(finished, tmp_path):
    photo = PhotoPack(finished.root / "data/test/photos.zip").photo(0)
    Image.fromarray(photo).save(tmp_path / "a.png")
    (tmp_path / "broken.jpg").write_bytes(b"no photo")
    for _ in range(2):  # the second run finds the first one's output among the photos
        output = mirnet("segment", finished.bundle, tmp_path, "--out", tmp_path / "out")
        assert "1 ok, 1 unreadable" in output
    expected = Predictor.load(finished.bundle).predict(photo)
    assert sorted(path.name for path in tmp_path.glob("out/*/*")) == ["a.png", "a.png"]
    assert np.array_equal(Image.open(tmp_path / "out/masks/a.png"), expected.mask)
    assert np.array_equal(Image.open(tmp_path / "out/crops/a.png"), expected.crop)


class Red(Segmenter):
    def segment_one(self, photo):
        return Segmentation(photo[..., 0] > 2 * photo[..., 1].astype(int), 1.0)


def test_without_a_bundle_masks_have_the_photos_size_and_a_refused_photo_has_no_crop(tmp_path, monkeypatch):
    monkeypatch.setattr("mirnet_core.inference.segment.auto_segmenter", lambda prompts: Red())
    large = np.full((1200, 2048, 3), 90, np.uint8)
    Image.fromarray(large).save(tmp_path / "none.png")
    large[200:800, 600:1000] = 200, 50, 60
    Image.fromarray(large).save(tmp_path / "tongue.png")
    output = mirnet("segment", "auto", tmp_path, "--out", tmp_path / "out", "--size", 40)
    assert "1 no_tongue, 1 ok" in output
    assert (np.array(Image.open(tmp_path / "out/masks/tongue.png")) != (large[..., 0] == 200)).sum() <= 4
    assert not np.array(Image.open(tmp_path / "out/masks/none.png")).any()
    (crop,) = map(Image.open, (tmp_path / "out/crops").iterdir())
    assert (crop.size, crop.getpixel((20, 20))) == ((40, 40), (200, 50, 60))
    assert "Colours are not corrected" in output
