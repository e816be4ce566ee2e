"""Several raters: reading them, their majority, their agreement, and the model beside them."""

import json

import numpy as np
import pytest
from sklearn.metrics import f1_score
from statsmodels.stats import inter_rater
from typer.testing import CliRunner

from mirnet_core.autodetect.draft import recognise
from mirnet_core.cli.main import app
from mirnet_core.datasets.catalogue import PACK
from mirnet_core.datasets.holdout import Pool
from mirnet_core.datasets.source import read_source
from mirnet_core.errors import MirnetError
from mirnet_core.evaluation.raters import agreement, beside_each_rater, fleiss_kappa, study_raters
from mirnet_core.labels.ratings import Ratings
from tests.datasets.folders import checked, labels, write_files, write_photos
from tests.evaluation.simulated import SCHEMA, cohort, rated

NAMES = [f"{number}.jpg" for number in range(4)]
COLOURS = {"A": "red red pale red", "B": "red pale pale pale", "C": "red pale pale blue"}
CRACKS = {"A": "1,1,0,1", "B": "1,0,0,0", "C": "1,1,0,"}
ROWS = {r: list(zip(NAMES, COLOURS[r].split(), CRACKS[r].split(","), strict=True)) for r in "ABC"}
HEADER = ["photo", "colour", "crack"]
MAJORITY = {
    "colour.blue": [0, 0, 0, -1],
    "colour.pale": [0, 1, 1, -1],
    "colour.red": [1, 0, 0, -1],
    "labels.crack": [1, 1, 0, -1],
}


def long(column):
    return {"t.csv": [[column, *HEADER], *([rater, *row] for rater in ROWS for row in ROWS[rater])]}


def wide(*columns):
    rows = [[name, *(cell for rows in ROWS.values() for cell in rows[n][1:])] for n, name in enumerate(NAMES)]
    header = ["photo", *(column.format(name) for column in columns for name in HEADER[1:])]
    if len(columns) > len(ROWS):
        rows = [row + (["red", 1] if row[0] == "3.jpg" else ["", ""]) for row in rows]
    return {"t.csv": [header, *rows]}


FORMS = {
    "a column": long("rater"),
    "a Chinese column": long("医师"),
    "a longer Chinese column": long("评分医师"),
    "named columns": wide("{}_dr_li", "{}_dr_wang", "{}_dr_zhao"),
    "Chinese columns": wide("{}_李医生", "{}_王医生", "{}_赵医生"),
    "named tables": {f"rater_{rater}.csv": [HEADER, *rows] for rater, rows in ROWS.items()},
    "folders": {f"expert{n}/labels.csv": [HEADER, *rows] for n, rows in enumerate(ROWS.values())},
    "three tables": {f"{rater}.csv": [HEADER, *rows] for rater, rows in ROWS.items()},
    "columns": wide("{}_rater1", "{}_rater2", "{}_rater3"),
}


@pytest.fixture
def folder(tmp_path):
    write_photos(tmp_path / "data/images", NAMES)
    return tmp_path / "data"


@pytest.mark.parametrize("form", FORMS)
def test_the_labels_are_the_majority_and_a_tie_is_unknown(folder, form):
    write_files(folder, FORMS[form])
    found = checked(folder)
    assert labels(found.catalogue) == MAJORITY
    assert (len(found.catalogue.ratings), found.not_read) == (12, [])


def test_two_tables_that_differ_may_be_raters_or_versions(folder):
    write_files(folder, {f"{rater}.csv": [HEADER, *ROWS[rater]] for rater in "AB"})
    with pytest.raises(MirnetError, match=r"--read-as raters.*--ignore FILE"):
        recognise(folder, None)
    assert labels(checked(folder, read_as=("raters",)).catalogue)["labels.crack"] == [1, -1, 0, -1]
    assert labels(checked(folder, ignore=("A.csv",)).catalogue)["labels.crack"] == [1, 0, 0, 0]


@pytest.mark.parametrize(
    "files",
    [
        FORMS["named tables"] | {"consensus.csv": [HEADER, ["3.jpg", "red", 1]]},
        {"t.csv": [*long("rater")["t.csv"], ["Consensus", "3.jpg", "red", 1]]},
        wide("{}_rater1", "{}_rater2", "{}_rater3", "{}_final"),
    ],
    ids=["table", "rows", "columns"],
)
def test_an_adjudicated_answer_settles_a_tie_and_is_no_rating(folder, files):
    write_files(folder, files)
    catalogue = checked(folder).catalogue
    assert (catalogue.labels.values[3].tolist(), len(catalogue.ratings)) == ([0, 0, 1, 1], 12)


def test_check_reports_kappa(folder):
    write_files(folder, long("rater"))
    found = json.loads(CliRunner().invoke(app, ["check", str(folder), "--json"], catch_exceptions=False).stdout)
    expected = inter_rater.fleiss_kappa([[0, 0, 3], [0, 2, 1], [0, 3, 0], [1, 1, 1]])
    assert found["raters"]["groups"]["colour"]["kappa"] == pytest.approx(expected)
    assert f"{expected:.3f}" in CliRunner().invoke(app, ["check", str(folder)], catch_exceptions=False).stdout


def test_ratings_follow_their_photos_into_the_fit_and_test_sets(folder, tmp_path):
    write_files(folder, long("rater"))
    draft, sources = recognise(folder, None), {name: tmp_path / name for name in ("first", "second")}
    for name, out in sources.items():
        read_source(folder, draft.layout, draft.schema, name, pack=out / PACK).save(out)
    paths = [tmp_path / name for name in ("photos.zip", "labels.npz", "records.csv", "ratings.npz")]
    Pool(sources).write(np.isin(np.arange(8), [2, 4, 7]), *paths)
    majority = Ratings.load(paths[3]).majority(3, draft.schema)
    assert majority.tolist() == np.array(list(MAJORITY.values())).T[[2, 0, 3]].tolist()


@pytest.mark.parametrize("raters", [2, 3, 7])
def test_kappa_is_that_of_statsmodels(raters):
    ratings = rated(cohort(80).truth, np.arange(raters).astype(str))
    card, values = agreement(ratings, SCHEMA, np.arange(80)), ratings.values.reshape(raters, 80, -1)

    def expected(answers):
        return inter_rater.fleiss_kappa(inter_rater.aggregate_raters(answers.T)[0])

    each = [expected(values[..., label]) for label in range(6)]
    assert [label["kappa"] for label in card["labels"].values()] == pytest.approx(each, abs=1e-12)
    groups = [expected(values[..., :3].argmax(2)), np.mean(each[3:5]), each[5]]
    assert [group["kappa"] for group in card["groups"].values()] == pytest.approx(groups, abs=1e-12)
    assert all(group["low"] < group["kappa"] < group["high"] for group in card["groups"].values())


def test_kappa_with_missing_ratings():
    # Pairs agree on 1, 1/3 and 1 of the photos with two raters or more, and the shares are 5/9 and 4/9.
    votes = np.array([[2, 0], [2, 1], [0, 4], [1, 0], [0, 0]])
    assert fleiss_kappa(votes, np.ones(5)) == pytest.approx((7 / 9 - 41 / 81) / (1 - 41 / 81))


def test_the_interval_resamples_subjects_and_not_their_photos():
    once = rated(cohort(40).truth, ["a", "b"])
    thrice = Ratings.joined([once] * 3, [40] * 3)
    cards = agreement(once, SCHEMA, np.arange(40)), agreement(thrice, SCHEMA, np.tile(np.arange(40), 3))
    assert cards[1]["groups"]["body"]["low"] == pytest.approx(cards[0]["groups"]["body"]["low"])


def test_the_model_and_a_rater_are_scored_against_the_others_alone():
    ratings = rated(cohort(60).truth, ["a", "b", "c", "d"])
    values, model = ratings.values.reshape(4, 60, -1), rated(cohort(60).truth, ["model"], seed=5).values == 1
    card = beside_each_rater(ratings, model, SCHEMA, np.arange(60))["a"]
    others, settled = values[1:].sum(0) >= 2, values[1:, :, :3].sum(0).max(1) >= 2

    def macro_f1(said):
        rows = [settled] * 3 + [slice(None)] * 3
        return np.mean([f1_score(others[each, label], said[each, label]) for label, each in enumerate(rows)])

    assert (card["rater_macro_f1"], card["model_macro_f1"]) == pytest.approx((macro_f1(values[0]), macro_f1(model)))
    assert card["macro_f1_gain"]["gain"] == pytest.approx(macro_f1(model) - macro_f1(values[0]))


def test_the_model_is_not_compared_with_raters_on_photos_that_an_imported_bundle_was_fitted_on():
    fit, test = cohort(10), cohort(30, seed=1)
    test.records["seen"] = ["yes"] * 12 + [""] * 18
    sides = [(rated(each.truth, ["a", "b"]), each.records) for each in (fit, test)]
    card = study_raters(*sides, test.truth == 1, SCHEMA)["main"]
    assert (card["photos"], card["model"]["a"]["photos"]) == (40, 18)
