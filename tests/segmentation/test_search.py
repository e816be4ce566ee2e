"""The search, with a stand-in network that calls whatever is red a tongue; and the scores of masks."""

import cv2
import numpy as np
import pytest

from mirnet_core.evaluation.segmentation import dice, score_mask, summarise_masks
from mirnet_core.segmentation.segmenter import CutOutSegmenter, SearchingSegmenter


def redness(pictures, likeness=1.0):
    return (pictures[..., 0] - pictures[..., 1].astype(np.float32) - 75) / 5, np.full(len(pictures), likeness)


def scene(centre, radius, background=90):
    mask = cv2.circle(np.zeros((768, 1024), np.uint8), centre, radius, 1, -1) > 0
    return np.where(mask[..., None], (220, 70, 80), background).astype(np.uint8), mask


@pytest.mark.parametrize(("centre", "radius"), [((500, 400), 350), ((900, 100), 30), ((20, 700), 60)])
def test_a_small_or_off_centre_tongue_is_outlined_as_finely_as_a_large_one(centre, radius):
    photo, mask = scene(centre, radius)
    assert dice(mask, SearchingSegmenter(redness, 64, 0.5).segment_one(photo).mask) > 0.99


def test_a_blank_frame_and_an_unlikely_shape_are_refused():
    assert not SearchingSegmenter(redness, 64, 0.5).segment_one(np.zeros((300, 300, 3), np.uint8)).found
    unlikely = SearchingSegmenter(lambda pictures: redness(pictures, 0.1), 64, 0.5)
    assert not unlikely.segment_one(scene((500, 400), 200)[0]).found


def test_a_thorough_search_passes_over_a_larger_decoy():
    photo, mask = scene((850, 150), 60)
    cv2.circle(photo, (300, 450), 150, (220, 70, 255), -1)

    def look(pictures):
        return redness(pictures, 0.1 if np.median(pictures[..., 2]) > 200 else 1.0)

    assert not SearchingSegmenter(look, 64, 0.5).segment_one(photo).found
    assert dice(mask, SearchingSegmenter(look, 64, 0.5, thorough=True).segment_one(photo).mask) > 0.99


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
