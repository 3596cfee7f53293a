"""The model inside the stored pickles. Its module and name must never change."""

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


def amount(X):
    return 1 + 3 * np.abs(X[:, 0])
