"""A fitted model's metrics and threshold, where the rows say little."""

import numpy as np
import pytest
from sklearn.model_selection import StratifiedKFold, TimeSeriesSplit
from sklearn.naive_bayes import GaussianNB

from skroc import CostSensitiveThresholdClassifier as Classifier
from skroc import cv_report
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
