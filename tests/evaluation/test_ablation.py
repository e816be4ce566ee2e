import numpy as np
import pytest
from scipy import stats

from mirnet_core.evaluation.ablation import VariantScores, compare, holm, paired_difference
from mirnet_core.report.ablation import FILES, ablation_files

BASE = np.array([0.60, 0.62, 0.58, 0.61, 0.59])
BETTER = BASE + np.array([0.01, 0.02, 0.03, 0.04, 0.05])


def test_the_plain_test_is_scipys_and_the_corrected_one_is_worked_by_hand():
    difference = paired_difference(BETTER, BASE)
    assert difference.p_plain == pytest.approx(stats.ttest_rel(BETTER, BASE).pvalue)
    # The variance is .00025, so the error is √(.00025 (1/5 + 1/4)) = .010607, and t = 2.828 on 4 degrees of freedom.
    assert difference.p_corrected == pytest.approx(0.0474, abs=1e-4)
    assert (difference.low, difference.high) == pytest.approx((0.03 - 0.02945, 0.03 + 0.02945), abs=1e-5)
    assert paired_difference(BASE, BASE).p_corrected == 1


def test_holm_worked_by_hand():
    assert holm(np.array([0.04, np.nan, 0.01, 0.03])) == pytest.approx([0.06, np.nan, 0.03, 0.06], nan_ok=True)


def variant(*seeds):
    runs = {
        f"fold{fold}-seed{seed}": {"macro_f1": score, "rule_violations": 0}
        for seed, scores in enumerate(seeds)
        for fold, score in enumerate(scores)
    }
    return VariantScores("x", 90, runs, baselines={"colour": {"macro_f1": 0.5}})


def test_the_table_averages_seeds_and_keeps_names_as_text():
    results = compare({"base": variant(BASE), "=a_b | 5%": variant(BETTER - 0.1, BETTER + 0.1)}, ["macro_f1"])
    files = ablation_files(results, ["A caveat."])
    markdown = files["table.md"]
    assert "| =a\\_b \\| 5% | 0.630 ± 0.019 | +0.030 [+0.001, +0.059] | 0.013 | 0.047 | 0.047 | 0 | 1.5 |" in markdown
    assert "| colour (baseline) | 0.500 |" in markdown
    assert "macro_f1,'=a_b | 5%,0.63," in files["table.csv"]
    assert r"{=a\_b $|$ 5\%} & {0.630 $\pm$ 0.019}" in files["table.tex"]
    assert "A caveat." in files["plot.svg"]
    assert tuple(files) == FILES
