"""The figures for batches of light."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score

from mirnet_core.evaluation.batches import assign_batches, batch_card
from mirnet_core.evaluation.cohort import Scored
from mirnet_core.evaluation.metrics import Outcome
from mirnet_core.imaging.camera_matching import SHAPE
from mirnet_core.labels.schema import Schema

SCHEMA = Schema.model_validate({"groups": {"colour": {"exclusive": True, "labels": {"white": {}, "yellow": {}}}}})
FIT, TEST = 300, 100


@pytest.fixture(scope="module")
def photos():
    """Every other photo is in bluer light, and mostly called white. The model answers by the light alone."""
    random = np.random.default_rng(0)
    blue = np.arange(FIT + TEST) % 2 == 0
    swatches = random.normal(-0.6, 0.05, (FIT + TEST, *SHAPE)) + blue[:, None, None, None] * np.array([0, 0, 0.3])
    white = random.random(FIT + TEST) < np.where(blue, 0.9, 0.3)
    records = pd.DataFrame(
        {"source": "a", "name": np.arange(FIT + TEST), "role": "train", "cluster": range(FIT + TEST)}
    )
    return blue, swatches, np.c_[white, ~white].astype(np.int8), records


def card_for(photos, batches, subjects=FIT):
    blue, swatches, truth, records = photos
    said = np.c_[blue, ~blue][FIT:]
    outcome = Outcome(np.arange(TEST), np.ones(TEST, bool), 1.0 * said, said, said, said, np.zeros((TEST, 1), bool))
    test = Scored(truth[FIT:], records[FIT:], outcome)
    return batch_card(batches, swatches, truth[:FIT], np.arange(FIT) % subjects, test, SCHEMA)


def test_a_model_that_only_tells_the_light_scores_lower_within_batches(photos):
    blue, swatches, truth, records = photos
    card = card_for(photos, assign_batches(records, swatches))
    white, said = truth[FIT:, 0], blue[FIT:]
    each = [f1_score(white[said == light], said[said == light], average="macro") for light in (True, False)]
    assert card["pooled"]["macro_f1"] == pytest.approx(f1_score(white, said, average="macro"))
    assert card["within"]["macro_f1"] == pytest.approx(np.mean(each))
    assert sorted(card["following"]["colour.white"]) == pytest.approx([0.3, 0.9], abs=0.07)


def test_no_label_follows_batches_that_are_drawn_at_random(photos):
    assert card_for(photos, np.random.default_rng(1).integers(1, 3, FIT + TEST))["following"] == {}


def test_many_photos_of_a_few_people_show_no_label_to_follow_the_light(photos):
    _, swatches, _, records = photos
    assert card_for(photos, assign_batches(records, swatches), subjects=6)["following"] == {}


def test_external_photos_and_those_without_surroundings_are_in_no_batch(photos):
    _, swatches, _, records = photos
    batches = assign_batches(
        records.assign(role=["external"] + ["train"] * 399), np.r_[swatches[1:], np.nan * swatches[:1]]
    )
    assert np.flatnonzero(batches == 0).tolist() == [0, 399]
