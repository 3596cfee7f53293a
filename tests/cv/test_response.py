"""Scores that could be read the wrong way round, or as the wrong thing."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import BaggingClassifier
from sklearn.feature_selection import RFE
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, make_scorer
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import skroc
from skroc import CostSensitiveThresholdClassifier as Classifier
from skroc import ScoreColumn
from tests.helpers import binormal, exactly

Y, SCORES = binormal(0, 200)
X = pd.DataFrame({"x": SCORES, "amount": 1 + abs(SCORES[::-1])})
BUREAU, WORDS = pd.DataFrame({"bureau": 650 - 50 * SCORES}), np.where(Y, "bad", "good")
LOW = ScoreColumn("bureau", greater_is_positive=False)
ERRORS = 1 - np.eye(3)


@pytest.mark.parametrize(("y", "positive"), [(WORDS, "bad"), (1 - Y, 0), (2 - Y, 1)])
def test_other_tools_do_not_read_a_column_backwards(y, positive):
    inner = CalibratedClassifierCV(LOW, method="isotonic", cv=2)
    with pytest.raises(ValueError, match=f"Fit on y == {positive!r}"):
        Classifier(inner, pos_label=positive, cv=2).fit(BUREAU, y)
    method = {"response_method": "decision_function"}
    scorer = make_scorer(average_precision_score, pos_label=positive, **method)
    column = make_pipeline(LOW).fit(BUREAU, y)
    # Among 0 and 1, the other tool may be right, and the column a bad one.
    tell = pytest.warns if positive == 0 else partial(pytest.raises, ValueError)
    with tell(match=f"fit on y == {positive!r}"):
        scorer(column, BUREAU, y)
    ours = skroc.make_auc_scorer(pos_label=positive)(column, BUREAU, y)
    assert ours == exactly(skroc.roc_auc_score(Y, SCORES))


def test_the_way_round_works_and_is_quiet():
    inner = CalibratedClassifierCV(LOW, method="isotonic", cv=2)
    model = Classifier(inner, cv=2).fit(BUREAU, WORDS == "bad")
    assert np.mean(model.predict(BUREAU) == Y) > max(Y.mean(), 1 - Y.mean())


def test_the_way_round_cross_val_predict_gives_margins_that_match_the_labels():
    model, y = Classifier(LogisticRegression(), fn_cost=10, cv=2), (2 - Y) == 1
    margins = cross_val_predict(model, X, y, cv=2, method="decision_function")
    assert ((margins > 0) == cross_val_predict(model, X, y, cv=2)).all()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"max_action_rate": {1: 0.1}},
        {"max_action_rate": {0: 0.5}},
        {"max_action_rate": {0: 0}},
        {"max_action_rate": {0: 0.6, 1: 0.6}},
        {"max_action_rate": {1: 0.5}, "pos_label": 0},
        {"max_action_rate": {1: 0.1}, "cost_matrix": [[0, 1], [4, 0]]},
        {"max_action_rate": {1: 0.1}, "fn_cost": "amount"},
        {"cost_matrix": {1: {1: 0, 0: 3}, 0: {1: 1, 0: 0}}},
        {"cost_matrix": {0: {"go": 0, "stop": 1}, 1: {"go": 3, "stop": 0}}},
    ],
    ids=str,
)
def test_decision_function_is_there_before_fit_just_if_it_is_after(options):
    model = Classifier(LogisticRegression(), cv=2, **options)
    before = hasattr(model, "decision_function")
    assert hasattr(model.fit(X, Y), "decision_function") == before
    if before:
        assert ((model.decision_function(X) > 0) == model.predict(X)).all()


@pytest.mark.parametrize(
    "wrap",
    [
        lambda svc: RFE(svc, step=10),
        lambda svc: BaggingClassifier(svc, 2, random_state=0),
    ],
)
def test_pairwise_margins_are_refused_inside_a_wrapper(wrap, three_classes):
    model = wrap(SVC(kernel="linear", decision_function_shape="ovo"))
    margins = {"response_method": "decision_function"}
    for use in [
        Classifier(model, cost_matrix=ERRORS, **margins).fit,
        skroc.ROCAggregator(model, **margins).fit,
        lambda X, y: skroc.make_auc_scorer(**margins)(model.fit(X, y), X, y),
    ]:
        with pytest.raises(ValueError, match="decision_function_shape='ovr'"):
            use(*three_classes)


def test_but_not_where_the_wrapper_gives_a_column_per_class(three_classes):
    def decided(shape):
        inner = OneVsRestClassifier(SVC(decision_function_shape=shape))
        model = Classifier(inner, cost_matrix=ERRORS, cv=2).fit(*three_classes)
        return model.predict(three_classes[0]).tolist()

    assert decided("ovo") == decided("ovr")


@pytest.mark.parametrize(
    ("refit", "n_splits"), [("ensemble", 2), (False, 1), (True, 2)]
)
def test_a_kernel_after_bootstrap_splits(refit, n_splits):
    Z, every = X.to_numpy(), np.arange(len(Y))
    draws = np.random.default_rng(0).choice(every, (n_splits, len(Y)))
    options = {"cv": [(d, np.setdiff1d(every, d)) for d in draws], "refit": refit}
    linear = Classifier(SVC(kernel="linear"), **options).fit(Z, Y)
    kernel = Classifier(SVC(kernel="precomputed"), **options).fit(Z @ Z.T, Y)
    assert kernel.predict(Z[:50] @ Z.T).tolist() == linear.predict(Z[:50]).tolist()
    with pytest.raises(ValueError, match=r"\b400\b"):
        kernel.predict(Z @ np.r_[Z, Z].T)


def elkan(trained_at):
    """The threshold that equal costs give at a prevalence of 0.1."""
    odds = trained_at / (1 - trained_at) * 9
    return odds / (1 + odds)


@pytest.mark.parametrize("to_model", [False, True, "other"])
@pytest.mark.parametrize("is_searched", [False, True])
def test_bayes_goes_by_the_weights_that_reach_the_model(routing, to_model, is_searched):
    inner = make_pipeline(
        StandardScaler().set_fit_request(sample_weight=True),
        LogisticRegression().set_fit_request(sample_weight=to_model),
    )
    scorer = skroc.make_auc_scorer().set_score_request(sample_weight=True)
    inner = GridSearchCV(inner, {}, scoring=scorer, cv=2) if is_searched else inner
    given = {"sample_weight": 1.0 + 4 * Y}
    given |= {"other": 2.0 - Y} if to_model == "other" else {}
    model = Classifier(inner, method="bayes", prevalence=0.1).fit(X, Y, **given)
    weights = given.get({True: "sample_weight"}.get(to_model, to_model))
    assert model.threshold_ == exactly(elkan(np.average(Y, weights=weights)))


def test_and_by_those_that_are_passed_to_a_step_by_name():
    inner, weights = make_pipeline(StandardScaler(), LogisticRegression()), 1.0 + 4 * Y
    model = Classifier(inner, method="bayes", prevalence=0.1)
    model.fit(X, Y, logisticregression__sample_weight=weights)
    assert model.threshold_ == exactly(elkan(np.average(Y, weights=weights)))
    model.fit(X, Y, standardscaler__sample_weight=weights)
    assert model.threshold_ == exactly(elkan(Y.mean()))


def test_a_search_on_costs_inside_the_classifier_warns():
    scorer = skroc.make_cost_scorer(fn_cost=9)
    search = GridSearchCV(LogisticRegression(), {"C": [1]}, scoring=scorer, cv=2)
    with pytest.warns(UserWarning, match="at its default cut"):
        Classifier(search, fn_cost=9, cv=2).fit(X, Y)
    tuned = Classifier(LogisticRegression(), fn_cost=9, cv=2)
    outer = GridSearchCV(tuned, {}, scoring=scorer, cv=2).fit(X, Y)
    assert Classifier(FrozenEstimator(outer)).fit(X, Y).threshold_ > 0
