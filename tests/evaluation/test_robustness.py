"""Camera changes, and the scores under them."""

import numpy as np
import pytest
from skimage.color import rgb2xyz
from sklearn.metrics import cohen_kappa_score, f1_score

from mirnet_core import Predictor
from mirnet_core.datasets.pack import PhotoPack
from mirnet_core.evaluation.metrics import Outcome, by_group
from mirnet_core.imaging.camera import CAMERA_CHANGES
from mirnet_core.imaging.faults import resized_mask
from mirnet_core.labels.schema import Schema
from mirnet_core.labels.table import LabelTable
from mirnet_core.segmentation.segmenter import SearchingSegmenter, Segmentation

GREY = np.full((9, 7, 3), 128, np.uint8)


@pytest.mark.parametrize("sign", [1, -1])
def test_exposure_changes_the_light_by_two_thirds_of_a_stop(sign):
    before, after = (rgb2xyz(photo)[0, 0, 1] for photo in (GREY, CAMERA_CHANGES["exposure"].apply(GREY, sign)))
    assert np.log2(after / before) == pytest.approx(sign * 2 / 3, abs=0.03)


def test_a_warm_balance_raises_red_and_lowers_blue():
    assert CAMERA_CHANGES["white balance"].apply(GREY, 1)[0, 0].tolist() == [142, 128, 116]  # 128 × 1.25^(±1/2.2)


@pytest.mark.parametrize("name", ["blur", "JPEG quality", "half resolution"])
def test_a_loss_of_detail_keeps_a_flat_colour(name):
    flat = np.broadcast_to(np.uint8([200, 90, 110]), (32, 32, 3)).copy()
    np.testing.assert_allclose(CAMERA_CHANGES[name].apply(flat, 1)[5, 5], flat[0, 0], atol=8)


def test_the_table_scores_what_a_user_would_get_from_the_changed_photos_in_their_earlier_masks(finished, monkeypatch):
    pack, truth = (
        PhotoPack(finished.root / "data/test/photos.zip"),
        LabelTable.load(finished.root / "data/test/labels.npz"),
    )
    figures, predictor = finished.json("metrics/detail/robustness.json"), Predictor.load(finished.bundle)
    rows = [0, len(pack) - 1]
    assert figures["photos"] == len(rows)
    present = (truth.values[rows] == 1).any(0)
    masks = [predictor.predict(pack.photo(row)).mask for row in rows]
    for name, change in CAMERA_CHANGES.items():
        results = []
        for row, sign, mask in zip(rows, (1, -1), masks, strict=True):
            changed = change.apply(pack.photo(row), sign)
            found = Segmentation(resized_mask(mask, changed), 1.0)
            monkeypatch.setattr(SearchingSegmenter, "segment_one", lambda self, photo, found=found: found)
            results.append(predictor.predict(changed))
        said = np.array([[*result.labels.values()] for result in results])
        expected = f1_score(truth.values[rows][:, present], said[:, present], average="macro", zero_division=0)
        assert figures["changes"][name]["macro_f1"] == pytest.approx(expected, abs=1e-4)
        usable = 1 - np.mean([len(result.uncertain) for result in results]) / len(predictor.groups)
        assert figures["changes"][name]["usable"] == pytest.approx(usable)
    assert 'id="table-cameras"' in (finished.root / "metrics/report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("seed", range(5))
def test_quadratic_kappa_is_scikit_learns(seed):
    random, schema = (
        np.random.default_rng(seed),
        Schema(groups={"sign": {"exclusive": True, "ordered": True, "labels": list("abcd")}}),
    )
    true = random.integers(4, size=60)
    given = (true + random.integers(-2, 2, 60)).clip(0, 3)
    said = np.eye(4, dtype=bool)[given]
    outcome = Outcome(np.arange(60), np.ones(60, bool), 1.0 * said, said, said, said, said[:, :1])
    figures = by_group(np.eye(4, dtype=np.int8)[true], outcome, schema)["sign"]
    assert figures["quadratic_kappa"] == pytest.approx(cohen_kappa_score(true, given, weights="quadratic"))
    assert figures["further_off"] == (abs(true - given) > 1).sum()
