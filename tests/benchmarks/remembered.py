"""A stand-in for a model that is trained once for each set of rows.

Every tool refits the same folds for each cost. Here X holds row numbers, and a fit
scores the whole data set, so the results are those of the model itself. Set
SKROC_BENCHMARK_CACHE to a folder to keep the scores from one run to the next.
"""

import os
from functools import cache, lru_cache

import numpy as np
from joblib import Memory
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.metaestimators import available_if
from tasks import make_models, make_regularised_models

DISK = Memory(os.environ.get("SKROC_BENCHMARK_CACHE"), verbose=0)


@cache
def load(task):
    return task.load()


def make_model(name, seed):
    return (make_models(seed) | make_regularised_models())[name]


@lru_cache(64)
@DISK.cache
def scores_of_all_rows(task, name, seed, rows):
    (X, y), rows = load(task), np.frombuffer(rows, dtype=np.int64)
    model = make_model(name, seed).fit(X[rows], y[rows])
    if hasattr(model, "predict_proba"):
        return model.predict_proba(X)
    return model.decision_function(X)


def has(method):
    return available_if(lambda self: self.response() == method)


class Remembered(ClassifierMixin, BaseEstimator):
    def __init__(self, task, name, seed):
        self.task = task
        self.name = name
        self.seed = seed

    def response(self):
        is_margin = self.name.startswith(("ridge", "SVC"))
        return "decision_function" if is_margin else "predict_proba"

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        rows = np.asarray(X)[:, 0].astype(np.int64).tobytes()
        self.scores_ = scores_of_all_rows(self.task, self.name, self.seed, rows)
        return self

    def scores(self, X):
        return self.scores_[np.asarray(X)[:, 0].astype(int)]

    @has("predict_proba")
    def predict_proba(self, X):
        return self.scores(X)

    @has("decision_function")
    def decision_function(self, X):
        return self.scores(X)

    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmax(axis=1)]
