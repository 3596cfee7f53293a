"""The models inside the stored pickles. Their module and names must never change."""

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin


class Nearest(ClassifierMixin, BaseEstimator):
    """Its probabilities fall with the distance from each class's mean."""

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        self.means_ = np.array([X[y == label].mean(axis=0) for label in self.classes_])
        return self

    def predict_proba(self, X):
        closeness = np.exp(-((X[:, None] - self.means_) ** 2).sum(axis=2) / 2)
        return closeness / closeness.sum(axis=1, keepdims=True)

    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


class Bag(Nearest):
    """A forest's stand-in, whose out-of-bag scores leave each row out in turn.

    scikit-learn's own models would not open under its other releases.
    """

    def __init__(self, oob_score=False):
        self.oob_score = oob_score

    def fit(self, X, y):
        scores = [
            Nearest().fit(X[~left_out], y[~left_out]).predict_proba(X[left_out])
            for left_out in np.eye(len(y), dtype=bool)
        ]
        self.oob_decision_function_ = np.concatenate(scores)
        return super().fit(X, y)


def amount(X):
    return 1 + 3 * np.abs(X[:, 0])
