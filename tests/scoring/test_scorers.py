import pickle
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    GridSearchCV,
    RandomizedSearchCV,
    StratifiedKFold,
    TunedThresholdClassifierCV,
    cross_validate,
)
from sklearn.multioutput import MultiOutputClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC, LinearSVC

import skroc
from tests import oracles
from tests.helpers import Probabilities, Y, column, exactly, tune


def fold_values(model, X, y, measure, weights=None):
    values = []
    for train, test in StratifiedKFold(3).split(X, y):
        model.fit(X[train], y[train], None if weights is None else weights[train])
        values.append(measure(model, test))
    return values


@pytest.mark.parametrize("model", [LinearSVC(random_state=0), GaussianNB()], ids=str)
@pytest.mark.parametrize("pos_label", ["bad", "good"])
def test_either_class_with_either_kind_of_score(data, model, pos_label):
    X, y = data[0], np.array(["bad", "good"])[data[1]]
    scoring = skroc.make_roc_scorers(pos_label=pos_label)
    scoring["cost"] = skroc.make_cost_scorer(fn_cost=3, pos_label=pos_label)
    results = cross_validate(
        model, X, y, cv=3, scoring=pickle.loads(pickle.dumps(scoring))
    )

    def measure(model, test):
        is_svm = isinstance(model, LinearSVC)
        scores = (
            model.decision_function(X[test])
            if is_svm
            else model.predict_proba(X[test])[:, 1]
        )
        truth, scores = (
            y[test] == pos_label,
            scores * (1 if pos_label == "good" else -1),
        )
        wrong = model.predict(X[test]) != y[test]
        h = oracles.h_measure(truth, scores, 2, 1 / truth.mean())
        return (
            oracles.auc(truth, scores),
            oracles.auk(truth, scores),
            h,
            -np.mean(wrong * (1 + 2 * truth)),
        )

    found = np.array([results[f"test_{name}"] for name in scoring]).T
    assert found == exactly(np.array(fold_values(model, X, y, measure)), 1e-5)


def test_neighbours_in_a_dict_cannot_turn_each_other_round(data):
    X, y = data
    scorers = {
        "zero": skroc.make_h_measure_scorer(pos_label=0, severity_ratio=3),
        "one": skroc.make_auk_scorer(pos_label=1),
        "stock": metrics.get_scorer("roc_auc"),
    }
    model = LogisticRegression().fit(X, y)
    alone = {name: scorer(model, X, y) for name, scorer in scorers.items()}
    for order in permutations(scorers):
        assert (
            metrics.check_scoring(model, {n: scorers[n] for n in order})(model, X, y)
            == alone
        )


@pytest.mark.parametrize(
    "search", [GridSearchCV, lambda *a, **k: RandomizedSearchCV(*a, n_iter=2, **k)]
)
@pytest.mark.parametrize("is_routed", [False, True])
def test_searches_weigh_the_scores(data, search, is_routed, request):
    X, y = data
    weights = np.random.default_rng(0).uniform(0.1, 5, len(y))
    model, scoring = LogisticRegression(), skroc.make_roc_scorers()
    if is_routed:
        request.getfixturevalue("routing")
        model.set_fit_request(sample_weight=True)
        scoring = {
            n: s.set_score_request(sample_weight=True) for n, s in scoring.items()
        }
    fitted = search(
        model, {"C": [1.0, 1.0]}, scoring=scoring, refit="auc", cv=3, n_jobs=2
    )
    fitted.fit(X, y, sample_weight=weights)

    def measure(model, test):
        return oracles.auc(y[test], model.decision_function(X[test]), weights[test])

    assert fitted.best_score_ == exactly(
        np.mean(fold_values(model, X, y, measure, weights))
    )


def test_each_scorer_has_its_own_requests(data, routing):
    skroc.make_auc_scorer().set_score_request(sample_weight=True)
    model = LogisticRegression().set_fit_request(sample_weight=True)
    with pytest.raises(UnsetMetadataPassedError):
        cross_validate(
            model,
            *data,
            scoring=skroc.make_auc_scorer(),
            params={"sample_weight": data[1] + 1},
        )
    with pytest.raises(ValueError, match="sample_wieght"):
        skroc.make_auc_scorer().set_score_request(sample_wieght=True)


def test_requests_need_routing():
    with pytest.raises(RuntimeError, match="enable_metadata_routing"):
        skroc.make_auc_scorer().set_score_request(sample_weight=True)


def test_margins_come_before_saturated_probabilities():
    model = LogisticRegression().fit(column([-1, 1]), [0, 1])
    X = column([100, 300, 200, 400])
    assert skroc.make_auc_scorer()(model, X, Y) == 1
    assert (
        skroc.make_auc_scorer(response_method="predict_proba")(model, X * 10, Y) == 0.5
    )


def test_subtracting_a_threshold_makes_no_ties():
    model = tune([0, 1], [0.1, 0.9], Probabilities)
    assert skroc.make_auc_scorer()(model, column([1e-40, 1e-20, 1e-30, 0.9]), Y) == 1


def test_several_classes_and_several_labels(three_classes):
    X, y = three_classes
    model = LogisticRegression().fit(X, y)
    for kind in ("ovr", "ovo"):
        expected = metrics.get_scorer(f"roc_auc_{kind}")(model, X, y)
        assert skroc.make_auc_scorer(multi_class=kind)(model, X, y) == exactly(expected)
    matrix = np.array([[0, 1, 2], [3, 0, 4], [5, 6, 0]])
    rows = y < 2
    assert skroc.make_cost_scorer(cost_matrix=matrix)(
        model, X[rows], y[rows]
    ) == exactly(-matrix[y, model.predict(X)][rows].mean())
    with pytest.raises(ValueError, match="decision_function_shape"):
        skroc.make_auc_scorer(multi_class="ovr")(
            SVC(decision_function_shape="ovo").fit(X, y), X, y
        )
    tags = np.eye(3, dtype=int)[y]
    model = MultiOutputClassifier(GaussianNB()).fit(X, tags)
    assert skroc.make_auc_scorer()(model, X, tags) == exactly(
        metrics.get_scorer("roc_auc")(model, X, tags)
    )


def test_costs_from_a_column_a_function_or_an_array(data):
    X, y = pd.DataFrame(np.abs(data[0]), columns=list("abcdef")), data[1]
    model = GaussianNB().fit(X, y)
    expected = exactly(-np.mean((model.predict(X) != y) * np.where(y, X["a"], 1)))
    assert skroc.make_cost_scorer(fn_cost="a")(model, X, y) == expected
    assert skroc.make_cost_scorer(fn_cost=lambda X: X["a"])(model, X, y) == expected
    assert skroc.make_cost_scorer()(model, X, y, fn_cost=X["a"]) == expected


def test_scikit_learns_tuner_takes_the_cost_scorer(data):
    theirs = metrics.make_scorer(lambda y, p: -np.mean((y != p) * (1 + 3 * y)))
    thresholds = [
        TunedThresholdClassifierCV(GaussianNB(), scoring=scorer, thresholds=15)
        .fit(*data)
        .best_threshold_
        for scorer in (skroc.make_cost_scorer(fn_cost=4), theirs)
    ]
    assert thresholds[0] == thresholds[1]


@pytest.mark.parametrize(
    ("factory", "options"),
    [
        (skroc.make_auc_scorer, {"max_fpr": 2}),
        (skroc.make_auc_scorer, {"average": None}),
        (skroc.make_auk_scorer, {"multi_class": "ovo"}),
        (skroc.make_h_measure_scorer, {"cost_prior": "flat"}),
        (skroc.make_roc_scorers, {"response_method": "predict"}),
        (skroc.make_cost_scorer, {"fn_cost": [1, 2]}),
    ],
)
def test_options_are_checked_before_any_search(factory, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        factory(**options)
