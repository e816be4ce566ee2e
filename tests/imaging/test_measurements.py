"""Measurements of figures whose answers are known from geometry, or from scikit-image."""

from math import exp, pi, sqrt
from pathlib import Path

import cv2
import numpy as np
import pytest
from skimage.color import lab2rgb, rgb2lab

from mirnet_core.imaging.correction import Correction
from mirnet_core.imaging.measurements import ZONES, columns_of, measure_photo, measure_tongue

BODY, COATING = (200, 110, 120), (225, 215, 180)
DOWN, ACROSS = np.meshgrid(np.linspace(-1, 1, 384), np.linspace(-1, 1, 300), indexing="ij")
ELLIPSE = np.hypot(DOWN, ACROSS) <= 1.001


def painted(coating, body=BODY):
    return np.where(coating[..., None], COATING, body).astype(np.uint8)


def colour(values, region):
    return [float(values[f"{region}_{channel}"]) for channel in "Lab"]


def lab(rgb):
    return pytest.approx(rgb2lab(np.array(rgb, np.uint8)), abs=0.4)


def test_the_shape_of_an_ellipse():
    row = measure_photo(
        np.pad(painted(DOWN > 0), [(5, 9), (30, 0), (0, 0)]), np.pad(ELLIPSE, [(5, 9), (30, 0)]), Correction()
    )
    expected = {"width_to_length": 300 / 384, "extent": pi / 4, "taper": sqrt(1 - 0.7**2), "area_px": pi * 150 * 192}
    assert {name: float(row[name]) for name in expected} == pytest.approx(expected, rel=0.01)
    assert (row["width_px"], row["length_px"]) == ("300", "384")


@pytest.mark.parametrize("share", [0.1, 0.4, 0.8])
def test_coating_and_body_get_their_own_share_and_colour(share):
    photo = painted(np.hypot(DOWN, ACROSS) < sqrt(share))
    values = measure_tongue(photo, ELLIPSE)
    assert values["coating_share"] == pytest.approx(share, abs=0.015)
    assert (colour(values, "body"), colour(values, "coating")) == (lab(BODY), lab(COATING))
    assert colour(values, "tongue") == pytest.approx(rgb2lab(photo)[ELLIPSE].mean(0), abs=0.4)


def test_a_thin_coating_is_found_in_a_camera_of_low_saturation():
    photo = (255 * lab2rgb(np.where(DOWN[..., None] < 0, (45.0, 12, 7), (45.0, 15, 7)))).round().astype(np.uint8)
    assert measure_tongue(photo, ELLIPSE)["coating_share"] == pytest.approx(0.5, abs=0.01)


def test_each_zone_is_measured_in_its_own_place():
    tip, sides = (205, 95, 105), (185, 110, 135)
    photo = painted(DOWN < -1 / 3)
    photo[(np.abs(ACROSS) > 1 / 3) & (np.abs(DOWN) < 1 / 3)], photo[DOWN > 1 / 3] = sides, tip
    values = measure_tongue(photo, ELLIPSE)
    assert [values[f"coating_share_{zone}"] for zone in ZONES] == pytest.approx([0, 0, 1, 0], abs=0.01)
    for region, rgb in {"body_tip": tip, "body_sides": sides, "body_centre": BODY, "coating_root": COATING}.items():
        assert colour(values, region) == lab(rgb)
    assert np.isnan(colour(values, "coating_tip") + colour(values, "body_root")).all()


def test_a_tongue_of_one_colour_is_not_split_by_noise_shadow_or_reflections():
    light = (0.8 + 0.2 * DOWN)[..., None] + np.random.default_rng(0).normal(0, 0.008, (*DOWN.shape, 3))
    bare, coated = ((light * rgb).astype(np.uint8) for rgb in (BODY, COATING))
    for centre in ((100, 150), (180, 220), (150, 300)):
        cv2.circle(bare, centre, 5, (255, 255, 255), -1)
    assert [measure_tongue(photo, ELLIPSE)["coating_share"] for photo in (bare, coated)] == [0, 1]


def test_a_crack_counts_by_its_area_and_spots_do_not():
    spotted, cracked = painted(DOWN > 1), painted(DOWN > 1)
    for down in range(100, 300, 30):
        cv2.circle(spotted, (150, down), 4, (150, 60, 70), -1)
    cracked[100:280, 148:152] = 170, 90, 100
    inner = cv2.distanceTransform(np.pad(ELLIPSE, 1).astype(np.uint8), cv2.DIST_L2, 0) >= 0.3 * 150
    assert measure_tongue(spotted, ELLIPSE)["crack_share"] == 0
    assert measure_tongue(cracked, ELLIPSE)["crack_share"] == pytest.approx(180 * 4 / inner.sum(), rel=0.1)


@pytest.mark.parametrize("scale", [1, 2])
def test_roughness_follows_the_grain_and_not_the_cameras_resolution(scale):
    period, amplitude, side = 10.3, 4, 192 * scale
    lightness = 60 + amplitude * np.sin(2 * pi * np.indices((side, side))[0] / (period * scale))
    photo = (255 * lab2rgb(np.dstack([lightness, 0 * lightness + 25, 0 * lightness]))).round().astype(np.uint8)
    passed = 1 - exp(-2 * (pi * 2 / period) ** 2)  # by a Gaussian high-pass filter with a sigma of 2
    roughness = measure_tongue(photo, np.ones((side, side), bool))["roughness"]
    assert roughness == pytest.approx(amplitude * passed / sqrt(2), rel=0.07)


def test_any_mask_gives_a_whole_row_or_no_tongue():
    random = np.random.default_rng(0)
    for _ in range(40):
        shape = random.choice([1, 2, 5, 300], 2)
        photo, mask = (
            random.integers(256, size=(*shape, 3), dtype=np.uint8),
            random.random(shape) < random.random() ** 4,
        )
        row = measure_photo(photo, mask, Correction())
        assert row.keys() == (
            set(columns_of("tongue")) - {"chart_delta_e", "chart_patches"} if mask.any() else {"status"}
        )
        assert 0 <= float(row.get("coating_share") or 0) <= 1


def test_the_manual_defines_every_column():
    manual = (Path(__file__).parents[2] / "docs/measurements.md").read_text(encoding="utf-8")
    for zone in ZONES:
        manual += manual.replace("ZONE", zone)
    assert [name for name in {*columns_of("tongue"), *columns_of("leaf")} if f"`{name}`" not in manual] == []
