"""A report's heading, its methods and the table for a paper."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import TimeSeriesSplit
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import skroc
from skroc import CostSensitiveThresholdClassifier as Classifier
from skroc import SelectiveClassifier as Selective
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
        ({"prevalence": 0.125}, "reweighted to a prevalence of 0.125"),
        ({"fn_cost": np.exp(SCORES)}, "an amount that varies"),
        ({"sample_weight": 1 + Y, "weight_type": "sampling"}, "(Kish, 1965)"),
        ({"y_pred": RULES}, "McNemar"),
    ],
)
def test_the_methods_name_a_step_only_if_it_was_taken(options, words):
    plain = decision_report(Y, RULES["a"]).methods()
    assert f"skroc {skroc.__version__}" in plain
    assert "Lang (2008)" in plain
    assert words not in plain
    assert words in decision_report(Y, **{"y_pred": RULES["a"]} | options).methods()


def test_the_methods_give_the_folds_the_seeds_and_the_measures_that_are_wanted():
    model = skroc.CostSensitiveThresholdClassifier(GaussianNB(), cv=4, random_state=7)
    report = model.fit(column(SCORES), Y).report()
    printed, named = report.methods(), report.methods(["h_measure", "brier"])
    assert "GaussianNB, held out in 4 folds (StratifiedKFold, seed 7)" in printed
    for words in ("optimism", "sensitivity", "For the threshold"):
        assert (words in printed, words in named) == (True, False)
    for words in ("jackknife", "Brier score"):
        assert (words in printed, words in named) == (False, True)
    assert pickle.loads(pickle.dumps(report)).methods(["h_measure", "brier"]) == named
    ranked = ranking_report(Y, SCORES, metric="auk", n_resamples=30, random_state=5)
    assert "30 stratified bootstrap draws" in ranked.methods()
    assert "seed 5" in ranked.methods()
    assert "DeLong" not in ranked.methods()


def classifier_reports():
    y, scores = binormal(0, 900)
    X = pd.DataFrame({"p": expit(4 * scores), "loss": 1 + np.arange(900) % 7})
    y = np.where(y, "bad", "good")
    groups = {"groups": np.arange(900) // 3}
    sampled = groups | {"sample_weight": X["loss"]}
    model = make_pipeline(StandardScaler(), LogisticRegression(class_weight="balanced"))
    queue = {"good": {"a": 0, "b": 1, "c": 3}, "bad": {"a": "loss", "b": 1, "c": 0}}
    sure = {"confidence_level": 0.8}
    for options, arguments in [
        ({"fn_cost": 2}, {}),
        ({"fn_cost": 2, "min_tpr": 0.5, "max_fpr": 0.6, **sure}, groups),
        ({"fn_cost": "loss", "prevalence": 0.1, "weight_type": "sampling"}, sampled),
        ({"fn_cost": 2, "cv": TimeSeriesSplit(3), "refit": "ensemble"}, {}),
        ({"cost_matrix": queue, "max_action_rate": {"b": 0.1}, **sure}, groups),
        ({"min_npv": 0.8, "max_fpr": 0.2, **sure}, groups),
    ]:
        kind = Selective if "min_npv" in options else Classifier
        fitted = kind(model, pos_label="bad", **options).fit(X, y, **arguments)
        yield fitted.report()
        yield fitted.report(X[::2], by=X["loss"][::2])


def test_the_methods_are_a_short_paragraph_that_cites_each_reference():
    for report in classifier_reports():
        paragraph, references = report.methods().split("\n\nReferences\n")
        assert len(paragraph.split()) <= 250
        assert not re.search(r"[=_\n\[]|\w\(|\B'\w|True|None", paragraph)
        cited = set(re.findall(r"(?:, |\()((?:19|20)\d\d)[;)]", paragraph))
        assert cited == set(re.findall(r"^[^(]+\((\d{4})\)", references, re.MULTILINE))


def test_the_heading_tells_rows_from_weights():
    sampled = {"sample_weight": np.where(Y, 2, 10), "weight_type": "sampling"}
    total = 2 * Y.sum() + 10 * np.sum(1 - Y)
    for report in (decision_report(Y, Y, **sampled), ranking_report(Y, Y, **sampled)):
        text = " ".join(str(report).split())
        assert f"200 rows; {Y.sum()} of" in text
        assert f"sampling weights, which total {total:,}" in text
