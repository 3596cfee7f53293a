"""The final model is fitted beside the folds, and few rows are scored twice."""

import threading

import numpy as np
import pytest
from joblib import parallel_config
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier

from skroc import CostSensitiveThresholdClassifier as Classifier
from tests.scoring.test_scorer_dict import counting

X, Y = make_classification(2000, n_features=5, weights=[0.8], random_state=0)


class Waits(LogisticRegression):
    """No fit can end before the two folds' and the final one have all begun."""

    barrier = threading.Barrier(3)

    def fit(self, X, y):
        self.barrier.wait(timeout=20)
        return super().fit(X, y)


def test_the_final_fit_runs_while_the_folds_do():
    with parallel_config(backend="threading"):
        model = Classifier(Waits(), cv=2, n_jobs=3).fit(X, Y)
    assert np.array_equal(model.estimator_.coef_, LogisticRegression().fit(X, Y).coef_)


@pytest.mark.parametrize(
    "wrapped", [RandomForestClassifier(5, random_state=0), KNeighborsClassifier()]
)
def test_the_result_is_the_same_in_worker_processes(wrapped):
    with parallel_config(max_nbytes=1000):  # so that X goes through a temporary file
        alone, shared = (Classifier(wrapped, n_jobs=n).fit(X, Y) for n in (1, 2))
    assert alone.rule_ == shared.rule_
    assert np.array_equal(alone.predict_risk(X), shared.predict_risk(X))


@pytest.mark.parametrize(("n_neighbors", "is_skipped"), [(15, True), (400, False)])
def test_a_few_votes_need_no_comparing_of_scales(n_neighbors, is_skipped):
    neighbours = KNeighborsClassifier(n_neighbors)
    with counting(KNeighborsClassifier, "predict_proba") as predict:
        model = Classifier(neighbours).fit(X, Y)
    n_scored = sum(len(call.args[1]) for call in predict.call_args_list)
    assert (n_scored == len(X)) == is_skipped

    folds = StratifiedKFold(shuffle=True, random_state=0)
    votes = cross_val_predict(neighbours, X, Y, cv=folds, method="predict_proba")[:, 1]
    held_out = model._held_out_
    assert np.array_equal(held_out.scores, votes[held_out.rows]) == is_skipped
