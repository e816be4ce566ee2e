"""Copies are found however they were changed, and different photos are never taken for copies."""

from hashlib import sha256

import numpy as np
import pytest
from PIL import Image, ImageDraw

from benchmarks.duplicates import CHANGES, in_circle, in_frame, saved_again
from mirnet_core.datasets.demo.drawing import draw_photo
from mirnet_core.datasets.duplicates import among, duplicate_pairs, photo_hashes, signature
from tests.datasets.folders import checked, picture

TURNS = {turn.name: lambda image, turn=turn: image.transpose(turn) for turn in Image.Transpose}


def signatures(images):
    return np.array([signature(np.asarray(image)) for image in images])


def pairs(images):
    return duplicate_pairs([""] * len(images), signatures(images)).tolist()


@pytest.fixture(scope="module")
def photos():
    return [Image.fromarray(draw_photo(0, index, 192).photo) for index in range(6)]


@pytest.mark.parametrize("change", CHANGES | TURNS)
def test_a_changed_copy_is_a_duplicate(photos, change):
    copy = saved_again((CHANGES | TURNS)[change](photos[2]), np.random.default_rng(0))
    assert pairs([copy, *photos]) == [[0, 3]]


@pytest.mark.parametrize("frame", [in_frame, in_circle])
def test_different_pictures_in_one_frame_are_no_duplicates_and_their_copies_are(frame):
    plain = Image.new("RGB", (48, 40), (210, 160, 140))
    images = [frame(Image.blend(picture(seed), plain, 0.7 if frame is in_frame else 0)) for seed in range(40)]
    images.append(saved_again(images[7], np.random.default_rng(0)))
    assert pairs(images) == [[7, 40]]
    found = signatures(images)
    *others, copy = among(found[20:], photo_hashes(found[:20]))
    assert copy
    assert sum(others) <= 1  # a hash has no pixels to confirm it by


def test_plain_shapes_are_copies_only_where_they_are_equal():
    images = [Image.new("RGB", (160, 128), (200, 160, 140)) for _ in range(12)]
    for number, image in enumerate(images):
        ImageDraw.Draw(image).ellipse((30 + number // 2 * 4, 20, 110, 110), (150 + number % 2 * 30, 80, 90))
    assert pairs([*images, images[3].resize((120, 96))]) == [[3, 12]]


def test_the_hashes_are_those_that_released_bundles_store():
    photo = np.random.default_rng(0).integers(256, size=(128, 128, 3), dtype=np.uint8)
    known = photo_hashes(signatures([photo]))
    assert sha256(known).hexdigest()[:16] == "570c2392f7de32ea"
    turned = [Image.fromarray(photo).transpose(turn) for turn in Image.Transpose]
    assert among(signatures([*turned, picture(0)]), known).tolist() == [True] * 7 + [False]


def test_check_counts_the_photos_that_copy_an_earlier_one(photos, tmp_path):
    for number, image in enumerate([*photos[:3], photos[0], photos[0].rotate(4), photos[1].crop((9, 9, 150, 150))]):
        image.save(tmp_path / f"{number}.png")
    assert checked(tmp_path).as_json()["duplicates"] == 3
