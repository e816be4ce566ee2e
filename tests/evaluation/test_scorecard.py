from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score, f1_score, precision_score, recall_score

from mirnet_core.evaluation.cohort import Scored, subgroups
from mirnet_core.evaluation.metrics import Outcome
from mirnet_core.evaluation.scorecard import coverage, write_metrics
from mirnet_core.evaluation.validation import Validation
from mirnet_core.files import read_json, write_json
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


@patch("mirnet_core.evaluation.bootstrap.DRAWS", 100)  # the full number takes most of the time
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
        folder,
        SCHEMA,
        fit=fit,
        test=test,
        bundle=bundle,
        test_runs=test_runs,
        validation_runs=runs,
        summary=summary,
        bundled=["fold0-seed0"],
    )
    write_json(folder / "validation.json", Validation(SCHEMA, fit, runs).summary() | {"synthetic": True})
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
    assert list(files["validation.json"]) == [*FIGURES, "photos", "fingerprint", "synthetic"]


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


def test_covariates_divide_the_out_of_fold_photos_and_each_external_source(study):
    test, bundle, files, runs = study
    fit, cards = cohort(120), files["detail/validation_subgroups.json"]
    north = (fit.records["covariate:site"] == "North").to_numpy()
    seeds = [np.vstack([runs[f"fold{fold}-seed{seed}"].decisions for fold in (0, 1)]) for seed in (0, 1)]
    card = cards["site"]["North"]
    expected = np.mean([f1_score(fit.truth[north], each[north], average="macro") for each in seeds])
    assert (card["photos"], card["figures"]["macro_f1"]) == (40, pytest.approx(expected))
    assert card["intervals"]["macro_f1"]["low"] < expected < card["intervals"]["macro_f1"]["high"]
    assert list(cards["BMI"]) == list(files["detail/subgroups.json"]["BMI"])
    assert [card["photos"] for card in cards["BMI"].values()] == [42, 36, 42]  # thirds of these and the test photos
    east = files["detail/external.json"]["clinic"]["subgroups"]["site"]["East"]
    assert east["figures"]["macro_f1"] == macro_f1(test.truth[80:], bundle.decisions[80:])


def test_a_covariate_is_divided_by_its_kind():
    columns = {
        "weight": [f"{number}.5" for number in range(29)] + ["<1"],
        "ward": ["10", "9", ""] * 10,
        "town": [f"T{number}" for number in range(25)] + ["Wuhan"] * 5,
        "seen": [f"2024-{month:02}-{day}" for month in range(1, 10) for day in (10, 11, 12)] + ["", "", "lost"],
        "day or month first": [f"0{1 + n % 9}/02/{2021 + n // 10}" for n in range(30)],
    }
    records = cohort(30).records.assign(**{f"covariate:{name}": values for name, values in columns.items()})
    sizes = {name: values.value_counts(sort=False).to_dict() for name, values in subgroups(records).items()}
    assert sizes["weight"] == {"up to 9.5": 10, "over 9.5, up to 18.5": 9, "over 18.5": 10}
    assert list(sizes["ward"].items()) == [("9", 10), ("10", 10)]
    assert (len(sizes["town"]), sizes["town"]["Wuhan"], sizes["town"]["any other"]) == (20, 5, 7)
    assert sizes["seen"] == {"up to 2024-03": 9, "after 2024-03, up to 2024-06": 9, "after 2024-06": 9}
    assert sizes["day or month first"] == {"up to 2021": 10, "after 2021, up to 2022": 10, "after 2022": 10}


def by_scikit_learn(table):
    """The figures of test.json, from nothing but the table of predictions."""
    labels = [name.removesuffix(".true") for name in table if name.endswith(".true")]
    known = [table[[f"{label}.true", label, f"{label}.p"]].dropna().to_numpy().T for label in labels]
    scored = [each for each in known if each[0].any()]
    f1 = [f1_score(true, said) for true, said, _ in scored]
    true = table[[f"{label}.true" for label in labels]].to_numpy()
    said, labelled = table[labels].to_numpy() * ~np.isnan(true), ~np.isnan(true).all(1)
    return {
        "macro_f1": np.mean(f1),
        "weighted_f1": np.average(f1, weights=[each[0].sum() for each in scored]),
        "micro_f1": f1_score(*np.hstack(known)[:2]),
        "example_f1": f1_score(np.nan_to_num(true)[labelled], said[labelled], average="samples", zero_division=1),
        "macro_precision": np.mean([precision_score(true, said, zero_division=0) for true, said, _ in scored]),
        "macro_recall": np.mean([recall_score(true, said) for true, said, _ in scored]),
        "macro_pr_auc": np.mean([average_precision_score(true, chance) for true, _, chance in scored]),
        "photos": len(table),
    }


def test_scikit_learn_gives_the_test_figures_from_the_table_of_predictions(tmp_path):
    test = cohort(100, seed=1, external=20)
    test.usable[:3], test.truth[:, 5], test.truth[5] = False, 0, -1
    test.truth[::4, 3] = -1
    files, _ = write(tmp_path, test)
    tables = {path.stem: pd.read_csv(path) for path in (tmp_path / "predictions").iterdir()}
    figures = by_scikit_learn(tables["test"])
    assert figures == pytest.approx({key: files["test.json"][key] for key in figures}, abs=1e-12)
    first = tables["test"][["photo", "subject", "run", "site", "BMI", "status"]].iloc[1].tolist()
    assert first == ["patient-1.jpg", "subject-0", "fold0-seed0", "North", 18.25, "no_tongue"]
    assert len(tables["external"]) == 20
    seeds = [by_scikit_learn(rows) for _, rows in tables["validation"].groupby(lambda row: row // 120)]
    assert pd.DataFrame(seeds).mean().to_dict() == pytest.approx(
        {key: files["validation.json"][key] for key in figures}
    )


def test_a_studys_own_table_gives_its_test_figures(finished):
    figures = by_scikit_learn(pd.read_csv(finished.root / "metrics/predictions/test.csv"))
    assert figures == pytest.approx({key: finished.json("metrics/test.json")[key] for key in figures}, abs=1e-9)


def test_the_validation_fingerprint_follows_its_photos(tmp_path, study):
    fit = cohort(120)
    fit.records.loc[7, "digest"] = "another photo"
    files, _ = write(tmp_path, cohort(10), fit=fit)
    assert files["validation.json"]["fingerprint"] != study[2]["validation.json"]["fingerprint"]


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
