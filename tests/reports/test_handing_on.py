"""A report's stored table, its methods and the table for a paper."""

import pickle

import numpy as np
import pytest
from sklearn.naive_bayes import GaussianNB

import skroc
from skroc import decision_report, ranking_report
from skroc._inference import _score
from tests.helpers import binormal, column, exactly

Y, SCORES = binormal(0, 200)
RULES = {"a": 1 * (SCORES > 0.5), "b": 1 * (SCORES > 1)}
SIDE = np.where(np.arange(200) % 3, "x", "y")


@pytest.fixture
def solved(monkeypatch):
    """Count the tables that the score engine is given."""
    counts, likeliest = [], _score.likeliest

    def counting(formula, tables, *rest):
        counts.append(tables.counts.shape[1])
        return likeliest(formula, tables, *rest)

    monkeypatch.setattr(_score, "likeliest", counting)
    return counts


def test_an_opened_report_shows_its_stored_table_and_still_compares(solved):
    report = decision_report(Y, RULES, by=SIDE, fn_cost=3)
    stored, shown = (
        pickle.dumps(report),
        (str(report), report.methods(), report.table()),
    )
    solved.clear()
    opened = pickle.loads(stored)
    assert (str(opened), opened.methods(), opened.table()) == shown
    assert opened.to_dict()["high"] == exactly(report.to_dict()["high"])
    assert solved == []
    assert opened.compare("f1", segment="x") == report.compare("f1", segment="x")


@pytest.mark.parametrize("weight_type", [None, "counts", "sampling"])
def test_a_report_of_fixed_costs_keeps_no_rows(weight_type):
    def size(n_copies):
        weights = weight_type and np.tile(1 + np.arange(200) % 5, n_copies)
        rules = {name: np.tile(flags, n_copies) for name, flags in RULES.items()}
        options = {"sample_weight": weights, "weight_type": weight_type, "fn_cost": 3}
        return len(
            pickle.dumps(decision_report(np.tile(Y, n_copies), rules, **options))
        )

    assert size(100) < size(1) + 200


def test_printing_computes_only_what_it_shows(solved):
    rng = np.random.default_rng(0)
    y, flags = rng.integers(2, size=(2, 30_000))
    assert "left out)" in str(
        decision_report(y, flags, by=rng.integers(1000, size=30_000))
    )
    assert sum(solved) <= 2 * 30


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


def test_long_names_stay_distinct_in_a_plot():
    name = "gradient_boosting_with_depth_{}_and_all_of_the_bureau_features"
    scores = {name.format(k): SCORES + k * Y for k in range(5)}
    labels = ranking_report(Y, scores).plot().ax_.get_yticklabels()
    assert len({label.get_text() for label in labels}) == 5
