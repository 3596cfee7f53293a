"""What leaves the desk: few round knots, cuts that are written safely, and no rows."""

import json
import operator
import pickle
import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from skroc import CostSensitiveThresholdClassifier as Classifier
from skroc import Rule, ScoreColumn, SelectiveClassifier
from tests.helpers import exactly
from tests.rules.test_actions import matrix

RNG = np.random.default_rng(0)
Z = RNG.normal(size=3000)
Y = RNG.random(3000) < expit(2 * Z - 2)
LOSS = RNG.lognormal(6, 1, 3000)
MARKERS = {
    "normal": Z,
    "two decimals": (3.5 + 0.4 * Z).round(2),
    "float32": (3.5 + 0.4 * Z).round(2).astype(np.float32),
    "skewed": np.exp(3 * Z),
    "saturated": expit(60 * Z - 200),
    "five grades": np.digitize(Z, [-1, 0, 1, 2]),
    "two values": 1 * (Z > 1),
    "seconds": (1.7e9 + 1e5 * Z).round(),
}
OPERATORS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def frame(marker, sign=1):
    return pd.DataFrame({"x": sign * MARKERS[marker], "loss": LOSS})


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("marker", MARKERS)
def test_few_knots_between_the_rows_give_the_risks_of_the_full_curve(marker, sign):
    X = frame(marker, sign)
    full = Classifier(ScoreColumn("x", greater_is_positive=sign > 0)).fit(X, Y)
    model = full.retune(fp_cost=200, fn_cost="loss")
    knots, _ = json.loads(model.rule_.to_json())["risks"]["parameters"]
    assert len(knots) <= 16
    assert not np.isin(
        np.array(knots, np.promote_types(X["x"].dtype, "f4")), sign * X["x"]
    ).any()
    assert max(len(f"{knot:.15g}".split("e")[0].strip("-0.")) for knot in knots) <= 8

    exact, risks = full.predict_risk(X)[:, 1], model.predict_risk(X)[:, 1]
    # Over hundreds of powers of ten, the 16 knots can only be 16 steps.
    most_moved, most_off = (0.03, 0.07) if marker == "saturated" else (0.02, 0.025)
    assert np.mean(model.predict(X) != (exact * LOSS >= (1 - exact) * 200)) < most_moved
    # A chord above the curve would overstate the low risks by several percent.
    for rows in exact < 0.1, exact >= 0.1:
        assert risks[rows].sum() == pytest.approx(exact[rows].sum(), rel=most_off)
    assert risks.sum() == pytest.approx(exact.sum(), rel=0.002)


def test_one_value_for_all_rows_is_no_knot():
    X = pd.DataFrame({"x": 0.0, "loss": LOSS})
    model = Classifier(ScoreColumn("x"), fn_cost="loss").fit(X, Y)
    assert 0 not in json.loads(model.rule_.to_json())["risks"]["parameters"][0]
    assert model.predict_risk(X[:1])[0, 1] == exactly(Y.mean(), 0.002)


MODELS = {
    "cut": Classifier(ScoreColumn("x"), fn_cost=3, max_positive_rate=0.3),
    "amounts": Classifier(ScoreColumn("x"), fp_cost=200, fn_cost="loss"),
    "cuts": Classifier(ScoreColumn("x"), cost_matrix=matrix(500)),
    "queue": Classifier(
        ScoreColumn("x"), cost_matrix=matrix(), max_action_rate={"review": 0.1}
    ),
    "zones": SelectiveClassifier(ScoreColumn("x"), min_npv=0.95, min_precision=0.7),
}


@pytest.mark.parametrize("kind", MODELS)
def test_a_model_without_its_curve_holds_no_row_and_still_monitors(kind):
    X = frame("normal")
    full = MODELS[kind].fit(X, 1 * Y)
    stored = pickle.dumps(full.retune(store_curve=False))
    assert len(stored) < 5000  # too small for 3,000 labels beside the rest
    for value in np.r_[X["x"], LOSS]:
        assert value.tobytes() not in stored
        assert value.tobytes()[::-1] not in stored  # as pickle writes a float

    small = pickle.loads(stored)
    assert small.rule_ == full.rule_
    shifted = X.assign(x=X["x"] + 1)
    found, expected = (model.report(shifted) for model in (small, full))
    assert [alert.kind for alert in found.alerts] == [a.kind for a in expected.alerts]
    assert "action_shift" in [alert.kind for alert in found.alerts]
    for measure in set(found.measures) & {"cost", "tpr", "score_shift", "threshold"}:
        assert found.interval(measure) == pytest.approx(
            expected.interval(measure), 0.03
        )


def test_it_also_remembers_that_an_amount_predicts_the_outcome():
    X = frame("normal").assign(loss=LOSS * (1 + 3 * Y))
    model = Classifier(ScoreColumn("x"), fp_cost=200, fn_cost="loss", store_curve=False)
    assert model.fit(X, Y).report(X).alerts[0].kind == "biased_costs"


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"min_tpr": 0.8, "confidence_level": 0.9},
        {"max_fpr": 0.1, "confidence_level": 0.9},
    ],
)
@pytest.mark.parametrize("marker", [*MARKERS, "crowded"])
def test_a_cut_as_it_is_written_parts_the_rows_as_the_rule_does(marker, options, sign):
    X = pd.DataFrame({"x": sign * MARKERS.get(marker, 1234.5 + Z / 1e4)})
    column = ScoreColumn("x", greater_is_positive=sign > 0)
    model = Classifier(column, **options).fit(X, Y)
    written = re.search(r"when x (\S+) ([^;]+)", str(model.rule_))
    if written is None:  # two values cannot meet that floor with a cut
        assert np.ptp(model.predict(X) * 1) == 0
        return
    comparison, value = written.groups()
    printed = X["x"].to_numpy().astype(str).astype(float)
    assert (OPERATORS[comparison](printed, float(value)) == model.predict(X)).all()
    assert str(Rule.from_json(model.rule_.to_json())) == str(model.rule_)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("n_steps", range(-3, 4))
def test_a_new_row_at_the_written_value_is_on_the_written_side(n_steps, sign):
    column = ScoreColumn(0, greater_is_positive=sign > 0)
    threshold = 3.49 + n_steps * np.spacing(3.49)  # as the middle of two values may be
    model = Classifier(column, threshold=threshold).fit(sign * Z[:, None], Y)
    *_, comparison, value = str(model.rule_).split()
    assert value == "3.49"
    assert ("=" in comparison) == model.predict([[3.49]])[0]


@pytest.mark.parametrize("marker", ["two decimals", "float32", "normal"])
@pytest.mark.parametrize("options", [{}, {"max_fpr": 0.1, "confidence_level": 0.9}])
def test_the_legends_and_the_page_write_the_rules_own_number(marker, options):
    column = ScoreColumn("x", greater_is_positive=False)
    model = Classifier(column, **options).fit(frame(marker, -1), Y)
    comparison, value = re.search(r"when x (\S+) ([^;]+)", str(model.rule_)).groups()
    legend = model.plot().ax_[0].get_legend()
    entry = f"threshold {value}" if "=" in comparison else f"threshold < {value}"
    assert entry in [text.get_text() for text in legend.get_texts()]
    picture = model.report(metric="auc")._results.rule_picture
    assert (picture.spans[0], picture.names[0]) == (f"{comparison} {value}", "flagged")
