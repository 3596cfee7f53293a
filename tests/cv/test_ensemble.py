"""The refitted model's scores are on another scale than the folds'."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import LeaveOneOut, StratifiedKFold, cross_val_predict
from sklearn.svm import SVC

from skroc import CostSensitiveThresholdClassifier as Classifier
from tests.helpers import binormal, column, exactly, tune


class Growing(ClassifierMixin, BaseEstimator):
    """It ranks as X does, on a scale that grows and shifts with its training rows."""

    def fit(self, X, y):
        self.classes_, self.size_ = np.unique(y), len(y) / 500
        return self

    def decision_function(self, X):
        return np.squeeze(X * self.size_**3 + self.size_ * np.arange(1, X.shape[1] + 1))

    def predict_proba(self, X):
        margins = self.decision_function(X)
        if margins.ndim == 2:
            return softmax(margins, axis=1)
        return expit(np.c_[-margins, margins])


@pytest.mark.parametrize("response", ["predict_proba", "decision_function"])
@pytest.mark.parametrize(
    "options",
    [
        {"fn_cost": 5},
        {"min_tpr": 0.9, "confidence_level": 0.95},
        {"max_fpr": 0.05, "fn_cost": 9},
        {"fn_cost": lambda X: 3 + 0 * X[:, 0]},
    ],
    ids=["cost", "floor", "cap", "per row"],
)
def test_the_scale_of_the_scores_does_not_move_the_decisions(
    options, response, monkeypatch
):
    # Knots are rounded on each scale, which moves a few rows by itself.
    monkeypatch.setattr("skroc._rules.choose.with_few_knots", lambda curve, *_: curve)
    y, scores = binormal(0, 500)
    model = Classifier(Growing(), response_method=response, **options)
    decided = model.fit(column(scores), y).predict(column(scores))
    assert (
        np.mean(decided != tune(y, scores, **options).predict(column(scores))) < 0.005
    )


def test_several_classes_are_calibrated_on_the_final_scale():
    rng = np.random.default_rng(0)
    y = rng.choice(3, 3000)
    X, matrix = rng.normal(np.eye(3)[y]), np.array([[0, 1, 1], [1, 0, 1], [9, 9, 0]])
    model = Classifier(
        Growing(), cost_matrix=matrix, cv=2, response_method="decision_function"
    )
    best = (softmax(X, axis=1) @ matrix).argmin(axis=1)
    assert np.mean(model.fit(X, y).predict(X) == best) > 0.95


@pytest.mark.parametrize(
    "model", [LogisticRegression(C=1e-3), RidgeClassifier(1e4)], ids=str
)
def test_a_floor_holds_for_a_strongly_regularised_model(model):
    floor, held = Classifier(model, min_tpr=0.9, confidence_level=0.95), []
    new_cases = column(np.random.default_rng(99).normal(1.2, size=20_000))
    for seed in range(20):
        y, scores = binormal(seed, 1000)
        held.append(floor.fit(column(scores), y).predict(new_cases).mean() >= 0.9)
    assert np.mean(held) >= 0.85


@pytest.mark.parametrize(
    "model", [LogisticRegression(), RandomForestClassifier(30, random_state=0)], ids=str
)
def test_a_shift_within_the_noise_moves_nothing(model):
    rng = np.random.default_rng(0)
    y = rng.random(800) < 0.3
    data = rng.normal(0.5 * y[:, None], size=(800, 3)), y
    folds = StratifiedKFold(shuffle=True, random_state=0)
    scores = cross_val_predict(model, *data, cv=folds, method="predict_proba")[:, 1]
    kept = Classifier(model).fit(*data).curve_.thresholds[1:]
    assert kept == exactly(np.unique(scores)[::-1])


def test_leave_one_out_offsets_are_taken_out():
    y, scores = binormal(0, 40)
    model = Classifier(LogisticRegression(C=0.01), cv=LeaveOneOut())
    pooled = model.fit(column(scores), y).curve_.auc()
    assert pooled == exactly(roc_auc_score(y, scores), 0.02)


def test_a_kernel_keeps_working_without_a_refit(data):
    X, y = data
    options = {"cv": 0.3, "refit": False}
    kernel = Classifier(SVC(kernel="precomputed"), **options).fit(X @ X.T, y)
    linear = Classifier(SVC(kernel="linear"), **options).fit(X, y)
    assert np.array_equal(kernel.predict(X[:50] @ X.T), linear.predict(X[:50]))


def test_a_guarantee_keeps_a_margin_for_a_model_that_the_refit_changes(data):
    options = {"min_tpr": 0.8, "confidence_level": 0.95, "fp_cost": 99}
    point = Classifier(LogisticRegression(), **options).fit(*data).operating_point_
    hits, total = point.tp - np.array([0, 1]), point.tp + point.fn
    bounds = stats.beta.ppf(0.05, 0.75 * hits, 0.75 * (total - hits) + 1)
    assert bounds[1] < 0.8 <= bounds[0]
    # 29 positives are just enough for this floor, and still are.
    rows = np.r_[np.flatnonzero(data[1])[:29], np.flatnonzero(data[1] == 0)]
    floor = Classifier(LogisticRegression(), min_tpr=0.9, confidence_level=0.95)
    assert floor.fit(data[0][rows], data[1][rows]).operating_point_.tpr == 1
