"""`mirnet measure`, a study's measurements, and a colour chart on the way from photo to result."""

import json
from types import SimpleNamespace

import cv2
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from skimage.color import deltaE_ciede2000, rgb2lab
from typer.testing import CliRunner

from mirnet_core import MirnetError, Prediction
from mirnet_core.cli.main import app
from mirnet_core.datasets.demo.drawing import draw_photo
from mirnet_core.datasets.pack import Entry, write_masks, write_pack
from mirnet_core.imaging.correction import Correction, Corrector, CorrectSettings, save_corrections
from mirnet_core.imaging.crop import CropSettings
from mirnet_core.imaging.measurements import MEASURES
from mirnet_core.inference.predict import write_csv
from mirnet_core.inference.preparation import Preparer, locate
from mirnet_core.segmentation.segmenter import CutOutSegmenter, Segmentation, Segmenter
from stages import correct, measure
from stages.crop import write_crops
from stages.support import paths
from tests.datasets.moles import write_moles
from tests.imaging.charts import LIGHTS, draw_chart
from tests.inference.bundles import bundle_without_networks

BODY = (200, 70, 80)


def mirnet(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).output


class Red(Segmenter):
    """Finds the red figure in the left half."""

    def segment_one(self, photo):
        mask = photo[..., 0] > 2.3 * photo[..., 1].astype(int)
        mask[:, photo.shape[1] // 2 :] = False
        return Segmentation(mask, float(mask.any()))


def figure_and_chart(light):
    photo = np.full((400, 800, 3), 120, np.uint8)
    photo[50:350, 60:300], photo[100:300, 450:746] = BODY, draw_chart()
    return LIGHTS[light](photo, np.random.default_rng(0))


@pytest.fixture
def auto(monkeypatch, tmp_path):
    monkeypatch.setattr("mirnet_core.inference.segment.auto_segmenter", lambda prompts: Red())
    monkeypatch.chdir(tmp_path)


def test_each_file_gets_a_row_and_a_tongue_is_measured_corrected_and_at_full_size(auto, tmp_path):
    large = cv2.resize(figure_and_chart("green tube"), None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)
    Image.fromarray(large).save("=cast.jpg", quality=95)
    Image.new("RGB", (60, 40), "grey").save("wall.png")
    (tmp_path / "broken.jpg").write_text("no photo")
    assert "1 ok, 1 unreadable, 1 no_tongue. 1 was corrected" in mirnet("measure", "auto", ".", "--out", "a.csv")
    table = pd.read_csv("a.csv", index_col="photo")
    assert table["status"].to_dict() == {"./=cast.jpg": "ok", "broken.jpg": "unreadable", "wall.png": "no_tongue"}
    assert table[list(MEASURES)][1:].isna().all(axis=None)
    row = table.iloc[0]
    assert [row["width_px"], row["length_px"], row["coating_share"]] == pytest.approx([480, 600, 0], rel=0.015)
    assert deltaE_ciede2000(row[["body_L", "body_a", "body_b"]].to_numpy(float), rgb2lab(np.uint8(BODY))) < 3
    assert (row["corrected_by"], row["chart_patches"], row["chart_delta_e"] < 2) == ("chart", 24, True)


def test_a_refused_photo_gets_the_segmenters_reason_as_in_predict(tmp_path, monkeypatch):
    class Refusing(Segmenter):
        def segment_one(self, photo):
            return Segmentation(np.zeros(photo.shape[:2], bool), 0.9, refusal="odd_shape")

    monkeypatch.setattr("mirnet_core.inference.segment.load_segmenter", lambda folder: Refusing())
    Image.fromarray(draw_photo(3, 0, 96).photo).save(tmp_path / "a.png")
    mirnet("measure", bundle_without_networks(tmp_path / "model"), tmp_path / "a.png", "--out", tmp_path / "a.csv")
    row = pd.read_csv(tmp_path / "a.csv").iloc[0]
    assert (row["status"], row["warnings"].split("; ")[0]) == ("no_tongue", "odd_shape")
    assert "shape of a tongue" in row["advice"]


def test_measure_replaces_its_own_table_but_not_one_that_the_user_has_added_to(auto, tmp_path):
    Image.fromarray(figure_and_chart("untouched")).save("a.png")
    for _ in range(2):
        mirnet("measure", "auto", "a.png", "--out", "a.csv")
    table = pd.read_csv("a.csv", dtype=str)
    table.insert(2, "HbA1c", "6.1")
    table.to_csv("a.csv", index=False, encoding="utf-8-sig")
    with pytest.raises(MirnetError, match="--force"):
        mirnet("measure", "auto", "a.png", "--out", "a.csv")
    assert "HbA1c" in pd.read_csv("a.csv")
    mirnet("measure", "auto", "a.png", "--out", "a.csv", "--force")
    assert "HbA1c" not in pd.read_csv("a.csv")
    with pytest.raises(MirnetError, match=r"ends in \.csv"):
        mirnet("measure", "auto", "a.png", "--out", "a.png", "--force")


def test_a_folders_sheet_goes_into_the_rows_and_an_earlier_result_beside_it_does_not(tmp_path, monkeypatch):
    monkeypatch.chdir(write_moles(tmp_path / "moles", 6, side=64))
    sheet = pd.read_csv("sheet.csv", dtype=str).assign(base_excess=["-1.5", "2.25", "0.5"] * 2, site=["=A1", "b"] * 3)
    sheet[:0:-1].to_csv("sheet.csv", index=False)  # backwards, and without the first photo
    bundle = bundle_without_networks(tmp_path / "bundle", target=None)
    for name in ("first.csv", "second.csv"):
        assert "00.png: no row names this photo" in mirnet("measure", bundle, ".", "--out", name)
    table = pd.read_csv("second.csv", dtype=str)
    assert table.equals(pd.read_csv("first.csv", dtype=str))
    assert table["subject"].isna().tolist() == [True] + [False] * 5
    expected = sheet.rename(columns={"patient_id": "subject"}).drop(columns="photo").replace("=A1", "'=A1")[1:]
    assert table[expected.columns][1:].to_dict() == expected.to_dict()


def test_a_whole_photo_is_measured_whole_and_has_no_column_of_a_tongue(tmp_path):
    photo = np.zeros((40, 60, 3), np.uint8)  # black corners, which a cut-out would lose
    photo[10:30, 20:40] = BODY
    Image.fromarray(photo).save(tmp_path / "a.png")
    bundle = bundle_without_networks(tmp_path / "bundle", target=None)
    mirnet("measure", bundle, tmp_path / "a.png", "--out", tmp_path / "a.csv")
    (row,) = pd.read_csv(tmp_path / "a.csv").to_dict("records")
    lab = rgb2lab(photo).reshape(-1, 3)
    measured = [row[f"{figure}_{channel}"] for figure in ("mean", "sd") for channel in "Lab"]
    assert measured == pytest.approx([*lab.mean(0), *lab.std(0)], abs=0.1)
    assert not [name for name in row if name.startswith(("tongue", "body", "coating", "crack", "taper", "width"))]


def test_a_tongue_that_a_cast_hides_is_found_by_the_charts_light():
    photo = figure_and_chart("untouched") // np.uint8([2, 1, 1])
    assert not Red().segment_one(photo).found
    assert locate(photo, Red(), Corrector(settings=CorrectSettings(), by_chart=True))[0].mask.sum() == pytest.approx(
        300 * 240, rel=0.01
    )


def test_without_a_segmenter_only_a_cut_out_or_outlined_tongue_is_measured(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    drawn = draw_photo(4, 0, 200)
    photos = {"cut.png": drawn.photo * drawn.mask[..., None], "face.png": drawn.photo, "outlined.png": drawn.photo}
    for name, photo in photos.items():
        Image.fromarray(photo).save(name)
    mirnet("measure", bundle_without_networks(paths.MODELS), "cut.png", "face.png", "--out", "a.csv")
    table = pd.read_csv("a.csv")
    assert table["status"].tolist() == ["ok", "no_tongue"]
    assert table["area_px"][0] == pytest.approx(drawn.mask.sum(), rel=0.01)
    assert "measure auto" in table["warnings"][1]

    items = [(Entry("a", name, "train", False), (tmp_path / name).read_bytes(), None) for name in photos]
    write_pack(paths.FIT_PHOTOS, items)
    found = [CutOutSegmenter().segment_one(photo).mask for photo in photos.values()]
    write_masks(paths.MASKS, [*found[:2], drawn.mask])
    save_corrections(paths.CORRECTIONS, photos, [Correction()] * 3)
    measure.measure_all([paths.FIT_PHOTOS], "tongue", tmp_path)
    assert [row["status"] for row in json.loads((tmp_path / "rows.json").read_bytes())] == ["ok", "no_tongue", "ok"]


def test_a_study_measures_every_photo_as_the_command_does_and_keeps_what_is_known_of_it(finished, tmp_path):
    (sheet,) = finished.root.glob("data/raw/mine/*.csv")
    given = pd.read_csv(sheet, dtype=str, index_col="photo")
    table = pd.read_csv(finished.root / "metrics/measurements.csv", dtype=str, index_col="photo")
    assert table["subject"].to_dict() == given["subject"].to_dict()
    assert table["shape.cracks"].fillna("").to_dict() == given["shape.cracks"].fillna("").to_dict()
    assert set(table["status"]) == {"ok"}
    names = [name for _, side in table.groupby("split") for name in side.index[:2]]
    assert len(names) == 4
    files = [next(path for path in sheet.parent.rglob(name) if "mask" not in path.parent.name) for name in names]
    mirnet("measure", finished.bundle, *files, "--out", tmp_path / "a.csv")
    ours = pd.read_csv(tmp_path / "a.csv")[list(MEASURES)].to_numpy()
    assert ours == pytest.approx(table.loc[names, list(MEASURES)].to_numpy(float), nan_ok=True)


@pytest.mark.parametrize(("charted", "used"), [(0, False), (1, False), (2, True)])
def test_charts_correct_all_photos_or_none_in_training_and_prediction_alike(tmp_path, monkeypatch, charted, used):
    plain = draw_photo(4, 0, 200)
    room = [(0, 200 - len(plain.photo)), (0, 500 - plain.photo.shape[1])]
    photo, mask = np.pad(plain.photo, [*room, (0, 0)], "edge"), np.pad(plain.mask, room)
    without = LIGHTS["tungsten"](photo, np.random.default_rng(0))
    photo[:, 204:] = draw_chart()
    photos = [LIGHTS["tungsten"](photo, np.random.default_rng(0)), without]
    files = [cv2.imencode(".png", each[..., ::-1])[1].tobytes() for each in photos]

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(correct, "read_params", lambda settings: settings())
    write_pack(paths.FIT_PHOTOS, [(Entry("a", f"{n}", "train", False), files[n >= charted], None) for n in range(2)])
    write_masks(paths.MASKS, [mask] * 2)
    paths.FIT_CAMERAS.write_text('["a", "a"]')
    correct.main()
    write_crops(settings := CropSettings(size=32), tmp_path)

    same_mask = SimpleNamespace(segment_one=lambda photo: Segmentation(mask, 1.0))
    monkeypatch.setattr("mirnet_core.inference.preparation.load_segmenter", lambda folder: same_mask)
    with_chart, without_chart = map(Preparer(paths.MODELS, settings).one, photos)
    assert np.array_equal(with_chart.crop, without_chart.crop) != used
    assert (with_chart.correction.chart is not None, "no_chart" in without_chart.warnings) == (used, used)
    for row, crop in enumerate(np.load("crops.npy")):
        assert np.array_equal(crop, (with_chart if row < charted else without_chart).crop)


def test_a_predictions_note_gives_the_charts_error(tmp_path):
    write_csv(tmp_path / "a.csv", [], [(tmp_path, Prediction(status="ok", chart_delta_e=1.234))], "No diagnosis.")
    assert "ΔE 1.23" in pd.read_csv(tmp_path / "a.csv")["note"][0]
