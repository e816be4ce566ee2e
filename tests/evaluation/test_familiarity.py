import numpy as np
import pytest
from scipy.spatial.distance import mahalanobis

from mirnet_core.evaluation.familiarity import Familiarity, Gaussian, aspects


def photos(random, count):
    """Correlated values with heavy tails, which no Gaussian fits."""
    mixing = np.random.default_rng(0).normal(size=(6, 56))
    values = random.standard_t(5, (count, 6)) @ mixing + random.normal(size=(count, 56))
    return aspects(values[:, :16], values[:, 16:])


def test_with_every_axis_kept_the_distance_is_scipys_mahalanobis():
    rows = np.random.default_rng(0).normal(size=(200, 3)) @ [[1, 2, 0], [0, 1, 3], [1, 0, 1]]
    inverse = np.linalg.inv(np.cov(rows.T) + 0.5**2 * np.eye(3))
    expected = [mahalanobis(row, rows.mean(0), inverse) ** 2 for row in 2 * rows[:5]]
    assert Gaussian.fit(rows, 0.5).distance(2 * rows[:5]) ** 3 == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(("validation", "low", "high"), [(400, 0.013, 0.025), (15, 0.0, 0.05)])
def test_about_the_set_share_of_new_photos_of_the_same_kind_is_warned_of(validation, low, high):
    random = np.random.default_rng(1)
    models = (Familiarity.fit(photos(random, 200), photos(random, validation), 0.02) for _ in range(30))
    assert low < np.mean([model.unfamiliar(photos(random, 500)) for model in models]) < high


@pytest.mark.parametrize("aspect", ["colour", "framing", "features"])
def test_a_change_of_any_one_aspect_is_noticed_also_after_saving(aspect, tmp_path):
    random = np.random.default_rng(2)
    Familiarity.fit(photos(random, 300), photos(random, 200), 0.02).save(tmp_path)
    changed = dict(photos(random, 200))
    changed[aspect] = changed[aspect] + 12 * random.choice([-1, 1], changed[aspect].shape[1])
    assert Familiarity.load(tmp_path).unfamiliar(changed).mean() > 0.9


def test_a_model_without_familiarity_warns_of_nothing(tmp_path):
    assert not Familiarity.load(tmp_path).unfamiliar(photos(np.random.default_rng(0), 5)).any()
