import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest, norm
from sklearn.metrics import cohen_kappa_score, confusion_matrix, precision_score, recall_score, roc_auc_score

from mirnet_core.evaluation.clinical import accuracy_by_label, roc_auc
from mirnet_core.evaluation.cohort import Scored
from mirnet_core.labels.schema import Schema
from tests.evaluation.simulated import SCHEMA, cohort, outcome, said

pytestmark = pytest.mark.filterwarnings("error")


def test_each_labels_accuracy_is_scikit_learns():
    photos = cohort(200)
    photos.usable[:9] = False
    answers = outcome(photos, noise=2.0)
    photos.truth[::7, 3:] = -1
    for at, card in enumerate(accuracy_by_label(photos.score(answers), SCHEMA).values()):
        known = photos.truth[:, at] >= 0
        true, decided = photos.truth[known, at], answers.decisions[known, at].astype(int)
        assert [card[key] for key in ("tn", "fp", "fn", "tp")] == confusion_matrix(true, decided).ravel().tolist()
        expected = {
            "roc_auc": roc_auc_score(true, answers.probabilities[known, at]),
            "sensitivity": recall_score(true, decided),
            "specificity": recall_score(true, decided, pos_label=0),
            "ppv": precision_score(true, decided),
            "npv": precision_score(true, decided, pos_label=0),
            "kappa": cohen_kappa_score(true, decided),
        }
        assert {name: card[name]["value"] for name in expected} == pytest.approx(expected)
        assert all(card[name]["low"] <= value <= card[name]["high"] for name, value in expected.items())


def test_roc_auc_counts_a_photo_as_often_as_it_is_drawn_and_a_tie_as_half():
    generator = np.random.default_rng(0)
    truth, scores = generator.integers(0, 2, (60, 1), np.int8), generator.integers(0, 5, (60, 1)) / 4
    draws = generator.poisson(1, (4, 60)).astype(float)
    expected = [roc_auc_score(truth[:, 0], scores[:, 0], sample_weight=weights) for weights in draws]
    assert roc_auc(truth[:, 0], scores[:, 0], draws) == pytest.approx(expected)


def test_a_perfect_share_has_the_exact_interval_of_its_subjects_and_an_undefined_one_has_none():
    photos = cohort(40)
    photos.truth[:, 5] = np.arange(40) < 10  # five subjects
    card = accuracy_by_label(photos.score(said(np.ones((40, 6)))), SCHEMA)["surface.cracks"]
    assert card["sensitivity"] == pytest.approx({"value": 1, "low": binomtest(5, 5).proportion_ci().low, "high": 1})
    assert card["specificity"]["high"] == pytest.approx(binomtest(0, 15).proportion_ci().high)
    assert np.isnan(list(card["npv"].values())).all()


def test_19_of_20_has_the_exact_interval():
    photos = cohort(20)
    photos.truth[:, 5], photos.records["cluster"] = 1, np.arange(20)
    card = accuracy_by_label(photos.score(said(np.arange(120).reshape(20, 6) > 5)), SCHEMA)["surface.cracks"]
    low, high = binomtest(19, 20).proportion_ci()
    assert card["sensitivity"] == pytest.approx({"value": 0.95, "low": low, "high": high})
    assert low == pytest.approx(0.75, abs=0.005)


@pytest.mark.parametrize(("people", "most_photos", "accuracy"), [(60, 1, 0.85), (40, 5, 0.9)])
def test_93_percent_of_intervals_hold_the_true_value(monkeypatch, people, most_photos, accuracy):
    """Each label is a trial of its own. A third of the subjects have it, and a subject's photos are much alike."""
    monkeypatch.setattr("mirnet_core.evaluation.bootstrap.DRAWS", 200)
    random, trials, gap = np.random.default_rng(0), 400, 2 * norm.ppf(accuracy)
    subjects = np.repeat(np.arange(people), random.integers(1, most_photos + 1, people))
    truth = (random.random((people, trials)) < 1 / 3)[subjects].astype(np.int8)
    noise = 0.9 * random.normal(size=(people, trials))[subjects] + 0.19**0.5 * random.normal(size=truth.shape)
    scores = gap * (truth - 0.5) + noise
    scored = Scored(truth, pd.DataFrame({"cluster": subjects}), said(scores > 0, scores))
    cards = accuracy_by_label(scored, Schema(groups={"trial": [f"n{n}" for n in range(trials)]})).values()

    cells = np.array([[2 * accuracy, 2 - 2 * accuracy], [1 - accuracy, accuracy]]) / 3  # by truth and answer
    by_chance = cells.sum(0) @ cells.sum(1)
    true_values = {
        "sensitivity": accuracy,
        "specificity": accuracy,
        "npv": cells[0, 0] / cells[:, 0].sum(),
        "ppv": cells[1, 1] / cells[:, 1].sum(),
        "kappa": (accuracy - by_chance) / (1 - by_chance),
        "roc_auc": norm.cdf(gap / 2**0.5),
    }
    for name, true in true_values.items():
        assert np.mean([card[name]["low"] <= true <= card[name]["high"] for card in cards]) >= 0.93, name
