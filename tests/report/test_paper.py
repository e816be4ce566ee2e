"""A paper's tables, from answers whose scores scikit-learn can check."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import f1_score

from mirnet_core.evaluation.cohort import Scored
from mirnet_core.evaluation.comparison import Result, RunFacts, is_still_improving, paired_lead, trapezoid_pr_auc
from mirnet_core.evaluation.metrics import Outcome
from mirnet_core.inference.overwriting import Output
from mirnet_core.labels.schema import Schema
from mirnet_core.report.paper import About, file_names, paper_files
from mirnet_core.report.paper_tables import Findings, TableSpec

HOSTILE = "=<b>50% | a_b</b>"
SCHEMA = Schema(groups={"sign": {"name": HOSTILE, "labels": ["a", "b"]}, "other": ["c"]})
TRUTH = (np.random.default_rng(0).random((200, 3)) < 0.4).astype(np.int8)
RECORDS = pd.DataFrame({"cluster": np.arange(200)})


def result(*wrong_shares, seed=1, rising=False):
    runs, random = [], np.random.default_rng(seed)
    for share in wrong_shares:
        said = (TRUTH == 1) ^ (random.random(TRUTH.shape) < share)
        answered, uncertain = np.ones(200, bool), np.zeros((200, 2), bool)
        runs.append(Scored(TRUTH, RECORDS, Outcome(np.arange(200), answered, 0.8 * said, said, said, said, uncertain)))
    return Result(
        SCHEMA,
        runs,
        [RunFacts(parameters=1234567, photos=9, specialists=0, seconds=1, still_improving=rising)] * len(runs),
    )


def scores(model, average):
    return np.array([f1_score(TRUTH, run.outcome.decisions, average=average) for run in model.runs])


def write(folder, results, published=None, starts=None, teachers=None, **specs):
    about = About("Title", "source", "mirnet reproduce x", ["On test photos."], [], "Theirs.", {"lost": "failed."}, [])
    specs = {name: TableSpec(title=name, **spec) for name, spec in specs.items()}
    files = paper_files(
        specs, Findings(SCHEMA, results, results, 5, published or {}, starts or {}, teachers or {}), about
    )
    Output("", folder).write_texts(files, earlier=file_names(specs))
    return {path.stem: pd.read_csv(path) for path in folder.glob("*.csv")}


def test_the_main_table_has_mean_and_sd_with_the_published_figure_beside_it(tmp_path):
    good, rows = result(0.1, 0.15, 0.2), {"kind": "metrics", "rows": ["good", "lost"]}
    (row,) = write(tmp_path, {"good": good}, {"good": {"macro_f1": 0.525}}, main=rows)["main"].to_dict("records")
    expected = scores(good, "macro")
    assert (row["macro_f1"], row["macro_f1_sd"]) == pytest.approx((expected.mean(), expected.std(ddof=1)), abs=1e-5)
    assert (row["published_macro_f1"], row["parameters"]) == (0.525, 1234567)
    for name in ("main.md", "index.html"):
        text = (tmp_path / name).read_text(encoding="utf-8")
        assert f"{expected.mean():.3f} ± {expected.std(ddof=1):.3f} [0.525]" in text
        assert all(part in text for part in ("On test photos.", "Theirs.", "lost: failed.", "mirnet reproduce x"))


def test_a_claim_holds_only_if_its_interval_is_above_zero_and_the_opposite_is_printed_too(tmp_path):
    models = {"good": result(0.1, 0.1), "twin": result(0.1, 0.1, seed=2), "bad": result(0.3, 0.3)}
    pairs = {"a": ["good", "bad"], "b": ["bad", "good"], "c": ["good", "twin"], "d": ["good", "lost"]}
    table = write(tmp_path, models, claims={"kind": "claims", "pairs": pairs})["claims"]
    assert table["verdict"].tolist() == ["holds", "the opposite", "not shown"]
    lead = scores(models["good"], "macro") - scores(models["bad"], "macro")
    assert table["difference"][0] == pytest.approx(lead.mean(), abs=1e-5)


def test_a_row_that_is_still_improving_is_marked_and_gives_no_verdict(tmp_path):
    models = {"good": result(0.1, 0.1), "early": result(0.3, 0.3, rising=True)}
    claims, main = {"kind": "claims", "pairs": {"a": ["good", "early"]}}, {"kind": "metrics", "rows": list(models)}
    tables = write(tmp_path, models, claims=claims, main=main)
    assert tables["claims"][["verdict", "our_verdict"]].iloc[0].tolist() == ["no verdict"] * 2
    assert tables["main"]["still_improving"].tolist() == [False, True]
    assert "| early (still improving) |" in (tmp_path / "main.md").read_text(encoding="utf-8")


def test_one_seed_is_called_so_and_a_head_start_gives_no_verdict(tmp_path):
    models = {"good": result(0.1), "bad": result(0.3), "new": result(0.3)}
    starts = {"good": "ImageNet, then the autoencoder", "bad": "ImageNet", "new": "random"}
    pairs = {"a": ["good", "bad"], "b": ["good", "new"], "c": ["new", "good"]}
    table = write(tmp_path, models, starts=starts, claims={"kind": "claims", "pairs": pairs})["claims"]
    assert table["verdict"].tolist() == ["holds", "no verdict", "the opposite"]
    assert "a verdict is of this one seed" in table["note"][0]


def test_a_distilled_row_is_set_against_its_teacher(tmp_path):
    models, teacher = {"base": result(0.1, 0.1), "student": result(0.2, 0.2)}, result(0.3, 0.3)
    spec = {"kind": "variants", "rows": list(models)}
    row = write(tmp_path, models, teachers={"student": teacher}, strategies=spec)["strategies"].iloc[1]
    lead = scores(models["student"], "weighted") - scores(teacher, "weighted")
    assert row["difference"] == pytest.approx(lead.mean(), abs=1e-5)


@pytest.mark.parametrize(
    ("curve", "rising"),
    [
        ([0.5], True),
        ([0.5, 0.6, 0.65, 0.651], True),
        ([0.3, 0.4, 0.5, 0.6, 0.65, 0.68, 0.7, 0.699], True),
        ([0.3, 0.5, 0.6, 0.7, 0.7, 0.7, 0.702, 0.701], False),
        ([0.5, 0.7, 0.65, 0.66], False),
    ],
)
def test_a_curve_is_still_improving_if_it_ends_at_its_best_or_gains_clearly_in_its_last_quarter(curve, rising):
    assert is_still_improving(curve) == rising


def test_a_lead_in_any_metric_is_scikit_learns_and_a_model_does_not_lead_itself():
    good, bad = result(0.1, 0.12), result(0.3)
    lead = paired_lead(good.runs, bad.runs, "weighted_f1")
    assert lead.mean == pytest.approx(scores(good, "weighted").mean() - scores(bad, "weighted").mean())
    assert 0 < lead.low < lead.mean < lead.high
    assert lead.p_corrected == 2 / 1000  # the least that so many draws can show
    same = paired_lead(good.runs, good.runs)
    assert (same.low, same.high, same.p_corrected) == (0, 0, 1)


def test_seeds_that_disagree_widen_the_interval():
    rival = result(0.2, 0.2).runs
    assert paired_lead(result(0.1, 0.1).runs, rival).low > 0 > paired_lead(result(0.0, 0.24).runs, rival).low


def test_some_of_five_folds_are_corrected_as_folds_of_five(tmp_path):
    models = {"base": result(0.1, 0.2, 0.15), "other": result(0.2, 0.22, 0.3)}
    row = write(tmp_path, models, losses={"kind": "variants", "rows": list(models)})["losses"].iloc[1]
    base, other = (scores(model, "weighted") for model in models.values())
    assert row["p_plain"] == pytest.approx(stats.ttest_rel(other, base).pvalue, rel=1e-4)
    t = (other - base).mean() / np.sqrt((other - base).var(ddof=1) * (1 / 3 + 1 / 4))
    assert row["p_corrected"] == pytest.approx(2 * stats.t.sf(abs(t), 2), rel=1e-4)


def test_the_trapezoid_is_the_area_under_straight_lines():
    truth, probabilities = np.array([[1], [0], [1], [-1]], np.int8), np.array([[0.9], [0.8], [0.7], [1.0]])
    assert trapezoid_pr_auc(truth, probabilities) == pytest.approx(0.5 * 1 + 0.5 * (1 / 2 + 2 / 3) / 2)


def test_a_labels_name_stays_text_and_a_table_with_no_row_leaves_no_old_file(tmp_path):
    specs = {kind: {"kind": kind, "rows": ["good"]} for kind in ("labels", "groups")}
    tables = write(tmp_path, {"good": result(0.1)}, **specs)
    assert tables["labels"]["name"][0] == f"'{HOSTILE}: a"
    assert "<b>" not in (tmp_path / "index.html").read_text(encoding="utf-8")
    assert r"=\<b\>50% \| a\_b" in (tmp_path / "groups.md").read_text(encoding="utf-8")
    assert r"50\% $|$ a\_b" in (tmp_path / "groups.tex").read_text(encoding="utf-8")
    write(tmp_path, {}, **specs)
    assert [path.name for path in tmp_path.iterdir()] == ["index.html"]
