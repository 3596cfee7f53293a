"""A fitted model's metrics and threshold, where the rows say little."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, TimeSeriesSplit
from sklearn.naive_bayes import GaussianNB

import skroc
from skroc import CostSensitiveThresholdClassifier as Classifier
from skroc import ScoreColumn, cv_report
from tests.helpers import binormal, exactly

Y, SCORES = binormal(0, 200)
X = SCORES[:, None]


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


@pytest.mark.parametrize(
    ("rate", "metric", "option"),
    [("tpr", "tpr_at_fpr", "at_fpr"), ("specificity", "specificity_at_tpr", "at_tpr")],
)
def test_a_metric_never_takes_the_place_of_the_rules_own_rate(rate, metric, option):
    model = Classifier(ScoreColumn(0), fn_cost=9).fit(X[::2], Y[::2])
    report = model.report(X, Y, metric=rate, **{option: 0.3})
    is_right = model.predict(X) == Y
    of_rule = is_right[(rate == "tpr") == Y].mean()
    of_curve = skroc.confidence_interval(Y, SCORES, metric=rate, **{option: 0.3})
    assert report.interval(rate).estimate == exactly(of_rule)
    assert report.interval(metric).estimate == exactly(of_curve.estimate)


def test_the_methods_describe_the_fit_and_not_later_parameters():
    model = Classifier(LogisticRegression(C=0.5)).fit(X, Y)
    of_fit = model.report(metric="auc").methods()
    model.set_params(cv=10, estimator=GaussianNB(), refit="ensemble")
    assert "LogisticRegression, held out in 5 folds" in of_fit
    assert model.report(metric="auc").methods() == of_fit
