"""Costs per row and cost matrices, where each row gets its own action."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from scipy.special import expit, softmax
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from skroc import CostSensitiveThresholdClassifier as Classifier
from skroc import make_cost_scorer
from tests.helpers import Margins, Probabilities, binormal, column, exactly

MATRIX = np.array([[0, 1, 1], [4, 0, 1], [20, 6, 0]])


@pytest.fixture
def loans(data):
    X = pd.DataFrame(data[0], columns=list("abcdef"))
    return X.assign(amount=np.random.default_rng(0).lognormal(1, 1, len(X))), data[1]


def test_every_source_of_costs_gives_the_same_decisions(loans):
    X, y = loans
    model, amount = LogisticRegression(), X["amount"].to_numpy()
    by_array = Classifier(model).fit(X, y, fn_cost=amount)
    expected = by_array.predict(X, fn_cost=amount)
    cost = np.mean((expected != y) * np.where(y, amount, 1))
    assert by_array.score(X, y, fn_cost=amount) == exactly(-cost)
    for source in ("amount", lambda X: X["amount"]):
        for frame in (X, pl.from_pandas(X)):
            fitted = Classifier(model, fn_cost=source).fit(frame, y)
            assert np.array_equal(fitted.predict(frame), expected)
            assert fitted.score(frame, y) == exactly(-cost)
            assert (fitted.threshold_, fitted.method_) == (None, "calibrated")
            assert not hasattr(fitted, "decision_function")
            assert not hasattr(clone(fitted), "decision_function")


@pytest.mark.parametrize("prevalence", [None, 0.05])
@pytest.mark.parametrize("distort", [lambda s: s, lambda s: expit(5 * s), np.exp])
def test_decisions_are_near_those_of_the_true_probabilities(prevalence, distort):
    y, scores = binormal(0, 20_000)
    p = prevalence or 0.3
    risk = expit(1.2 * scores - 0.72 + np.log(p / (1 - p)))
    misses, X = (
        np.random.default_rng(1).lognormal(1, 1.5, len(y)),
        column(distort(scores)),
    )
    model = Classifier(Margins(), prevalence=prevalence).fit(X, y, fn_cost=misses)
    paid = np.where(model.predict(X, fn_cost=misses), 1 - risk, risk * misses)
    assert paid.mean() < 1.003 * np.minimum(1 - risk, risk * misses).mean()


@pytest.mark.parametrize("method", ["bayes", "calibrated"])
def test_an_action_that_cannot_lose_is_taken(method):
    X, y = column([0.0, 1.0] * 5), [0, 1] * 5
    costs = {"fp_cost": [1, 1, 0, 1], "fn_cost": [5, 0, 1, 9], "tp_cost": [6, 0, 0, 1]}
    model = Classifier(Probabilities(), method=method).fit(X, y, fn_cost=np.ones(10))
    assert model.predict(column([1.0, 1.0, 0.0, 1.0]), **costs).tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize("in_pipeline", [False, True])
@pytest.mark.parametrize(
    "scoring", [None, make_cost_scorer(fp_cost=2)], ids=["score", "scorer"]
)
def test_arrays_follow_their_rows_through_a_search(
    loans, routing, in_pipeline, scoring
):
    if in_pipeline and scoring is None and sklearn.__version__.startswith("1.7."):
        pytest.skip("scikit-learn 1.7 routes nothing to a pipeline's own score")
    X, y = loans
    amount, model = X["amount"].to_numpy(), Classifier(LogisticRegression(), fp_cost=2)
    model = make_pipeline(StandardScaler(), model) if in_pipeline else model
    expected = []
    for train, test in StratifiedKFold(3).split(X, y):
        fitted = clone(model).fit(X.iloc[train], y[train], fn_cost=amount[train])
        wrong = fitted.predict(X.iloc[test], fn_cost=amount[test]) != y[test]
        expected.append(-np.mean(wrong * np.where(y[test], amount[test], 2)))
    options = {"scoring": scoring, "cv": 3, "error_score": "raise"}
    found = cross_validate(model, X, y, params={"fn_cost": amount}, **options)
    assert found["test_score"] == exactly(expected)
    assert GridSearchCV(model, {}, **options).fit(
        X, y, fn_cost=amount
    ).best_score_ == exactly(np.mean(expected))


def test_arrays_are_never_dropped_or_guessed(loans):
    X, y = loans
    amount = X["amount"]
    model = Classifier(LogisticRegression()).fit(X, y, fn_cost=amount)
    for call in (
        lambda: model.predict(X),
        lambda: model.score(X, y),
        lambda: make_cost_scorer()(model, X, y),
    ):
        with pytest.raises(ValueError, match="pass fn_cost=.*enable_metadata_routing"):
            call()
    with pytest.raises(ValueError, match="fn_cost has 5 rows, but X has 300"):
        model.predict(X, fn_cost=amount[:5])
    assert model.retune(fp_cost=2).array_costs_ == ("fn_cost",)
    fixed = model.retune(fn_cost=3)
    with pytest.raises(ValueError, match="fitted with fixed costs"):
        fixed.predict(X, fn_cost=amount)
    assert fixed.score(X, y, fn_cost=amount) == exactly(
        -np.mean((fixed.predict(X) != y) * np.where(y, amount, 1))
    )
    with pytest.raises(ValueError, match="fn_cost and the parameter fn_cost=3"):
        fixed.fit(X, y, fn_cost=amount)
    with pytest.raises(ValueError, match="constructor"):
        model.fit(X, y, fn_cost=3)


@pytest.mark.parametrize("source", ["amount", lambda X: 0.75 * X["amount"]])
def test_a_scaled_cost_column_is_noticed(loans, source):
    model = Classifier(LogisticRegression(), fn_cost=source)
    with pytest.raises(
        ValueError, match="fn_cost.*scaled the column, wrap the whole pipeline"
    ):
        make_pipeline(StandardScaler().set_output(transform="pandas"), model).fit(
            *loans
        )


def test_a_missing_or_dirty_cost_column(loans):
    X, y = loans
    model = Classifier(LogisticRegression(), fn_cost="amount")
    with pytest.raises(ValueError, match="no column names"):
        model.fit(X.to_numpy(), y)
    with pytest.raises(
        ValueError, match=r"fn_cost must be numbers; got text such as '\$1,200'"
    ):
        model.fit(X.assign(amount="$1,200"), y)


def test_a_matrix_with_true_and_with_distorted_probabilities():
    rng = np.random.default_rng(0)
    logits = 1.5 * rng.normal(size=(6000, 3))
    truth = softmax(logits, axis=1)
    y, best = rng.multinomial(1, truth).argmax(axis=1), (truth @ MATRIX).argmin(axis=1)
    frozen = FrozenEstimator(Probabilities().fit(None, y))
    bayes = Classifier(frozen, cost_matrix=MATRIX, method="bayes").fit(truth, y)
    assert np.array_equal(bayes.predict(truth), best)
    distorted = softmax(logits / 2 + [-1, 0, 1], axis=1)
    calibrated = Classifier(frozen, cost_matrix=MATRIX).fit(distorted, y)
    assert np.mean(calibrated.predict(distorted) == best) > 0.96
    assert np.mean(bayes.predict(distorted) == best) < 0.8


@pytest.mark.parametrize("model", [LogisticRegression(), LinearSVC()], ids=str)
def test_a_labelled_matrix_in_any_order(three_classes, model):
    X, codes = three_classes
    names = np.array(["low", "mid", "high"])
    frame = pd.DataFrame(MATRIX, names, names)
    by_code = Classifier(model, cost_matrix=MATRIX).fit(X, codes)
    assert by_code.score(X, codes) == exactly(-MATRIX[codes, by_code.predict(X)].mean())
    assert (
        by_code.score(X, codes)
        > -0.7 * MATRIX[codes, by_code.estimator_.predict(X)].mean()
    )
    for matrix in (frame, frame.iloc[::-1, [1, 0, 2]], frame.to_dict("index")):
        fitted = Classifier(model, cost_matrix=matrix).fit(X, names[codes])
        assert np.array_equal(fitted.predict(X), names[by_code.predict(X)])
    fresh = Classifier(model, cost_matrix=MATRIX.T).fit(X, codes)
    assert np.array_equal(
        by_code.retune(cost_matrix=MATRIX.T).predict(X), fresh.predict(X)
    )


def test_a_binary_matrix_is_four_costs(data):
    four = Classifier(LogisticRegression(), fp_cost=2, fn_cost=9, tp_cost=1).fit(*data)
    matrix = Classifier(LogisticRegression(), cost_matrix=[[0, 2], [9, 1]]).fit(*data)
    assert matrix.operating_point_ == four.operating_point_


@pytest.mark.parametrize(
    "options",
    [{"pos_label": 1}, {"prevalence": 0.1}, {"min_tpr": 0.9}, {"method": "smoothed"}],
)
def test_options_for_two_classes_are_refused_with_three(three_classes, options):
    with pytest.raises(
        ValueError, match=f"{next(iter(options))}.* and a cost_matrix for 3"
    ):
        Classifier(LogisticRegression(), cost_matrix=MATRIX, **options).fit(
            *three_classes
        )


def test_prevalence_corrects_from_the_rows_that_were_held_out():
    parts = binormal(0, 4000, 0.5, 1.5), binormal(1, 4000, 0.05, 1.5)
    y, scores = map(np.concatenate, zip(*parts, strict=True))
    cv = [(np.arange(4000), np.arange(4000, 8000))]
    model = Classifier(Margins(), prevalence=0.05, cv=cv)
    model.fit(column(scores), y, fn_cost=np.full(8000, 10))
    best = 0.75 + np.log(0.95 / 0.05 / 10) / 1.5  # where the true costs break even
    near = column([best - 0.2, best + 0.2])
    assert model.predict(near, fn_cost=[10, 10]).tolist() == [0, 1]


def test_scores_that_underflow_stay_the_safest():
    scores = np.r_[np.zeros(50), np.full(50, 2e-322), np.linspace(0.1, 1, 100)]
    y = np.r_[np.zeros(99), 1, np.arange(100) % 4 > 0]
    model = Classifier(Probabilities()).fit(column(scores), y, fn_cost=np.ones(200))
    assert model.predict(column([5e-324, 1.0]), fn_cost=[1, 1]).tolist() == [0, 1]


def test_evaluate_counts_each_rows_own_decision(loans):
    X, y = loans
    model = Classifier(LogisticRegression(), fn_cost="amount", pos_label=0).fit(X, y)
    point, flagged = model.evaluate(X, y), model.predict(X) == 0
    missed, alarms = ~flagged & (y == 0), flagged & (y == 1)
    assert (point.fn, point.fp) == (missed.sum(), alarms.sum())
    assert point.total_cost == exactly(X["amount"] @ missed + alarms.sum())
    assert np.isnan(point.threshold)
