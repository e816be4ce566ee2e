"""Matching cameras and finding batches of light, on drawn tongues."""

from contextlib import chdir
from functools import partial

import cv2
import numpy as np
import pandas as pd
import pytest

from benchmarks.lighting import CAMERAS, camera
from mirnet_core.datasets.cameras import declared_cameras
from mirnet_core.datasets.pack import Entry, write_masks, write_pack
from mirnet_core.evaluation.colour import colour_error
from mirnet_core.files import write_json
from mirnet_core.imaging.batches import find_batches
from mirnet_core.imaging.camera_matching import NO_CURVE, CameraCurve, HomeCamera, stacked, swatches_of
from mirnet_core.imaging.colour_fitting import fit_cameras
from mirnet_core.imaging.correction import Correction, Corrector, CorrectSettings, load_corrections
from mirnet_core.imaging.crop import CropSettings, mask_crop
from mirnet_core.inference.preparation import prepare
from stages import correct
from stages.support import paths

CROP = CropSettings(size=32)
WARM = partial(camera, mired=130, tint=0, stops=-0.7, gamma=1)  # the drawn people's skin differs a great deal


@pytest.fixture(scope="module")
def home(evenly_lit):
    return HomeCamera.fit(swatches(evenly_lit[:100]), np.zeros(100))


def swatches(pairs, change=lambda photo: photo):
    return stacked(swatches_of(change(photo), mask) for photo, mask in pairs)


def error(pairs, change):
    changed = np.stack([mask_crop(change(photo), mask, CROP) for photo, mask in pairs])
    return colour_error(changed, np.stack([mask_crop(*pair, CROP) for pair in pairs])).mean()


def test_a_gain_is_a_change_of_exposure():
    twice = CameraCurve(*[np.log(2) / 2.4] * 3)
    assert twice.apply(np.full((1, 1, 3), 137, np.uint8)).tolist() == [[[188] * 3]]  # a quarter of white, and a half


def test_no_curve_makes_a_brighter_value_darker():
    greys = np.arange(256, dtype=np.uint8)[None, :, None].repeat(3, 2)
    for numbers in np.random.default_rng(0).normal(0, 0.5, (20, 6)):
        assert (np.diff(CameraCurve.of(numbers).apply(greys).astype(int), axis=1) >= 0).all()


@pytest.mark.parametrize("name", ["warm, dim and flat", "cool and steep", "green and dim, with an S-curve"])
def test_the_curve_undoes_most_of_a_camera(evenly_lit, home, name):
    curve = home.match(swatches(evenly_lit[:100], CAMERAS[name]))
    scored = evenly_lit[-20:]
    assert error(scored, lambda photo: curve.apply(CAMERAS[name](photo))) < 0.4 * error(scored, CAMERAS[name])


def test_the_home_camera_is_left_alone_whatever_its_tongues_look_like(evenly_lit, home):
    yellowed = [(np.where(mask[..., None], np.uint8([210, 190, 90]), photo), mask) for photo, mask in evenly_lit[100:]]
    assert np.array_equal(swatches(yellowed), swatches(evenly_lit[100:]))
    assert home.match(swatches(yellowed)) == NO_CURVE


def test_a_wider_frame_on_a_dark_background_changes_nothing(evenly_lit):
    photo, mask = evenly_lit[0]
    framed = np.pad(photo, [(200, 90), (150, 150), (0, 0)]), np.pad(mask, [(200, 90), (150, 150)])
    assert np.array_equal(swatches_of(*framed), swatches_of(photo, mask))


def test_a_sideways_photo_is_compared_upright(evenly_lit):
    photo, mask = evenly_lit[0]
    sideways = (np.ascontiguousarray(np.rot90(each, -1)) for each in (photo, mask))
    assert swatches_of(*sideways, turns=1) == pytest.approx(swatches_of(photo, mask), abs=0.03)


def test_a_cut_out_or_whole_photo_has_no_swatches(evenly_lit):
    photo, mask = evenly_lit[0]
    assert swatches_of(photo * mask[..., None], mask) is swatches_of(photo, np.ones_like(mask)) is None


def test_one_batch_of_the_home_camera_is_not_corrected_towards_the_other(evenly_lit):
    both = np.concatenate([swatches(evenly_lit[:50]), swatches(evenly_lit[50:100], WARM)])
    assert HomeCamera.fit(both, np.arange(100) // 50).match(swatches(evenly_lit[100:], WARM)) == NO_CURVE


@pytest.mark.parametrize("shuffled", [False, True])
def test_batches_are_found_where_there_are_some(evenly_lit, shuffled):
    second = np.random.default_rng(0).permutation(150) >= 100 if shuffled else np.arange(150) >= 100
    plain, warm = swatches(evenly_lit), swatches(evenly_lit, WARM)
    assert np.mean(find_batches(np.where(second[:, None, None, None], warm, plain)) == second) > 0.95
    assert not find_batches(plain).any()


@pytest.mark.parametrize("names", [[""] * 140, [*"abcd" * 20, *"u" * 60]], ids=["undeclared", "small sites"])
def test_an_unlabelled_source_from_another_camera_does_not_recolour_the_training_photos(evenly_lit, names):
    training, unlabelled = swatches(evenly_lit[:80]), swatches(evenly_lit[80:140], WARM)
    home, cameras = fit_cameras(np.concatenate([training, unlabelled]), names, np.arange(140) < 80)
    corrector = Corrector(settings=CorrectSettings(), home=home, cameras=cameras)
    assert [corrector.curve_for(each) for each in training].count(NO_CURVE) >= 76


def test_a_column_declares_cameras_only_if_it_names_a_camera_or_a_site():
    columns = {"Site": ["North", " north", ""], "anatomical site": ["a", "b", "c"], "设备": ["", "", "X1"]}
    records = pd.DataFrame({"source": ["a", "a", "b"]} | {f"covariate:{key}": cells for key, cells in columns.items()})
    assert declared_cameras(records) == ["a, Site North", "a, Site North", "b, 设备 X1"]


@pytest.mark.parametrize("declared", [True, False])
def test_a_study_matches_declared_cameras_alone_and_prediction_recognises_them(
    evenly_lit, tmp_path, monkeypatch, declared
):
    pairs = [*evenly_lit[:90], *((WARM(photo), mask) for photo, mask in evenly_lit[90:140])]
    settings = CorrectSettings(dehaze=False, illuminant=False, shading=False, chart=False)
    monkeypatch.setattr(correct, "read_params", lambda _: settings)
    with chdir(tmp_path):
        encoded = (cv2.imencode(".png", photo[..., ::-1])[1].tobytes() for photo, _ in pairs)
        write_pack(paths.FIT_PHOTOS, ((Entry("a", "x.png", "train", False), data, None) for data in encoded))
        write_masks(paths.MASKS, (mask for _, mask in pairs))
        write_json(paths.FIT_CAMERAS, ["a"] * 90 + ["b" if declared else "a"] * 50)
        correct.main()
        corrections, corrector = load_corrections(paths.CORRECTIONS), Corrector.load(paths.COLOUR)
    assert set(corrections[:90]) == {Correction()}
    (second,) = set(corrections[90:])
    assert (second != Correction()) == declared
    assert {corrector.estimate(photo, mask) for photo, mask in evenly_lit[140:]} == {Correction()}
    assert [corrector.estimate(WARM(photo), mask) for photo, mask in evenly_lit[140:]].count(second) >= 9
    for photo, mask in evenly_lit[140:]:
        upright = prepare(WARM(photo), mask, 0, corrector, CROP)
        sideways = prepare(np.rot90(WARM(photo), -1).copy(), np.rot90(mask, -1).copy(), 1, corrector, CROP)
        assert np.abs(sideways.crop.astype(int) - upright.crop).mean() < 1
