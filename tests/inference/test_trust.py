"""What a trained bundle says of photos with a fault, in Python, in the tables and at the end of a command."""

import numpy as np
from PIL import Image

from mirnet_core import Predictor
from mirnet_core.datasets.demo.drawing import draw_photo
from mirnet_core.datasets.pack import PhotoPack
from mirnet_core.inference.bundle import Manifest
from mirnet_core.inference.preparation import Preparer
from mirnet_core.inference.trust import refit_familiarity
from tests.inference.test_predictor import mirnet, read_csv

USUAL = [draw_photo(7, index, 96).photo for index in range(12)]
BLUE = [(photo * (0.55, 0.8, 1)).astype(np.uint8) for photo in USUAL]


def test_predict_and_measure_name_other_light_and_its_remedy(finished, tmp_path):
    # The tiny study sets its alarms on few photos, so its false ones are too many to judge by a dozen.
    usual = Predictor.load(finished.bundle).predict([draw_photo(7, index, 96).photo for index in range(96)])
    assert np.mean(["unfamiliar" in result.warnings for result in usual]) <= 1 / 6
    for number, photo in enumerate(BLUE):
        Image.fromarray(photo).save(tmp_path / f"{number}.png")
    said = {
        name: mirnet(name, finished.bundle, tmp_path, "--out", tmp_path / f"{name}.csv")
        for name in ("predict", "measure")
    }
    for name, output in said.items():
        warned = [row for row in read_csv(tmp_path / f"{name}.csv") if "other_light; unfamiliar" in row["warnings"]]
        assert len(warned) >= 10
        assert all("light" in row["causes"] and "mirnet adapt" in row["advice"] for row in warned)
        assert f"{len(warned)} photos: The light" in output
    marked = sum(len(row["uncertain"].split()) for row in read_csv(tmp_path / "predict.csv"))
    assert f"{36 - marked} of 36 answers" in said["predict"]  # three groups
    assert said["predict"].endswith("mirnet adapt BUNDLE PHOTOS --out NEW_BUNDLE\n")


def test_a_camera_is_familiar_once_the_bundle_is_fitted_to_it(finished):
    preparer = Preparer(finished.bundle, Manifest.read(finished.bundle).crop)
    prepared = list(map(preparer.one, BLUE))
    familiarity, _ = refit_familiarity(finished.bundle, prepared, colour_mended=True)
    verdicts = familiarity.judge(np.stack([each.looks for each in prepared]))
    assert not any("light" in verdict.harms for verdict in verdicts)


def test_the_scored_outcome_has_the_marks_of_predict(study):
    study.set(familiarity={"false_alarms": 0.5}, decide={"error_rate": 1})
    assert study.repro("evaluate") == {"decide", "validate", "familiarity", "bundle", "evaluate"}
    predictor = Predictor.load(study.bundle)
    results = predictor.predict(list(PhotoPack(study.root / "data/test/photos.zip")))
    marks = [[group in result.uncertain for group in predictor.groups] for result in results]
    assert 0 < np.mean(marks) < 1
    assert np.load(study.root / "data/outcomes/test.npz")["uncertain"].tolist() == marks
    counts = {"answered": len(results), "unfamiliar": sum("unfamiliar" in result.warnings for result in results)}
    assert study.json("metrics/detail/unfamiliar.json") == {"mine": counts}
