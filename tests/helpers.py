"""Sample data, and tiny models whose scores a test can dictate."""

import json
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import StratifiedKFold

from skroc import CostSensitiveThresholdClassifier

REFERENCE = json.loads(Path(__file__).with_name("reference_values.json").read_text())
# What a number of folds comes to.
FIVE_FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)
Y, S = [0, 1, 0, 1], [0.1, 0.3, 0.4, 0.8]


def exactly(expected, tolerance=1e-9):
    return pytest.approx(expected, rel=0, abs=tolerance, nan_ok=True)


def random_rows(rng, n=40):
    """Labels, signed scores with or without ties, and weights or None."""
    y = rng.permutation(np.r_[0, 0, 1, 1, rng.random(n - 4) < rng.uniform(0.1, 0.9)])
    scores = (rng.normal(size=n) + y).round(rng.choice([0, 1, 9]))
    return y, scores, rng.uniform(0.1, 3, n) if rng.random() < 0.5 else None


def binormal(seed, n, prevalence=0.3, shift=1.2):
    rng = np.random.default_rng(seed)
    y = (rng.random(n) < prevalence).astype(int)
    return y, rng.normal(size=n) + shift * y


def column(scores):
    return np.reshape(scores, (-1, 1))


class _Echo(ClassifierMixin, BaseEstimator):
    def fit(self, X, y, sample_weight=None):
        self.classes_ = np.unique(y)
        self.weights_ = sample_weight
        return self

    def predict(self, X):
        raise NotImplementedError


class Margins(_Echo):
    """Its margin is the first column of X."""

    def decision_function(self, X):
        return np.asarray(X)[:, 0]


class Probabilities(_Echo):
    """Its probabilities are the first column of X or, with more classes, all of X."""

    def predict_proba(self, X):
        X = np.asarray(X)
        return np.c_[1 - X[:, 0], X[:, 0]] if len(self.classes_) == 2 else X


def tune(y, scores, model=Margins, sample_weight=None, **options):
    """Fit the classifier on exactly these held-out scores."""
    frozen = FrozenEstimator(model().fit(None, y))
    classifier = CostSensitiveThresholdClassifier(frozen, **options)
    return classifier.fit(column(scores), y, sample_weight=sample_weight)
