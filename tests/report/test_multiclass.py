"""The measures of more than two classes, and balanced accuracy as their aim."""

import numpy as np
import pytest
from scipy import optimize
from sklearn import metrics
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression

from skroc import CostSensitiveThresholdClassifier as Classifier
from skroc import Rule, decision_report
from tests.helpers import exactly

SKLEARNS = {
    "f1_macro": lambda *rows, **w: metrics.f1_score(*rows, average="macro", **w),
    "balanced_accuracy": metrics.balanced_accuracy_score,
    "mcc": metrics.matthews_corrcoef,
    "kappa": metrics.cohen_kappa_score,
}


def guesses(rng, y, accuracy):
    return np.where(
        rng.random(len(y)) < accuracy, y, rng.integers(y.max() + 1, size=len(y))
    )


def test_more_classes_have_scikit_learns_figures(rng):
    y = rng.permutation(np.arange(120) % rng.integers(3, 7))
    rules, side = (
        {"a": guesses(rng, y, 0.6), "b": guesses(rng, y, 0.3), "c": 1},
        np.arange(120) % 2,
    )
    weights = rng.uniform(0.5, 3, 120)
    report = decision_report(
        y, rules, by=side, sample_weight=weights, weight_type="sampling"
    )
    for measure, function in SKLEARNS.items():
        expected = {
            name: function(y[1::2], (own + 0 * y)[1::2], sample_weight=weights[1::2])
            for name, own in rules.items()
        }
        for name in rules:
            found = report.interval(measure, name, 1)
            assert found.estimate == exactly(expected[name])
            assert found.low <= found.estimate <= found.high
        test = report.compare(measure, models=("a", "b"), segment=1)
        assert test.difference == exactly(expected["a"] - expected["b"])
        assert (test.pvalue < 0.05) == (test.low * test.high > 0)


@pytest.mark.filterwarnings("ignore:Values in x were outside bounds")  # the oracle's
@pytest.mark.parametrize("measure", SKLEARNS)
def test_their_limits_are_a_general_optimisers(measure):
    counts, (y, decided) = (
        np.array([20, 3, 0, 4, 9, 2, 0, 1, 5]),
        np.indices((3, 3)).reshape(2, -1),
    )
    found = decision_report(y.repeat(counts), decided.repeat(counts)).interval(measure)

    for limit in found.low, found.high:
        # At each limit, the likeliest table has a Pearson's statistic of z squared.
        def gaps(fitted, limit=limit):
            value = SKLEARNS[measure](y, decided, sample_weight=fitted)
            return [100 * (value - limit), fitted.sum() - counts.sum()]

        fitted = optimize.minimize(
            lambda fitted: -counts @ np.log(fitted),
            counts + 0.1,
            bounds=[(1e-9, None)] * 9,
            constraints={"type": "eq", "fun": gaps},
            tol=1e-10,
        ).x
        assert np.sum((counts - fitted) ** 2 / fitted) == exactly(3.8415, 0.005)


def test_in_a_segment_that_lacks_a_class_no_mean_over_the_classes_is_given():
    y, decided = [0, 1, 2, 0, 0, 1, 1, 2, 2], [0, 1, 2, 0, 1, 1, 2, 2, 0]
    report = decision_report(y, decided, by=list("aaabbbbcc"))
    found = {
        m: [report.interval(m, segment=s).estimate for s in "bc"] for m in SKLEARNS
    }
    assert np.isnan([found["f1_macro"], found["balanced_accuracy"]]).all()
    for measure in "mcc", "kappa":
        assert found[measure] == exactly(
            [SKLEARNS[measure](y[3:7], decided[3:7]), np.nan]
        )
    assert "Macro F1 and Balanced accuracy are undefined" in " ".join(
        str(report).split()
    )


def test_balanced_accuracy_of_more_classes_is_a_cost_matrix():
    X, y = make_classification(
        900, n_informative=4, n_classes=3, weights=[0.8, 0.15], random_state=0
    )
    model = Classifier(LogisticRegression(), objective="balanced_accuracy").fit(X, y)
    by_hand = (model.predict_risk(X) / np.bincount(y)).argmax(axis=1)
    assert model.predict(X).tolist() == by_hand.tolist()
    assert model.score(X, y) == exactly(metrics.balanced_accuracy_score(y, by_hand))
    plain = model.retune(objective="cost", cost_matrix=1 - np.eye(3))
    assert (
        model.score(X, y) > metrics.balanced_accuracy_score(y, plain.predict(X)) + 0.02
    )
    assert (
        plain.retune(objective="balanced_accuracy", cost_matrix=None).rule_
        == model.rule_
    )
    rule = Rule.from_json(model.rule_.to_json())
    assert rule.decide(model.predict_proba(X)).tolist() == by_hand.tolist()
    assert "Balanced accuracy" in str(report := model.report())
    assert "cost" not in report.measures
    for options in {"cost_matrix": 1 - np.eye(3)}, {"fn_cost": 2}, {"method": "bayes"}:
        with pytest.raises(ValueError, match="cannot be used together"):
            model.retune(**options)
