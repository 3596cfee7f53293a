"""The scoring dict gives all its scores from one prediction, and the same ones."""

import pickle
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn import config_context
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, roc_auc_score
from sklearn.model_selection import GridSearchCV, KFold, cross_validate
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from skroc import CostSensitiveThresholdClassifier as Classifier
from skroc import ScorerDict, make_cost_scorer, make_roc_scorers
from skroc._roc import ranking_metric_base
from tests.helpers import exactly

X, Y = make_classification(200, n_informative=4, weights=[0.7], random_state=0)
WEIGHTS = 1.0 + np.arange(200) % 5
TARGETS = {
    "binary": (Y, {}),
    "rare lesser label": (np.where(Y, "bad", "good"), {}),
    "three classes": (Y + (X[:, 0] > 1), {"multi_class": "ovr"}),
}


def counting(owner, name):
    return patch.object(owner, name, autospec=True, side_effect=getattr(owner, name))


@pytest.mark.parametrize("target", TARGETS)
def test_one_prediction_in_each_fold_gives_the_plain_dicts_numbers(target):
    y, options = TARGETS[target]
    scorers = make_roc_scorers(**options)
    with counting(GaussianNB, "predict_proba") as predict:
        shared = cross_validate(GaussianNB(), X, y, scoring=scorers)
    assert predict.call_count == 5
    apart = cross_validate(GaussianNB(), X, y, scoring=dict(scorers))
    for name in scorers:
        assert shared[f"test_{name}"].tolist() == apart[f"test_{name}"].tolist()


def test_one_sort_and_no_memory_of_a_model_that_changes_in_place():
    model, scorers = LogisticRegression().fit(X, Y), make_roc_scorers()
    with counting(ranking_metric_base, "sort_with_labels") as sort:
        before = scorers(model, X, Y)["auc"]
    assert sort.call_count == 1
    model.coef_ *= -1
    assert scorers(model, X, Y)["auc"] == exactly(1 - before)


@pytest.mark.parametrize("routing", [False, True])
def test_a_search_refits_by_a_key_and_passes_weights(routing):
    def search(wrap):
        model, scorers = LogisticRegression(), make_roc_scorers()
        if routing:
            model.set_fit_request(sample_weight=True)
            for name, scorer in scorers.items():
                scorer.set_score_request(sample_weight=name != "h_measure")
        grid = GridSearchCV(model, {"C": [0.01, 1]}, scoring=wrap(scorers), refit="auk")
        return clone(grid).fit(X, Y, sample_weight=WEIGHTS)

    with config_context(enable_metadata_routing=routing):
        shared, apart = search(ScorerDict), search(dict)
        assert shared.score(X, Y) == apart.score(X, Y)
    assert shared.best_score_ == apart.best_score_
    for name in "auc", "auk", "h_measure":
        column = f"mean_test_{name}"
        assert shared.cv_results_[column].tolist() == apart.cv_results_[column].tolist()


def test_weights_that_no_scorer_has_asked_for_are_refused():
    with config_context(enable_metadata_routing=True):
        model = LogisticRegression().set_fit_request(sample_weight=True)
        options = {"scoring": make_roc_scorers(), "params": {"sample_weight": WEIGHTS}}
        with pytest.raises(UnsetMetadataPassedError):
            cross_validate(model, X, Y, **options)


def test_each_scorer_may_have_weights_under_a_name_of_its_own():
    with config_context(enable_metadata_routing=True):
        scorers = make_roc_scorers()
        for name, alias in zip(scorers, ["first", "second", False], strict=True):
            scorers[name].set_score_request(sample_weight=alias)
        params = {"first": WEIGHTS, "second": WEIGHTS[::-1]}
        shared, apart = (
            cross_validate(GaussianNB(), X, Y, scoring=scoring, params=params)
            for scoring in (scorers, dict(scorers))
        )
    for name in scorers:
        assert shared[f"test_{name}"].tolist() == apart[f"test_{name}"].tolist()


def test_other_scorers_can_join():
    model = LogisticRegression().fit(X, Y)
    joined = make_roc_scorers() | {"f1": "f1", "cost": make_cost_scorer()}
    assert "test_f1" in cross_validate(model, X, Y, scoring=joined)
    results = ScorerDict(joined)(model, X, Y, sample_weight=WEIGHTS)
    flags, margins = model.predict(X), model.decision_function(X)
    assert results["f1"] == exactly(f1_score(Y, flags, sample_weight=WEIGHTS))
    assert results["auc"] == exactly(roc_auc_score(Y, margins, sample_weight=WEIGHTS))
    assert results["cost"] == exactly(-np.average(flags != Y, weights=WEIGHTS))


def test_a_fold_with_an_unseen_category_is_nan_and_the_others_stand():
    frame = pd.DataFrame({"town": ["new"] + ["a", "b", "c"] * 66 + ["a"]})
    model = make_pipeline(OneHotEncoder(), LogisticRegression())
    options = {"estimator": model, "X": frame, "y": Y, "cv": KFold(4)}
    with pytest.warns(
        UserWarning, match="is NaN. ValueError: Found unknown categories"
    ):
        results = cross_validate(**options, scoring=make_roc_scorers())
    for name in "auc", "auk", "h_measure":
        assert np.isnan(results[f"test_{name}"]).tolist() == [True, False, False, False]
    with pytest.raises(ValueError, match="unknown categories"):
        cross_validate(**options, scoring=dict(make_roc_scorers()), error_score="raise")


def test_a_search_inside_the_classifier_scores_its_class():
    y = np.where(Y, "bad", "good")
    grid = {"C": [0.01, 1]}

    def search(**options):
        scoring = make_roc_scorers(**options)
        return GridSearchCV(LogisticRegression(), grid, scoring=scoring, refit="auk")

    inner = Classifier(search(), pos_label="good").fit(X, y).estimator_
    assert inner.best_score_ == search(pos_label="good").fit(X, y).best_score_


def test_it_is_stored_under_public_names():
    scorers = make_roc_scorers(pos_label=0)
    model = LogisticRegression().fit(X, Y)
    stored = skops.io.dumps(scorers)
    trusted = ["skroc.Scorer", "skroc.ScorerDict"]
    for opened in (
        pickle.loads(pickle.dumps(scorers)),
        skops.io.loads(stored, trusted=trusted),
    ):
        assert opened(model, X, Y) == scorers(model, X, Y)
