"""The sheet of labels that are probably wrong."""

import numpy as np
import pandas as pd
import pytest

from mirnet_core.datasets.catalogue import load_records
from mirnet_core.evaluation.metrics import Outcome
from mirnet_core.evaluation.suspects import cross_validated, rank_labels, with_runs
from mirnet_core.labels.schema import Schema
from mirnet_core.labels.table import UNKNOWN

SCHEMA = Schema(groups={"colour": {"exclusive": True, "labels": ["pale", "red", "dark"]}, "shape": ["cracks"]})


def test_each_disputed_answer_gets_the_probability_that_it_is_another():
    truth = np.array([[1, 0, 0, 1], [0, 0, 1, UNKNOWN], [UNKNOWN, UNKNOWN, 0, 0]], np.int8)
    probabilities = np.array([[0.1, 0.7, 0.2, 0.8], [0.3, 0.1, 0.6, 0.5], [0.2, 0.4, 0.4, 0.7]])
    assert rank_labels(truth, probabilities, SCHEMA).round(6).to_numpy().tolist() == [
        [0, "colour", "pale", "red", 0.9],
        [2, "shape", "not cracks", "cracks", 0.7],
    ]


@pytest.mark.parametrize("seed", range(3))
def test_flipped_labels_come_first(seed):
    random = np.random.default_rng(seed)
    grades, cracks = random.integers(3, size=400), random.integers(2, size=400)
    features = np.c_[np.eye(3)[grades], cracks] @ random.normal(size=(4, 30)) + random.normal(size=(400, 30))
    grades[:10], cracks[10:20] = (grades[:10] + 1) % 3, 1 - cracks[10:20]
    truth = np.c_[np.eye(3)[grades], cracks].astype(np.int8)
    top = rank_labels(truth, cross_validated(truth, [features], np.arange(400), SCHEMA), SCHEMA)[:20]
    assert np.where(top["group"] == "colour", top["row"] < 10, top["row"].between(10, 19)).sum() >= 16


def test_a_subjects_labels_have_no_say_in_its_own_probabilities():
    random, clusters = np.random.default_rng(0), np.arange(100) // 4
    truth = np.c_[np.eye(3)[random.integers(3, size=100)], random.integers(2, size=100)].astype(np.int8)
    features, changed = [random.normal(size=(100, 8))], truth.copy()
    changed[:4] = np.c_[np.roll(truth[:4, :3], 1, 1), 1 - truth[:4, 3]]
    before, after = (cross_validated(each, features, clusters, SCHEMA) for each in (truth, changed))
    np.testing.assert_array_equal(before[:4], after[:4])
    assert (before[4:8] != after[4:8]).any()


def test_a_run_counts_only_for_the_photos_that_it_answered():
    said = np.ones((2, 1), bool)
    outcome = Outcome(np.array([0, 2]), np.array([True, False]), np.array([[0.8], [0.0]]), said, said, said, said)
    np.testing.assert_allclose(with_runs(np.full((3, 1), 0.4), [outcome]), [[0.6], [0.4], [0.4]])


def test_a_study_ranks_its_fit_photos_alone_and_its_report_links_to_the_sheet(finished):
    sheet = pd.read_csv(finished.root / "metrics/suspect_labels.csv")
    assert list(sheet)[:5] == ["photo", "group", "given", "predicted", "score"]
    assert set() < set(sheet["photo"]) <= set(load_records(finished.root / "data/fit/records.csv")["name"])
    assert sheet["score"].is_monotonic_decreasing
    assert 'href="suspect_labels.csv"' in (finished.root / "metrics/report.html").read_text(encoding="utf-8")
