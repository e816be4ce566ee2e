"""The search, with a stand-in network that calls whatever is red a tongue; and the scores of masks."""

import cv2
import numpy as np
import pytest

from mirnet_core.datasets.pack import MaskPack, write_masks
from mirnet_core.evaluation.segmentation import dice, score_mask, summarise_masks
from mirnet_core.imaging.crop import CropSettings, mask_crop
from mirnet_core.segmentation.search import Search
from mirnet_core.segmentation.segmenter import CutOutSegmenter, SearchingSegmenter
from mirnet_core.segmentation.turns import load_turns, store_turns


def redness(pictures, likeness=1.0):
    return (pictures[..., 0] - pictures[..., 1].astype(np.float32) - 75) / 5, np.full(len(pictures), float(likeness))


def segment(photo, look=redness, expects_tongue=True, **switches):
    return SearchingSegmenter(Search(look, 64, **switches), 0.5, expects_tongue).segment_one(photo)


def painted(mask, background=90):
    return np.where(mask[..., None], (220, 70, 80), background).astype(np.uint8)


def scene(centre, radius, background=90, proportion=0.8):
    axes = round(proportion * radius), radius
    mask = cv2.ellipse(np.zeros((768, 1024), np.uint8), centre, axes, 0, 0, 360, 1, -1) > 0
    return painted(mask, background), mask


@pytest.mark.parametrize(("centre", "radius"), [((500, 400), 350), ((900, 100), 35), ((20, 700), 60)])
def test_a_small_or_off_centre_tongue_is_outlined_as_finely_as_a_large_one(centre, radius):
    photo, mask = scene(centre, radius)
    assert dice(mask, segment(photo).mask) > 0.99


@pytest.mark.parametrize(
    ("radius", "likeness", "looks"), [(380, 1, 1), (150, 1, 2), (150, 0.85, 3)], ids=["close", "distant", "doubtful"]
)
def test_a_sure_look_is_the_last(radius, likeness, looks):
    seen = []

    def look(pictures):
        seen.extend(pictures)
        return redness(pictures, likeness)

    assert segment(scene((500, 384), radius, proportion=1.2)[0], look).found
    assert len(seen) == looks


def test_a_survey_that_saw_half_of_the_tongue_still_gives_all_of_it():
    photo, mask = scene((500, 400), 200)

    def look(pictures):
        logits, scores = redness(pictures)
        if (pictures[..., 0] > 200).mean() < 0.3:
            logits[..., :31] = -9
        return logits, scores

    assert dice(mask, segment(photo, look, adaptive=False).mask) < 0.9
    assert dice(mask, segment(photo, look).mask) > 0.99


def test_a_refusal_gives_its_reason_if_there_is_one():
    photo = scene((500, 400), 200)[0]
    results = segment(photo * 0), *(segment(photo, lambda x, p=p: redness(x, p)) for p in (0.1, 0.4))
    assert [(result.found, result.refusal) for result in results] == [(False, ""), (False, ""), (False, "unsure")]


@pytest.mark.parametrize(
    "mask",
    [
        scene((500, 400), 200, proportion=1)[1],
        scene((500, 400), 50, proportion=4)[1],
        cv2.putText(np.zeros((768, 1024), np.uint8), "C", (300, 600), cv2.FONT_HERSHEY_SIMPLEX, 16, 255, 60) > 0,
    ],
    ids=["a disc", "a lip", "a letter"],
)
def test_an_odd_shape_is_no_tongue_but_may_be_another_target(mask):
    assert segment(painted(mask)).refusal == "odd_shape"
    assert segment(painted(mask), expects_tongue=False).found


def test_a_doubtful_outline_must_follow_an_edge_of_the_photo():
    clear = scene((500, 400), 200)[0]
    faint = np.where(clear == 90, (215, 70, 80), clear).astype(np.uint8)

    def look(pictures):
        return 9 * (pictures[..., 0] - np.float32(217.5)), np.full(len(pictures), 0.7)

    assert (segment(clear, look).found, segment(faint, look).found) == (True, False)


def by_the_nose(pictures):
    """It knows which way is up from a blue band above the tongue."""
    sides = [np.rot90(pictures, turns, (1, 2))[:, :4, :, 2].mean((1, 2)) for turns in range(4)]
    return redness(pictures)[0], np.eye(4)[np.argmax(sides, 0)]


@pytest.mark.parametrize("turns", range(4))
def test_a_turned_photo_gives_the_upright_crop_and_a_mask_in_its_own_frame(turns):
    photo, mask = scene((400, 400), 200)
    photo[:200, :, 2] = 255
    photo[300:350, 300:380, 2] = 0
    upright, lying = segment(photo, by_the_nose), np.rot90(photo, -turns).copy()
    result, settings = segment(lying, by_the_nose), CropSettings()
    assert result.turns == turns
    assert dice(result.mask, np.rot90(mask, -turns)) > 0.99
    assert np.array_equal(mask_crop(lying, result.mask, settings, turns), mask_crop(photo, upright.mask, settings))
    assert segment(lying, by_the_nose, expects_tongue=False).turns == 0


def test_a_tongue_that_seems_sideways_however_it_lies_is_not_turned():
    result = segment(scene((400, 400), 200)[0], lambda pictures: (redness(pictures)[0], np.eye(4)[[1]]))
    assert (result.found, result.turns) == (True, 0)


def test_turns_are_stored_with_the_masks_and_earlier_masks_have_none(tmp_path):
    write_masks(path := tmp_path / "masks.zip", np.ones((2, 4, 6), bool))
    assert load_turns(path) == [0, 0]
    store_turns(path, [0, 3])
    assert (load_turns(path), MaskPack(path)[1].shape) == ([0, 3], (4, 6))


def test_a_thorough_search_passes_over_a_larger_decoy():
    photo, mask = scene((850, 150), 60)
    cv2.circle(photo, (300, 450), 150, (220, 70, 255), -1)

    def look(pictures):
        return redness(pictures, 0.1 if np.median(pictures[..., 2]) > 200 else 1.0)

    assert not segment(photo, look, thorough=False).found
    assert dice(mask, segment(photo, look).mask) > 0.99


@pytest.mark.parametrize("background", [0, 255])
def test_none_takes_all_but_a_plain_background(background):
    photo, mask = scene((500, 400), 200, background)
    assert np.array_equal(CutOutSegmenter().segment_one(photo).mask, mask)


def test_mask_scores_worked_by_hand():
    truth, mask = np.zeros((2, 40, 40), bool)
    truth[10:30, 10:30], mask[10:30, 15:35] = True, True
    scores = [score_mask("a", "", truth, mask), score_mask("b", "", truth, truth & False)]
    shifted, refused = summarise_masks(scores).values()
    assert [shifted[key] for key in ("dice", "iou", "hd95", "tongue_lost")] == [0.75, 0.6, 0.25, 0.25]
    assert [refused[key] for key in ("refused", "dice", "tongue_lost")] == [1, 0, 1]
