"""Few disagreements, few groups and one class must never pass for certainty."""

import numpy as np
import pytest
from sklearn.model_selection import StratifiedKFold, TimeSeriesSplit
from sklearn.naive_bayes import GaussianNB

from skroc import CostSensitiveThresholdClassifier as Classifier
from skroc import cv_report, decision_report, ranking_report
from tests.helpers import binormal, exactly

Y, SCORES = binormal(0, 200)
X = SCORES[:, None]


@pytest.mark.parametrize(
    ("only_a", "only_b"), [(1, 0), (3, 0), (5, 0), (8, 0), (5, 1), (12, 2), (0, 4)]
)
def test_a_difference_of_unit_costs_has_mcnemars_statistic(only_a, only_b):
    y = np.tile([1, 0], 100)
    a, b = y.copy(), y.copy()
    a[:only_a], b[200 - only_b :] = 1 - y[:only_a], 1 - y[200 - only_b :]
    found = decision_report(y, {"a": a, "b": b}).compare("cost")
    assert (found.pvalue < 0.05) == (not found.low < 0 < found.high)
    assert found.statistic == exactly(
        (only_a - only_b) / (only_a + only_b) ** 0.5, 1e-6
    )


def test_a_segment_has_the_uncertainty_of_its_own_groups():
    groups = np.r_[[0] * 40, [1] * 20, [2] * 20, [3] * 20, 4:104]
    by, flagged = np.digitize(groups, [1, 4]), 1 * (SCORES > 0.5)
    report = decision_report(Y, flagged, by=by, groups=groups)
    three = decision_report(Y[40:100], flagged[40:100], groups=groups[40:100])
    for measure in ("accuracy", "cost"):
        assert report.interval(measure, segment=0)[1:3] == (0, 1)
        assert report.compare(measure, segments=(0, 1)).pvalue == 1
        assert report.interval(measure, segment=1) == exactly(three.interval(measure))
    assert 0 < report.compare("lr_positive", segments=(1, 2)).pvalue <= 1


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")
@pytest.mark.parametrize("label", [0, 1])
def test_a_test_set_of_one_class_has_no_auc(label):
    report = Classifier(GaussianNB()).fit(X, Y).report(X[label == Y], Y[label == Y])
    assert np.isnan(report.interval("auc").estimate)
    assert "AUC is undefined" in " ".join(str(report).split())


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("cv", [TimeSeriesSplit(4), StratifiedKFold(40)])
def test_naming_a_metric_does_not_change_it(cv):
    models = {"a": Classifier(GaussianNB(), cv=cv).fit(X, Y)}
    named = cv_report(models, metric="h_measure").interval("h_measure")
    assert named == exactly(cv_report(models).interval("h_measure"))


@pytest.mark.parametrize("given", [{}, {"weight_type": "sampling"}])
def test_sampling_weights_do_not_narrow_the_thresholds_interval(given):
    model = Classifier(GaussianNB()).fit(X, Y, sample_weight=np.full(200, 20))
    held_out = model.report(weight_type="sampling").interval("threshold")
    assert model.report(X, Y, **given).interval("threshold") == exactly(held_out)


@pytest.mark.parametrize("measure", ["f1", "tpr", "cost"])
def test_a_duplicate_rule_counts_once(measure):
    y = np.r_[[1] * 4, [0] * 30]
    rules = {"a": y, "b": np.r_[1, [0] * 33]}
    found = decision_report(y, rules | {"c": y}).joint_test(measure)
    assert found.pvalue == exactly(decision_report(y, rules).compare(measure).pvalue)


def test_models_without_spread_still_differ():
    report = ranking_report(Y, {"perfect": Y, "blind": 0 * Y, "reversed": -1.0 * Y})
    assert report.joint_test("auc").pvalue < 1e-6


def test_rules_that_agree_on_every_positive_have_a_ratio_of_some_width():
    flagged = 1 * (SCORES > 0.5)
    found = decision_report(Y, {"a": flagged, "b": flagged * Y}).ratio("tpr")
    assert found.low < 0.99 < 1.01 < found.high
