import pytest

from mirnet_core.datasets.demo.writing import DemoSettings, write_demo
from mirnet_core.datasets.pack import PhotoPack
from tests.studies import TINY, Study


@pytest.mark.long
def test_a_study_with_no_labels_gives_a_segmenter_and_an_autoencoder_and_says_so(tmp_path):
    write_demo(tmp_path, DemoSettings(photos=16, unlabelled=0, size=96))
    (tmp_path / "labelled").rename(tmp_path / "mine")
    (tmp_path / "mine/labels.csv").unlink()
    assert "no labels" in Study(tmp_path).run("mirnet", "init", "study", "--data", "mine", "--recipe", TINY)
    study = Study(tmp_path / "study")
    study.set(segmenter={"steps": 4}, pretrain={"epochs": 1})
    assert "This study has no labels" in study.run("dvc", "repro")
    assert len((study.root / "metrics/measurements.csv").read_bytes().splitlines()) == 1 + 16
    assert (study.root / "models/encoder/encoder.safetensors").exists()
    assert study.json("metrics/segmentation.json")["mine"]["photos"] == len(
        PhotoPack(study.root / "data/test/photos.zip")
    )
    assert "This study has no labels" in (study.root / "metrics/report.html").read_text(encoding="utf-8")

    photo = next((tmp_path / "mine").rglob("*.jpg"))
    assert "1 ok" in study.run("mirnet", "segment", "models/bundle", photo, "--out", "out")
    assert "has no classifier" in study.run("mirnet", "predict", "models/bundle", photo, "--out", "a.csv", fails=True)
