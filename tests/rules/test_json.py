"""A rule that leaves Python, and comes back."""

import json
import math
import pickle
from bisect import bisect_right
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from sklearn.frozen import FrozenEstimator

from skroc import CostSensitiveThresholdClassifier as Classifier
from skroc import Rule, ScoreColumn
from tests.helpers import Margins, Probabilities, S, binormal, column, tune
from tests.rules.test_actions import matrix

Y, SCORES = binormal(0, 300)
RISKS, LOSS = expit(SCORES), np.random.default_rng(0).lognormal(6, 1, 300)


def read_risks(rule, score):
    """The manual's recipe, in plain Python."""
    kind, table, base = (
        rule["risks"][key] for key in ("kind", "parameters", "base_rate")
    )
    if kind == "softmax":
        risks = [0.0] * len(score)
        for weight, floor, slope, *offsets in table:
            odds = [
                math.exp(slope * (math.log(s + floor) if floor else s) + o)
                for s, o in zip(score, offsets, strict=True)
            ]
            risks = [
                r + weight * o / sum(odds) for r, o in zip(risks, odds, strict=True)
            ]
        return risks
    if rule["positive"] is None:
        return score
    risk = rule["score"]["sign"] * score
    if kind == "curve":
        x, y = table
        risk = min(max(risk, x[0]), x[-1])
        k = min(bisect_right(x, risk), len(x) - 1)
        risk = y[k - 1] + (y[k] - y[k - 1]) * (risk - x[k - 1]) / (x[k] - x[k - 1])
    if new := rule["prevalence"]:
        risk = (
            risk
            * new
            / base
            / (risk * new / base + (1 - risk) * (1 - new) / (1 - base))
        )
    return [1 - risk, risk] if rule["positive"] else [risk, 1 - risk]


def read_action(rule, score, row):
    if rule["kind"] == "cuts":
        sign = rule["score"]["sign"]
        return rule["actions"][
            rule["choices"][
                sum(sign * score >= sign * float(t) for t in rule["thresholds"])
            ]
        ]
    totals = rule["prices"]
    for risk, costs in zip(read_risks(rule, score), rule["costs"], strict=True):
        amounts = (row[c["column"]] if isinstance(c, dict) else c for c in costs)
        totals = [
            total + risk * amount for total, amount in zip(totals, amounts, strict=True)
        ]
    return rule["actions"][totals.index(min(totals))]


def assert_travels(model, X, scores, **arrays):
    text, expected = model.rule_.to_json(), model.predict(X, **arrays).tolist()
    back, table = Rule.from_json(text), X.assign(**arrays) if arrays else X
    for rule in (model.rule_, back, pickle.loads(pickle.dumps(model.rule_))):
        assert rule.decide(scores, table).tolist() == expected
        assert rule.to_json() == text
    rows = table.to_dict("records") if hasattr(table, "to_dict") else table
    document = json.loads(text, parse_constant=pytest.fail)
    assert [
        read_action(document, *pair) for pair in zip(scores.tolist(), rows, strict=True)
    ] == expected


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(
    "options",
    [
        {"fn_cost": 3},
        {"fn_cost": 1e9},
        {"fp_cost": 1e9},
        {"max_fpr": 0.1, "objective": "tpr", "confidence_level": 0.9},
        {"fp_cost": 200, "fn_cost": "loss", "prevalence": 0.2, "pos_label": 0},
        {"fp_cost": 200, "fn_cost": "loss", "max_positive_rate": 0.1},
        {"cost_matrix": matrix(500), "max_action_rate": {"review": 0.1}},
        {"cost_matrix": matrix()},
    ],
    ids=str,
)
def test_json_gives_the_very_same_actions(options, dtype, sign):
    X = pd.DataFrame({"s": (sign * SCORES).astype(dtype), "loss": LOSS})
    model = Classifier(ScoreColumn("s", greater_is_positive=sign > 0), **options).fit(
        X, Y
    )
    assert_travels(model, X, X["s"])
    back = Rule.from_json(model.rule_.to_json())
    assert (back, str(back)) == (model.rule_, str(model.rule_))
    for threshold in model.rule_.thresholds or ():
        if np.isfinite(edge := dtype(threshold)):
            near = X[:3].assign(
                s=[np.nextafter(edge, dtype(-9)), edge, np.nextafter(edge, dtype(9))]
            )
            assert_travels(model, near, near["s"])


@pytest.mark.parametrize("method", ["auto", "bayes"])
def test_several_classes_and_arrays_of_costs(method):
    rng = np.random.default_rng(0)
    y = rng.choice(list("abc"), 300)
    risks = softmax(rng.normal(1.0 * (y[:, None] == list("abc"))), axis=1)
    frozen = FrozenEstimator(Probabilities().fit(risks, y))
    assert_travels(
        Classifier(
            frozen, cost_matrix=[[0, 1, 2], [3, 0, 1], [6, 3, 0]], method=method
        ).fit(risks, y),
        risks,
        risks,
    )
    X = pd.DataFrame({"risk": RISKS})
    model = Classifier(Probabilities(), fp_cost=200, method=method).fit(
        X, Y, fn_cost=LOSS
    )
    assert_travels(model, X, RISKS, fn_cost=LOSS)


@pytest.mark.parametrize(("fp_cost", "score"), [(7, 0.7), (1, 0.1)])
def test_a_float32_score_on_the_threshold_is_flagged_however_it_is_read(fp_cost, score):
    X = column(np.float32([score, 0.05]))
    model = Classifier(
        Probabilities(), fp_cost=fp_cost, fn_cost=10 - fp_cost, method="bayes"
    ).fit(X, [1, 0])
    rule = Rule.from_json(model.rule_.to_json())
    for scores in (X[:, 0], X[:, 0].astype(float), [score, 0.05]):
        assert rule.decide(scores).tolist() == model.predict(X).tolist() == [1, 0]
    assert str(rule) == f"Flag 1 when P(1) >= {score}"


def test_the_sentence_names_the_limit_that_decided():
    y, scores = np.tile([0, 1], 200), np.arange(400.0)
    rule = tune(
        y, scores, objective="tpr", max_fpr=0.1, min_tpr=0.01, confidence_level=0.9
    ).rule_
    assert str(rule).split("; ") == [
        f"Flag 1 when decision_function > {rule.thresholds[0]:.0f}",
        "the limit min_tpr=0.01 at 90% confidence is met without changing the rule",
        "the limit max_fpr=0.1 at 90% confidence decided the threshold",
    ]
    assert str(tune([0, 1, 1, 0], S, fp_cost=10).rule_) == "Flag nobody as 1"
    assert (
        str(tune([0, 1], [1, 3], pos_label=0).rule_)
        == "Flag 0 when -decision_function >= -2"
    )


def test_a_rule_is_immutable_and_a_function_cannot_be_written():
    model = Classifier(Margins(), fn_cost=lambda X: np.abs(X[:, 0])).fit(
        column(SCORES), Y
    )
    assert np.array_equal(
        model.rule_.decide(SCORES, column(SCORES)), model.predict(column(SCORES))
    )
    with pytest.raises(AttributeError, match="immutable"):
        model.rule_.thresholds = 1
    with pytest.raises(ValueError, match="fn_cost is a function"):
        model.rule_.to_json()
    with pytest.raises(ValueError, match="no X to read it from"):
        model.rule_.decide(SCORES)
    with pytest.raises(ValueError, match="missing"):
        model.rule_.decide([np.nan])
    assert pickle.loads(pickle.dumps(model.retune(fn_cost=2))).threshold_ is not None


@pytest.mark.parametrize(
    "options", [{}, {"cost_matrix": matrix()}], ids=["cuts", "least cost"]
)
def test_bad_json_is_refused(options):
    X = pd.DataFrame({"s": SCORES, "loss": LOSS})
    text = Classifier(ScoreColumn("s"), **options).fit(X, Y).rule_.to_json()
    good = json.loads(text)
    texts = [
        text[:-9],
        "",
        "[]",
        "{}",
        None,
        text.replace('"positive": 1', '"positive": NaN'),
    ]
    texts += [json.dumps(good | {"extra": 1}), text.replace("{", '{"kind": "cuts",', 1)]
    texts += [json.dumps({k: v for k, v in good.items() if k != key}) for key in good]
    texts += [
        json.dumps(good | {key: odd})
        for key in good
        for odd in ("x", -3, [[None]], {"a": 1}, True)
    ]
    for bad in texts:
        with pytest.raises(ValueError, match="JSON"):
            Rule.from_json(bad)
    with pytest.raises(ValueError, match="newer skroc"):
        Rule.from_json(json.dumps(good | {"version": 2}))


def as_javascript_writes(text):
    """Write a whole double below 1e21 as digits, and -0 without its sign."""

    def number(digits):
        value = float(digits)
        is_whole = value.is_integer() and abs(value) < 1e21
        return int(Decimal(repr(value))) if is_whole else value

    return json.dumps(json.loads(text, parse_float=number), sort_keys=True)


@pytest.mark.parametrize(
    ("labels", "options"),
    [
        (Y, {}),
        (Y / 1, {}),
        (Y, {"fn_cost": "loss"}),
        (Y, {"fn_cost": "loss", "fp_cost": 1.2345678e20, "tn_cost": -0.0}),
        (Y, {"fn_cost": "loss", "max_positive_rate": 0.1}),
    ],
)
def test_a_rule_that_javascript_has_rewritten_is_the_same(labels, options):
    X = pd.DataFrame({"ns": 1.7e18 + 1e16 * SCORES, "loss": 1e17 * LOSS})
    rule = Classifier(ScoreColumn("ns"), **options).fit(X, labels).rule_
    assert Rule.from_json(as_javascript_writes(rule.to_json())) == rule


def test_a_sign_is_refused_where_it_could_have_no_effect():
    scores = softmax(np.random.default_rng(0).normal(size=(30, 3)), axis=1)
    model = Classifier(Probabilities(), cost_matrix=1 - np.eye(3))
    document = json.loads(model.fit(scores, np.arange(30) % 3).rule_.to_json())
    document["score"]["sign"] = -1
    with pytest.raises(ValueError, match="invalid field: 'score'"):
        Rule.from_json(json.dumps(document))
