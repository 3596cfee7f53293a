"""Models, columns and limits far from the usual: kept right, or warned of."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from skroc import CostSensitiveThresholdClassifier as Classifier
from skroc import Rule, ScoreColumn, make_auc_scorer
from tests.helpers import binormal

Y, A = binormal(0, 300)
RNG = np.random.default_rng(1)
X = pd.DataFrame(
    {"a": A, "noise": RNG.normal(size=300), "loss": RNG.lognormal(size=300)}
)
QUEUE = {
    0: {"approve": 0, "review": 0.1, "decline": 1},
    1: {"approve": "loss", "review": 0.1, "decline": 0},
}


@pytest.mark.parametrize(
    "limit",
    [{"max_fpr": 0.4}, {"cost_matrix": QUEUE, "max_action_rate": {"review": 0.1}}],
)
def test_a_limit_on_an_ensemble_of_trees_is_refused(limit):
    with pytest.raises(ValueError, match="tie or saturate"):
        Classifier(DecisionTreeClassifier(), refit="ensemble", **limit).fit(X, Y)
    Classifier(GaussianNB(), refit="ensemble", **limit).fit(X, Y)


def test_a_scaled_column_is_not_passed_off_as_the_raw_one():
    scaler = StandardScaler().set_output(transform="pandas")
    model = Classifier(make_pipeline(scaler, ScoreColumn("a"))).fit(X, Y)
    assert "when transformed a >" in str(model.rule_)


def test_an_ensemble_of_different_columns_is_refused():
    rows = X.assign(b=100 * A)
    for label in (0, 1):  # as good a marker, in other units
        rows.loc[label == Y, "b"] = 100 * A[label == Y][::-1]
    search = GridSearchCV(
        ScoreColumn("b"), {"column": ["a", "b"]}, scoring="roc_auc", cv=2
    )
    with pytest.raises(ValueError, match="different units"):
        Classifier(search, refit="ensemble", cv=10).fit(rows, Y)


def test_a_search_that_reads_a_column_the_other_way_is_refused():
    y = np.where(Y, "bad", "good")
    search = GridSearchCV(
        ScoreColumn("a"), {"column": ["a", "noise"]}, scoring="roc_auc", cv=2
    )
    with pytest.raises(ValueError, match="another positive class than 'bad'"):
        Classifier(search, pos_label="bad").fit(X, y)
    search.set_params(scoring=make_auc_scorer(pos_label="bad"))
    assert "when a >" in str(Classifier(search, pos_label="bad").fit(X, y).rule_)


@pytest.mark.parametrize(
    ("options", "barred"),
    [
        ({"fn_cost": "loss", "max_positive_rate": 0}, 1),
        ({"cost_matrix": QUEUE, "max_action_rate": {"review": 0}}, "review"),
    ],
)
def test_a_cap_of_zero_holds_for_any_new_row(options, barred):
    model, new = (
        Classifier(GaussianNB(), **options).fit(X, Y),
        X.assign(loss=X["loss"] * 9),
    )
    assert barred not in model.predict(new).tolist()
    rule = Rule.from_json(model.rule_.to_json())
    assert barred not in rule.decide(model.predict_proba(new)[:, 1], new).tolist()


def test_an_impossible_cap_is_named_as_it_was_given():
    model = Classifier(
        GaussianNB(),
        cost_matrix=QUEUE,
        max_action_rate={"review": 0.001},
        confidence_level=0.95,
    )
    with pytest.raises(ValueError, match=r"max_action_rate\['review'\]=0.001"):
        model.fit(X, Y)


def test_the_sentence_keeps_a_threshold_that_is_close_to_one():
    copies = np.tile(A[:, None], 16)
    model = Classifier(GaussianNB(), objective="tpr", max_fpr=0.02).fit(copies, Y)
    written = float(str(model.rule_).split(";")[0].split()[-1])
    assert 1 - 1e-6 < written < 1
    assert np.array_equal(
        model.predict_proba(copies)[:, 1] >= written, model.predict(copies)
    )


def test_an_objective_may_prefer_a_dominated_threshold():
    rows = X.assign(a=A + 20 * Y)
    model = Classifier(
        ScoreColumn("a"), objective=lambda tp, fp, fn, tn: -abs(tp + fp - 0.6)
    )
    assert model.fit(rows, Y).predict(rows).mean() == pytest.approx(0.6, abs=0.03)


def test_a_search_may_swap_in_a_regressor():
    search = GridSearchCV(
        Pipeline([("model", LogisticRegression())]),
        {"model": [LinearRegression()]},
        scoring="r2",
        cv=2,
    )
    model = Classifier(search).fit(X, Y)
    assert np.array_equal(
        model.predict(X), model.estimator_.predict(X) >= model.threshold_
    )


def test_a_rule_for_probabilities_refuses_percentages():
    with pytest.raises(ValueError, match="scores runs from 35 to 70"):
        Classifier(GaussianNB()).fit(X, Y).rule_.decide([35, 70])


def test_a_limit_on_an_ensemble_of_saturated_models_is_refused():
    model = Classifier(GaussianNB(), refit="ensemble", max_fpr=0.1)
    with pytest.raises(ValueError, match="tie or saturate"):
        model.fit(np.tile(A[:, None], 16), Y)
