"""The paired difference between two versions of a study."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score

from mirnet_core.errors import MirnetError
from mirnet_core.evaluation.cohort import Cohort
from mirnet_core.evaluation.metrics import Outcome
from mirnet_core.evaluation.validation import Validation, paired_validation
from mirnet_core.labels.schema import Schema
from mirnet_core.report.ablation import difference_text

RANDOM = np.random.default_rng(0)
TRUTH = RANDOM.random((120, 3)) < 0.5
POOR, GOOD = (TRUTH ^ (RANDOM.random(TRUTH.shape) < wrong) for wrong in (0.35, 0.05))


def version(photos, labels, *seeds, truth=TRUTH):
    """Two folds over these of the photos, in this order."""
    names, grid, rows = list(map(str, photos)), np.ix_(photos, labels), np.arange(len(photos))
    records = pd.DataFrame({"source": "a", "name": names, "digest": names, "cluster": rows})
    runs = {}
    for seed, answers in enumerate(seeds):
        for fold in (0, 1):
            own, said = rows[fold::2], answers[grid][fold::2]
            runs[f"fold{fold}-seed{seed}"] = Outcome(own, own >= 0, said * 1.0, said, said, said, said[:, :1])
    fit = Cohort(truth[grid].astype(np.int8), records, np.zeros((len(rows), 0)), rows >= 0)
    return Validation(Schema(groups={"signs": [f"l{label}" for label in labels]}), fit, runs)


def test_two_versions_are_compared_on_the_photos_and_labels_that_they_share():
    mistaken = TRUTH ^ (np.arange(120) < 23)[:, None]
    earlier = version(range(90), [0, 1], POOR, truth=mistaken)
    card = paired_validation(earlier, version(range(119, 19, -1), [2, 1, 0], GOOD, TRUTH))
    a, b = (f1_score(TRUTH[20:90, :2], answers[20:90, :2], average="macro") for answers in (POOR, GOOD))
    figures = card["figures"]["macro_f1"]
    assert (figures["a"], figures["b"], figures["difference"]) == pytest.approx((a, (b + 1) / 2, (b + 1) / 2 - a))
    assert 0 < figures["low"] < figures["difference"] < figures["high"]
    assert (card["photos"]["shared"], card["labels"]["shared"], card["relabelled"]) == (70, 2, 3)
    assert "B's macro F1 is higher than A's" in difference_text(card)


def test_the_interval_is_paired():
    card = paired_validation(version(range(40), [0], POOR), version(range(39, -1, -1), [0], POOR))
    assert [card["figures"]["macro_f1"][key] for key in ("low", "difference", "high")] == [0, 0, 0]


def test_versions_with_no_photo_in_common_are_refused():
    with pytest.raises(MirnetError, match="share no validation photo"):
        paired_validation(version(range(9), [0], POOR), version(range(9, 20), [0], POOR))


def test_photos_that_an_imported_bundle_was_fitted_on_give_no_figure():
    validation = version(range(120), [0, 1, 2], GOOD)
    validation.fit.records["seen"] = "yes"
    assert validation.summary()["photos"] == 0
    assert np.isnan(validation.summary()["macro_f1"])


def test_a_comparison_leaves_out_the_photos_that_either_version_was_fitted_on():
    earlier = version(range(60), [0], np.where((np.arange(120) < 20)[:, None], TRUTH, POOR))
    earlier.fit.records["seen"] = ["yes"] * 20 + [""] * 40
    card = paired_validation(earlier, version(range(60), [0], POOR))
    assert (card["photos"]["shared"], card["relabelled"], card["figures"]["macro_f1"]["difference"]) == (40, 0, 0)
