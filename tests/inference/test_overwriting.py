"""A command replaces only what MIRNet wrote, and names every file that it leaves out."""

import shutil
from pathlib import Path

import pytest
from PIL import Image

from mirnet_core import MirnetError, Predictor
from mirnet_core.imaging.io import encode_mask
from tests.datasets.folders import block_mask, picture, snapshot, write_files, write_masks, write_photos
from tests.inference.bundles import bundle_without_networks
from tests.inference.test_predictor import PHOTO, mirnet, read_csv
from tests.release.test_stored import unpack


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return unpack(tmp_path_factory.mktemp("released")) / "models/onnx"


@pytest.fixture
def hers(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_photos(tmp_path, ["photos/a.jpg", "originals/a.png", "out/crops/a.png"])
    write_masks(tmp_path, ["masks/a.png"])
    write_files(tmp_path, {"labels.csv": "photo,status,note\na,ok,fine\n", "a.jsonl": [[1]], "notes.html": "<p>"})
    write_files(tmp_path, {"bundle.json": {"format": 2}})
    return tmp_path


@pytest.mark.parametrize(
    "command",
    [
        "predict model photos --out labels.csv",
        "predict model photos --out a.jsonl",
        "predict model photos --out new.csv --masks masks",
        "predict model photos --out new.csv --explain originals",
        "segment model photos --out .",
        "segment model photos --out out",
        "evaluate model . --out bundle.json",
        "evaluate model . --out notes.json",
        "evaluate model . --report notes.html",
    ],
)
def test_a_command_stops_at_the_users_file_before_it_even_opens_the_model(hers, command):
    before = snapshot(hers)
    with pytest.raises(MirnetError, match="add --force"):
        mirnet(*command.split())
    with pytest.raises(MirnetError, match="not a bundle"):
        mirnet(*command.split(), "--force")
    assert snapshot(hers) == before


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("predict --out a.csv", "a.csv"),
        ("predict --out b.jsonl", "b.jsonl"),
        ("measure --out a.csv", "a.csv"),
        ("segment --out new", "new/crops/a.png"),
        ("predict --out a.csv --explain new", "new/a.png"),
    ],
)
def test_an_output_is_ours_until_she_has_changed_one_character(hers, model, command, name):
    Image.fromarray(PHOTO).save("photos/a.jpg")
    verb, *options = command.split()
    for _ in range(2):
        mirnet(verb, model, "photos", *options)
    edited = Path(name).read_bytes().replace(b"0", b"1", 1)
    Path(name).write_bytes(edited)
    with pytest.raises(MirnetError, match="add --force"):
        mirnet(verb, model, "photos", *options)
    assert Path(name).read_bytes() == edited
    mirnet(verb, model, "photos", *options, "--force")
    assert Path(name).read_bytes() != edited


def during_the_next_prediction(monkeypatch, action):
    predict_many = Predictor.predict_many

    def interrupted(*arguments, **options):
        monkeypatch.setattr(Predictor, "predict_many", predict_many)
        action()
        return predict_many(*arguments, **options)

    monkeypatch.setattr(Predictor, "predict_many", interrupted)


@pytest.mark.parametrize("options", ["--out a.csv", "--out b.csv --masks new"])
def test_a_second_run_into_the_same_output_stops_while_the_first_goes_on(hers, model, monkeypatch, options):
    def second_run():
        with pytest.raises(MirnetError, match="Another command is writing"):
            mirnet("predict", model, "originals", *options.split())
        mirnet("predict", model, "originals", "--out", "other.csv")

    during_the_next_prediction(monkeypatch, second_run)
    mirnet("predict", model, "photos", "--out", "a.csv", "--masks", "new")
    assert [Path(read_csv(hers / name)[0]["photo"]).name for name in ("a.csv", "other.csv")] == ["a.jpg", "a.png"]
    assert list(hers.glob("*.lock")) == []


def test_a_table_that_she_saves_while_the_command_runs_is_hers_too(hers, model, monkeypatch):
    during_the_next_prediction(monkeypatch, lambda: Path("a.csv").write_text("hers"))
    with pytest.raises(MirnetError, match="add --force"):
        mirnet("predict", model, "photos", "--out", "a.csv")
    assert Path("a.csv").read_text() == "hers"


def test_no_earlier_mask_stays_for_a_photo_that_has_become_unreadable(hers, model):
    for masks in (1, 0):
        mirnet("predict", model, "photos", "--out", "a.csv", "--masks", "new")
        assert len(list(hers.glob("new/*"))) == masks
        Path("photos/a.jpg").write_text("no photo")


def test_her_own_one_bit_mask_is_not_taken_for_ours(hers):
    Path("masks/a.png").write_bytes(encode_mask(block_mask()))  # as OpenCV writes one
    with pytest.raises(MirnetError, match=r"a\.png.*add --force"):
        mirnet("segment", bundle_without_networks(hers / "model"), "photos", "--out", ".")
    assert Path("masks/a.png").read_bytes() == encode_mask(block_mask())


def test_a_mask_that_she_has_accepted_or_copied_elsewhere_is_hers(hers):
    model = bundle_without_networks(hers / "model")
    mirnet("segment", model, "photos", "--out", "manual_masks")
    shutil.copytree("manual_masks", "chosen")
    for folder in ("manual_masks", "chosen"):
        with pytest.raises(MirnetError, match="add --force"):
            mirnet("segment", model, "photos", "--out", folder)


def test_evaluate_replaces_its_own_files_but_none_that_she_has_edited(hers, monkeypatch):
    monkeypatch.setattr("mirnet_core.report.page.draw_batch_figures", lambda batch: {})
    write_photos(hers, [f"batch/{number}.jpg" for number in range(4)])
    rows = [["photo", "cracks"], *([f"{number}.jpg", number % 2] for number in range(4))]
    write_files(hers, {"batch/labels.csv": rows, "theirs.csv": rows})
    command = "evaluate", "batch", "--predictions", "theirs.csv", "--out", "scores.json"
    for _ in range(2):
        mirnet(*command)
    for file in map(Path, ("scores.json", "scores.html", "scores_files/predictions.csv")):
        ours = file.read_bytes()
        file.write_bytes(ours + b"\n")
        with pytest.raises(MirnetError, match=f"{file.name}.*add --force"):
            mirnet(*command)
        file.write_bytes(ours)


def test_predict_names_what_it_cannot_read_takes_the_longest_name_and_runs_again(model, tmp_path):
    longest = f"{'舌' * 83}ab.jpg"
    Image.fromarray(PHOTO).save(tmp_path / longest)
    for name, form in (("a.gif", "GIF"), ("a.dng", "TIFF"), ("a.png", "PNG")):
        Image.fromarray(PHOTO).save(tmp_path / name, form)
    Image.fromarray(PHOTO).save(tmp_path / "b.tif", save_all=True, append_images=[picture(0)])
    (tmp_path / "film.mov").write_bytes(b"")
    for _ in range(2):  # the second run finds the first one's masks among the photos
        output = mirnet("predict", model, tmp_path, "--out", tmp_path / "a.csv", "--masks", tmp_path / "m")
        rows = read_csv(tmp_path / "a.csv")
        assert [row["status"] for row in rows] == ["unreadable", "unreadable", "ok", "ok", "ok"]
    assert "Save it as JPEG or PNG" in rows[0]["warnings"]
    assert "a.gif: not in a format that is read" in output
    assert "film.mov: left out" in output
    assert "b.tif: holds 2 frames" in output
    assert "holds 2 frames" in rows[3]["warnings"]
    assert sorted(path.stem for path in (tmp_path / "m").iterdir()) == ["a", "b", longest[:-4]]
