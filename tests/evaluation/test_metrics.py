import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn import metrics as sk

from mirnet_core.evaluation.metrics import by_group, by_label, confusion, headline, summarise
from tests.evaluation.simulated import SCHEMA, said

# Columns: body.pale, body.pink, body.red (exclusive); shape.thin, shape.enlarged; surface.cracks.


def random_case(seed, photos=60):
    generator = np.random.default_rng(seed)
    truth = (generator.random((photos, 6)) < [0.5, 0.3, 0.2, 0.1, 0.4, 0.05]).astype(np.int8)
    truth[0], truth[1] = 1, 0
    scores = (0.3 * truth + 0.7 * generator.random(truth.shape)).round(1)  # with many ties
    return truth, scores, generator


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("weighted", [False, True])
def test_headline_figures_match_scikit_learn(seed, weighted):
    truth, scores, generator = random_case(seed)
    decisions = scores > 0.6
    weights = generator.integers(0, 4, len(truth)).astype(float) if weighted else np.ones(len(truth))
    weights[0] = 1
    common = {"y_true": truth, "y_pred": decisions, "sample_weight": weights}
    assert headline(truth, said(decisions, scores), weights) == pytest.approx(
        {
            "macro_f1": sk.f1_score(**common, average="macro"),
            "weighted_f1": sk.f1_score(**common, average="weighted"),
            "micro_f1": sk.f1_score(**common, average="micro"),
            "example_f1": sk.f1_score(**common, average="samples", zero_division=1),
            "macro_precision": sk.precision_score(**common, average="macro", zero_division=0),
            "macro_recall": sk.recall_score(**common, average="macro"),
            "macro_pr_auc": sk.average_precision_score(truth, scores, sample_weight=weights),
        }
    )


def test_each_label_matches_scikit_learn_on_its_known_photos():
    truth, scores, generator = random_case(7)
    truth[2:][generator.random((58, 6)) < 0.3] = -1
    figures = by_label(truth, said(scores > 0.6, scores), SCHEMA)
    for column, label in enumerate(SCHEMA.ids):
        known = truth[:, column] >= 0
        y, p = truth[known, column], scores[known, column]
        assert figures[label] == pytest.approx(
            {
                "known": len(y),
                "positives": y.sum(),
                "f1": sk.f1_score(y, p > 0.6),
                "precision": sk.precision_score(y, p > 0.6),
                "recall": sk.recall_score(y, p > 0.6),
                "specificity": sk.recall_score(y, p > 0.6, pos_label=0),
                "pr_auc": sk.average_precision_score(y, p),
            }
        )


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(
    arrays(np.int8, (8, 6), elements=st.integers(-1, 1)),
    arrays(float, (2, 8, 6), elements=st.sampled_from([0, 0.2, 0.7, 1])),
)
def test_answers_about_unknown_labels_change_no_figure(truth, scores):
    first, second = scores[0], np.where(truth == -1, scores[1], scores[0])
    figures = [headline(truth, said(each > 0.5, each), np.ones(8)) for each in (first, second)]
    np.testing.assert_equal(*figures)
    assert all(np.isnan(value) or 0 <= value <= 1 + 1e-12 for value in figures[0].values())


def test_a_photo_with_no_known_label_does_not_raise_example_f1():
    truth = np.array([[1, 0, 0, 1, 0, 0], [-1] * 6], np.int8)
    assert summarise(truth, said([[1, 0, 0, 0, 0, 0]] * 2), SCHEMA)["example_f1"] == pytest.approx(2 / 3)


def test_a_refused_photo_counts_as_missed_and_breaks_no_rule():
    truth = np.array([[1, 0, 0, 0, 0, 1]] * 4, np.int8)
    outcome = said(truth, answered=[True, True, True, False])
    figures = summarise(truth, outcome, SCHEMA)
    assert (figures["macro_recall"], figures["macro_precision"], figures["example_f1"]) == (0.75, 1, 0.75)
    assert figures["macro_f1"] == pytest.approx(6 / 7)
    assert figures["rule_violations"] == 0
    assert [group["missed_detections"] for group in by_group(truth, outcome, SCHEMA).values()] == [1, 0, 1]


def test_a_label_with_no_positive_has_no_score_and_leaves_the_means():
    truth = np.array([[1, 0, 0, 0, 0, 0], [0, 1, 0, 0, 0, 0]], np.int8)
    outcome = said([[1, 0, 0, 0, 0, 1], [0, 1, 0, 0, 0, 0]])
    cracks = by_label(truth, outcome, SCHEMA)["surface.cracks"]
    assert np.isnan([cracks[name] for name in ("f1", "precision", "recall", "pr_auc")]).all()
    figures = summarise(truth, outcome, SCHEMA)
    assert (figures["macro_f1"], figures["macro_pr_auc"]) == (1, 1)
    assert (figures["micro_f1"], cracks["specificity"]) == (0.8, 0.5)  # the false alarm still shows


def test_a_wrong_label_is_no_missed_detection():
    truth = np.array([[1, 0, 0, 1, 0, 0]] * 2, np.int8)
    shape = by_group(truth, said([[1, 0, 0, 0, 1, 0], [1, 0, 0, 0, 0, 0]]), SCHEMA)["shape"]
    assert (shape["photos_with_label"], shape["missed_detections"]) == (2, 1)


def test_each_broken_rule_is_counted():
    outcome = said([[1, 1, 0, 1, 1, 0], [0, 0, 0, 0, 0, 0], [0, 0, 1, 1, 0, 1]])
    assert summarise(np.zeros((3, 6), np.int8), outcome, SCHEMA)["rule_violations"] == 3


def test_confusion_matches_scikit_learn_with_a_column_for_no_single_answer():
    generator = np.random.default_rng(0)
    true, answer = generator.integers(0, 3, 50), generator.integers(0, 5, 50)
    decisions = np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1], [0, 0, 0], [1, 1, 0]], bool)[answer]
    expected = sk.confusion_matrix(true, np.minimum(answer, 3))[:3]
    np.testing.assert_array_equal(confusion(np.eye(3, dtype=np.int8)[true], decisions), expected)
