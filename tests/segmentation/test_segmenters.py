"""The real networks, and where a segmenter and its masks can come from."""

import json
import shutil

import nibabel
import numpy as np
import pytest
import torch
from PIL import Image

from mirnet_core import Predictor
from mirnet_core.datasets.demo.drawing import draw_photo
from mirnet_core.datasets.pack import Entry, MaskPack, PhotoPack
from mirnet_core.errors import MirnetError
from mirnet_core.evaluation.segmentation import dice
from mirnet_core.segmentation.building import new_network
from mirnet_core.segmentation.manual import ManualMasks
from mirnet_core.segmentation.segmenter import load_segmenter
from mirnet_core.segmentation.settings import SegmenterSettings
from mirnet_core.segmentation.training import train_segmenter
from mirnet_core.segmentation.yolo import Yolo
from tests.datasets.folders import block_mask, picture

ENTRIES = [Entry("clinic", "a/舌 1.jpg", "train", False), Entry("clinic", "2.jpg", "train", False)]


def test_deeplab_beats_a_fixed_blob(finished):
    fresh, predictor = [draw_photo(9, index, 96) for index in range(12)], Predictor.load(finished.bundle)
    blob = Image.new("1", (4, 4))
    blob.paste(1, (1, 1, 3, 3))
    learned = np.mean([dice(each.mask, predictor.predict(each.photo).mask) for each in fresh])
    assert learned > np.mean([dice(each.mask, np.asarray(blob.resize(each.mask.shape[::-1]))) for each in fresh]) + 0.05


def test_yolo_learns_and_loads_again_without_a_pickle(tmp_path):
    drawn = [draw_photo(0, index, 96) for index in range(8)]
    settings = SegmenterSettings(model="yolo", steps=20, batch_size=8, min_certainty=0)
    curve = train_segmenter(((each.photo, each.mask) for each in drawn), 8, settings, tmp_path)
    assert np.mean([row["loss"] for row in curve[-5:]]) < np.mean([row["loss"] for row in curve[:5]])
    assert {path.suffix for path in tmp_path.iterdir()} == {".json", ".safetensors"}
    assert load_segmenter(tmp_path).segment_one(drawn[0].photo).mask.shape == drawn[0].mask.shape


def test_yolo_starts_from_the_users_checkpoint(tmp_path):
    torch.save({"model": (trained := Yolo().yolo), "train_args": {}}, tmp_path / "yolo11n-seg.pt")
    started = new_network(SegmenterSettings(model="yolo"), tmp_path / "yolo11n-seg.pt").yolo
    assert started.model[0].conv.weight.equal(trained.model[0].conv.weight)


def save_nifti(path, mask):
    nibabel.save(nibabel.Nifti1Image(mask.T[..., None].astype(np.uint16), np.diag([-1.0, -1, 1, 1])), path)


def save_labelme(path, mask):
    shapes = [{"label": "tongue", "points": [[16, 8], [39, 23]], "shape_type": "rectangle"}]
    path.write_text(json.dumps({"shapes": shapes, "imageWidth": 48, "imageHeight": 40}))


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("舌 1.nii.gz", save_nifti),
        ("clinic/a/舌 1.png", lambda path, mask: Image.fromarray(mask.astype(np.uint8)).save(path)),
        ("舌 1.PNG", lambda path, mask: Image.fromarray(mask.repeat(3, 0).repeat(3, 1)).save(path)),
        ("舌 1.json", save_labelme),
    ],
    ids=["ITK-SNAP NIfTI", "ITK-SNAP PNG", "on the larger original", "LabelMe"],
)
def test_a_corrected_mask_finds_its_photo(tmp_path, name, save):
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    save(tmp_path / name, block_mask())
    manual, photo = ManualMasks(tmp_path, ENTRIES), np.asarray(picture(0))
    assert np.array_equal(manual.mask(0, photo), block_mask())
    assert manual.mask(1, photo) is None


def test_a_corrected_mask_of_other_proportions_is_refused(tmp_path):
    Image.fromarray(block_mask((60, 40))).save(tmp_path / "2.png")
    with pytest.raises(MirnetError, match="other proportions"):
        ManualMasks(tmp_path, ENTRIES).mask(1, np.asarray(picture(0)))


def test_a_borrowed_segmenter_and_a_corrected_mask_serve_training_but_no_test_photo(study, finished):
    shutil.copytree(finished.bundle, study.root / "data/imported/other")
    study.set(segmenter={"from_bundle": "other"})
    for side in ("fit", "test"):
        pack = PhotoPack(study.root / f"data/{side}/photos.zip")
        mask = block_mask(pack.photo(0).shape[1::-1])
        Image.fromarray(mask).save(study.root / f"data/manual_masks/{pack.entries[0].name.removesuffix('.jpg')}.png")
    assert "is not used: no photo outside the test set" in study.run("dvc", "repro", "masks")
    assert study.files("models/segmenter") == finished.files("models/segmenter")
    first = MaskPack(study.root / "data/masks.zip")[0]
    assert np.array_equal(first, block_mask(first.shape[::-1]))
