import numpy as np
import pytest

from mirnet_core.evaluation.active_learning import pick, worth


def test_doubt_about_a_rare_label_is_worth_most():
    sure, common, _, rare = worth(np.array([[1, 0], [0.5, 0], [0.5, 0], [1, 0.5]]))
    assert sure == 0 < common < rare


def test_each_kind_of_doubtful_photo_gives_its_best_and_sure_ones_give_none():
    kinds = np.array([0, 0, 0, 0, 1, 1, 2, 2, 2, 3, 3])
    worths = np.array([9, 9.5, 8, 8, 5, 6, 4, 3, 3, 0, 0])
    features = np.eye(4)[kinds] + np.random.default_rng(0).normal(0, 0.01, (11, 4))
    assert pick(worths, features, np.arange(11), 3).tolist() == [1, 5, 6]


@pytest.mark.parametrize("seed", range(10))
def test_as_many_photos_as_asked_for_come_from_as_many_subjects(seed):
    random = np.random.default_rng(seed)
    subjects, count = random.integers(25, size=40), int(random.integers(1, 30))
    picked = pick(random.integers(3, size=40) / 2, random.random((40, 5)), subjects, count)
    assert len(picked) == len(set(subjects[picked])) == min(count, len(set(subjects)))
