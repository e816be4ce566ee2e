"""Trust by group and cause, on made-up numbers."""

import numpy as np
import pytest
from scipy.spatial.distance import mahalanobis
from sklearn.isotonic import IsotonicRegression

from mirnet_core.evaluation.familiarity import RUN, Familiarity, FaultyPhotos, harmless_until
from mirnet_core.evaluation.gaussians import Gaussian
from mirnet_core.imaging.looks import LEVELS, SCORED, WIDTH

GROUPS = ("colour", "cracks", "marks")
HARMED = {"light": ["colour"], "framing": ["colour", "marks"], "distance": [], "sharpness": ["cracks", "marks"]}


def photos(random, count, **faults):
    """Looks and features. People differ in brightness by 4%, and the features have tails that no Gaussian fits."""
    looks = np.zeros((count, WIDTH))
    usual = np.linspace(0.1, 0.8, WIDTH - len(SCORED))
    brightness = random.normal(1, 0.04, (count, 1)) * np.reshape(faults.get("light", 1), (-1, 1))
    looks[:, LEVELS] = usual * brightness + random.normal(0, 0.01, (count, len(usual)))
    at_home = {"framing": 0, "distance": random.normal(-400, 40, count), "sharpness": random.normal(-0.55, 0.05, count)}
    for column, cause in enumerate(SCORED):
        looks[:, column] = faults.get(cause, at_home[cause])
    mixing = np.random.default_rng(0).normal(size=(6, 40))
    return looks, random.standard_t(5, (count, 6)) @ mixing + random.normal(size=(count, 40))


def fitted(random, validation=300):
    ranges = {"light": (0.5, 1), "framing": (0.3, 1), "distance": (-160, -40), "sharpness": (-0.4, -0.1)}
    trials = {
        cause: FaultyPhotos(
            *photos(random, 100, **{cause: random.uniform(*bounds, 100)}),
            {group: np.full(100, 0.2 * (group in HARMED[cause])) for group in GROUPS},
        )
        for cause, bounds in ranges.items()
    }
    return Familiarity.fit(photos(random, 200), photos(random, validation), trials, 0.02, 0.05)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    fitted(np.random.default_rng(0)).save(folder := tmp_path_factory.mktemp("familiarity"))
    return Familiarity.load(folder)


def share(verdicts, warning):
    return np.mean([warning in verdict.warnings() for verdict in verdicts])


def test_with_every_axis_kept_the_distance_is_scipys_mahalanobis():
    rows = np.random.default_rng(0).normal(size=(200, 3)) @ [[1, 2, 0], [0, 1, 3], [1, 0, 1]]
    inverse = np.linalg.inv(np.cov(rows.T) + 0.5**2 * np.eye(3))
    expected = [mahalanobis(row, rows.mean(0), inverse) ** 2 for row in 2 * rows[:5]]
    assert Gaussian.fit(rows, 0.5).distance(2 * rows[:5]) ** 3 == pytest.approx(expected, rel=1e-4)


def test_the_distance_along_some_changes_is_what_least_squares_explains():
    random = np.random.default_rng(0)
    rows, changes = random.normal(size=(200, 6)) @ random.normal(size=(6, 6)), random.normal(size=(2, 6))
    whiten = np.linalg.inv(np.linalg.cholesky(np.cov(rows.T) + 0.5**2 * np.eye(6)))
    design, offsets = whiten @ changes.T, whiten @ (rows[:5] - rows.mean(0)).T
    explained = ((design @ np.linalg.lstsq(design, offsets)[0]) ** 2).sum(0)
    assert Gaussian.along(rows, changes, 0.5).distance(rows[:5]) ** 3 == pytest.approx(explained, rel=1e-3)


@pytest.mark.parametrize("seed", range(5))
def test_a_limit_lies_where_isotonic_regression_crosses_the_error_rate(seed, monkeypatch):
    monkeypatch.setattr("mirnet_core.evaluation.familiarity.CHANCE", 0)
    random = np.random.default_rng(seed)
    scores = random.uniform(0, 1, 200)
    errors = 0.3 * scores**3 + random.normal(0, 0.05, 200)
    expected = scores[IsotonicRegression().fit_transform(scores, errors) < 0.05].max()
    assert harmless_until(scores, errors, 0.05) == expected


def test_a_few_answers_do_not_show_that_a_fault_is_harmless():
    assert harmless_until(np.arange(9.0), np.zeros(9), 0.05) is None


@pytest.mark.parametrize(("validation", "low", "high"), [(400, 0.012, 0.027), (15, 0.0, 0.06)])
def test_about_the_set_share_of_new_photos_of_the_same_kind_is_unfamiliar(validation, low, high):
    random = np.random.default_rng(1)
    shares = [share(fitted(random, validation).judge(*photos(random, 300)), "unfamiliar") for _ in range(12)]
    assert low < np.mean(shares) < high


@pytest.mark.parametrize(
    ("fault", "warnings", "marked"),
    [
        ({"light": 0.7}, ("other_light", "unfamiliar"), ["colour"]),
        ({"framing": 0.8}, ("cut_off",), ["colour", "marks"]),
        ({"sharpness": -0.2}, ("blurred",), ["cracks", "marks"]),
        ({"distance": -100}, (), []),
        ({"distance": -20}, ("too_small",), list(GROUPS)),  # beyond all that was tried
    ],
)
def test_a_fault_marks_only_the_groups_that_it_harms(model, fault, warnings, marked):
    looks, features = photos(np.random.default_rng(2), 1, **fault)
    (verdict,) = model.judge(looks, 0 * features)
    assert (verdict.warnings(), [group for group in GROUPS if verdict.marks(group)]) == (warnings, marked)


def test_strange_features_without_a_known_cause_mark_every_group(model):
    looks, features = photos(np.random.default_rng(2), 1)
    (verdict,) = model.judge(looks, features + 12)
    assert verdict.warnings() == ("unfamiliar",)
    assert all(map(verdict.marks, GROUPS))


def test_a_change_of_light_too_mild_for_one_photo_is_noticed_in_many(model):
    looks, _ = photos(np.random.default_rng(3), 100, light=0.89)
    assert share([model.judge(row[None])[0] for row in looks], "other_light") < 0.6
    assert share(model.judge(looks), "other_light") > 0.9
    assert model.judge(looks[RUN : 2 * RUN], before=looks[:RUN]) == model.judge(looks)[RUN : 2 * RUN]


def test_most_photos_from_home_stay_familiar_among_those_of_another_camera(model):
    at_home = np.arange(300) % 3 == 0
    verdicts = np.array(model.judge(photos(np.random.default_rng(4), 300, light=np.where(at_home, 1, 0.7))[0]))
    assert share(verdicts[at_home], "other_light") < 0.25
    assert share(verdicts[~at_home], "other_light") == 1


@pytest.mark.parametrize("mended", [True, False])
def test_adapting_makes_a_camera_familiar_but_keeps_the_marks_that_still_hold(model, mended):
    looks, features = photos(np.random.default_rng(5), 330, light=0.7, sharpness=-0.2)
    features += 12
    verdicts = model.adapted(looks[:30], features[:30], mended).judge(looks[30:], features[30:])
    assert np.mean([verdict.marks("colour") for verdict in verdicts]) == pytest.approx(1 - mended, abs=0.05)
    assert all(verdict.marks("cracks") for verdict in verdicts)


def test_a_model_without_familiarity_warns_of_nothing(tmp_path):
    assert share(Familiarity.load(tmp_path).judge(*photos(np.random.default_rng(0), 5)), "unfamiliar") == 0
