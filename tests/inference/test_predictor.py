import csv
import json
import shutil
from itertools import count, islice
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from PIL.PngImagePlugin import PngInfo
from scipy.special import expit
from typer.testing import CliRunner

from mirnet_core import MirnetError, Prediction, Predictor
from mirnet_core.cli.main import app
from mirnet_core.datasets.demo.drawing import draw_photo
from mirnet_core.datasets.demo.writing import DemoSettings, write_demo
from mirnet_core.datasets.pack import PhotoPack
from mirnet_core.evaluation.metrics import Outcome
from mirnet_core.inference.predict import write_csv
from mirnet_core.inference.teaching import soft_labels

PHOTO = draw_photo(3, 0, 96).photo


def mirnet(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).output


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def predictor(finished):
    return Predictor.load(str(finished.bundle))


def test_a_path_an_image_and_an_array_give_the_same_answer_singly_or_in_a_batch(predictor, tmp_path):
    Image.fromarray(PHOTO).save(path := tmp_path / "a.png")
    alone = predictor.predict(PHOTO)
    assert isinstance(alone, Prediction)
    for result in predictor.predict([path, str(path), Image.fromarray(PHOTO).convert("RGBA")]):
        assert result.labels == alone.labels
        assert result.probabilities == pytest.approx(alone.probabilities, abs=1e-5)
    with pytest.raises(MirnetError, match="float64 array"):
        predictor.predict(PHOTO / 255)


def test_a_prediction_knows_its_photo_and_gives_the_row_that_predict_writes(finished, predictor, tmp_path):
    Image.fromarray(PHOTO).save(path := tmp_path / "a.png")
    (broken := tmp_path / "b.png").write_text("no photo")
    with Image.open(path) as image:
        results = predictor.predict([path, broken, PHOTO, image])
    assert [result.photo for result in results] == [str(path), str(broken), None, str(path)]
    mirnet("predict", finished.bundle, path, broken, "--out", tmp_path / "a.csv")
    written, rows = pd.read_csv(tmp_path / "a.csv"), pd.DataFrame(result.as_row() for result in results[:2])
    pd.testing.assert_frame_equal(rows.replace("", np.nan).infer_objects(), written, check_dtype=False, atol=1e-5)


def test_an_images_declared_colour_space_counts_as_a_files_does(predictor, tmp_path):
    (chunks := PngInfo()).add(b"cICP", bytes([9, 13, 0, 1]))  # BT.2020
    Image.fromarray(PHOTO).save(path := tmp_path / "a.png", pnginfo=chunks)
    with Image.open(path) as image:
        from_image, from_file, unconverted = predictor.predict([image, path, PHOTO])
    assert np.array_equal(from_image.crop, from_file.crop)
    assert not np.array_equal(from_image.crop, unconverted.crop)


def test_prediction_gives_what_evaluation_reported(predictor, finished):
    outcome = Outcome.load(finished.root / "data/outcomes/test.npz")
    results = list(predictor.predict_many(PhotoPack(finished.root / "data/test/photos.zip")))
    assert [list(result.labels.values()) for result in results] == outcome.decisions.tolist()
    assert np.allclose([list(result.probabilities.values()) for result in results], outcome.probabilities, atol=1e-5)
    assert [len(result.uncertain) for result in results] == outcome.uncertain.sum(1).tolist()


def test_a_teacher_answers_for_the_labels_that_it_knows(predictor, finished):
    pack = PhotoPack(finished.root / "data/test/photos.zip")
    logits = soft_labels(finished.bundle, pack, ["shape.ulcer", "shape.cracks"])
    assert np.isnan(logits[:, 0]).all()
    assert expit(logits[0, 1]) == pytest.approx(
        predictor.predict(pack.photo(0)).probabilities["shape.cracks"], abs=1e-5
    )


def test_an_endless_stream_is_read_only_as_far_as_needed(predictor):
    taken = count()
    assert len(list(islice(predictor.predict_many(PHOTO for _ in taken), 3))) == 3
    assert next(taken) <= 16


def test_frames_that_a_camera_writes_into_one_buffer_each_get_their_own_answer(predictor):
    frames, buffer = [PHOTO, PHOTO[::-1]], np.empty_like(PHOTO)
    streamed = predictor.predict_many(np.add(frame, 0, out=buffer) for frame in frames)
    assert [each.probabilities for each in streamed] == [each.probabilities for each in predictor.predict(frames)]


def test_a_damaged_or_newer_bundle_is_refused(finished, tmp_path):
    bundle = shutil.copytree(finished.bundle, tmp_path / "bundle")
    assert {path.suffix for path in bundle.rglob("*.*")} == {".json", ".safetensors"}
    weights = bundle / "segmenter/weights.safetensors"
    weights.write_bytes(weights.read_bytes()[:-1] + b"\x55")
    with pytest.raises(MirnetError, match=r"weights\.safetensors: missing or damaged"):
        Predictor.load(bundle)
    (bundle / "bundle.json").write_text('{"format": 99, "new": true}')
    with pytest.raises(MirnetError, match="format 99 is newer"):
        Predictor.load(bundle)


def test_predict_writes_a_row_for_every_photo_and_pictures_for_the_readable(finished, predictor, tmp_path):
    (photos := tmp_path / "photos").mkdir()
    Image.fromarray(PHOTO).resize((1500, 1200)).save(photos / "舌 1.JPG")
    (photos / "cut.jpg").write_bytes((photos / "舌 1.JPG").read_bytes()[:3000])
    folders = "--masks", tmp_path / "masks", "--explain", tmp_path / "maps"
    assert "not a diagnosis" in mirnet("predict", finished.bundle, photos, "--out", tmp_path / "a.csv", *folders)
    mirnet("predict", finished.bundle, photos, "--out", tmp_path / "a.jsonl")

    cut, whole = read_csv(tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_bytes().startswith(b"\xef\xbb\xbfphoto,status,")
    assert (cut["status"], cut["shape.cracks"], whole["status"]) == ("unreadable", "", "ok")
    line = json.loads((tmp_path / "a.jsonl").read_bytes().splitlines()[1])
    assert {label: float(whole[f"{label}.p"]) for label in predictor.labels} == line["probabilities"]
    assert {label: int(whole[label]) for label in predictor.labels} == line["labels"]
    assert Image.open(tmp_path / "masks/舌 1.png").size == (1500, 1200)
    assert len(list((tmp_path / "maps/舌 1").iterdir())) == len(predictor.labels)


def test_predict_never_writes_over_a_photo(finished, tmp_path):
    Image.fromarray(PHOTO).save(tmp_path / "a.png")
    with pytest.raises(MirnetError, match="this folder holds the photo"):
        mirnet("predict", finished.bundle, tmp_path, "--out", tmp_path / "a.csv", "--masks", tmp_path)


def test_no_cell_runs_as_a_formula(tmp_path):
    result = Prediction(status="ok", labels={"=a.b": True}, probabilities={"=a.b": 1}, uncertain=("=a",))
    write_csv(tmp_path / "a.csv", ["=a.b"], [(Path("=1+1.jpg"), result)], "note")
    (row,) = read_csv(tmp_path / "a.csv")
    assert not any(cell.startswith("=") for cell in [*row, *row.values()])
    assert row["photo"] == "./=1+1.jpg"


def test_evaluate_repeats_the_test_figures_on_the_test_photos(finished, tmp_path):
    batch = shutil.copytree(finished.root / "data/raw/mine", tmp_path / "batch")
    tested = {entry.name for entry in PhotoPack(finished.root / "data/test/photos.zip").entries}
    for path in (batch / "photos").iterdir():
        if path.name not in tested:
            path.unlink()
    output = mirnet("evaluate", finished.bundle, batch, "--out", tmp_path / "a.json")
    card, reported = json.loads((tmp_path / "a.json").read_bytes()), finished.json("metrics/test.json")
    assert card["figures"] == pytest.approx({key: reported[key] for key in card["figures"]}, abs=1e-6)
    assert "differ from the training photos" not in output
    assert card["trained_on"] == []
    assert f"{card['figures']['macro_f1']:.3f}" in (tmp_path / "a.html").read_text(encoding="utf-8")


def test_evaluate_leaves_out_its_training_photos_and_finds_no_lead_over_its_own_predictions(finished, tmp_path):
    batch = shutil.copytree(finished.root / "data/raw/mine", tmp_path / "batch")
    fitted, tested = (
        [entry.name for entry in PhotoPack(finished.root / f"data/{side}/photos.zip").entries if entry.role == "train"]
        for side in ("fit", "test")
    )
    for path in (batch / "photos").iterdir():
        if path.name not in fitted[:3] + tested[:2]:
            path.unlink()
    Image.open(batch / "photos" / fitted[0]).save(batch / "photos" / fitted[0], quality=80)
    mirnet("predict", finished.bundle, batch / "photos", "--out", tmp_path / "a.csv")
    output = mirnet(
        "evaluate", finished.bundle, batch, "--predictions", tmp_path / "a.csv", "--out", tmp_path / "a.json"
    )
    card = json.loads((tmp_path / "a.json").read_bytes())
    assert card["trained_on"] == fitted[:3]
    assert "3 of these 5 photos are left out of the scores" in output
    assert card["photos"] == card["predictions"]["photos"] == 2
    assert card["predictions"]["difference"]["macro_f1"] == {"difference": 0, "low": 0, "high": 0}
    for name in tested[:2]:
        (batch / "photos" / name).unlink()
    with pytest.raises(MirnetError, match="trained on all of these photos"):
        mirnet("evaluate", finished.bundle, batch, "--out", tmp_path / "a.json")


def test_evaluate_warns_of_photos_from_another_setting(finished, tmp_path):
    write_demo(tmp_path, DemoSettings(photos=12, unlabelled=0, size=96, seed=4))
    for path in (tmp_path / "labelled/photos").iterdir():
        Image.open(path).point(lambda level: level // 2).save(path)
    assert "surroundings' lightness" in mirnet(
        "evaluate", finished.bundle, tmp_path / "labelled", "--out", tmp_path / "a.json"
    )
