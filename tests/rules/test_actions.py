"""Actions, budgets and risks, against brute force and a linear programme."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from scipy.optimize import linprog
from scipy.special import expit, softmax
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV

import skroc
from skroc import CostSensitiveThresholdClassifier as Classifier
from skroc import ScoreColumn
from tests.helpers import Probabilities, binormal, column, exactly, tune

Y, SCORES = binormal(0, 1000)
X = pd.DataFrame({"s": SCORES, "loss": np.random.default_rng(0).lognormal(6, 1, 1000)})
ACTIONS = ["approve", "review", "decline"]


def matrix(loss="loss"):
    return {
        0: dict(zip(ACTIONS, [0, 60, 200], strict=True)),
        1: dict(zip(ACTIONS, [loss, 60, 0], strict=True)),
    }


def fitted(**options):
    return Classifier(ScoreColumn("s"), **options).fit(X, Y)


def by_hand(model, loss):
    risk = model.predict_risk(X)[:, 1]
    return np.c_[risk * loss, 60 + 0 * risk, (1 - risk) * 200]


@pytest.mark.parametrize("prevalence", [None, 0.1])
@pytest.mark.parametrize(
    "loss", [500, "loss", lambda X: X["loss"]], ids=["fixed", "column", "function"]
)
def test_each_row_gets_the_action_of_least_expected_cost(loss, prevalence):
    model, amounts = (
        fitted(cost_matrix=matrix(loss), prevalence=prevalence),
        500 if loss == 500 else X["loss"],
    )
    expected, decided = by_hand(model, amounts), model.predict(X)
    assert model.actions_.tolist() == ACTIONS
    assert model.expected_costs(X) == exactly(expected)
    assert np.array_equal(decided, model.actions_[expected.argmin(axis=1)])
    assert len(set(decided)) == 3
    assert (model.rule_.thresholds is not None) == (loss == 500)
    paid = np.select(
        [decided == "review", decided == "decline"], [60, 200 * (1 - Y)], Y * amounts
    )
    weights = np.where(Y, 0.1 / Y.mean(), 0.9 / (1 - Y.mean())) if prevalence else None
    cost, options = (
        exactly(np.average(paid, weights=weights)),
        {"prevalence": prevalence},
    )
    assert -model.score(X, Y) == cost
    assert (
        -skroc.make_cost_scorer(cost_matrix=matrix(loss), **options)(model, X, Y)
        == cost
    )
    assert skroc.cost_loss(Y, decided, cost_matrix=matrix(amounts), **options) == cost
    report = model.report(X, Y, prevalence="observed")
    assert report.interval("share[review]").estimate == exactly(
        np.mean(decided == "review")
    )
    assert report.interval("share[1|decline]").estimate == exactly(
        Y[decided == "decline"].mean()
    )


@pytest.mark.parametrize("prevalence", [None, 0.05])
def test_risks_are_near_the_true_ones(prevalence):
    y, scores = binormal(0, 20_000)
    p = prevalence or 0.3
    truth = expit(1.2 * scores - 0.72 + np.log(p / (1 - p)))
    for store_curve in (True, False):
        risks = tune(
            y, scores, prevalence=prevalence, store_curve=store_curve
        ).predict_risk(column(scores))
        assert np.abs(risks - np.c_[1 - truth, truth]).mean() < 0.006


def test_three_classes_with_an_abstention_and_a_cap():
    rng = np.random.default_rng(0)
    y = rng.choice(3, 600)
    risks = softmax(rng.normal(np.eye(3)[y]), axis=1)
    costs = pd.DataFrame(1 - np.eye(3)).assign(ask=0.35)
    model = Classifier(
        FrozenEstimator(Probabilities().fit(risks, y)), cost_matrix=costs
    ).fit(risks, y)
    expected = model.predict_risk(risks) @ costs.to_numpy()
    assert (
        model.predict(risks).tolist() == costs.columns[expected.argmin(axis=1)].tolist()
    )
    capped = model.retune(max_action_rate={"ask": 0.1})
    assert np.sum(capped.predict(risks) == "ask") == 60
    assert capped.score(risks, y) < model.score(risks, y)
    assert capped.report().interval("share[ask]").estimate == exactly(0.1, 0.03)


def test_a_tie_goes_to_the_first_action():
    for actions in (["keep", "drop"], ["drop", "keep"]):
        costs = pd.DataFrame([[0, 1], [1, 0]], columns=actions)
        model = tune(
            [0, 1], [0.2, 0.8], Probabilities, cost_matrix=costs, method="bayes"
        )
        assert model.predict(column([0.5, 0.5000001])).tolist() == actions


@pytest.mark.parametrize(
    "caps",
    [{"review": 0.1}, {"review": 0.1, "decline": 0.15}, {"review": 0.9}],
    ids=str,
)
def test_a_budget_costs_no_more_than_the_linear_programme(caps):
    model = fitted(cost_matrix=matrix(), max_action_rate=caps)
    expected, decided = by_hand(model, X["loss"]), model.predict(X)
    limits = [np.tile(np.array(ACTIONS) == action, 1000) for action in caps]
    one_each = sparse.kron(sparse.eye(1000), np.ones((1, 3)))
    best = linprog(
        expected.ravel(),
        limits,
        1000 * np.array([*caps.values()]),
        one_each,
        np.ones(1000),
    ).fun
    assert all(np.mean(decided == action) <= cap for action, cap in caps.items())
    assert np.sum(expected * (decided[:, None] == ACTIONS)) == pytest.approx(
        best, rel=1e-9 if len(caps) == 1 else 2e-3
    )
    assert ("is met without" in str(model.rule_)) == (caps["review"] == 0.9)


def test_a_cap_on_flags_takes_the_rows_that_save_most():
    model = fitted(fp_cost=200, fn_cost="loss").retune(max_positive_rate=0.05)
    savings = -np.diff(by_hand(model, X["loss"])[:, [0, 2]]).ravel()
    assert set(np.flatnonzero(model.predict(X))) == set(np.argsort(-savings)[:50])
    assert [model.predict(X.iloc[[k]])[0] for k in range(30)] == model.predict(X)[
        :30
    ].tolist()
    sure = model.retune(confidence_level=0.95).predict(X).sum()
    assert (
        stats.binom.cdf(sure, 1000, 0.05)
        <= 0.05
        < stats.binom.cdf(sure + 1, 1000, 0.05)
    )
    rare = model.retune(prevalence=0.1).evaluate(X, Y, prevalence=0.1)
    assert 0.047 < rare.positive_rate <= 0.05


def test_new_costs_under_a_cap_need_x_unless_they_were_read():
    model = fitted(fp_cost=200, fn_cost="loss", max_positive_rate=0.05)
    fresh = fitted(fp_cost=50, fn_cost="loss", max_positive_rate=0.2)
    assert model.retune(fp_cost=50, max_positive_rate=0.2).rule_ == fresh.rule_
    with pytest.raises(ValueError, match="was not read.*no X.*fit"):
        model.retune(fn_cost=lambda X: 2 * X["loss"])


def test_a_search_passes_actions_on():
    search = GridSearchCV(
        Classifier(ScoreColumn("s"), cost_matrix=matrix()),
        {"estimator__column": ["loss", "s"]},
        cv=2,
    )
    assert set(search.fit(X, Y).predict(X)) == set(ACTIONS)
    assert search.best_params_ == {"estimator__column": "s"}
    assert not hasattr(search.estimator, "decision_function")


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (["good", "review"], "some of the classes"),
        (["Good", "bad"], "'Good' is nearly 'good'"),
        (["good", "bad", "bad "], "'bad ' is nearly 'bad'"),
        (["review", "Review"], "'Review' is nearly 'review'"),
        ([0, 1], "neither one of the classes"),
        (["review", "review"], "is nearly"),
    ],
)
def test_a_slip_does_not_become_an_action(columns, message):
    costs = pd.DataFrame(1 - np.eye(2, len(columns)), ["good", "bad"], columns)
    with pytest.raises(ValueError, match=message):
        tune(["good", "bad"], [0, 1], cost_matrix=costs)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_action_rate": {"reveiw": 0.1}}, "not among the actions"),
        ({"max_action_rate": 0.1}, "must map actions"),
        ({"max_action_rate": {"review": 10}}, "Write 95% as 0.95"),
        ({"max_action_rate": dict.fromkeys(ACTIONS, 0.3)}, "leave one uncapped"),
        (
            {
                "max_action_rate": dict.fromkeys(ACTIONS[1:], 0.3),
                "confidence_level": 0.9,
            },
            "single cap",
        ),
        ({"max_positive_rate": 0.1}, "Use max_action_rate"),
        ({"min_tpr": 0.9}, "min_tpr and the actions"),
        ({"objective": "f1"}, "cost_matrix and objective"),
        ({"cost_matrix": matrix("lost")}, "'lost' names a column"),
        ({"cost_matrix": matrix(X["loss"])}, "is an array"),
        (
            {"cost_matrix": {0: matrix()[0], 1: {"approve": 1}}},
            "the columns of its row 1",
        ),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        fitted(**{"cost_matrix": matrix()} | options)


def test_a_cap_is_a_share_of_the_weight():
    weights = np.where(X["loss"] > 400, 5, 1)
    model = Classifier(
        ScoreColumn("s"), cost_matrix=matrix(), max_action_rate={"review": 0.1}
    )
    reviewed = model.fit(X, Y, sample_weight=weights).predict(X) == "review"
    assert 0.1 - 5 / weights.sum() < np.average(reviewed, weights=weights) <= 0.1
