import shutil

from tests.studies import TINY, Study


def test_a_study_with_no_labels_gives_a_segmenter_and_an_autoencoder_and_says_so(finished, tmp_path):
    shutil.copytree(finished.root / "data/raw/mine", tmp_path / "mine", ignore=shutil.ignore_patterns("*.csv"))
    assert "no labels" in Study(tmp_path).run("mirnet", "init", "study", "--data", "mine", "--recipe", TINY)
    study = Study(tmp_path / "study")
    assert "This study has no labels" in study.run("dvc", "repro")
    assert (study.root / "models/encoder/encoder.safetensors").exists()
    assert study.json("metrics/segmentation.json")["mine"]["dice"] > 0.7
    assert "This study has no labels" in (study.root / "metrics/report.html").read_text(encoding="utf-8")

    photo = next((tmp_path / "mine").rglob("*.jpg"))
    assert "1 ok" in study.run("mirnet", "segment", "models/bundle", photo, "--out", "out")
    assert "has no classifier" in study.run("mirnet", "predict", "models/bundle", photo, "--out", "a.csv", fails=True)
