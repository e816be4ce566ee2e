"""`mirnet adapt`: what it writes and refuses, on drawn tongues whose masks are known, and its recalibration."""

import tempfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from benchmarks.lighting import camera
from mirnet_core.datasets.demo.drawing import draw_photo
from mirnet_core.errors import MirnetError
from mirnet_core.evaluation.postprocess import DecideSettings, PostProcessor
from mirnet_core.imaging.camera_matching import NO_CURVE, HomeCamera, stacked, swatches_of
from mirnet_core.imaging.correction import Corrector, CorrectSettings
from mirnet_core.inference import adapting
from mirnet_core.inference.bundle import Manifest, seal
from mirnet_core.inference.recalibration import LabelSheet, Recalibration, read_sheet
from mirnet_core.labels.schema import Schema
from tests.inference.bundles import bundle_without_networks
from tests.release.test_stored import unpack

SCHEMA = Schema.model_validate({"groups": {"colour": {"exclusive": True, "labels": {"white": {}, "yellow": {}}}}})


@pytest.fixture(scope="module")
def drawn():
    return [draw_photo(3, index, 96) for index in range(32)]


@pytest.fixture
def clinic(drawn, tmp_path, monkeypatch):
    """Adapts a bundle to the drawn photos under a camera. A photo's first pixel says which mask is its own."""
    bundle = bundle_without_networks(tmp_path / "bundle")
    manifest = Manifest.read(bundle)
    home = HomeCamera.fit(stacked(swatches_of(each.photo, each.mask) for each in drawn), np.zeros(len(drawn)))
    Corrector(settings=CorrectSettings(), home=home).save(bundle / "colour")
    seal(bundle, manifest)
    monkeypatch.setattr(
        adapting.Preparer, "one", lambda _, photo: SimpleNamespace(mask=drawn[photo[0, 0, 0]].mask, turns=0)
    )

    def adapt(stops=0.0, indices=range(32), start=bundle, force=False):
        files = [tmp_path / f"{number}.png" for number, _ in enumerate(indices)]
        for index, file in zip(indices, files, strict=True):
            photo = camera(drawn[index].photo, 0, 0, stops, 1)
            photo[0, 0, 0] = index
            Image.fromarray(photo).save(file)
        return adapting.adapt(start, files, tmp_path / "new", force=force)

    return adapt


def test_the_new_bundle_undoes_the_camera_and_holds_no_photo(clinic, drawn, tmp_path):
    result, new = clinic(stops=-1.5), tmp_path / "new"
    photo, mask = drawn[0].photo, drawn[0].mask
    dim = camera(photo, 0, 0, -1.5, 1)
    restored = Corrector.apply(dim, Corrector.load(new / "colour").estimate(dim, mask))
    assert np.abs(restored[mask] - photo[mask].astype(int)).mean() < 4
    assert Manifest.load(new).checksums.keys() == Manifest.load(tmp_path / "bundle").checksums.keys()
    assert result.sheet == tmp_path / "new_before_after.jpg" and result.sheet.is_file()
    assert "clips" not in " ".join(result.lines())


def test_a_matching_camera_is_left_alone_and_a_clipping_one_is_named(clinic):
    assert clinic().curve == NO_CURVE
    assert "clips too much" in " ".join(clinic(stops=1.7).lines())


def test_it_refuses_what_would_give_a_wrong_bundle_or_lose_a_file(clinic, tmp_path):
    with pytest.raises(MirnetError, match=r"30 different photos .* there are 16"):
        clinic(indices=[*range(16)] * 2)
    assert not (tmp_path / "new").exists()
    with pytest.raises(MirnetError, match="`mirnet update` and then `dvc repro`"):
        clinic(start=bundle_without_networks(tmp_path / "old"))
    clinic()
    with pytest.raises(MirnetError, match="adapted already"):
        clinic(start=tmp_path / "new")
    (edited := next(tmp_path.glob("new/colour/*"))).write_text("mine")
    with pytest.raises(MirnetError, match=rf"{edited.name}.*add --force"):
        clinic()
    (tmp_path / "new/notes.txt").write_text("mine")
    clinic(force=True)
    assert (tmp_path / "new/notes.txt").read_text() == "mine"
    assert "notes.txt" not in Manifest.load(tmp_path / "new").checksums


def test_no_released_bundle_is_adapted_and_no_trained_one_is_replaced(clinic, tmp_path):
    with pytest.raises(MirnetError, match="`mirnet update` and then `dvc repro`"):
        clinic(start=unpack(tmp_path / "released", "dd52fc0") / "models/graph")
    bundle_without_networks(tmp_path / "new")
    with pytest.raises(MirnetError, match="not even --force"):
        clinic(force=True)


def test_a_sheet_beside_the_photos_or_elsewhere_gives_the_labels_that_it_has(drawn, tmp_path):
    (tmp_path / "photos").mkdir()
    photos = [tmp_path / f"photos/{name}.jpg" for name in "abcd"]
    for photo, each in zip(photos, drawn, strict=False):
        Image.fromarray(each.photo).save(photo)
    (tmp_path / "desk").mkdir()
    for sheet in (tmp_path / "photos/labels.csv", tmp_path / "desk/labels.csv"):
        sheet.write_text("photo,patient,colour\na.jpg,P1,yellow\nb.jpg,P2,\nc.jpg,P1,white\nd.jpg,P3,white\n")
        labelled = read_sheet(LabelSheet(sheet), photos, SCHEMA)
        truth = {photo.stem: each.truth.tolist() for photo, each in labelled.items()}
        assert truth == {"a": [0, 1], "c": [1, 0], "d": [1, 0]}
        assert labelled[photos[0]].subject == labelled[photos[2]].subject != labelled[photos[3]].subject


def test_photos_that_are_named_by_a_path_with_two_dots_leave_no_copy_behind(drawn, tmp_path, monkeypatch):
    for name in ("photos", "desk", "temporary"):
        (tmp_path / name).mkdir()
    monkeypatch.chdir(tmp_path / "desk")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    photos = [Path("../photos/a.jpg"), Path("../photos/b.jpg")]
    for photo, each in zip(photos, drawn, strict=False):
        Image.fromarray(each.photo).save(photo)
    (sheet := Path("labels.csv")).write_text("photo,colour\na.jpg,yellow\nb.jpg,white\n")
    labelled = read_sheet(LabelSheet(sheet), photos, SCHEMA)
    assert [labelled[photo].truth.tolist() for photo in photos] == [[0, 1], [1, 0]]
    assert list((tmp_path / "temporary").iterdir()) == []


@pytest.mark.parametrize(("count", "bias", "least_gain"), [(80, 2, 0.15), (80, 0, -0.04), (1, 0, 0)])
def test_labels_remove_a_bias_and_do_little_harm_without_one(count, bias, least_gain):
    random = np.random.default_rng(0)
    signal = random.normal(0, 2, 500)
    white = random.random(500) < 1 / (1 + np.exp(-2 * signal))
    logits, truth = np.c_[signal, -signal], np.c_[white, ~white].astype(np.int8)
    at_home = PostProcessor.fit(logits, truth, SCHEMA, DecideSettings())
    recalibration = Recalibration([at_home], (logits + np.array([bias, -bias]))[None, :count], truth[:count], SCHEMA)
    score = recalibration.scores(np.arange(count))
    assert score["colour"].photos == count
    assert score["colour"].after - score["colour"].before >= least_gain
    one_subject = recalibration.scores(np.zeros(count))["colour"]  # whose photos must not teach one another
    assert one_subject.after == one_subject.before
