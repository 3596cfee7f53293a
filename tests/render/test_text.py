"""A report's heading, its methods and the table for a paper."""

import numpy as np
import pytest
from sklearn.naive_bayes import GaussianNB

import skroc
from skroc import decision_report, ranking_report
from tests.helpers import binormal, column

Y, SCORES = binormal(0, 200)
RULES = {"a": 1 * (SCORES > 0.5), "b": 1 * (SCORES > 1)}


def test_a_papers_table():
    y, flags = (
        np.repeat(own, [56, 53, 23, 200]) for own in ([1, 1, 0, 0], [1, 0, 1, 0])
    )
    assert decision_report(y, flags).table("sensitivity") == {
        "measure": ["Sensitivity"],
        "model": ["0.514 (0.421 to 0.606)"],
    }
    table = decision_report(y, {"measure": flags, 2: 0}, by=y).table(["ppv"], digits=1)
    assert table == {
        "measure": ["Precision (PPV)"] * 3,
        "segment": ["all", "0", "1"],
        "measure (model)": ["0.7 (0.6 to 0.8)", "0.0 (0.0 to 0.1)", "1.0 (0.9 to 1.0)"],
        "2": [""] * 3,
    }


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"method": "exact"}, "Clopper and Pearson (1934)"),
        ({"groups": np.arange(200) // 4}, "design effect"),
        ({"prevalence": 0.125}, "reweighted once"),
        ({"fn_cost": np.exp(SCORES)}, "size-biased mean amount"),
        ({"sample_weight": 1 + Y, "weight_type": "sampling"}, "Kish's effective count"),
        ({"y_pred": RULES}, "McNemar"),
    ],
)
def test_the_methods_name_a_step_only_if_it_was_taken(options, words):
    plain = decision_report(Y, RULES["a"]).methods()
    assert f"skroc {skroc.__version__}" in plain
    assert "Lang (2008)" in plain
    assert words not in plain
    assert words in decision_report(Y, **{"y_pred": RULES["a"]} | options).methods()


def test_the_methods_give_the_folds_the_seeds_and_each_measure():
    model = skroc.CostSensitiveThresholdClassifier(GaussianNB(), cv=4, random_state=7)
    methods = model.fit(column(SCORES), Y).report().methods()
    assert "StratifiedKFold(n_splits=4, random_state=7, shuffle=True)" in methods
    for words in ("optimism", "LeDell", "jackknife", "Brier score", "Threshold:"):
        assert words in methods
    ranked = ranking_report(Y, SCORES, metric="auk", n_resamples=30, random_state=5)
    assert "30 bootstrap draws" in ranked.methods()
    assert "seed 5" in ranked.methods()
    assert "DeLong" not in ranked.methods()


def test_the_heading_tells_rows_from_weights():
    sampled = {"sample_weight": np.where(Y, 2, 10), "weight_type": "sampling"}
    total = 2 * Y.sum() + 10 * np.sum(1 - Y)
    for report in (decision_report(Y, Y, **sampled), ranking_report(Y, Y, **sampled)):
        text = " ".join(str(report).split())
        assert f"200 rows; {Y.sum()} of" in text
        assert f"sampling weights, which total {total:,}" in text
