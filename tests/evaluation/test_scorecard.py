from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score

from mirnet_core.evaluation.cohort import Scored
from mirnet_core.evaluation.metrics import Outcome
from mirnet_core.evaluation.scorecard import coverage, write_metrics
from mirnet_core.files import read_json
from tests.evaluation.simulated import SCHEMA, cohort, outcome, said

pytestmark = pytest.mark.filterwarnings("error")

FOLDS = np.arange(0, 60), np.arange(60, 120)
FIGURES = [
    "macro_f1",
    "weighted_f1",
    "micro_f1",
    "example_f1",
    "macro_precision",
    "macro_recall",
    "macro_pr_auc",
    "rule_violations",
]


def write(folder, test, bundle=None, fit=None):
    """Two folds and two seeds. Returns each file's content by its name, and the validation runs."""
    fit, bundle = fit or cohort(120), bundle or outcome(test)
    runs = {
        f"fold{number}-seed{seed}": outcome(fit, rows, seed=seed + 2 * number)
        for seed in (0, 1)
        for number, rows in enumerate(FOLDS)
    }
    summary = {"photos": 80, "fingerprint": "0123", "synthetic": True}
    test_runs = dict.fromkeys(runs, bundle)
    write_metrics(
        folder, SCHEMA, fit=fit, test=test, bundle=bundle, test_runs=test_runs, validation_runs=runs, summary=summary
    )
    return {path.relative_to(folder).as_posix(): read_json(path) for path in folder.rglob("*.json")}, runs


def macro_f1(truth, decisions):
    return pytest.approx(f1_score(truth, decisions, average="macro", labels=np.flatnonzero(truth.any(0))))


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    test = cohort(110, seed=1, external=30)
    test.usable[0] = False
    return test, outcome(test), *write(tmp_path_factory.mktemp("metrics"), test)


def test_the_short_files_hold_the_fixed_figures(study):
    _, _, files, _ = study
    assert list(files["test.json"]) == [*FIGURES, "photos", "fingerprint", "synthetic"]
    assert list(files["validation.json"]) == [*FIGURES, "synthetic"]


def test_an_external_source_is_scored_apart(study):
    test, bundle, files, _ = study
    sources = files["detail/sources.json"]
    assert files["test.json"]["macro_f1"] == macro_f1(test.truth[:80], bundle.decisions[:80])
    assert sources["main"]["figures"]["macro_f1"] == files["test.json"]["macro_f1"]
    assert sources["clinic"]["figures"]["macro_f1"] == macro_f1(test.truth[80:], bundle.decisions[80:])
    assert [files["detail/test.json"][key] for key in ("photos", "subjects", "refused")] == [80, 40, 1]


def test_subgroups_hold_the_held_out_photos_that_give_the_trait(study):
    test, bundle, files, _ = study
    subgroups = files["detail/subgroups.json"]
    assert list(subgroups["sex"]) == ["female", "male"]
    assert list(subgroups["age"]) == ["under 20", "20–39", "40–59"]
    rows = np.flatnonzero(test.records["age"][:80] == 20)
    assert subgroups["age"]["20–39"]["figures"]["macro_f1"] == macro_f1(test.truth[rows], bundle.decisions[rows])


def test_validation_pools_the_folds_and_averages_the_seeds(study):
    _, _, files, runs = study
    truth = cohort(120).truth
    seeds = [np.vstack([runs[f"fold{fold}-seed{seed}"].decisions for fold in (0, 1)]) for seed in (0, 1)]
    expected = np.mean([f1_score(truth, decisions, average="macro") for decisions in seeds])
    assert files["validation.json"]["macro_f1"] == pytest.approx(expected)

    each = [f1_score(truth[run.rows], run.decisions, average="micro") for run in runs.values()]
    spread = files["detail/runs.json"]["validation"]
    assert spread["mean"]["micro_f1"] == pytest.approx(np.mean(each))
    assert spread["sd"]["micro_f1"] == pytest.approx(np.std(each, ddof=1))


def test_baselines_never_learn_from_the_photos_that_they_score(tmp_path):
    fit, test = cohort(120), cohort(40, seed=1)
    fit.truth[:, 5], test.truth[:, 5] = np.arange(120) < 50, 1
    files, _ = write(tmp_path, test, fit=fit)
    for name in ("detail/test.json", "detail/validation.json"):
        assert files[name]["baselines"]["commonest"]["labels"]["surface.cracks"]["recall"] == 0


def test_the_effect_of_the_specialists_is_counted(tmp_path):
    test = cohort(40, seed=1)
    bundle = outcome(test)
    alone = bundle.decisions.copy()
    alone[:7, 5] ^= True
    files, _ = write(tmp_path, test, replace(bundle, without_specialists=alone))
    effect = files["detail/test.json"]["effects"]["without_specialists"]
    assert effect["photos_changed"] == 7
    assert effect["figures"]["macro_f1"] == macro_f1(test.truth, alone)


def test_an_unlabelled_source_and_a_label_with_no_positive_score_null(tmp_path):
    test = cohort(50, seed=1, external=10)
    test.truth[:, 5] = 0
    test.truth[40:] = -1
    files, _ = write(tmp_path, test)
    assert files["detail/test.json"]["labels"]["surface.cracks"]["f1"] is None
    assert files["detail/test.json"]["intervals"]["surface.cracks"] == {"low": None, "high": None}
    assert files["detail/sources.json"]["clinic"]["figures"] == dict.fromkeys(FIGURES) | {"rule_violations": 0}


def test_a_model_that_refuses_every_photo_scores_zero(tmp_path):
    test = cohort(20, seed=1)
    test.usable[:] = False
    files, _ = write(tmp_path, test)
    assert files["test.json"]["macro_f1"] == 0
    assert files["detail/test.json"]["coverage"]["body"]["coverage"] == 0
    assert files["detail/test.json"]["calibration"]["mean_error"] is None


def test_a_saved_outcome_comes_back_the_same(tmp_path):
    saved = outcome(cohort(30))
    saved.save(tmp_path / "outcome.npz")
    np.testing.assert_equal(vars(Outcome.load(tmp_path / "outcome.npz")), vars(saved))


def test_coverage_leaves_out_refused_photos_and_errors_leave_out_unknown_ones():
    pale, red, unknown = [1, 0, 0, 0, 0, 0], [0, 0, 1, 0, 0, 0], [-1] * 6
    truth = np.array([pale, pale, red, red, unknown, pale], np.int8)
    uncertain = np.zeros((6, 3), bool)
    uncertain[3, 0] = True
    outcome = replace(said([pale] * 6, answered=[True] * 5 + [False]), uncertain=uncertain)
    figures = coverage(Scored(truth, pd.DataFrame(index=range(6)), outcome), SCHEMA)
    assert figures["body"] == pytest.approx(
        {
            "coverage": 4 / 6,
            "trusted_and_labelled": 3,
            "error_if_trusted": 1 / 3,
            "uncertain_and_labelled": 1,
            "error_if_uncertain": 1,
            "error_of_all": 2 / 4,
        }
    )
    assert figures["shape"]["coverage"] == pytest.approx(5 / 6)
